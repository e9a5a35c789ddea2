"""The small layer that points at something: an object, a line being drawn, or one pixel."""

from collections.abc import Sequence

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels

from napari_pixelsieve.layers import derived
from napari_pixelsieve.layers.adapter import LayerImage
from napari_pixelsieve.layers.viewport import ImagePoint, patch_of
from pixelsieve.image import Region, Span

_COLOURS = {1: "#ffff00", 2: "#000000"}
_ARM, _GAP = 9, 2


def show(viewer: ViewerModel, parent: LayerImage, role: str, patch: derived.Patch) -> Labels:
    """Put a patch into the image's marker of that role, which is made if there is none."""
    if own := derived.find(viewer, role, parent.layer):
        derived.move(layer := own[0], parent, patch)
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
    """Four arms that point at a pixel, and leave it and its neighbours free."""
    down, across = np.abs(np.mgrid[-_ARM : _ARM + 1, -_ARM : _ARM + 1])
    reach = np.maximum(down, across)
    arms = np.where((np.minimum(down, across) == 0) & (reach > _GAP), 1 + (reach > 6), 0)
    corner = np.subtract(place.pixel, (0, _ARM, _ARM))
    return _placed(arms[None], place.time, corner, parent)


def trail(places: Sequence[ImagePoint], parent: LayerImage) -> derived.Patch:
    """The line through some places."""
    from skimage.draw import line_nd

    points = np.array([place.pixel for place in places])
    corner = points.min(axis=0)
    points -= corner
    line = np.zeros(points.max(axis=0) + 1, bool)
    for start, stop in zip(points, [*points[1:], points[-1]], strict=True):
        line[line_nd(start, stop, endpoint=True)] = True
    return _placed(line, places[0].time, corner, parent)


def ring(mask: np.ndarray, region: Region, parent: LayerImage) -> derived.Patch:
    """A line around the ZYX mask of a region, in each plane."""
    from scipy.ndimage import binary_dilation

    around = binary_dilation(mask, iterations=2, axes=(1, 2)) & ~mask
    return patch_of(around.astype(np.uint8), region, parent)


def _placed(values: np.ndarray, time: int, corner: np.ndarray, parent: LayerImage) -> derived.Patch:
    box = tuple(map(Span, corner.tolist(), (corner + values.shape).tolist()))
    return patch_of(values.astype(np.uint8), Region(time, box), parent)
