"""The project as the user edits it: the list of images, the classes and the settings."""

import uuid
from collections.abc import Callable, Sequence
from typing import Any

from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Labels, Layer

from napari_pixelsieve.jobs import JobQueue
from napari_pixelsieve.layers.adapter import could_label, layer_image_of
from napari_pixelsieve.layers.basics import plugin_metadata
from napari_pixelsieve.state import pixel_sizes
from napari_pixelsieve.state.classes import Classes
from napari_pixelsieve.state.display import Display
from napari_pixelsieve.state.entry_parts import Layers
from napari_pixelsieve.state.image_entry import ImageEntry
from napari_pixelsieve.state.messages import Messages
from napari_pixelsieve.state.viewer_layers import (
    belongs_to,
    layer_in_sight,
    layers_of,
    users_labels,
)
from pixelsieve.errors import InputError
from pixelsieve.image import Image, ImageInputs, View
from pixelsieve.project import Project, Settings, Study


class Session:
    """The open project's images, classes and settings. The viewer shows the `current` image.

    Attributes
    ----------
    entries
        The project's images, and an entry for each other image layer that is open.
    last
        The image that was current most recently.
    settings, study
        The settings for training, and the project's settings that need no training.
    messages
        The error message and the status message that the widgets show.
    queues
        All job queues whose results the controller delivers.
    edits
        A number that rises whenever the strokes, the images or the settings may have changed.
    may_guess
        Whether a Labels layer that fits the image is proposed as its strokes.
    has_painted
        Whether the user has painted or edited anything, so that there is something to autosave.
    """

    def __init__(self, viewer: ViewerModel) -> None:
        self.viewer = viewer
        self.entries: list[ImageEntry] = []
        self.current: ImageEntry | None = None
        self.last: ImageEntry | None = None
        self.classes = Classes()
        self.settings = Settings()
        self.study = Study(key=uuid.uuid4().hex)
        self.display = Display(viewer, self.classes)
        self.messages = Messages(lambda: self.edits)
        self.queues: list[JobQueue] = []
        self.edits = 0
        self.may_guess = True
        self.has_painted = False
        self._revision = 0

    @property
    def revision(self) -> int:
        """A number that rises whenever anything that a widget shows may have changed."""
        return self._revision + self.messages.revision

    @property
    def problem(self) -> str:
        """The message of the latest error, or "" if there is none to show."""
        return self.messages.problem

    @property
    def note(self) -> str:
        """The message on what has just happened, such as "Saved a.tif.", or ""."""
        return self.messages.note

    @property
    def images(self) -> list[Layer]:
        """The viewer's image layers that can be segmented."""
        return layers_of(self.viewer, ImageLayer, [None])

    @property
    def labels(self) -> list[Labels]:
        """The viewer's Labels layers that can serve as strokes or as a mask."""
        return layers_of(self.viewer, Labels, [None, "strokes", "mask"])

    @property
    def offers(self) -> list[Layer]:
        """The viewer's image layers that can serve as extra features of the current image."""
        layers = layers_of(self.viewer, ImageLayer, [None, "gabor"])
        return [x for x in layers if self.current and x not in self.current.image_layers]

    @property
    def entry(self) -> ImageEntry:
        """The current image. Raises `InputError` if there is none."""
        if self.current is None:
            raise InputError("There is no image. Open one, or try File > Open Sample > PixelSieve.")
        return self.current

    @property
    def listed(self) -> list[ImageEntry]:
        """The images that belong to the project, without those that are just open layers."""
        return [entry for entry in self.entries if entry.is_listed]

    @property
    def missing(self) -> list[ImageEntry]:
        """The images that have strokes or results, but neither an opened file nor a layer."""
        return [entry for entry in self.entries if entry.has_work and not entry.is_open]

    @property
    def stroke_layers(self) -> list[Labels]:
        """The layers that hold the strokes of any image."""
        return [entry.strokes for entry in self.entries if entry.strokes is not None]

    @property
    def in_sight(self) -> ImageEntry | None:
        """The image on the screen: the current one, unless it is hidden or covered by another."""
        layer = layer_in_sight(self.viewer, self.current)
        if layer is None:
            return None
        if self.current and belongs_to(layer, self.current):
            return self.current
        return self.entry_of(layer)

    @property
    def mask_owner(self) -> ImageEntry | None:
        """The image whose mask also serves all images that have none, or None."""
        return next((entry for entry in self.entries if entry.work.shares_mask), None)

    def entry_of(self, layer: Layer) -> ImageEntry | None:
        """Return the project's image that a layer shows, whole or as one channel, or None."""
        return next((entry for entry in self.entries if layer in entry.image_layers), None)

    def painted(self) -> list[tuple[ImageInputs, Image]]:
        """Return the training data: for each painted image, its `ImageInputs` and its strokes."""
        pairs = []
        for entry in self.entries:
            if (strokes := entry.labels()) is not None:
                pairs.append((self.inputs_of(entry), strokes))
        return pairs

    def inputs_of(self, entry: ImageEntry) -> ImageInputs:
        """Return what a model reads for an image: its pixels, extra feature images and mask.

        A user's own layer is refused if the project reads files at a chosen resolution or channels.
        """
        if entry.origin.path is None and self.settings.view != View():
            raise InputError(
                f"The project reads files at a chosen level or channels, but '{entry.name}' is a "
                "layer of your own. Close it, and add its file under Images."
            )
        return entry.inputs

    def new_queue(self, failed: Callable[[BaseException], object] | None = None) -> JobQueue:
        """Make a queue of background jobs that the controller polls. Errors show by default."""
        queue = JobQueue(failed or self.messages.fail)
        self.queues.append(queue)
        return queue

    # The methods below record that something has changed.

    def edited(self) -> None:
        """Record a change of the strokes, images or settings, which may need a new training."""
        owner = self.mask_owner
        for entry in self.entries:
            entry.borrow_mask(owner.own_mask if owner else None)
        self.edits += 1
        self.changed()

    def changed(self) -> None:
        """Record a change that the widgets have to show, but that needs no training."""
        self._revision += 1

    def note_paint(self) -> None:
        """Record that the user has painted or edited, which starts the preview and the autosave."""
        self.has_painted = True

    # The methods below change the list of images.

    def choose(self, entry: ImageEntry | None, is_alone: bool = True) -> None:
        """Make an image the current one. With `is_alone`, hide all others and zoom to fit it."""
        display = self.display
        previous = self.current
        display.flush()
        if previous is not None and previous is not entry:
            display.put_away(previous)
        self.current = entry
        self.last = entry or self.last
        self.messages.drop_note()
        self.edited()
        if entry is not None:
            self.apply_study_size(entry)
            display.bring_out(entry, self.settings.view)
            if is_alone:
                self._show_alone(entry)
            if is_alone and entry is not previous:
                display.later(self.viewer.reset_view)
        self.guess_strokes()
        self.edited()

    def add(self, entries: Sequence[ImageEntry], at_front: bool = False) -> None:
        """Add images to the list, and give them the project's default pixel size."""
        self.entries = [*entries, *self.entries] if at_front else [*self.entries, *entries]
        for entry in entries:
            if entry.origin.file:
                self.apply_study_size(entry)
        self.edited()

    def drop(self, entry: ImageEntry) -> None:
        """Remove an image with its strokes and results. The user's own layers stay open.

        If the image's mask is shared, the first image without a mask takes that mask over.
        """
        if entry is self.current:
            self.choose(None)
        self.entries.remove(entry)
        mask = entry.own_mask
        heir = next((other for other in self.listed if other.own_mask is None), None)
        if entry.work.shares_mask and mask and heir:
            heir.inherit_mask(mask)
        self._add_entries_for_layers()
        self.edited()

    def exchange(self, old: ImageEntry, new: ImageEntry, doubles: Sequence[ImageEntry]) -> None:
        """Replace `old` by `new` in the list of images, and remove its duplicates, `doubles`."""
        if self.current in (old, *doubles):
            self.current = self.last = new
        self.entries = [new if x is old else x for x in self.entries if x not in doubles]
        if new.origin.file:
            self.apply_study_size(new)
        self.edited()

    def drop_samples(self) -> None:
        """Remove the strokes and classes that came with sample images, except the current one's.

        Otherwise they would train the model of other images. Once the user has painted, they stay.
        """
        if self.has_painted:
            return
        for entry in list(self.entries):
            if entry.work.sample_classes and entry is not self.current:
                name = entry.name
                self.drop(entry)
                for class_id, _ in entry.work.sample_classes.items() & self.classes.names.items():
                    self.classes.remove(class_id)
                self.messages.tell(
                    f"The ready strokes of the sample '{name}' are gone, so that they do not train "
                    "the model of this image."
                )

    def clear(self) -> None:
        """Start an empty project. The user's own layers stay open."""
        self.choose(None)
        self.display.flush()
        self.display.forget_brush()
        self.entries = []
        self.last = None
        self.may_guess = False
        self.has_painted = False
        self.study = Study(key=uuid.uuid4().hex)
        self._add_entries_for_layers()
        self.classes.reset()

    def take_over(self, project: Project, entries: Sequence[ImageEntry]) -> None:
        """Adopt a loaded project's classes and settings, and add its images, the `entries`."""
        self.classes.update(project.classes)
        self.classes.adjustments = project.adjustments
        self.settings = project.settings
        self.study = project.study.model_copy(update={"key": project.study.key or self.study.key})
        self.add(entries, at_front=True)

    # The methods below change one image, or the settings.

    def choose_strokes(self, layer: Labels | None) -> None:
        """Make a layer the strokes of the current image, and of no other image."""
        entry = self.entry
        for other in self.entries:
            if other.strokes is layer:
                other.use_strokes(None)
        if layer is not None:
            self.drop_samples()
        entry.use_strokes(layer)
        self.edited()

    def guess_strokes(self) -> None:
        """Suggest the top Labels layer that fits the current image as its training strokes.

        Nothing is suggested once any image has strokes.
        """
        entry = self.current
        if entry is None or entry.image is None or any(x.has_strokes for x in self.entries):
            return
        free = [layer for layer in users_labels(self.viewer) if layer is not entry.layers.mask]
        fitting = [layer for layer in free if self.may_guess and could_label(layer, entry.image)]
        entry.use_strokes(fitting[-1] if fitting else None, is_guess=True)

    def stop_guessing(self) -> None:
        """Stop suggesting open Labels layers as training strokes. Only chosen ones count."""
        self.may_guess = False
        self.guess_strokes()
        self.edited()

    def set_up(self, **changes: Any) -> None:
        """Change the current image's `axes`, `channels`, feature layers (`extras`) or `mask`.

        Axes or channels that do not fit the image are refused.
        """
        entry = self.entry
        self.changed()
        if "channels" in changes:
            changes["channels"] = self._as_channels(entry, changes["channels"])
        if {"axes", "channels"} & changes.keys():
            axes = changes.get("axes", entry.origin.axes)
            channels = changes.get("channels", entry.layers.channels)
            layer_image_of(entry.layer_image.layer, axes, channels)  # refuses what does not fit
        entry.set_up(**changes)
        for other in list(self.entries):
            if other is not entry and other.image in entry.layers.channels:
                self.entries.remove(other)
        self._add_entries_for_layers()
        self.guess_strokes()
        self.edited()

    def mark(self, entry: ImageEntry, **changes: Any) -> None:
        """Store an image's object edits and examples (`objects`), or its spot check (`spots`)."""
        entry.amend(marks=entry.marks.model_copy(update=changes))
        self.note_paint()
        self.changed()

    def scale_layers(self, entry: ImageEntry, image: Image, overwrite: bool = False) -> None:
        """Give an image's layers, and the Labels layers that fit, the pixel size of `image`.

        Without `overwrite`, only layers that have no pixel size are changed.
        """
        others = [other for other in self.entries if other is not entry]
        keep_view = overwrite and entry is self.current and entry.image in self.viewer.layers
        pixel_sizes.scale_layers(self.viewer, entry, image, others, overwrite, keep_view)

    def apply_study_size(self, entry: ImageEntry) -> None:
        """Give an open image the project's default pixel size, unless it states its own."""
        if not (entry.origin.file or entry.has_valid_layers):
            return
        image = pixel_sizes.with_study_size(entry, self.study, self.settings.view)
        if image is not None:
            entry.amend(has_study_spacing=image.spacing is not None)
            if entry.image is not None:
                self.scale_layers(entry, image, overwrite=True)
            entry.set_pixel_size(image)

    def configure(self, **changes: Any) -> None:
        """Change fields of the training `settings`."""
        self.settings = Settings(**(self.settings.model_dump() | changes))
        self.edited()

    def set_study(self, **changes: Any) -> None:
        """Change project settings that need no training, such as the default pixel size."""
        self.study = Study(**(self.study.model_dump() | changes))
        self.changed()

    def _add_entries_for_layers(self) -> None:
        """Add each of the user's image layers to the list of images, unless it is there."""
        taken = {id(layer) for entry in self.entries for layer in entry.image_layers}
        for layer in self.images:
            if id(layer) not in taken and not plugin_metadata(layer).get("is_ours"):
                self.entries.append(ImageEntry(layers=Layers(layer)))

    def _show_alone(self, entry: ImageEntry) -> None:
        """Hide the layers of all other images, and show this image if all its layers are hidden."""
        for layer in self.images:
            if layer not in entry.image_layers and self.entry_of(layer) is not None:
                layer.visible = False
        if not any(layer.visible for layer in entry.image_layers):
            for layer in entry.image_layers:
                layer.visible = True

    def _as_channels(self, entry: ImageEntry, layers: Sequence[Layer]) -> list[Layer]:
        """Return `layers` and the image's own layer in the order of channels, or [] for one layer.

        The order is that of their file, or else that of the viewer from the bottom up.
        """
        if entry.origin.path:
            raise InputError(
                f"'{entry.name}' takes its channels from its file. To use another layer too, "
                "tick it under Extra feature layers."
            )
        for other in map(self.entry_of, layers):
            if other and other is not entry and other.has_work:
                raise InputError(
                    f"'{other.name}' cannot be a channel, because it has strokes or a result. "
                    "Remove it under Images first."
                )
        channels = [x for x in self.viewer.layers if x in layers or x is entry.image]
        if all("channel" in plugin_metadata(layer) for layer in channels):
            channels.sort(key=lambda layer: plugin_metadata(layer)["channel"])
        return channels if len(channels) > 1 else []
