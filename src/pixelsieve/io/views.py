"""Read a file at a coarser pixel size or on some of its channels, and bring its labels along."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.image.image import MICROMETRES, Image
from pixelsieve.image.no_data import NoData
from pixelsieve.image.view import View
from pixelsieve.io.coarser import downsampled
from pixelsieve.io.lazy_arrays import LARGEST_COVER, Slices, Source, chunk_shape, region_shape
from pixelsieve.io.paths import PathLike
from pixelsieve.io.reading import open_image, read_pyramid

Merging = Literal["middle", "strokes", "mean"]
"""What a block of pixels becomes. "strokes" is its middle or, if that is 0, any id in it."""

_NEAR_ENOUGH = 0.1  # in the logarithm of the pixel size: a stored level that near is taken


def open_view(
    path: PathLike, view: View, axes: str | None = None, full: Image | None = None
) -> Image:
    """Open the part of a file that a model works on, as `open_image` does.

    Parameters
    ----------
    path, axes
        As for `read_image`.
    view
        Such as a model's `view_`.
    full
        The file at full resolution, if it is open already. Its spacing overrides the file's.

    Returns
    -------
    Image
        With its own pixel size and origin.
    """
    image = full = full or open_image(path, axes)
    if view.level:
        image = open_image(path, axes, view.level)
    elif view.pixel_size:
        image = _at_size(read_pyramid(path, axes), view.pixel_size / _micrometres(full))
    return _with_channels(image, view.channels) if view.channels else image


def reduction(full: Image, coarse: Image, axis: str) -> float:
    """How many pixels along an axis make one of a coarser level, whichever way it was rounded."""
    many, few = full.size(axis), coarse.size(axis)
    whole = round(many / few)
    return whole if abs(many - few * whole) < whole else many / few


def _micrometres(image: Image) -> float:
    if not (image.units and image.spacing):
        raise InputError(
            f"The pixel size of {image.name} is unknown, so it cannot be read at another. Give its "
            "spacing and units (--spacing, --units), or a level (--level)."
        )
    return max(image.pixel_size(axis) or 0 for axis in "YX") * MICROMETRES[image.units]


def _at_size(levels: list[Image], wanted: float) -> Image:
    """Merge the coarsest level that gives pixels of about `wanted` times the finest."""
    ratios = [reduction(levels[0], level, "X") / wanted for level in levels]
    factors = [max(1, round(1 / ratio)) for ratio in ratios]
    misses = [max(_NEAR_ENOUGH, abs(math.log(r * f))) for r, f in zip(ratios, factors, strict=True)]
    best = min(reversed(range(len(levels))), key=misses.__getitem__)
    return downsampled(levels[best], factors[best]) if factors[best] > 1 else levels[best]


@dataclass(frozen=True, eq=False)
class _Channels(Source):
    data: Any
    place: int
    picked: list[int]

    def read(self, region: Slices) -> np.ndarray:
        before, after = region[: self.place], region[self.place + 1 :]
        picked = self.picked[region[self.place]]
        if self.place == self.ndim - 1:  # interleaved, so one read decodes them all
            return np.asarray(self.data[(*before, slice(None))])[..., picked]
        parts = [np.asarray(self.data[(*before, slice(c, c + 1), *after)]) for c in picked]
        return np.concatenate(parts, self.place)


def _with_channels(image: Image, wanted: tuple[int | str, ...]) -> Image:
    count, names = image.size("C"), image.channel_names
    known: dict[int | str, int] = {place + 1: place for place in range(count)}
    known |= {name: place for place, name in enumerate(names or ())}
    if missing := [channel for channel in wanted if channel not in known]:
        raise InputError(
            f"There is no channel {missing[0]!r} in {image.name} (axes {image.axes}). "
            f"Choose among {', '.join(map(str, known))} (--channels)."
        )
    if "C" not in image.axes:
        return image
    picked, place, data = [known[channel] for channel in wanted], image.axes.index("C"), image.data
    shape = tuple(len(picked) if axis == "C" else image.size(axis) for axis in image.axes)
    chunks = tuple(map(min, chunk_shape(data) or shape, shape))
    data = _Channels(image.name, shape, np.dtype(data.dtype), chunks, data, place, picked)
    return replace(image, data=data, channel_names=names and tuple(names[c] for c in picked))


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
