"""The layers that hold strokes.

napari loads a Labels layer's whole plane. So on a huge image the layer is a window of sparse
labels, which moves with the view.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from napari.layers import Labels

from napari_pixelsieve.layers import derived
from napari_pixelsieve.layers.adapter import LayerImage
from napari_pixelsieve.layers.basics import pixels
from napari_pixelsieve.layers.private import clear_undo_history
from pixelsieve.image import SIDE, Span, SparseLabels

DENSE_PIXELS = 1 << 26
WIDEST_PLANE = 8192
WINDOW = 4096


def new_strokes(parent: LayerImage, painted: Any, name: str, spare: Labels | None) -> Labels:
    """A layer on an image, with a copy of some strokes. It is the `spare` one, if given."""
    data: Any = SparseLabels.of(painted)
    if is_windowed := max(data.shape[-2:]) > WIDEST_PLANE:
        plane = (min(size, WINDOW) for size in data.shape[-2:])
        data = data.window(data.origin, (*data.shape[:-2], *plane))
    elif data.size <= DENSE_PIXELS:
        data = np.asarray(data)
    parent = parent.for_array(data)
    if (layer := spare) is None:
        layer = derived.new_labels(parent, "strokes", derived.Patch(data), name=name, opacity=1)
    else:
        derived.relocate(layer, parent, derived.Patch(data))
        layer.name, layer.editable = name, True
        if layer.contour:
            layer.contour = 0
        derived.set_visible(layer, True)
    layer.brush_size = int(np.clip(max(parent.image.volume[1:]) // 120, 2, 15))
    layer.bounding_box.visible = is_windowed
    return layer


def strokes_in(layer: Labels) -> Any:
    """All of a layer's labels, also beyond its window."""
    data = pixels(layer)
    return data.full() if isinstance(data, SparseLabels) else data


def follow_view(layer: Labels, parent: LayerImage, view: Mapping[str, Span]) -> None:
    """Move a window that no longer covers the view."""
    window = layer.data
    if not isinstance(window, SparseLabels) or window.full_shape != parent.shape:
        return
    sides = zip(parent.axes, window.origin, window.shape, window.full_shape, strict=True)
    origin = tuple(_start(view[axis], *numbers) for axis, *numbers in sides)
    if origin != window.origin:
        clear_undo_history(layer)
        derived.move(layer, parent, derived.Patch(window.window(origin, window.shape), origin))


def erase(layer: Labels, class_id: int) -> None:
    """Take a class's strokes out of a layer. Undo brings back those within its window."""
    strokes = strokes_in(layer)
    if layer.multiscale or not hasattr(strokes, "__setitem__"):
        return
    shown = SparseLabels.of(layer.data)
    with layer.block_history():
        for cuts in shown.painted_slices():
            found = zip(np.nonzero(shown[cuts] == class_id), cuts, strict=True)
            layer.data_setitem(tuple(index + cut.start for index, cut in found), 0, refresh=False)
    if isinstance(strokes, SparseLabels):
        erase_stored(strokes, class_id)
    layer.refresh()


def erase_stored(labels: SparseLabels, value: int) -> None:
    """Set one value to 0 everywhere."""
    for cuts in list(labels.painted_slices()):
        labels[cuts] = np.where(labels[cuts] == value, 0, labels[cuts])


def _start(view: Span, start: int, length: int, size: int) -> int:
    if start <= view.start and view.stop <= start + length:
        return start
    centred = math.floor((view.start + view.stop - length) / 2 / SIDE) * SIDE
    return min(max(centred, 0), size - length)
