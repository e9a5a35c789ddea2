"""Following what the user does to layers: opening, painting in and deleting them."""

from functools import partial
from typing import Any

from napari.layers import Labels, Layer
from napari.utils.events import Event

from napari_pixelsieve.layers import derived, geometry
from napari_pixelsieve.layers.basics import note, pixels, plugin_metadata, role_of, shape_of
from napari_pixelsieve.layers.files import apply_looks
from napari_pixelsieve.layers.viewport import plane_of
from napari_pixelsieve.state.entry_parts import Layers
from napari_pixelsieve.state.image_entry import ImageEntry
from napari_pixelsieve.state.references import best_match
from napari_pixelsieve.state.result import Result
from napari_pixelsieve.state.session import Session
from pixelsieve.errors import InputError


class LayerWatcher:
    """Updates the project when layers are added, painted or deleted. Deleted strokes are kept.

    One action of the user's may add and remove several layers, so `settle` handles them together.
    """

    def __init__(self, session: Session) -> None:
        self._session = session
        self._viewer = session.viewer
        self._added: list[Layer] = []
        self._removed: list[Layer] = []
        self._planes: dict[Any, object] = {}  # the plane that each Labels layer last drew
        for layer in list(self._viewer.layers):
            self._on_inserted(layer)
        selected = session.entry_of(self._viewer.layers.selection.active)
        if selected and not session.stroke_layers:
            session.choose(selected, is_alone=False)
        events = self._viewer.layers.events
        events.inserted.connect(lambda event: self._keep_units(event.value), position="first")
        events.inserted.connect(lambda event: self._on_inserted(event.value), position="last")
        events.removed.connect(lambda event: self._on_removed(event.value))

    @property
    def is_due(self) -> bool:
        """Whether layers have been added or removed since the last `settle`."""
        return bool(self._added or self._removed)

    def settle(self) -> None:
        """Update the project's images for all layers added or removed since the last call."""
        session = self._session
        added, self._added = self._added, []
        removed, self._removed = self._removed, []
        if removed:
            self._let_go(removed)
        if not added:
            return
        if any(layer in session.images for layer in added):
            self.reunite()
        for entry in session.entries:
            is_new = any(layer in added for layer in entry.image_layers)
            if entry.has_valid_layers and (is_new or entry is session.current):
                self._scale_layers(entry)

    def reunite(self) -> None:
        """Link the project's images and their strokes to layers that the user opened for them."""
        session = self._session
        free = [entry for entry in session.entries if not entry.is_listed]
        if not free:
            return
        for entry in session.listed:
            layers = [] if self._is_in_viewer(entry) else _layers_for(entry, free)
            if not layers:
                continue
            axes = entry.origin.axes
            try:
                entry.use_layers(layers, axes if len(axes or "") == layers[0].ndim else None)
            except InputError:
                continue
            entry.outdate_if_pixels_changed()
            doubles = [other for other in free if other.image in layers]
            free = [other for other in free if other not in doubles]
            apply_looks(layers, entry.work.looks)
            session.exchange(entry, entry, doubles)
            if session.current is entry:
                session.choose(entry, is_alone=False)

    def _is_in_viewer(self, entry: ImageEntry) -> bool:
        return any(layer in self._viewer.layers for layer in entry.image_layers)

    def _scale_layers(self, entry: ImageEntry) -> None:
        """Put a file's pixel size on layers that their reader left without one."""
        image = entry.layer_image.image
        if image.spacing and (entry.location or not geometry.is_calibrated(entry.image)):
            self._session.scale_layers(entry, image)

    def _let_go(self, removed: list[Layer]) -> None:
        """Update each image whose own layers, extra feature layers or mask were removed."""
        for entry in list(self._session.entries):
            if self._is_in_viewer(entry):
                self._drop_sources(entry, removed)
            elif any(layer in removed for layer in entry.image_layers):
                self._close_image(entry)

    def _drop_sources(self, entry: ImageEntry, removed: list[Layer]) -> None:
        """Stop using removed layers as an image's extra features or mask."""
        gone = [x for x in entry.sources if x in removed and x not in self._viewer.layers]
        if any(layer not in entry.image_layers for layer in gone):
            entry.set_up(extras=[x for x in entry.layers.extras if x not in gone])
            if entry.layers.mask in gone:
                entry.set_up(mask=None)
            self._session.edited()

    def _close_image(self, entry: ImageEntry) -> None:
        """Switch away from an image whose layers were removed. Its strokes and results stay."""
        session = self._session
        if entry is session.current:
            others = (session.entry_of(layer) for layer in reversed(session.images))
            session.choose(next(filter(None, others), None))
        if not entry.is_listed:
            session.drop(entry)
        elif entry.work.sample_classes and not session.has_painted:
            session.drop_samples()
        elif entry.has_strokes:
            session.messages.tell(
                f"'{entry.name}' stays in the project, with its strokes. "
                "To take it out, click Remove under Images."
            )

    def _on_inserted(self, layer: Layer) -> None:
        session = self._session
        derived.disown_copy(layer)
        self._watch(layer)
        session.changed()
        if layer in session.images and session.entry_of(layer) is None:
            self._add_image(layer)
        elif (names := plugin_metadata(layer).pop("classes", None)) and session.current:
            self._add_sample_strokes(layer, names)
        elif colours := plugin_metadata(layer).pop("file_colours", None):
            self._add_result(layer, colours)
        elif layer in session.labels and not role_of(layer):
            session.guess_strokes()
            session.edited()
        if role_of(layer) is None:
            self._added.append(layer)

    def _add_image(self, layer: Layer) -> None:
        """Add a new image layer to the list of images, and usually make it the current image.

        A computed layer may be meant as a feature, so it does not replace a painted current image.
        """
        session = self._session
        if self._join_as_channel(layer):
            return
        entry = ImageEntry(layers=Layers(layer))
        session.add([entry])
        is_opened = layer.source.path or layer.source.sample
        if is_opened or not (session.current and session.current.strokes):
            session.choose(entry, is_alone=False)

    def _add_sample_strokes(self, layer: Labels, names: dict[int, str]) -> None:
        """Use the strokes and class names that come with a sample image, which was just added.

        They are not used in a project that the user has painted in, as its classes are others.
        """
        session = self._session
        if session.has_painted and any(entry.has_strokes for entry in session.entries):
            session.messages.tell(
                "The sample's strokes are not used, because this project has your own. To use "
                "them, click New project under Project and model, and open the sample again."
            )
            return
        session.choose_strokes(layer)
        session.entry.amend(sample_classes=names)
        for class_id, name in names.items():
            session.classes.restyle(class_id, name=name)

    def _add_result(self, layer: Labels, colours: dict[int, str]) -> None:
        """Make a Labels layer that was read from a file the segmentation of the image under it."""
        session = self._session
        below = (x for x in session.entries if x.image and derived.lies_on(layer, x.image))
        if (entry := next(below, None)) is None:
            return
        if entry is not session.current:
            session.choose(entry, is_alone=False)
        session.classes.include_coloured(colours)
        result = Result(layer.name, tuple(colours), pixels(layer), layer=layer)
        session.display.replace_result(entry, result)

    def _keep_units(self, layer: Layer) -> None:
        """Give a layer that napari's Split Stack has made the units of the stack.

        Split Stack drops the units, and napari would then warn that the layers' units differ.
        """
        if self._removed:
            stack = self._removed[-1]
            if layer.name.startswith(f"{stack.name} layer ") and layer.ndim == stack.ndim - 1:
                layer.units = stack.units[1:]

    def _join_as_channel(self, layer: Layer) -> bool:
        """Make a new layer a further channel of the image added just before. Tell if it is one.

        napari adds the channels of an image in one go, and blends them additively.
        """
        below = self._added[-1] if self._added else None
        entry = below and self._session.entry_of(below)
        if not (below and entry and layer.blending == "additive" and not layer.rgb):
            return False
        if layer.source.path != below.source.path or shape_of(layer) != shape_of(below):
            return False
        note(entry.image, channel=0)
        note(layer, channel=len(entry.image_layers), is_ours=False)
        if not geometry.is_calibrated(layer):
            layer.scale = entry.image.scale
            layer.units = entry.image.units
        entry.set_up(channels=[*entry.image_layers, layer])
        self._session.edited()
        return True

    def _watch(self, layer: Layer) -> None:
        for name in ("name", "visible"):
            layer.events[name].connect(self._refresh_widgets)
        for name in ("data", "scale", "affine", "translate", "units", "axis_labels"):
            layer.events[name].connect(self._on_changed)
        if isinstance(layer, Labels):
            layer.events.paint.connect(self._on_painted)
            layer.events.set_data.connect(self._on_redrawn)
            layer.events.selected_label.connect(self._refresh_widgets)
            self._planes[layer.unique_id] = plane_of(self._viewer, layer)

    def _on_removed(self, layer: Layer) -> None:
        """Store the strokes or corrections that a removed layer holds."""
        session = self._session
        self._planes.pop(layer.unique_id, None)
        self._removed.append(layer)
        session.changed()
        recipes = session.settings.recipes
        if layer.name in recipes:
            session.configure(recipes={x: recipes[x] for x in recipes if x != layer.name})
        for entry in session.entries:
            if layer is entry.strokes:
                entry.store_strokes()
                session.edited()
            if entry.result and layer is entry.result.layer:
                entry.collect_corrections()
                entry.result.layer = None
            for kept in entry.work.kept:
                if layer is kept.layer:
                    kept.layer = None
                    session.display.later(partial(self._drop_kept, entry, kept))

    def _drop_kept(self, entry: ImageEntry, result: Result) -> None:
        """Forget an earlier segmentation whose layer was deleted, unless its image was closed."""
        if self._is_in_viewer(entry):
            entry.drop_kept(result)

    def _refresh_widgets(self, event: Event) -> None:
        self._session.changed()

    def _on_changed(self, event: Event) -> None:
        session = self._session
        layer = event.source
        for entry in session.entries:
            if event.type == "data" and layer in entry.image_layers:
                entry.leave_file()
            if layer in entry.sources:
                entry.note_changed_layers()
                session.edited()
            elif layer is entry.strokes:
                session.edited()
            elif role_of(layer) == "specimen":
                entry.note_outline()
                session.changed()
            elif entry.result and layer is entry.result.layer:
                entry.note_correction()
                session.changed()

    def _on_painted(self, event: Event) -> None:
        session = self._session
        for entry in session.entries:
            if event.source is entry.strokes:
                entry.use_strokes(entry.strokes)  # a proposed layer is now chosen
                session.note_paint()
                session.messages.drop_note()
            elif event.source in (entry.layers.mask, entry.result and entry.result.layer):
                session.note_paint()
        self._on_changed(event)

    def _on_redrawn(self, event: Event) -> None:
        """Treat a redraw of the same plane as a change: undo and redo send no other event."""
        layer = event.source
        plane = plane_of(self._viewer, layer)
        is_editable = not layer.multiscale and (layer.visible or role_of(layer) != "mask")
        if self._planes.get(layer.unique_id) == plane and is_editable:
            self._on_changed(event)
        self._planes[layer.unique_id] = plane


def _layers_for(entry: ImageEntry, free: list[ImageEntry]) -> list[Layer]:
    """Return the layers of the `free` (unassigned) images that show the image `entry`, or [].

    They must come from the image's file. For a missing image, equal names and shapes are enough.
    """
    setup = entry.origin.setup
    if setup and not (entry.is_open or entry.origin.path):
        offered = [layer for other in free for layer in other.image_layers]
        matches = [best_match(wanted, offered) for wanted in setup.channels or (setup.image,)]
        are_distinct = len(set(map(id, matches))) == len(matches)
        return matches if all(matches) and are_distinct else []
    for other in free:
        if entry.location and other.location == entry.location:
            return other.image_layers
    return []
