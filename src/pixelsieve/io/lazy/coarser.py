"""An image at a coarser pixel size than its file stores."""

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


def downsampled(image: Image, factor: int, labels: bool = False) -> Image:
    """Reduce Y and X lazily. Rows and columns that do not fill a block are dropped.

    Parameters
    ----------
    image
        Any image.
    factor
        The side of the blocks of pixels that become one.
    labels
        Take a pixel from the middle of each block, in place of their mean. So it is with an image
        that has padding values, too.

    Returns
    -------
    Image
        A dask array of the same type, with its spacing, origin and no-data.
    """
    import dask.array as da

    if not 0 < factor <= min(image.volume[1:]):
        raise InputError(f"Cannot make {image.name} {factor} times smaller. Give a finer level.")
    data, steps = as_dask(image.data), [factor if axis in "YX" else 1 for axis in image.axes]
    data = data[tuple(slice(n - n % step) for n, step in zip(data.shape, steps, strict=True))]
    if labels or (image.no_data and image.no_data.values):
        data = data[tuple(slice(step // 2, None, step) for step in steps)]
    else:
        means = da.coarsen(np.mean, data, dict(enumerate(steps)))
        data = (means if data.dtype.kind == "f" else da.rint(means)).astype(data.dtype)
    spacing, origin, no_data = image.spacing, image.origin, image.no_data
    if spacing:
        grown = np.array([factor if axis in "YX" else 1 for axis in image.spatial_axes])
        sizes = np.array([size or 0 for size in spacing])
        origin = tuple(np.add(origin or 0, sizes * (grown - 1) / 2))
        spacing = tuple(float(size) or None for size in sizes * grown)
    elif image.placement.affine is not None:
        origin = None  # The reduced placement has it.
    if no_data:
        boxes = no_data.boxes.copy()
        boxes[:, 2:] = (boxes[:, 2:] + np.array([0, factor - 1])) // factor
        no_data = NoData(no_data.values, boxes)
    geometry: dict[str, Any] = {
        "spacing": spacing,
        "origin": origin,
        "placement": image.placement.reduced(factor),
    }
    return replace(image, data=data, no_data=no_data, **geometry)


Merging = Literal["middle", "strokes", "mean"]
"""What a block of pixels becomes. "strokes" is its middle or, if that is 0, any id in it."""


def reduction(full: Image, coarse: Image, axis: str) -> float:
    """How many pixels along an axis make one of a coarser level, whichever way it was rounded."""
    many, few = full.size(axis), coarse.size(axis)
    whole = round(many / few)
    return whole if abs(many - few * whole) < whole else many / few


@dataclass(frozen=True, eq=False)
class _Merged(Source):
    data: Any
    edges: list[np.ndarray]
    merging: Merging

    def read(self, region: Slices) -> np.ndarray:
        edges = [own[p.start : p.stop + 1] for own, p in zip(self.edges, region, strict=True)]
        cover, shape = tuple(slice(int(e[0]), int(e[-1])) for e in edges), region_shape(region)
        if math.prod(region_shape(cover)) > LARGEST_COVER and max(shape) > 1:
            axis = shape.index(max(shape))
            start, stop = region[axis].start, region[axis].stop
            halves = slice(start, (start + stop) // 2), slice((start + stop) // 2, stop)
            parts = [self.read((*region[:axis], half, *region[axis + 1 :])) for half in halves]
            return np.concatenate(parts, axis)
        middles = merged = np.asarray(self.data[cover])
        for axis, own in enumerate(edges):
            starts, sizes = own[:-1] - own[0], np.diff(own)
            middles = middles.take(starts + sizes // 2, axis)
            if self.merging == "strokes":
                merged = np.maximum.reduceat(merged, starts, axis)
            elif self.merging == "mean":
                sums = np.add.reduceat(merged, starts, axis, float)
                merged = sums / sizes.reshape(-1, *[1] * (self.ndim - axis - 1))
        if self.merging == "strokes":
            return np.where(middles, middles, merged)
        return merged if self.merging == "mean" else middles


def on_coarser_grid(fine: Image, coarse: Image, merging: Merging) -> Image:
    """Labels, a mask or an extra image at full resolution, lazily merged to fit a coarser level."""
    edges = {}
    for axis in "TCZYX":
        step = reduction(fine, coarse, axis) if axis in "ZYX" else 1
        count = coarse.size(axis) if axis in "ZYX" else fine.size(axis)
        edges[axis] = np.rint(step * np.arange(count + 1)).astype(int).clip(max=fine.size(axis))
    if no_data := fine.no_data:
        merging = "middle" if no_data.values else merging
        spans = zip("TZYX", no_data.boxes.swapaxes(0, 1), strict=True)
        boxes = [edges[axis].searchsorted(own + np.array([1, 0])) - [1, 0] for axis, own in spans]
        no_data = NoData(no_data.values, np.stack(boxes, axis=1))
    own = [edges[axis] for axis in fine.axes]
    shape = tuple(len(one) - 1 for one in own)
    dtype = np.dtype(np.float32 if merging == "mean" else fine.data.dtype)
    chunks = tuple(map(min, chunk_shape(fine.data) or shape, shape))
    data = _Merged(fine.name, shape, dtype, chunks, fine.data, own, merging)
    return Image(data, fine.axes, name=fine.name, no_data=no_data)
