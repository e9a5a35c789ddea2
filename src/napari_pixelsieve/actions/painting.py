"""Starting to paint, and adding, removing and switching classes."""

from functools import partial
from typing import Any

import numpy as np
from napari.layers import Labels

from napari_pixelsieve.layers import derived
from napari_pixelsieve.layers.strokes import erase, strokes_in
from napari_pixelsieve.state.image_entry import ImageEntry
from napari_pixelsieve.state.session import Session
from pixelsieve.errors import InputError
from pixelsieve.image import SparseLabels


class Painting:
    """The user's actions on strokes and classes."""

    def __init__(self, session: Session) -> None:
        self._session = session
        session.viewer.dims.events.ndisplay.connect(self._on_view_changed)

    @property
    def brush_class(self) -> int | None:
        """The class that the brush paints."""
        layer = self._layer_in_hand
        return layer.selected_label if layer else None

    @property
    def _layer_in_hand(self) -> Labels | None:
        """The result while it is being corrected, and otherwise the strokes."""
        entry, active = self._session.current, self._session.viewer.layers.selection.active
        result = entry and entry.result and entry.result.layer
        is_correcting = result and result is active and result.mode != "pan_zoom"
        return result if is_correcting else entry and entry.strokes

    @property
    def class_in_hand(self) -> int | None:
        """The same, if the user is painting strokes."""
        strokes = self._session.current and self._session.current.strokes
        return strokes.selected_label if strokes and strokes.mode != "pan_zoom" else None

    def start(self) -> None:
        """Arm the brush on the image that is seen."""
        session = self._session
        session.display.flush()
        if session.current is None or session.seen is not session.current:
            last = session.last if session.last in session.entries else None
            entry = session.seen or session.current or last or session.entry
            session.choose(entry, is_alone=session.seen is None)
        if (result := session.entry.result) and result.layer is not None:
            result.layer.mode = "pan_zoom"
        self.arm()
        session.display.flush()

    def arm(self, class_id: int | None = None) -> None:
        """Arm the brush on the current image, in a new layer unless it has strokes of its own."""
        session, entry = self._session, self._session.entry
        old, parent = entry.strokes, entry.layer_image
        session.drop_samples()
        if (
            old is None
            or entry.layers.is_guess
            or old.multiscale
            or not parent.axes_for(strokes_in(old).shape)
        ):
            empty = SparseLabels(parent.shape, np.min_scalar_type(max(session.classes, default=0)))
            self.lay(entry, entry.work.strokes or empty)
            for response in derived.find(session.viewer, "gabor", entry.image):
                response.visible = False  # it would hide the image
            if old is not None:
                session.messages.tell(f"You paint in a new layer. '{old.name}' stays as it is.")
        while len(session.classes) < 2:
            session.classes.add()
        ids, brush = sorted(set(session.classes) - {0}), class_id or self.brush_class or 0
        session.display.later(partial(self.choose_class, brush if brush in ids else ids[0]))

    def guard(self) -> None:
        """Follow the brush to its image if that is seen, and put the brush down if it is not."""
        session, layer = self._session, self._session.viewer.layers.selection.active
        if not isinstance(layer, Labels) or layer.mode == "pan_zoom":
            return
        for entry in session.entries:
            is_strokes = layer is entry.strokes and not entry.layers.is_guess
            if not (is_strokes or (entry.result and layer is entry.result.layer)):
                continue
            if session.seen is not entry:
                layer.mode = "pan_zoom"
                session.messages.tell(
                    f"'{entry.name}' is hidden. Start painting takes the image in sight."
                )
            elif entry is not session.current:
                session.choose(entry, is_alone=False)

    def _on_view_changed(self) -> None:
        """In the 3D view a drag is meant to turn the volume."""
        if self._session.viewer.dims.ndisplay == 3 and (layer := self._layer_in_hand):
            layer.mode = "pan_zoom"

    def choose_class(self, class_id: int) -> None:
        """Paint this class next: into the result if that is being corrected, or else as strokes."""
        session, layer = self._session, self._layer_in_hand
        if layer is None or layer not in session.viewer.layers:
            return
        if class_id > np.iinfo(layer.dtype).max:
            raise InputError(f"'{layer.name}' ({layer.dtype}) cannot hold the id {class_id}.")
        layer.selected_label = class_id
        session.changed()
        if layer is session.entry.strokes:
            self._take_up(layer)

    def _take_up(self, strokes: Labels) -> None:
        viewer = self._session.viewer
        derived.raise_to_top(viewer, strokes)
        derived.set_visible(strokes, True)
        viewer.layers.selection.active, strokes.mode = strokes, "paint"

    def correct(self) -> None:
        """Arm the brush on the result, to correct it by hand."""
        session, result = self._session, self._session.entry.result
        if result is None or result.layer is None or result.is_pyramid:
            raise InputError(
                "There is no segmentation that can be painted in. Click Segment first."
            )
        session.display.follow_mask(session.entry)
        layer, strokes = result.layer, session.entry.strokes
        for preview in derived.find(session.viewer, "preview"):
            preview.visible = False
        if strokes is not None and layer.mode == "pan_zoom":
            layer.brush_size, layer.selected_label = strokes.brush_size, strokes.selected_label
        derived.set_visible(layer, True)
        session.viewer.layers.selection.active, layer.mode = layer, "paint"
        session.messages.tell(
            "You paint into the result. Start painting takes you back to the strokes."
        )

    def lay(self, entry: ImageEntry, painted: Any) -> None:
        """Give an image a new layer of strokes. An earlier one stays in the viewer, hidden."""
        if entry.strokes is not None:
            entry.strokes.visible = False
        self._session.display.lay_strokes(entry, painted)
        self._session.edited()

    def add_class(self) -> None:
        """Add a class, and paint it next."""
        class_id = self._session.classes.add()
        self.restyle(class_id)
        self.choose_class(class_id)

    def remove_class(self, class_id: int) -> None:
        """Remove a class with its strokes and corrections on all images."""
        session = self._session
        for layer in session.stroke_layers:
            erase(layer, class_id)
        for entry in session.entries:
            entry.erase_class(class_id)
            if entry.result and entry.result.layer is not None:
                session.display.show_result(entry, entry.result)
        if session.study.objects == class_id:
            session.set_study(objects=None)
        session.classes.remove(class_id)
        if session.classes and session.current:
            self.choose_class(min(session.classes))
        session.edited()

    def restyle(self, class_id: int, **changes: str) -> None:
        """Change a class's `name` or `colour`."""
        self._session.classes.restyle(class_id, **changes)
        self.recolour() if "name" not in changes else self._session.display.restyle()
        self._session.changed()

    def set_background(self, class_id: int | None) -> None:
        """Make a class the background, or none."""
        self.adjust(background=class_id)
        if class_id is None and self._session.classes.background is not None:
            raise InputError("A class of this name is the background. Give it another name.")

    def adjust(self, **changes: Any) -> None:
        """Change some fields of the `Adjustments`. None of them trains."""
        self._session.classes.adjust(**changes)
        self._session.display.restyle()
        self._session.changed()

    def show_outlines(self, is_on: bool) -> None:
        """Show previews and results as outlines, or as a wash."""
        self._session.display.has_outlines = is_on
        self._session.display.restyle()

    def recolour(self) -> None:
        """Show the classes' colours in the strokes and the results."""
        session = self._session
        for layer in session.stroke_layers:
            session.classes.show_in(layer)
        session.display.restyle()

    def next_class(self) -> None:
        """Paint the class after the brush's."""
        ids, now = sorted(self._session.classes), self.brush_class or 0
        if ids:
            self.choose_class(next((class_id for class_id in ids if class_id > now), ids[0]))

    def nth_class(self, number: int) -> None:
        """Paint the class in a row of the table, counted from 1."""
        for class_id in sorted(self._session.classes)[number - 1 : number]:
            self.choose_class(class_id)
