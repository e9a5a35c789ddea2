"""Which part of an image the viewer shows, and how to show another."""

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
"""Of a wider view, only the middle counts as visible."""

_CLOSE_UP = 384


class ImagePoint(NamedTuple):
    """A time point, and a pixel along Z, Y and X."""

    time: int
    pixel: tuple[int, int, int]

    @classmethod
    def of(cls, indices: Sequence[float], axes: str) -> "ImagePoint":
        """The place at these indices along some axes."""
        known = dict(zip(axes, map(round, indices), strict=True))
        time, z, y, x = (known.get(axis, 0) for axis in "TZYX")
        return cls(time, (z, y, x))

    @property
    def by_axis(self) -> dict[str, int]:
        """The index along each axis."""
        return dict(zip("TZYX", (self.time, *self.pixel), strict=True))

    def lies_in(self, image: Image) -> bool:
        """Whether an image has this pixel."""
        return all(0 <= index < image.size(axis) for axis, index in self.by_axis.items())


def place_at(viewer: ViewerModel, parent: LayerImage, position: Sequence[float]) -> ImagePoint:
    """The image's pixel at a position of the mouse."""
    world = np.array(position[-parent.layer.ndim :]) * _unit_factors(viewer, parent)
    return ImagePoint.of(parent.layer.world_to_data(world), parent.layer_axes)


def view_key(viewer: ViewerModel) -> tuple[object, ...]:
    """Something that is cheap to get, and changes whenever the view does."""
    camera, dims = viewer.scene.camera, viewer.dims
    return camera.center, camera.zoom, viewer.canvas.size, dims.point, dims.displayed


def plane_of(viewer: ViewerModel, layer: Layer) -> list[float | None]:
    """The sliders' positions along a layer's axes, with None for those on the screen."""
    dims = viewer.dims
    return [None if n in dims.displayed else at for n, at in enumerate(dims.point)][-layer.ndim :]


def visible(viewer: ViewerModel, parent: LayerImage) -> dict[str, Span] | None:
    """The visible span of each axis. It is None in 3D, and when the image is out of sight."""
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
        start, stop = max(int(values.min()), 0), min(int(values.max()) + 1, parent.image.size(axis))
        excess = max(stop - start - WIDEST, 0) // 2
        spans[axis] = Span(0, 1) if axis == "C" else Span(start + excess, stop - excess)
    return spans if all(start < stop for start, stop in spans.values()) else None


def region_around(spans: Mapping[str, Span], parent: LayerImage) -> Region:
    """The whole tiles that hold a view, so that a short pan needs no new work."""
    time, planes = (spans.get(axis, Span(0, 1)) for axis in "TZ")
    tiled = (_tiled(spans[axis], parent.image.size(axis)) for axis in "YX")
    return Region(time.start, (planes, *tiled))


def patch_of(values: np.ndarray, region: Region, parent: LayerImage) -> Patch:
    """A region's ZYX values, with the axes and the place that they have in the viewer."""
    starts = dict(zip("TCZYX", (region.time, 0, *(span.start for span in region.box)), strict=True))
    return Patch(from_czyx(values[None], parent.axes), tuple(starts[axis] for axis in parent.axes))


def look_at(
    viewer: ViewerModel, parent: LayerImage, place: Mapping[str, int], width: int = _CLOSE_UP
) -> None:
    """Centre the view on a pixel, with at most about `width` pixels across it."""
    layer, dims, camera = parent.layer, viewer.dims, viewer.scene.camera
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
    """Keep the same pixels in view while an image's layers get another pixel size."""
    layer, dims, camera = parent.layer, viewer.dims, viewer.scene.camera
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
    if span.stop - span.start == 1:
        return span
    return Span(span.start - span.start % TILE, min(math.ceil(span.stop / TILE) * TILE, size))


def _unit_factors(viewer: ViewerModel, parent: LayerImage) -> np.ndarray:
    """From the viewer's units to the layer's, which differ when layers mix µm and nm."""
    own = parent.layer.units
    pairs = zip((viewer.dims.units or own)[-len(own) :], own, strict=True)
    return np.array([(1 * a).to(b).magnitude if a.is_compatible_with(b) else 1 for a, b in pairs])
