"""The layers that hold strokes.

napari loads the whole plane of a Labels layer. So for a huge image, the layer holds only a window:
a part of the sparse labels that moves with the view.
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
"""Labels and images of up to so many pixels are held as ordinary arrays in memory."""

WIDEST_PLANE = 8192
"""If a side of the plane has more pixels, the layer of strokes holds only a window."""

WINDOW = 4096
"""The side of that window, in pixels."""

_BRUSHES_PER_SIDE = 120  # The first brush size is the image's longer side divided by this.
_BRUSH_LIMITS = 2, 15  # pixels


def new_strokes(parent: LayerImage, painted: Any, name: str, spare: Labels | None) -> Labels:
    """Make a Labels layer over an image, with a copy of the strokes. Reuse `spare` if given."""
    data: Any = SparseLabels.of(painted)
    is_windowed = max(data.shape[-2:]) > WIDEST_PLANE
    if is_windowed:
        plane = (min(size, WINDOW) for size in data.shape[-2:])
        data = data.window(data.origin, (*data.shape[:-2], *plane))
    elif data.size <= DENSE_PIXELS:
        data = np.asarray(data)
    parent = parent.for_array(data)
    if spare is None:
        layer = derived.new_labels(parent, "strokes", derived.Patch(data), name=name, opacity=1)
    else:
        layer = spare
        derived.relocate(layer, parent, derived.Patch(data))
        layer.name = name
        layer.editable = True
        if layer.contour:
            layer.contour = 0
        derived.set_visible(layer, True)
    longer_side = max(parent.image.volume[1:])
    layer.brush_size = int(np.clip(longer_side // _BRUSHES_PER_SIDE, *_BRUSH_LIMITS))
    layer.bounding_box.visible = is_windowed
    return layer


def strokes_in(layer: Labels) -> Any:
    """Return a layer's labels for the whole image, even if it shows only a part of a huge one."""
    data = pixels(layer)
    return data.full() if isinstance(data, SparseLabels) else data


def follow_view(layer: Labels, parent: LayerImage, view: Mapping[str, Span]) -> None:
    """Move the part of a huge image's strokes that a layer holds, to cover the visible spans."""
    window = layer.data
    if not isinstance(window, SparseLabels) or window.full_shape != parent.shape:
        return
    sides = zip(parent.axes, window.origin, window.shape, window.full_shape, strict=True)
    origin = tuple(_start(view[axis], *numbers) for axis, *numbers in sides)
    if origin != window.origin:
        clear_undo_history(layer)
        derived.move(layer, parent, derived.Patch(window.window(origin, window.shape), origin))


def erase(layer: Labels, class_id: int) -> None:
    """Erase a class's strokes from a layer. On a huge image, undo restores only the loaded part."""
    strokes = strokes_in(layer)
    if layer.multiscale or not hasattr(strokes, "__setitem__"):
        return
    shown = SparseLabels.of(layer.data)
    with layer.block_history():
        for cuts in shown.painted_slices():
            in_block = zip(np.nonzero(shown[cuts] == class_id), cuts, strict=True)
            layer.data_setitem(
                tuple(index + cut.start for index, cut in in_block), 0, refresh=False
            )
    if isinstance(strokes, SparseLabels):
        erase_stored(strokes, class_id)
    layer.refresh()


def erase_stored(labels: SparseLabels, value: int) -> None:
    """Replace one value with 0 everywhere in sparse labels, in place."""
    for cuts in list(labels.painted_slices()):
        labels[cuts] = np.where(labels[cuts] == value, 0, labels[cuts])


def _start(view: Span, start: int, length: int, size: int) -> int:
    """Return where a window of `length` starts on an axis of `size`, so that it covers the view.

    The old `start` is kept if the window covers the view already.
    """
    if start <= view.start and view.stop <= start + length:
        return start
    centred = math.floor((view.start + view.stop - length) / 2 / SIDE) * SIDE
    return min(max(centred, 0), size - length)
