"""Finding which part of an image the viewer shows, and moving the view."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer

from napari_pixelsieve.layers.adapter import LayerImage
from napari_pixelsieve.layers.derived import Patch
from pixelsieve.image import Image, Region, Span, from_czyx
from pixelsieve.model import TILE

WIDEST = 2560
"""If more pixels than this are on the screen along an axis, only the middle ones count."""

_CLOSE_UP = 384  # the pixels across the view after `look_at`
_NEAR_PLANES = 16  # in a side view, these take about as long as one large plane from above
_MANY_PLANES = 4 * _NEAR_PLANES


class ImagePoint(NamedTuple):
    """One pixel of an image: its time point, and its index along Z, Y and X."""

    time: int
    pixel: tuple[int, int, int]

    @classmethod
    def of(cls, indices: Sequence[float], axes: str) -> "ImagePoint":
        """Make the point at these indices along these axes. They are rounded; other axes get 0."""
        known = dict(zip(axes, map(round, indices), strict=True))
        time, z, y, x = (known.get(axis, 0) for axis in "TZYX")
        return cls(time, (z, y, x))

    @property
    def by_axis(self) -> dict[str, int]:
        """The point's index for each of the letters T, Z, Y and X."""
        return dict(zip("TZYX", (self.time, *self.pixel), strict=True))

    def lies_in(self, image: Image) -> bool:
        """Tell whether the point lies inside an image's bounds."""
        return all(0 <= index < image.size(axis) for axis, index in self.by_axis.items())


def place_at(viewer: ViewerModel, parent: LayerImage, position: Sequence[float]) -> ImagePoint:
    """Return the image's pixel at a mouse position, which is in napari's world coordinates."""
    world = np.array(position[-parent.layer.ndim :]) * _unit_factors(viewer, parent)
    return ImagePoint.of(parent.layer.world_to_data(world), parent.layer_axes)


def view_key(viewer: ViewerModel) -> tuple[object, ...]:
    """Return a cheap tuple that changes whenever the user pans, zooms or moves a slider."""
    camera = viewer.scene.camera
    dims = viewer.dims
    return camera.center, camera.zoom, viewer.canvas.size, dims.point, dims.displayed


def plane_of(viewer: ViewerModel, layer: Layer) -> list[float | None]:
    """Return the slider's position for each axis of a layer, and None for the displayed axes."""
    dims = viewer.dims
    return [None if n in dims.displayed else at for n, at in enumerate(dims.point)][-layer.ndim :]


def visible(viewer: ViewerModel, parent: LayerImage) -> dict[str, Span] | None:
    """Return the range of the image's pixels that is on the screen, for each axis letter.

    The result is None in napari's 3D view, and when no pixel of the image is on the screen.
    """
    if viewer.dims.ndisplay == 3:
        return None
    camera = viewer.scene.camera
    half = np.divide(viewer.canvas.size, 2 * camera.zoom)
    corners = np.tile(np.array(viewer.dims.point, float), (4, 1))
    signs = np.array(list(itertools.product((-1, 1), repeat=2)))
    corners[:, list(viewer.dims.displayed)] = camera.center[-2:] + signs * half
    corners = corners[:, -parent.layer.ndim :] * _unit_factors(viewer, parent)
    indices = np.array([parent.layer.world_to_data(corner) for corner in corners]).round()
    spans = {}
    for axis, values in zip(parent.layer_axes, indices.T, strict=True):
        start = max(int(values.min()), 0)
        stop = min(int(values.max()) + 1, parent.image.size(axis))
        excess = max(stop - start - WIDEST, 0) // 2
        spans[axis] = Span(0, 1) if axis == "C" else Span(start + excess, stop - excess)
    return spans if all(start < stop for start, stop in spans.values()) else None


