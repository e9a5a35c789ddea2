"""The project as the user edits it: its images, the classes and the settings."""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Labels, Layer

from napari_pixelsieve.jobs import in_words
from napari_pixelsieve.layers import derived, geometry
from napari_pixelsieve.layers.adapter import could_label, layer_image_of
from napari_pixelsieve.layers.basics import plugin_metadata, role_of
from napari_pixelsieve.layers.gabor import recipe_for
from napari_pixelsieve.state.classes import Classes
from napari_pixelsieve.state.display import Display
from napari_pixelsieve.state.image_entry import ImageEntry
from pixelsieve.errors import InputError
from pixelsieve.image.image import Image
from pixelsieve.image.inputs import ImageInputs
from pixelsieve.io.reading import open_image
from pixelsieve.model.view import View
from pixelsieve.project.records import Settings, Study


class Session:
    """Owns the project. The viewer shows one of its images, the `current` one.

    Attributes
    ----------
    entries
        The project's images, and one for each other image layer that is open.
    edits
        Rises whenever the strokes, the images or the settings may have changed.
    revision
        Rises whenever anything that a widget shows may have changed.
    may_guess
        Whether a Labels layer that fits the image is proposed as its strokes.
    has_painted
        Whether the user has changed any strokes or corrections.
    """

    def __init__(self, viewer: ViewerModel) -> None:
        self.viewer = viewer
        self.entries: list[ImageEntry] = []
        self.current: ImageEntry | None = None
        self.classes, self.settings = Classes(), Settings()
        self.study = Study(key=uuid.uuid4().hex)
        self.display = Display(viewer, self.classes)
        self.edits = self.revision = self._failed_at = 0
        self.may_guess, self.has_painted = True, False
        self.problem = self.note = ""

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

    def painted(self) -> list[tuple[ImageInputs, Image]]:
        """What there is to learn from."""
        labels = ((entry, entry.labels()) for entry in self.entries)
        return [(self.inputs_of(entry), own) for entry, own in labels if own is not None]

    def inputs_of(self, entry: ImageEntry) -> ImageInputs:
        """What a model reads of an image, which has to be at the project's level and channels."""
        if entry.path is None and self.settings.view != View():
            raise InputError(
                f"The project reads files at a chosen level or channels, but '{entry.name}' is a "
                "layer of your own. Close it, and add its file under Images."
            )
        return entry.inputs

    def finest(self, entry: ImageEntry) -> Callable[[], Image]:
        """What gives a worker an image at its file's own resolution, as other programs see it."""
        image, path, view = entry.layer_image.image, entry.path, self.settings.view
        if path is None or not (view.level or view.pixel_size):
            return lambda: image
        return partial(open_image, path, entry.axes)

    def tell(self, note: str = "") -> None:
        """Show a note, in place of any problem."""
        self.problem, self.note = "", note
        self.revision += 1

    def fail(self, error: BaseException) -> None:
        """Show a problem."""
        self.problem, before = in_words(error), self.problem
        self.revision += self.problem != before
        self._failed_at = self.edits

    def drop_problem(self, before: int) -> None:
        """Forget a problem that is older than this edit."""
        if self._failed_at < before:
            self.problem = ""

    def edited(self) -> None:
        """Have the strokes and the images read again."""
        self.edits += 1
        self.revision += 1

    def mark(self, entry: ImageEntry, **changes: Any) -> None:
        """Change some fields of an image's `marks`."""
        entry.marks, self.has_painted = entry.marks.model_copy(update=changes), True
        self.revision += 1

    def entry_of(self, layer: Layer) -> ImageEntry | None:
        """The image that a layer shows, or is a channel of."""
        return next((entry for entry in self.entries if layer in entry.image_layers), None)

    def choose(self, entry: ImageEntry | None, is_alone: bool = True) -> None:
        """Make an image the current one. If `is_alone`, hide all others and fit it to the view."""
        display, previous = self.display, self.current
        display.flush()
        if previous is not None and previous is not entry:
            display.put_away(previous)
        self.current, self.note = entry, ""
        if entry is not None:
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
        self.enter_free_layers()
        self.edited()

    def drop_samples(self) -> None:
        """Take out the strokes and classes that came with a sample which is not the current image.

        They would be trained into a model of other images. Once the user has painted, they stay.
        """
        for entry in () if self.has_painted else list(self.entries):
            if entry.sample_classes and entry is not self.current:
                self.drop(entry)
                for class_id, _ in entry.sample_classes.items() & self.classes.names.items():
                    self.classes.remove(class_id)

    def enter_free_layers(self) -> None:
        """Give an entry to each of the user's image layers that has none."""
        taken = {id(layer) for entry in self.entries for layer in entry.image_layers}
        free = (layer for layer in self.images if id(layer) not in taken)
        self.entries += [ImageEntry(image=x) for x in free if not plugin_metadata(x).get("is_ours")]

    def choose_strokes(self, layer: Labels | None) -> None:
        """Make a layer the strokes of the current image."""
        entry = self.entry
        for other in self.entries:
            if other.strokes is layer:
                other.strokes = None
        if layer is not None:
            entry.stored_strokes = None
            self.drop_samples()
        entry.strokes, entry.is_guess = layer, False
        self.edited()

    def guess_strokes(self) -> None:
        """Propose a Labels layer for the current image, unless other strokes are in use."""
        entry = self.current
        if entry is None or entry.image is None or any(x.has_strokes for x in self.entries):
            return
        free = [x for x in self.labels if x is not entry.mask and not role_of(x)]
        fitting = [layer for layer in free if self.may_guess and could_label(layer, entry.image)]
        entry.strokes, entry.is_guess = fitting[-1] if fitting else None, bool(fitting)

    def set_up(self, **changes: Any) -> None:
        """Change the current image's `axes`, `channels`, `extras` or `mask`, if they fit."""
        entry = self.entry
        self.revision += 1
        if "channels" in changes:
            changes["channels"] = self._as_channels(entry, changes["channels"])
        if {"axes", "channels"} & changes.keys():
            axes, channels = (changes.get(x, getattr(entry, x)) for x in ("axes", "channels"))
            layer_image_of(entry.layer_image.layer, axes, channels)
        if "mask" in changes:
            entry.stored_mask = None
        vars(entry).update(changes)
        others = (x for x in self.entries if x is not entry and x.image in entry.channels)
        for other in list(others):
            self.entries.remove(other)
        self.enter_free_layers()
        entry.forget()
        self.guess_strokes()
        self.edited()

    def set_pixel_size(self, sizes: Sequence[float], units: str | None) -> None:
        """Give the current image's layers this spacing. One number serves for Y and X."""
        entry = self.entry
        image, axes = entry.layer_image.image, entry.layer_image.image.spatial_axes
        spacing: tuple[float | None, ...] = tuple(sizes)
        if 0 < len(sizes) < len(axes):
            depth = sizes[0] if len(sizes) > 1 else None
            spacing = tuple(depth if axis == "Z" else sizes[-1] for axis in axes)
        self.calibrate(entry, replace(image, spacing=spacing, units=units), is_forced=True)

    def calibrate(self, entry: ImageEntry, image: Image, is_forced: bool = False) -> None:
        """Put an image's pixel size on its layers, and on the user's labels that lie on them."""
        parent = entry.layer_image
        steps = geometry.steps_of(entry.image)
        taken = [y for x in self.entries if x is not entry for y in (x.strokes, x.mask)]
        free = (layer for layer in self.labels if not role_of(layer) and layer not in taken)
        own = [layer for layer in free if could_label(layer, entry.image)]
        for layer in [*entry.image_layers, *entry.extras, *own]:
            is_aligned = geometry.steps_of(layer)[-2:] == steps[-2:]
            is_due = (is_forced and is_aligned) or not geometry.is_calibrated(layer)
            if is_due and layer.ndim <= len(parent.layer_axes):
                geometry.calibrate(layer, image, parent.layer_axes[-layer.ndim :])
                if not layer.translate.any():
                    layer.translate = entry.image.translate[-layer.ndim :]

    def offer(self, names: Sequence[str]) -> None:
        """Make the layers of these names candidates: by their recipe, or else by their pixels."""
        old, own = self.settings.recipes, self.entry.image_layers
        present = {layer.name: layer for layer in [*self.entry.extras, *self.offers]}
        recipes = {name: old.get(name) or recipe_for(present[name], own) for name in names}
        self.configure(recipes={name: recipe for name, recipe in recipes.items() if recipe})
        extras = [present[name] for name, recipe in recipes.items() if not recipe]
        if extras != self.entry.extras:
            self.set_up(extras=extras)

    def configure(self, **changes: Any) -> None:
        """Change some of the settings."""
        self.settings = Settings(**(self.settings.model_dump() | changes))
        self.edited()

    def set_study(self, **changes: Any) -> None:
        """Change some of what holds for all images."""
        self.study = Study(**(self.study.model_dump() | changes))
        self.revision += 1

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
        self.enter_free_layers()
        self.classes.reset()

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
        if entry.path:
            raise InputError(f"'{entry.name}' has the channels of its file. Tick extra layers.")
        for other in (x for x in map(self.entry_of, layers) if x and x is not entry):
            if other.has_work:
                raise InputError(f"'{other.name}' has strokes of its own. Remove it under Images.")
        own = [x for x in self.viewer.layers if x in layers or x is entry.image]
        if all("channel" in plugin_metadata(layer) for layer in own):
            own.sort(key=lambda layer: plugin_metadata(layer)["channel"])
        return own if len(own) > 1 else []
