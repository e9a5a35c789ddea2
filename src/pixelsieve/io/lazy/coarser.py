"""Bin an image or its labels to a coarser pixel size, without reading the pixels yet."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.image.image import Image
from pixelsieve.image.no_data import NoData
from pixelsieve.io.lazy.source import (
    LARGEST_COVER,
    Slices,
    Source,
    as_dask,
    chunk_shape,
    region_shape,
)

Merging = Literal["middle", "strokes", "mean"]
"""How a block of pixels becomes one: by its middle pixel, or by its mean.

"strokes" takes the middle pixel, or the block's highest id if that pixel is 0.
"""


def downsampled(image: Image, factor: int, labels: bool = False) -> Image:
    """Bin an image along Y and X, lazily. Rows and columns that do not fill a block are dropped.

    Parameters
    ----------
    image
        Any image.
    factor
        The side of the blocks of pixels that become one.
    labels
        Take the middle pixel of each block, in place of the mean. An image with no-data values is
        always treated so.

    Returns
    -------
    Image
        A dask array of the same type, with the new spacing, origin and no-data.
    """
    import dask.array as da

    if not 0 < factor <= min(image.volume[1:]):
        raise InputError(f"Cannot make {image.name} {factor} times smaller. Give a finer level.")
    steps = [factor if axis in "YX" else 1 for axis in image.axes]
    data = as_dask(image.data)
    data = data[tuple(slice(n - n % step) for n, step in zip(data.shape, steps, strict=True))]
    if labels or (image.no_data and image.no_data.values):
        data = data[tuple(slice(step // 2, None, step) for step in steps)]
    else:
        means = da.coarsen(np.mean, data, dict(enumerate(steps)))
        data = (means if data.dtype.kind == "f" else da.rint(means)).astype(data.dtype)

    spacing = image.spacing
    origin = image.origin
    if spacing:
        factors = np.array([factor if axis in "YX" else 1 for axis in image.spatial_axes])
        sizes = np.array([size or 0 for size in spacing])
        origin = tuple(np.add(origin or 0, sizes * (factors - 1) / 2))
        spacing = tuple(float(size) or None for size in sizes * factors)
    elif image.placement.affine is not None:
        origin = None  # The reduced placement holds the new origin.

    no_data = image.no_data
    if no_data:
        boxes = no_data.boxes.copy()
        boxes[:, 2:] = (boxes[:, 2:] + np.array([0, factor - 1])) // factor
        no_data = NoData(no_data.values, boxes)
    placement = image.placement.reduced(factor)
    return replace(
        image, data=data, spacing=spacing, origin=origin, no_data=no_data, placement=placement
    )


def reduction(full: Image, coarse: Image, axis: str) -> float:
    """Return how many pixels of `full` make one pixel of `coarse` along an axis.

    It is a whole number if the coarse size was only rounded up or down from that ratio.
    """
    full_size = full.size(axis)
    coarse_size = coarse.size(axis)
    rounded = round(full_size / coarse_size)
    if abs(full_size - coarse_size * rounded) < rounded:
        return rounded
    return full_size / coarse_size


@dataclass(frozen=True, eq=False)
class _Merged(Source):
    """A lazy, binned view of `data`. `edges` has the bins' borders along each axis."""

    data: Any
    edges: list[np.ndarray]
    merging: Merging

    def read(self, region: Slices) -> np.ndarray:
        pairs = zip(self.edges, region, strict=True)
        edges = [borders[part.start : part.stop + 1] for borders, part in pairs]
        cover = tuple(slice(int(borders[0]), int(borders[-1])) for borders in edges)
        if math.prod(region_shape(cover)) > LARGEST_COVER and max(region_shape(region)) > 1:
            return self._read_in_halves(region)
        middles = merged = np.asarray(self.data[cover])
        for axis, borders in enumerate(edges):
            starts = borders[:-1] - borders[0]
            sizes = np.diff(borders)
            middles = middles.take(starts + sizes // 2, axis)
            if self.merging == "strokes":
                merged = np.maximum.reduceat(merged, starts, axis)
            elif self.merging == "mean":
                sums = np.add.reduceat(merged, starts, axis, float)
                merged = sums / sizes.reshape(-1, *[1] * (self.ndim - axis - 1))
        if self.merging == "strokes":
            return np.where(middles, middles, merged)
        return merged if self.merging == "mean" else middles

    def _read_in_halves(self, region: Slices) -> np.ndarray:
        shape = region_shape(region)
        axis = shape.index(max(shape))
        longest = region[axis]
        middle = (longest.start + longest.stop) // 2
        halves = slice(longest.start, middle), slice(middle, longest.stop)
        parts = [self.read((*region[:axis], half, *region[axis + 1 :])) for half in halves]
        return np.concatenate(parts, axis)


def on_coarser_grid(fine: Image, coarse: Image, merging: Merging) -> Image:
    """Bin labels, a mask or a feature image to the size of `coarse`, and return a lazy `Image`."""
    edges = {}
    for axis in "TCZYX":
        step = reduction(fine, coarse, axis) if axis in "ZYX" else 1
        count = coarse.size(axis) if axis in "ZYX" else fine.size(axis)
        edges[axis] = np.rint(step * np.arange(count + 1)).astype(int).clip(max=fine.size(axis))
    no_data = fine.no_data
    if no_data:
        if no_data.values:
            merging = "middle"
        # A coarse pixel is no-data if a box touches any part of its block.
        boxes = [
            edges[axis].searchsorted(spans + np.array([1, 0])) - [1, 0]
            for axis, spans in zip("TZYX", no_data.boxes.swapaxes(0, 1), strict=True)
        ]
        no_data = NoData(no_data.values, np.stack(boxes, axis=1))
    ordered_edges = [edges[axis] for axis in fine.axes]
    shape = tuple(len(borders) - 1 for borders in ordered_edges)
    dtype = np.dtype(np.float32 if merging == "mean" else fine.data.dtype)
    chunks = tuple(map(min, chunk_shape(fine.data) or shape, shape))
    data = _Merged(fine.name, shape, dtype, chunks, fine.data, ordered_edges, merging)
    return Image(data, fine.axes, name=fine.name, no_data=no_data)
