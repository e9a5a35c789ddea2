"""Following what the user does to layers: opening, painting in and deleting them."""

from functools import partial
from typing import Any

from napari.layers import Labels, Layer
from napari.utils.events import Event

from napari_pixelsieve.layers import derived, geometry
from napari_pixelsieve.layers.basics import (
    note,
    pixels,
    plugin_metadata,
    role_of,
    shape_of,
)
from napari_pixelsieve.layers.files import apply_looks
from napari_pixelsieve.layers.viewport import plane_of
from napari_pixelsieve.state.entry_parts import Layers
from napari_pixelsieve.state.image_entry import ImageEntry
from napari_pixelsieve.state.references import best_match
from napari_pixelsieve.state.result import Result
from napari_pixelsieve.state.session import Session
from napari_pixelsieve.storage.images import note_if_replaced
from pixelsieve.errors import InputError


class LayerWatcher:
    """Keeps a session in step with the viewer. No deletion of a layer loses work.

    One action of the user's may add and remove several layers, so `settle` judges them together.
    """

    def __init__(self, session: Session) -> None:
        self._session, self._viewer = session, session.viewer
        self._added: list[Layer] = []
        self._removed: list[Layer] = []
        self._planes: dict[Any, object] = {}
        for layer in list(self._viewer.layers):
            self._on_inserted(layer)
        active = self._viewer.layers.selection.active
        if (entry := session.entry_of(active)) and not session.stroke_layers:
            session.choose(entry, is_alone=False)
        events = self._viewer.layers.events
        events.inserted.connect(lambda event: self._keep_units(event.value), position="first")
        events.inserted.connect(lambda event: self._on_inserted(event.value), position="last")
        events.removed.connect(lambda event: self._on_removed(event.value))

    @property
    def is_due(self) -> bool:
        """Whether layers have come or gone since the last `settle`."""
        return bool(self._added or self._removed)

    def settle(self) -> None:
        """Draw the consequences of the layers that have come and gone."""
        session = self._session
        added, removed, self._added, self._removed = self._added, self._removed, [], []
        if removed:
            self._let_go(removed)
        if any(layer in session.images for layer in added):
            self.reunite()
        for entry in session.entries if added else ():
            is_new = any(layer in added for layer in entry.image_layers)
            if entry.summary and (is_new or entry is session.current):
                self._calibrate(entry)

    def reunite(self) -> None:
        """Put the project's work on the layers that the user has opened for its images."""
        session = self._session
        free = [entry for entry in session.entries if not entry.is_listed]
        for entry in session.listed if free else ():
            if self._is_shown(entry) or not (layers := self._layers_for(entry, free)):
                continue
            axes = entry.origin.axes
            try:
                entry.use_layers(layers, axes if len(axes or "") == layers[0].ndim else None)
            except InputError:
                continue
            note_if_replaced(entry)
            merged = [other for other in free if other.image in layers]
            free = [other for other in free if other not in merged]
            apply_looks(layers, entry.work.looks)
            session.exchange(entry, entry, merged)
            if session.current is entry:
                session.choose(entry, is_alone=False)

    def _layers_for(self, entry: ImageEntry, free: list[ImageEntry]) -> list[Layer]:
        """Those of the same file. For a missing image, the same names and shapes will do."""
        setup = entry.origin.setup
        if setup and not (entry.is_open or entry.origin.path):
            offered = [layer for other in free for layer in other.image_layers]
            found = [best_match(wanted, offered) for wanted in setup.channels or (setup.image,)]
            return found if all(found) and len(set(map(id, found))) == len(found) else []
        same = (other for other in free if entry.location and other.location == entry.location)
        return next((other.image_layers for other in same), [])

    def _is_shown(self, entry: ImageEntry) -> bool:
        return any(layer in self._viewer.layers for layer in entry.image_layers)

    def _calibrate(self, entry: ImageEntry) -> None:
        """Put a file's pixel size on layers that their reader left without one."""
        image = entry.layer_image.image
        if image.spacing and (entry.location or not geometry.is_calibrated(entry.image)):
            self._session.calibrate(entry, image)

    def _let_go(self, removed: list[Layer]) -> None:
        session = self._session
        for entry in list(session.entries):
            if self._is_shown(entry):
                gone = [x for x in entry.sources if x in removed and x not in self._viewer.layers]
                if any(layer not in entry.image_layers for layer in gone):
                    entry.set_up(extras=[x for x in entry.layers.extras if x not in gone])
                    if entry.layers.mask in gone:
                        entry.set_up(mask=None)
                    session.edited()
            elif any(layer in removed for layer in entry.image_layers):
                was_current = entry is session.current
                if was_current:
                    others = (session.entry_of(layer) for layer in reversed(session.images))
                    session.choose(next(filter(None, others), None))
                if not entry.is_listed:
                    session.drop(entry)
                elif entry.work.sample_classes and not session.has_painted:
                    session.drop_samples()
                elif entry.has_strokes:
                    session.messages.tell(
                        f"'{entry.name}' stays in the project. Remove it under Images."
                    )

    def _on_inserted(self, layer: Layer) -> None:
        session = self._session
        derived.disown_copy(layer)
        self._watch(layer)
        session.changed()
        if layer in session.images and session.entry_of(layer) is None:
            self._welcome_image(layer)
        elif (names := plugin_metadata(layer).pop("classes", None)) and session.current:
            session.choose_strokes(layer)  # a sample's strokes come right after its image
            session.entry.amend(sample_classes=names)
            for class_id, name in names.items():
                session.classes.restyle(class_id, name=name)
        elif colours := plugin_metadata(layer).pop("file_colours", None):
            self._welcome_result(layer, colours)
        elif layer in session.labels and not role_of(layer):
            session.guess_strokes()
            session.edited()
        if role_of(layer) is None:
            self._added.append(layer)

    def _welcome_image(self, layer: Layer) -> None:
        """A new image becomes current unless it may be meant for one that has strokes."""
        session = self._session
        if self._joins_as_channel(layer):
            return
        session.add([entry := ImageEntry(layers=Layers(layer))])
        is_opened = layer.source.path or layer.source.sample
        if is_opened or not (session.current and session.current.strokes):
            session.choose(entry, is_alone=False)

    def _keep_units(self, layer: Layer) -> None:
        """Split Stack drops the units, and napari would warn that the layers' units differ."""
        for whole in self._removed[-1:]:
            is_part = layer.name.startswith(f"{whole.name} layer ") and layer.ndim == whole.ndim - 1
            if is_part:
                layer.units = whole.units[1:]

    def _joins_as_channel(self, layer: Layer) -> bool:
        """napari blends the channels of an image additively, and adds them in one go."""
        below = self._added[-1] if self._added else None
        entry = below and self._session.entry_of(below)
        if not (below and entry and layer.blending == "additive" and not layer.rgb):
            return False
        if layer.source.path != below.source.path or shape_of(layer) != shape_of(below):
            return False
        note(entry.image, channel=0)
        note(layer, channel=len(entry.image_layers), is_ours=False)
        if not geometry.is_calibrated(layer):
            layer.scale, layer.units = entry.image.scale, entry.image.units
        entry.set_up(channels=[*entry.image_layers, layer])
        self._session.edited()
        return True

    def _welcome_result(self, layer: Labels, colours: dict[int, str]) -> None:
        """A file of labels that our reader has laid on an image becomes its result."""
        session = self._session
        entry = next(
            (x for x in session.entries if x.image and derived.lies_on(layer, x.image)), None
        )
        if entry is not None:
            if entry is not session.current:
                session.choose(entry, is_alone=False)
            session.classes.take(colours)
            result = Result(layer.name, tuple(colours), pixels(layer), layer=layer)
            session.display.replace_result(entry, result)

    def _watch(self, layer: Layer) -> None:
        for name in ("name", "visible"):
            layer.events[name].connect(self._on_shown)
        for name in ("data", "scale", "affine", "translate", "units", "axis_labels"):
            layer.events[name].connect(self._on_changed)
        if isinstance(layer, Labels):
            layer.events.paint.connect(self._on_painted)
            layer.events.set_data.connect(self._on_redrawn)
            layer.events.selected_label.connect(self._on_shown)
            self._planes[layer.unique_id] = plane_of(self._viewer, layer)

    def _on_removed(self, layer: Layer) -> None:
        session = self._session
        self._planes.pop(layer.unique_id, None)
        self._removed.append(layer)
        session.changed()
        if layer.name in (recipes := session.settings.recipes):
            session.configure(recipes={x: recipes[x] for x in recipes if x != layer.name})
        for entry in session.entries:
            if layer is entry.strokes:
                entry.store_strokes()
                session.edited()
            if entry.result and layer is entry.result.layer:
                entry.collect_corrections()
                entry.result.layer = None
            for result in (result for result in entry.work.kept if layer is result.layer):
                result.layer = None
                session.display.later(partial(self._drop_kept, entry, result))

    def _drop_kept(self, entry: ImageEntry, result: Result) -> None:
        """Deleting a kept result's layer drops it, unless the whole image was closed."""
        if self._is_shown(entry):
            entry.drop_kept(result)

    def _on_shown(self, event: Event) -> None:
        self._session.changed()

    def _on_changed(self, event: Event) -> None:
        for entry in self._session.entries:
            if event.type == "data" and event.source in entry.image_layers:
                entry.leave_file()
            if event.source in entry.sources:
                entry.forget()
            if event.source in (*entry.sources, entry.strokes):
                self._session.edited()
            elif role_of(event.source) == "specimen":
                entry.note_outline()
                self._session.changed()
            elif entry.result and event.source is entry.result.layer:
                entry.note_correction()
                self._session.changed()

    def _on_painted(self, event: Event) -> None:
        session = self._session
        for entry in session.entries:
            if event.source is entry.strokes:
                entry.use_strokes(entry.strokes)
                session.note_paint()
                session.messages.drop_note()
            elif event.source in (entry.layers.mask, entry.result and entry.result.layer):
                session.note_paint()
        self._on_changed(event)

    def _on_redrawn(self, event: Event) -> None:
        """Undo and redo announce themselves only by a redraw of the same plane."""
        layer, plane = event.source, plane_of(self._viewer, event.source)
        is_editable = not layer.multiscale and (layer.visible or role_of(layer) != "mask")
        if self._planes.get(layer.unique_id) == plane and is_editable:
            self._on_changed(event)
        self._planes[layer.unique_id] = plane
