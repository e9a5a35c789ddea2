"""The state that the user edits: which layers belong together, the classes and the settings."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Labels, Layer
from napari.utils.events import Event

from napari_pixelsieve.jobs import in_words
from napari_pixelsieve.layers import derived
from napari_pixelsieve.layers.adapter import could_label, layer_image_of, with_channels
from napari_pixelsieve.layers.gabor import recipe_for
from napari_pixelsieve.layers.viewport import plane_of
from napari_pixelsieve.state.classes import Classes
from napari_pixelsieve.state.image_entry import ImageEntry
from pixelsieve.errors import InputError
from pixelsieve.image.image import Image
from pixelsieve.image.inputs import ImageInputs
from pixelsieve.project.file import PaintedImage, Settings


class Session:
    """Follows a viewer's layers, and holds what the user has chosen.

    Attributes
    ----------
    edits
        Rises whenever the strokes, the images or the settings may have changed.
    revision
        Rises whenever anything that a widget shows may have changed.
    may_guess
        Whether a Labels layer that fits the image is proposed as its strokes.
    has_painted
        Whether the user has changed any strokes.
    corrections
        How often each segmentation has been painted in, by its layer's id.
    inactive_strokes
        Strokes that are out of training, by their image's id. They return when painting starts.
    """

    def __init__(self, viewer: ViewerModel) -> None:
        self.viewer = viewer
        self.entries: list[ImageEntry] = []
        self.current: ImageEntry | None = None
        self.classes = Classes()
        self.settings = Settings()
        self.inactive_strokes: dict[object, PaintedImage] = {}
        self.corrections: Counter[object] = Counter()
        self.edits = self.revision = self._failed_at = 0
        self.may_guess, self.has_painted = True, False
        self.problem = self.note = ""
        self._planes: dict[Any, object] = {}
        for layer in viewer.layers:
            self._watch(layer)
            self._welcome(layer)
        if (active := viewer.layers.selection.active) in self.images and not self.stroke_layers:
            self._make_current(active)
        viewer.layers.events.inserted.connect(self._on_inserted)
        viewer.layers.events.removed.connect(self._on_removed)

    @property
    def images(self) -> list[Layer]:
        """The layers that can be segmented."""
        return [layer for layer in self._own(ImageLayer) if derived.role_of(layer) is None]

    @property
    def labels(self) -> list[Labels]:
        """The layers that can be strokes or a mask."""
        return [layer for layer in self._own(Labels) if derived.role_of(layer) != "preview"]

    @property
    def offers(self) -> list[Layer]:
        """The layers that can be further candidates for the current image."""
        own = (
            layer for layer in self._own(ImageLayer) if derived.role_of(layer) in (None, "gabor")
        )
        return [layer for layer in own if self.current and layer is not self.current.image]

    @property
    def entry(self) -> ImageEntry:
        """The current image, which there must be."""
        if self.current is None:
            raise InputError("There is no image. Open one, or try File > Open Sample > PixelSieve.")
        return self.current

    @property
    def painted_entries(self) -> list[ImageEntry]:
        """The images that have a strokes layer."""
        return [entry for entry in self.entries if entry.strokes is not None]

    @property
    def stroke_layers(self) -> list[Labels]:
        """The layers that hold the images' strokes."""
        return [entry.strokes for entry in self.entries if entry.strokes is not None]

    def painted(self) -> list[tuple[ImageInputs, Image]]:
        """What there is to learn from."""
        return [entry.painted() for entry in self.painted_entries]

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

    def entry_of(self, image: Layer) -> ImageEntry:
        """What goes with an image layer."""
        if not any(entry.image is image for entry in self.entries):
            self.entries.append(ImageEntry(image))
        return next(entry for entry in self.entries if entry.image is image)

    def choose_image(self, image: Layer) -> None:
        """Work on another image, and show it with its own strokes. The others' still count."""
        self._make_current(image)
        own, present = [*self.entry.channels, self.entry.strokes], self.viewer.layers
        for layer in present[present.index(image) + 1 :]:
            if layer in self.images and layer not in own:
                layer.visible = False
        for other in (entry for entry in self.entries if entry is not self.current):
            for layer in present:
                if layer is other.strokes or derived.lies_on(layer, other.image):
                    layer.visible = False
        image.visible = True
        if (strokes := self.entry.strokes) is not None:
            strokes.visible, present.selection.active = True, strokes

    def choose_strokes(self, layer: Labels | None, entry: ImageEntry | None = None) -> None:
        """Make a layer the strokes of an image, by default the current one."""
        for other in self.entries:
            if other.strokes is layer:
                other.strokes = None
        entry = entry or self.entry
        entry.strokes, entry.is_guess = layer, False
        self.edited()

    def set_up(self, **changes: Any) -> None:
        """Change the current image's `axes`, `channels`, `extras` or `mask`, if they fit."""
        entry = self.entry
        self.revision += 1
        if changes.get("channels"):  # from the bottom up, as napari splits a file's channels
            own = with_channels(entry.image, changes["channels"])
            changes["channels"] = sorted(own, key=self.viewer.layers.index)
        axes, channels = (changes.get(name, getattr(entry, name)) for name in ("axes", "channels"))
        layer_image_of(entry.image, axes, channels)
        vars(entry).update(changes)
        entry.forget()
        self._guess_strokes()
        self.edited()

    def offer(self, names: Sequence[str]) -> None:
        """Make the layers of these names candidates: by their recipe, or else by their pixels."""
        old, present = self.settings.recipes, {layer.name: layer for layer in self.offers}
        own = with_channels(self.entry.image, self.entry.channels)
        recipes = {name: old.get(name) or recipe_for(present[name], own) for name in names}
        self.configure(recipes={name: recipe for name, recipe in recipes.items() if recipe})
        extras = [present[name] for name, recipe in recipes.items() if not recipe]
        if extras != self.entry.extras:
            self.set_up(extras=extras)

    def configure(self, **changes: Any) -> None:
        """Change some of the settings."""
        self.settings = Settings(**(self.settings.model_dump() | changes))
        self.edited()

    def stop_guessing(self) -> None:
        """Use no strokes but those that the user chooses or paints."""
        self.may_guess = False
        self._guess_strokes()
        self.edited()

    def deactivate(self, entry: ImageEntry) -> None:
        """Take an image's strokes out of training, and keep them."""
        if entry.strokes is not None and not entry.is_guess:
            self.inactive_strokes[entry.image.unique_id] = entry.record()
        entry.strokes, entry.is_guess = None, False
        self.edited()

    def _own(self, kind: type[Layer]) -> list[Any]:
        return [layer for layer in self.viewer.layers if isinstance(layer, kind) and layer.ndim > 1]

    def _make_current(self, image: Layer) -> None:
        if self.current and self.current.is_guess:
            self.deactivate(self.current)
        self.current, self.note = self.entry_of(image), ""
        self._guess_strokes()
        self.edited()

    def _guess_strokes(self) -> None:
        """Propose a Labels layer for the current image, unless other strokes are in use."""
        entry = self.current
        if entry is None or any(not other.is_guess for other in self.painted_entries):
            return
        free = [x for x in self.labels if x is not entry.mask and not derived.role_of(x)]
        fitting = [layer for layer in free if self.may_guess and could_label(layer, entry.image)]
        entry.strokes, entry.is_guess = fitting[-1] if fitting else None, bool(fitting)

    def _welcome(self, layer: Layer) -> None:
        """A new image becomes current unless it may be meant for one that has strokes."""
        is_opened = layer.source.path or layer.source.sample
        if layer in self.images and (is_opened or not (self.current and self.current.strokes)):
            self._make_current(layer)
        elif (names := derived.plugin_metadata(layer).get("classes")) and self.current:
            self.choose_strokes(layer)  # a sample's strokes come right after its image
            for class_id, name in names.items():
                self.classes.restyle(int(class_id), name=name)
        elif layer in self.labels and not derived.role_of(layer):
            self._guess_strokes()
            self.edited()

    def _watch(self, layer: Layer) -> None:
        layer.events.name.connect(self._on_shown)
        for name in ("data", "scale", "units", "axis_labels"):
            layer.events[name].connect(self._on_changed)
        if isinstance(layer, Labels):
            layer.events.paint.connect(self._on_painted)
            layer.events.set_data.connect(self._on_redrawn)
            layer.events.selected_label.connect(self._on_shown)
            self._planes[layer.unique_id] = plane_of(self.viewer, layer)

    def _on_inserted(self, event: Event) -> None:
        self._watch(event.value)
        self._welcome(event.value)
        self.revision += 1

    def _on_removed(self, event: Event) -> None:
        layer = event.value
        self._planes.pop(layer.unique_id, None)
        if layer.name in (recipes := self.settings.recipes):
            self.configure(recipes={name: recipes[name] for name in recipes if name != layer.name})
        for entry in list(self.entries):
            if layer is entry.image or layer is entry.strokes:
                self.deactivate(entry)
            if layer is entry.image:
                self.entries.remove(entry)
            elif layer in entry.sources:
                entry.channels = [other for other in entry.channels if other is not layer]
                entry.extras = [other for other in entry.extras if other is not layer]
                entry.mask = None if entry.mask is layer else entry.mask
                entry.forget()
                self.edited()
        if self.current not in self.entries:
            self.current = None
            if self.images:
                self._make_current(self.images[-1])
        self.revision += 1

    def _on_shown(self, event: Event) -> None:
        self.revision += 1

    def _on_changed(self, event: Event) -> None:
        for entry in self.entries:
            if event.source in entry.sources:
                entry.forget()
            if event.source in (*entry.sources, entry.strokes):
                self.edited()

    def _on_painted(self, event: Event) -> None:
        if derived.role_of(event.source) == "result":
            self.corrections[event.source.unique_id] += 1
            self.revision += 1
        for entry in self.entries:
            if event.source is entry.strokes:
                entry.is_guess, self.has_painted, self.note = False, True, ""
        self._on_changed(event)

    def _on_redrawn(self, event: Event) -> None:
        """Undo and redo announce themselves only by a redraw of the same plane."""
        layer, plane = event.source, plane_of(self.viewer, event.source)
        if self._planes.get(layer.unique_id) == plane and not layer.multiscale:
            self._on_changed(event)
            if layer.unique_id in self.corrections:
                self.corrections[layer.unique_id] += 1
                self.revision += 1
        self._planes[layer.unique_id] = plane
