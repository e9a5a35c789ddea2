"""Starting to paint, and adding, removing and switching classes.

To *arm* the brush is to select a layer and put it into napari's paint mode.
"""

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
    """Controls the brush, and adds, removes, renames and recolours classes."""

    def __init__(self, session: Session) -> None:
        self._session = session
        session.viewer.dims.events.ndisplay.connect(self._on_view_changed)

    @property
    def brush_class(self) -> int | None:
        """The class id that the brush is set to, for strokes or for corrections."""
        layer = self._brush_layer
        return layer.selected_label if layer else None

    @property
    def stroke_class(self) -> int | None:
        """The class id of the training strokes being painted, or None if the brush is off."""
        strokes = self._session.current and self._session.current.strokes
        return strokes.selected_label if strokes and strokes.mode != "pan_zoom" else None

    def start(self) -> None:
        """Make the image on the screen the current one, and start painting strokes on it."""
        session = self._session
        session.display.flush()
        in_sight = session.in_sight
        if session.current is None or in_sight is not session.current:
            last = session.last if session.last in session.entries else None
            entry = in_sight or session.current or last or session.entry  # which refuses
            session.choose(entry, is_alone=in_sight is None)
        result = session.entry.result
        if result and result.layer is not None:
            result.layer.mode = "pan_zoom"
        self.arm()
        session.display.flush()

    def arm(self, class_id: int | None = None) -> None:
        """Select the brush on the current image's strokes layer, for a class if one is given.

        A strokes layer, and two classes, are made if they are lacking.
        """
        session = self._session
        entry = session.entry
        parent = entry.layer_image
        old = entry.strokes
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
        ids = sorted(set(session.classes) - {0})
        wanted = class_id or self.brush_class or 0
        session.display.later(partial(self.choose_class, wanted if wanted in ids else ids[0]))

    def advance(self) -> None:
        """Make the image under the brush the current one. If it is hidden, leave paint mode."""
        session = self._session
        layer = session.viewer.layers.selection.active
        if not isinstance(layer, Labels) or layer.mode == "pan_zoom":
            return
        for entry in session.entries:
            is_strokes = layer is entry.strokes and not entry.layers.is_guess
            is_result = entry.result and layer is entry.result.layer
            if not (is_strokes or is_result):
                continue
            if session.in_sight is not entry:
                layer.mode = "pan_zoom"
                session.messages.tell(
                    f"'{entry.name}' is hidden, so you cannot paint on it. "
                    "Show it, or click Start painting to paint on the image that you see."
                )
            elif entry is not session.current:
                session.choose(entry, is_alone=False)

    def choose_class(self, class_id: int) -> None:
        """Set the brush to a class, to correct the segmentation or else to paint strokes."""
        session = self._session
        layer = self._brush_layer
        if layer is None or layer not in session.viewer.layers:
            return
        if class_id > np.iinfo(layer.dtype).max:
            raise InputError(
                f"The layer '{layer.name}' ({layer.dtype}) cannot hold the id {class_id}. "
                "Right-click the layer, and convert it to a larger data type."
            )
        layer.selected_label = class_id
        session.changed()
        if layer is session.entry.strokes:
            derived.raise_to_top(session.viewer, layer)
            self._select_brush(layer)

    def next_class(self) -> None:
        """Set the brush to the class with the next higher id, or after the last to the first."""
        ids = sorted(self._session.classes)
        present = self.brush_class or 0
        if ids:
            self.choose_class(next((class_id for class_id in ids if class_id > present), ids[0]))

    def nth_class(self, number: int) -> None:
        """Set the brush to the class in a row of the table of classes, counted from 1."""
        ids = sorted(self._session.classes)
        if 1 <= number <= len(ids):
            self.choose_class(ids[number - 1])

    def correct(self) -> None:
        """Select the brush on the current image's segmentation, so the user can correct it."""
        session = self._session
        entry = session.entry
        result = entry.result
        if result is None or result.layer is None:
            raise InputError("There is no segmentation to correct. Click Segment first.")
        if result.is_pyramid:
            raise InputError(
                "napari cannot paint in the result of so wide an image. "
                "Paint more strokes where it is wrong, and click Segment again."
            )
        session.display.follow_mask(entry)
        layer = result.layer
        for preview in derived.find(session.viewer, "preview"):
            preview.visible = False
        if entry.strokes is not None and layer.mode == "pan_zoom":
            layer.brush_size = entry.strokes.brush_size
            layer.selected_label = entry.strokes.selected_label
        self._select_brush(layer)
        session.messages.tell(
            "You now paint corrections into the result. To add strokes again, click Start painting."
        )

    def lay(self, entry: ImageEntry, painted: Any) -> None:
        """Give an image a new strokes layer that holds `painted`. The old layer stays, hidden."""
        if entry.strokes is not None:
            entry.strokes.visible = False
        self._session.display.lay_strokes(entry, painted)
        self._session.edited()

    def add_class(self) -> None:
        """Add a class, and set the brush to it."""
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
        """Change a class's `name` or `colour`, and redraw the layers that show it."""
        self._session.classes.restyle(class_id, **changes)
        if "name" in changes:  # a class named "background" becomes transparent in results
            self._session.display.restyle()
        else:
            self.recolour()
        self._session.changed()

    def set_background(self, class_id: int | None) -> None:
        """Make a class the background, which is transparent and has no objects. None unsets it."""
        self.adjust(background=class_id)
        if class_id is None and self._session.classes.background is not None:
            raise InputError(
                "A class named 'background' is always the background. Give it another name."
            )

    def adjust(self, **changes: Any) -> None:
        """Change settings that need no training, such as a class's bias, and redraw the labels."""
        self._session.classes.adjust(**changes)
        self._session.display.restyle()
        self._session.changed()

    def show_outlines(self, is_on: bool) -> None:
        """Draw previews and results as outlines, or else as translucent areas."""
        self._session.display.has_outlines = is_on
        self._session.display.restyle()

    def recolour(self) -> None:
        """Redraw all strokes, previews and results in the classes' present colours."""
        session = self._session
        for layer in session.stroke_layers:
            session.classes.show_in(layer)
        session.display.restyle()

    @property
    def _brush_layer(self) -> Labels | None:
        """The segmentation's layer while the user corrects it, or else the strokes layer."""
        entry = self._session.current
        if entry is None:
            return None
        layer = entry.result.layer if entry.result else None
        is_selected = layer is self._session.viewer.layers.selection.active
        if layer is not None and is_selected and layer.mode != "pan_zoom":
            return layer
        return entry.strokes

    def _select_brush(self, layer: Labels) -> None:
        derived.set_visible(layer, True)
        self._session.viewer.layers.selection.active = layer
        layer.mode = "paint"

    def _on_view_changed(self) -> None:
        """Leave paint mode in the 3D view, where a drag is meant to turn the volume."""
        if self._session.viewer.dims.ndisplay == 3 and (layer := self._brush_layer):
            layer.mode = "pan_zoom"
