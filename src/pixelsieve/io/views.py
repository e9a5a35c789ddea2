"""Open a file as a model needs it: at its resolution, with its channels and a pixel size."""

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

_NEAR_ENOUGH = 0.1  # A pixel size this near to the wanted one, as a logarithm, counts as exact.


def open_view(
    path: PathLike, view: View, axes: str | None = None, full: Image | None = None
) -> Image:
    """Open a file at the resolution and with the channels that `view` selects. No pixels are read.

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
        With the pixel size and the origin of that resolution.
    """
    full = full or open_image(path, axes)
    image = full
    if view.level:
        image = open_image(path, axes, view.level)
    elif view.pixel_size:
        image = _at_size(read_pyramid(path, axes), view.pixel_size / _micrometres(full))
    return _with_channels(image, view.channels) if view.channels else image


def _micrometres(image: Image) -> float:
    """Return an image's pixel size in µm: the larger of Y and X. Refuse an unknown one."""
    if not (image.units and image.spacing):
        raise InputError(
            f"The pixel size of {image.name} is unknown, so it cannot be read at another. Give its "
            "spacing and units (--spacing, --units), or a level (--level)."
        )
    return max(image.pixel_size(axis) or 0 for axis in "YX") * MICROMETRES[image.units]


def _at_size(levels: list[Image], wanted: float) -> Image:
    """Return the image with pixels about `wanted` times as large as those of the finest level.

    It is binned from the pyramid level that gets nearest to that size, the coarsest in a tie.
    """
    factors = []
    misses = []
    for level in levels:
        ratio = reduction(levels[0], level, "X") / wanted
        factor = max(1, round(1 / ratio))
        factors.append(factor)
        misses.append(max(_NEAR_ENOUGH, abs(math.log(ratio * factor))))
    best = min(reversed(range(len(levels))), key=misses.__getitem__)
    return downsampled(levels[best], factors[best]) if factors[best] > 1 else levels[best]


@dataclass(frozen=True, eq=False)
class _PickedChannels(Source):
    """A lazy array of only the channels `picked` of `data`. `place` is the channel axis."""

    data: Any
    place: int
    picked: list[int]

    def read(self, region: Slices) -> np.ndarray:
        before = region[: self.place]
        after = region[self.place + 1 :]
        picked = self.picked[region[self.place]]
        if self.place == self.ndim - 1:  # interleaved, so one read decodes them all
            return np.asarray(self.data[(*before, slice(None))])[..., picked]
        parts = [np.asarray(self.data[(*before, slice(c, c + 1), *after)]) for c in picked]
        return np.concatenate(parts, self.place)


def _with_channels(image: Image, wanted: tuple[int | str, ...]) -> Image:
    """Keep only some channels of an image, given by their numbers from 1 or by their names."""
    names = image.channel_names
    indices: dict[int | str, int] = {index + 1: index for index in range(image.size("C"))}
    indices |= {name: index for index, name in enumerate(names or ())}
    for channel in wanted:
        if channel not in indices:
            raise InputError(
                f"There is no channel {channel!r} in {image.name} (axes {image.axes}). "
                f"Choose among {', '.join(map(str, indices))} (--channels)."
            )
    if "C" not in image.axes:
        return image
    picked = [indices[channel] for channel in wanted]
    shape = tuple(len(picked) if axis == "C" else image.size(axis) for axis in image.axes)
    chunks = tuple(map(min, chunk_shape(image.data) or shape, shape))
    dtype = np.dtype(image.data.dtype)
    place = image.axes.index("C")
    data = _PickedChannels(image.name, shape, dtype, chunks, image.data, place, picked)
    if names:
        names = tuple(names[index] for index in picked)
    return replace(image, data=data, channel_names=names)


def with_default_spacing(
    image: Image, sizes: Sequence[float] | None, units: str | None, full: Image | None = None
) -> Image:
    """Give an image this pixel size, unless it has one with a unit.

    `sizes` are along Z, Y and X, or along Y and X, or one for all three. If the image is a coarser
    level of `full`, they are the sizes at full resolution, and are scaled to the level.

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
