"""Markers: small Labels layers that point at an object, at a line being drawn, or at one pixel."""

from collections.abc import Sequence

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels

from napari_pixelsieve.layers import derived
from napari_pixelsieve.layers.adapter import LayerImage
from napari_pixelsieve.layers.viewport import ImagePoint, patch_of
from pixelsieve.image import Region, Span

_COLOURS = {1: "#ffff00", 2: "#000000"}
# The cross of a spot check, in pixels from its centre. An arm is yellow, and black at its end.
_GAP = 2
_YELLOW_END = 6
_ARM = 9


def show(viewer: ViewerModel, parent: LayerImage, role: str, patch: derived.Patch) -> Labels:
    """Show a marker, such as a cross, in a new or reused read-only Labels layer over an image."""
    existing = derived.find(viewer, role, parent.layer)
    if existing:
        layer = existing[0]
        derived.move(layer, parent, patch)
    else:
        layer = derived.new_labels(parent, role, patch, name=role, opacity=1)
        derived.recolour(layer, _COLOURS)
        active = viewer.layers.selection.active
        viewer.layers.append(layer)
        viewer.layers.selection.active = active
    layer.editable = False
    derived.set_visible(layer, True)
    return layer


def sight(place: ImagePoint, parent: LayerImage) -> derived.Patch:
    """Return a small array with a crosshair around a pixel, and its position in the image."""
    down, across = np.abs(np.mgrid[-_ARM : _ARM + 1, -_ARM : _ARM + 1])
    reach = np.maximum(down, across)
    is_arm = (np.minimum(down, across) == 0) & (reach > _GAP)
    colour_ids = np.where(reach > _YELLOW_END, 2, 1)
    arms = np.where(is_arm, colour_ids, 0)
    corner = np.subtract(place.pixel, (0, _ARM, _ARM))
    return _placed(arms[None], place.time, corner, parent)


def trail(places: Sequence[ImagePoint], parent: LayerImage) -> derived.Patch:
    """Return a small array with lines that join the points, and its position in the image."""
    from skimage.draw import line_nd

    points = np.array([place.pixel for place in places])
    corner = points.min(axis=0)
    points -= corner
    line = np.zeros(points.max(axis=0) + 1, bool)
    for start, stop in zip(points, [*points[1:], points[-1]], strict=True):
        line[line_nd(start, stop, endpoint=True)] = True
    return _placed(line, places[0].time, corner, parent)


def ring(mask: np.ndarray, region: Region, parent: LayerImage) -> derived.Patch:
    """Return an array with a ZYX mask's outline in each plane, and its position in the image."""
    from scipy.ndimage import binary_dilation

    around = binary_dilation(mask, iterations=2, axes=(1, 2)) & ~mask
    return patch_of(around.astype(np.uint8), region, parent)


def _placed(values: np.ndarray, time: int, corner: np.ndarray, parent: LayerImage) -> derived.Patch:
    """Pair a ZYX array with the position of its first pixel, `corner`, to show it over an image."""
    box = tuple(map(Span, corner.tolist(), (corner + values.shape).tolist()))
    return patch_of(values.astype(np.uint8), Region(time, box), parent)
