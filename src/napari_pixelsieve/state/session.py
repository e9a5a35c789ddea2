"""The project as the user edits it: its images, the classes and the settings."""

import uuid
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Labels, Layer

from napari_pixelsieve.jobs import JobQueue
from napari_pixelsieve.layers import derived, viewport
from napari_pixelsieve.layers.adapter import could_label, layer_image_of
from napari_pixelsieve.layers.basics import path_of, plugin_metadata, role_of
from napari_pixelsieve.state import pixel_sizes
from napari_pixelsieve.state.classes import Classes
from napari_pixelsieve.state.display import Display
from napari_pixelsieve.state.entry_parts import Layers
from napari_pixelsieve.state.image_entry import ImageEntry
from napari_pixelsieve.state.messages import Messages
from pixelsieve.errors import InputError
from pixelsieve.image import Image, ImageInputs, View
from pixelsieve.io import open_image
from pixelsieve.project import Project, Settings, Study


class Session:
    """Owns the project. The viewer shows one of its images, the `current` one.

    Attributes
    ----------
    entries
        The project's images, and one for each other image layer that is open.
    last
        The image that was current most lately.
    queues
        All the queues on which work runs.
    edits
        Rises whenever the strokes, the images or the settings may have changed.
    may_guess
        Whether a Labels layer that fits the image is proposed as its strokes.
    has_painted
        Whether the user has changed any strokes or corrections.
    """

    def __init__(self, viewer: ViewerModel) -> None:
        self.viewer = viewer
        self.entries: list[ImageEntry] = []
        self.current: ImageEntry | None = None
        self.last: ImageEntry | None = None
        self.queues: list[JobQueue] = []
        self.classes, self.settings = Classes(), Settings()
        self.study = Study(key=uuid.uuid4().hex)
        self.display = Display(viewer, self.classes)
        self.edits = self._revision = 0
        self.may_guess, self.has_painted = True, False
        self.messages = Messages(lambda: self.edits)

    @property
    def revision(self) -> int:
        """A number that rises whenever anything that a widget shows may have changed."""
        return self._revision + self.messages.revision

    @property
    def images(self) -> list[Layer]:
        """The layers that can be segmented."""
        return [layer for layer in self._own(ImageLayer) if role_of(layer) is None]

    @property
    def labels(self) -> list[Labels]:
        """The layers that can be strokes or a mask."""
        return [x for x in self._own(Labels) if role_of(x) in (None, "strokes", "mask")]

    @property
    def offers(self) -> list[Layer]:
        """The layers that can be further candidates for the current image."""
        own = (layer for layer in self._own(ImageLayer) if role_of(layer) in (None, "gabor"))
        return [layer for layer in own if self.current and layer not in self.current.image_layers]

    @property
    def entry(self) -> ImageEntry:
        """The current image, which there must be."""
        if self.current is None:
            raise InputError("There is no image. Open one, or try File > Open Sample > PixelSieve.")
        return self.current

    @property
    def listed(self) -> list[ImageEntry]:
        """The images that belong to the project."""
        return [entry for entry in self.entries if entry.is_listed]

    @property
    def missing(self) -> list[ImageEntry]:
        """The images with work on them whose pixels are nowhere to be had."""
        return [entry for entry in self.entries if entry.has_work and not entry.is_open]

    @property
    def stroke_layers(self) -> list[Labels]:
        """The layers that hold strokes."""
        return [entry.strokes for entry in self.entries if entry.strokes is not None]

    @property
    def seen(self) -> ImageEntry | None:
        """The image on the screen: the current one, unless it is hidden or covered by another."""
        current, is_grid = self.current, self.viewer.canvas.grid.enabled
        visible = [layer for layer in reversed(self._own(ImageLayer)) if layer.visible]
        own = [layer for layer in visible if current and self._belongs(layer, current)]
        for layer in (layer for layer in visible if role_of(layer) is None or layer in own):
            if layer in own:
                return current
            if not own or (not is_grid and derived.covers(layer, own[0])):
                return self.entry_of(layer)
        return None

    @property
    def mask_owner(self) -> ImageEntry | None:
        """The image whose mask serves all that have none."""
        return next((entry for entry in self.entries if entry.work.shares_mask), None)

    def new_queue(self, failed: Callable[[BaseException], object] | None = None) -> JobQueue:
        """Make a queue that the controller looks after. By default a failure is shown."""
        self.queues.append(queue := JobQueue(failed or self.messages.fail))
        return queue

    def check_no_input(self, target: Path) -> None:
        """Refuse to write where one of the images, extra layers or masks lies."""
        layers = (layer for entry in self.entries for layer in entry.sources)
        places = {*(entry.location for entry in self.entries), *map(path_of, layers)}
        for place in (Path(place) for place in places if place) if target.exists() else ():
            if any(x.exists() and x.samefile(target) for x in (place, *place.parents)):
                raise InputError(f"{target.name} is one of the inputs. Choose another name.")
            if place.is_dir() and target.resolve().is_relative_to(place.resolve()):
                raise InputError(f"{target.name} is part of {place.name}. Choose another name.")

    def painted(self) -> list[tuple[ImageInputs, Image]]:
        """What there is to learn from."""
        labels = ((entry, entry.labels()) for entry in self.entries)
        return [(self.inputs_of(entry), own) for entry, own in labels if own is not None]

    def inputs_of(self, entry: ImageEntry) -> ImageInputs:
        """What a model reads of an image, which has to be at the project's level and channels."""
        if entry.origin.path is None and self.settings.view != View():
            raise InputError(
                f"The project reads files at a chosen level or channels, but '{entry.name}' is a "
                "layer of your own. Close it, and add its file under Images."
            )
        return entry.inputs

    def finest(self, entry: ImageEntry) -> Callable[[], Image]:
        """What gives a worker an image at its file's own resolution, as other programs see it."""
        image, path, view = entry.layer_image.image, entry.origin.path, self.settings.view
        if path is None or not (view.level or view.pixel_size):
            return lambda: image
        return partial(open_image, path, entry.origin.axes)

    def edited(self) -> None:
        """Have the strokes and the images read again."""
        owner = self.mask_owner
        for entry in self.entries:
            entry.borrow_mask(owner.own_mask if owner else None)
        self.edits += 1
        self._revision += 1

    def changed(self) -> None:
        """Have the widgets show the state again."""
        self._revision += 1

    def note_paint(self) -> None:
        """Note that the user has done some work by hand."""
        self.has_painted = True

    def mark(self, entry: ImageEntry, **changes: Any) -> None:
        """Change some fields of an image's `marks`."""
        entry.amend(marks=entry.marks.model_copy(update=changes))
        self.has_painted = True
        self._revision += 1

    def entry_of(self, layer: Layer) -> ImageEntry | None:
        """The image that a layer shows, or is a channel of."""
        return next((entry for entry in self.entries if layer in entry.image_layers), None)

    def choose(self, entry: ImageEntry | None, is_alone: bool = True) -> None:
        """Make an image the current one. If `is_alone`, hide all others and fit it to the view."""
        display, previous = self.display, self.current
        display.flush()
        if previous is not None and previous is not entry:
            display.put_away(previous)
        self.current = entry
        self.messages.drop_note()
        self.last = entry or self.last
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

    def drop(self, entry: ImageEntry) -> None:
        """Take an image out of the project, with all work on it. Layers of the user's stay."""
        if entry is self.current:
            self.choose(None)
        self.entries.remove(entry)
        mask = entry.own_mask
        heir = next((other for other in self.listed if other.own_mask is None), None)
        if entry.work.shares_mask and mask and heir:
            heir.inherit_mask(mask)
        self.enter_free_layers()
        self.edited()

    def add(self, entries: Sequence[ImageEntry], at_front: bool = False) -> None:
        """Put images on the list."""
        self.entries = [*entries, *self.entries] if at_front else [*self.entries, *entries]
        for entry in entries:
            if entry.origin.file:
                self.apply_study_size(entry)
        self.edited()

    def exchange(self, old: ImageEntry, new: ImageEntry, doubles: Sequence[ImageEntry]) -> None:
        """Put an entry in the place of another, and drop further ones that are the same image."""
        if self.current in (old, *doubles):
            self.current = self.last = new
        self.entries = [new if x is old else x for x in self.entries if x not in doubles]
        if new.origin.file:
            self.apply_study_size(new)
        self.edited()

    def drop_samples(self) -> None:
        """Take out the strokes and classes that came with a sample which is not the current image.

        They would be trained into a model of other images. Once the user has painted, they stay.
        """
        for entry in () if self.has_painted else list(self.entries):
            if entry.work.sample_classes and entry is not self.current:
                self.drop(entry)
                for class_id, _ in entry.work.sample_classes.items() & self.classes.names.items():
                    self.classes.remove(class_id)

    def enter_free_layers(self) -> None:
        """Give an entry to each of the user's image layers that has none."""
        taken = {id(layer) for entry in self.entries for layer in entry.image_layers}
        free = (layer for layer in self.images if id(layer) not in taken)
        users = (layer for layer in free if not plugin_metadata(layer).get("is_ours"))
        self.entries += [ImageEntry(layers=Layers(layer)) for layer in users]

    def choose_strokes(self, layer: Labels | None) -> None:
        """Make a layer the strokes of the current image."""
        entry = self.entry
        for other in self.entries:
            if other.strokes is layer:
                other.use_strokes(None)
        if layer is not None:
            self.drop_samples()
        entry.use_strokes(layer)
        self.edited()

    def guess_strokes(self) -> None:
        """Propose a Labels layer for the current image, unless other strokes are in use."""
        entry = self.current
        if entry is None or entry.image is None or any(x.has_strokes for x in self.entries):
            return
        free = [x for x in self.labels if x is not entry.layers.mask and not role_of(x)]
        fitting = [layer for layer in free if self.may_guess and could_label(layer, entry.image)]
        entry.use_strokes(fitting[-1] if fitting else None, is_guess=True)

    def set_up(self, **changes: Any) -> None:
        """Change the current image's `axes`, `channels`, `extras` or `mask`, if they fit."""
        entry = self.entry
        self._revision += 1
        if "channels" in changes:
            changes["channels"] = self._as_channels(entry, changes["channels"])
        if {"axes", "channels"} & changes.keys():
            axes = changes.get("axes", entry.origin.axes)
            channels = changes.get("channels", entry.layers.channels)
            layer_image_of(entry.layer_image.layer, axes, channels)
        entry.set_up(**changes)
        others = (x for x in self.entries if x is not entry and x.image in entry.layers.channels)
        for other in list(others):
            self.entries.remove(other)
        self.enter_free_layers()
        self.guess_strokes()
        self.edited()

    def calibrate(self, entry: ImageEntry, image: Image, is_forced: bool = False) -> None:
        """Put an image's pixel size on its layers, and on the user's labels that lie on them."""
        taken = [y for x in self.entries if x is not entry for y in (x.strokes, x.layers.mask)]
        free = (layer for layer in self.labels if not role_of(layer) and layer not in taken)
        own = [layer for layer in free if could_label(layer, entry.image)]
        is_seen = is_forced and entry is self.current and entry.image in self.viewer.layers
        with viewport.steady(self.viewer, entry.layer_image) if is_seen else nullcontext():
            pixel_sizes.calibrate(entry, image, own, is_forced)

    def apply_study_size(self, entry: ImageEntry) -> None:
        if not (entry.origin.file or entry.summary):
            return
        image = pixel_sizes.with_study_size(entry, self.study, self.settings.view)
        if image is not None:
            entry.amend(has_study_spacing=image.spacing is not None)
            if entry.image is not None:
                self.calibrate(entry, image, is_forced=True)
            entry.set_pixel_size(image)

    def configure(self, **changes: Any) -> None:
        """Change some of the settings."""
        self.settings = Settings(**(self.settings.model_dump() | changes))
        self.edited()

    def set_study(self, **changes: Any) -> None:
        """Change some of what holds for all images."""
        self.study = Study(**(self.study.model_dump() | changes))
        self._revision += 1

    def stop_guessing(self) -> None:
        """Use no strokes but those that the user chooses or paints."""
        self.may_guess = False
        self.guess_strokes()
        self.edited()

    def clear(self) -> None:
        """Start an empty project. The user's own layers stay open."""
        self.choose(None)
        self.display.flush()
        self.display.forget_brush()
        self.entries, self.may_guess, self.has_painted = [], False, False
        self.last = None
        self.study = Study(key=uuid.uuid4().hex)
        self.enter_free_layers()
        self.classes.reset()

    def take_over(self, project: Project, entries: Sequence[ImageEntry]) -> None:
        """Go on with a project, whose images are these entries."""
        self.classes.update(project.classes)
        self.classes.adjustments = project.adjustments
        self.settings = project.settings
        self.study = project.study.model_copy(update={"key": project.study.key or self.study.key})
        self.add(entries, at_front=True)

    def _own(self, kind: type[Layer]) -> list[Any]:
        return [layer for layer in self.viewer.layers if isinstance(layer, kind) and layer.ndim > 1]

    def _belongs(self, layer: Layer, entry: ImageEntry) -> bool:
        return layer in entry.sources or any(derived.lies_on(layer, x) for x in entry.image_layers)

    def _show_alone(self, entry: ImageEntry) -> None:
        for layer in self.images:
            if layer not in entry.image_layers and self.entry_of(layer) is not None:
                layer.visible = False
        if not any(layer.visible for layer in entry.image_layers):
            for layer in entry.image_layers:
                layer.visible = True

    def _as_channels(self, entry: ImageEntry, layers: Sequence[Layer]) -> list[Layer]:
        """These layers and the image's own: in their file's order, or else from the bottom up."""
        if entry.origin.path:
            raise InputError(f"'{entry.name}' has the channels of its file. Tick extra layers.")
        for other in (x for x in map(self.entry_of, layers) if x and x is not entry):
            if other.has_work:
                raise InputError(f"'{other.name}' has strokes of its own. Remove it under Images.")
        own = [x for x in self.viewer.layers if x in layers or x is entry.image]
        if all("channel" in plugin_metadata(layer) for layer in own):
            own.sort(key=lambda layer: plugin_metadata(layer)["channel"])
        return own if len(own) > 1 else []