def region_around(spans: Mapping[str, Span], parent: LayerImage) -> Region:
    """Widen the visible spans to whole tiles, so that a short pan needs no new prediction."""
    time, planes = (spans.get(axis, Span(0, 1)) for axis in "TZ")
    tiled = (_tiled(spans[axis], parent.image.size(axis)) for axis in "YX")
    return Region(time.start, (planes, *tiled))


def planes_at_mouse(viewer: ViewerModel, parent: LayerImage, region: Region) -> Region | None:
    """Return the few planes of a region that lie around the mouse. None if it has hardly more."""
    planes, *in_plane = region.box
    if planes.stop - planes.start <= _MANY_PLANES:
        return None
    z = place_at(viewer, parent, viewer.cursor.position).pixel[0]
    start = max(min(z - _NEAR_PLANES // 2, planes.stop - _NEAR_PLANES), planes.start)
    return Region(region.time, (Span(start, start + _NEAR_PLANES), *in_plane))


def patch_of(values: np.ndarray, region: Region, parent: LayerImage) -> Patch:
    """Return a region's ZYX values in a layer's axis order, with their position in the image."""
    starts = dict(zip("TCZYX", (region.time, 0, *(span.start for span in region.box)), strict=True))
    return Patch(from_czyx(values[None], parent.axes), tuple(starts[axis] for axis in parent.axes))


def look_at(
    viewer: ViewerModel, parent: LayerImage, place: Mapping[str, int], width: int = _CLOSE_UP
) -> None:
    """Centre the view on a pixel, and zoom in until at most about `width` pixels are visible.

    `place` gives the pixel's index by axis letter. The sliders of other axes stay as they are.
    """
    layer = parent.layer
    dims = viewer.dims
    camera = viewer.scene.camera
    factors = _unit_factors(viewer, parent)
    now = layer.world_to_data(np.array(dims.point[-layer.ndim :]) * factors)
    index = [place.get(axis, old) for axis, old in zip(parent.layer_axes, now, strict=True)]
    world = (*dims.point[: -layer.ndim], *(layer.data_to_world(index) / factors))
    dims.point = world
    camera.center = tuple(world[axis] for axis in dims.displayed)
    side = min(width, max(parent.image.volume[1:]) / 2) * abs(layer.scale[-1]) / factors[-1]
    camera.zoom = max(camera.zoom, min(viewer.canvas.size) / side)


@contextmanager
def steady(viewer: ViewerModel, parent: LayerImage) -> Iterator[None]:
    """Keep the same pixels on the screen while the `with` block changes an image's pixel size."""
    layer = parent.layer
    dims = viewer.dims
    camera = viewer.scene.camera
    world = np.array(dims.point, float)
    world[list(dims.displayed)] = camera.center[-len(dims.displayed) :]
    factors = _unit_factors(viewer, parent)
    index = layer.world_to_data(world[-layer.ndim :] * factors)
    magnification = camera.zoom * abs(layer.scale[-1]) / factors[-1]
    yield
    factors = _unit_factors(viewer, parent)
    world[-layer.ndim :] = layer.data_to_world(index) / factors
    dims.point = tuple(world)
    camera.center = tuple(world[list(dims.displayed)])
    camera.zoom = magnification * factors[-1] / abs(layer.scale[-1])


def _tiled(span: Span, size: int) -> Span:
    """Widen a span to whole tiles, within an axis of `size`. A single plane is not widened."""
    if span.stop - span.start == 1:
        return span
    return Span(span.start - span.start % TILE, min(math.ceil(span.stop / TILE) * TILE, size))


def _unit_factors(viewer: ViewerModel, parent: LayerImage) -> np.ndarray:
    """Return each axis's factor from the viewer's unit to the layer's, such as from µm to nm."""
    layer_units = parent.layer.units
    viewer_units = (viewer.dims.units or layer_units)[-len(layer_units) :]
    pairs = zip(viewer_units, layer_units, strict=True)
    return np.array([(1 * a).to(b).magnitude if a.is_compatible_with(b) else 1 for a, b in pairs])
