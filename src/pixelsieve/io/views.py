"""Read a file at a coarser pixel size or on some of its channels, and bring its labels along."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.image.image import MICROMETRES, Image
from pixelsieve.image.view import View
from pixelsieve.io.lazy.coarser import downsampled, reduction
from pixelsieve.io.lazy.source import Slices, Source, chunk_shape
from pixelsieve.io.paths import PathLike
from pixelsieve.io.reading import open_image, read_pyramid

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
class _PickedChannels(Source):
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
    data = _PickedChannels(image.name, shape, np.dtype(data.dtype), chunks, data, place, picked)
    return replace(image, data=data, channel_names=names and tuple(names[c] for c in picked))


def with_default_spacing(
    image: Image, sizes: Sequence[float] | None, units: str | None, full: Image | None = None
) -> Image:
    """Give an image this pixel size, unless it has one with a unit.

    `sizes` are along Z, Y and X, or along Y and X, or one for all three. They are those of `full`,
    if the image is a coarser level of that.

    >>> import numpy as np
    >>> with_default_spacing(Image(np.zeros((2, 3, 4)), "ZYX"), (0.5, 0.5), "µm").spacing
    (None, 0.5, 0.5)
    """
    if not sizes or (image.spacing and image.units):
        return image
    every = [*sizes] * 3 if len(sizes) == 1 else sizes
    by_axis = dict(zip("XYZ", reversed(every), strict=False))
    spacing = tuple(
        by_axis[axis] * reduction(full or image, image, axis) if axis in by_axis else None
        for axis in image.spatial_axes
    )
    return replace(image, spacing=spacing, units=units)
