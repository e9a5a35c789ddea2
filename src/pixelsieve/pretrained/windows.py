"""The fixed grid of windows in which the networks see a plane.

A pixel belongs to the core of one window, and depends on nothing outside that window. So tiles
agree with the whole image.
"""

import math
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np

from pixelsieve.dataset.calibration import Calibration
from pixelsieve.features.graph import PixelSize
from pixelsieve.features.inputs import LoadedRegion, Normalisation
from pixelsieve.image.boxes import Box, Span, Triple, extent, grown, hull

LAYER_WIDTHS = (384, 384, 64, 128)
"""How many values each layer of an embedding has."""

_CORE, _LARGEST_CORE = 512, 4096  # powers of two, so that cores end where regions do
_MARGINS = 32  # to a core's side
_MOST_DEVIATIONS = 4.0


class Window(NamedTuple):
    """The pixels of one plane that a window decides, and those that it sees."""

    core: Box
    box: Box


@dataclass(frozen=True, eq=False)
class Viewing:
    """How an image is shown to the networks.

    Parameters
    ----------
    scale
        The size of one of the networks' pixels, in the unit of the features' scales.
    mix
        Float32, as (3, channels): from the standardised channels to red, green and blue.
    levels
        The model's normalisation of each channel. Empty if each image has its own.
    """

    scale: float
    mix: np.ndarray
    levels: tuple[Normalisation, ...]

    @classmethod
    def of(cls, scale: float, mix: np.ndarray, calibration: Calibration) -> "Viewing":
        """That of a model with this calibration."""
        return cls(scale, mix, () if calibration.match_intensity else calibration.levels)

    def windows(self, box: Box, volume: Triple, pixel: PixelSize) -> list[Window]:
        """The windows whose cores cover a box."""
        sides = self._sides(pixel)
        planes = [Span(z, z + 1) for z in range(*box[0])]
        cores = product(planes, *map(_cores, box[1:], volume[1:], sides))
        margins = 0, *(side // _MARGINS for side in sides)
        return [Window(core, grown(core, margins, volume)) for core in cores]

    def input_box(self, box: Box, volume: Triple, pixel: PixelSize) -> Box:
        """All that the windows of a box see."""
        seen = self.windows((Span(0, 1), *box[1:]), volume, pixel)
        return box[0], *hull(*(window.box for window in seen))[1:]

    def corners(self, points: np.ndarray, volume: Triple, pixel: PixelSize) -> np.ndarray:
        """For (2, points) YX points, the first pixel of the core that holds each."""
        sides = self._sides(pixel)
        last = [_count(size, side) - 1 for size, side in zip(volume[1:], sides, strict=True)]
        return (np.minimum(points.T // sides, last) * sides).T

    def size(self, window: Window, pixel: PixelSize) -> tuple[float, float]:
        """How many of the networks' pixels a window has along Y and X."""
        _, height, width = extent(window.box)
        return height * pixel[1] / self.scale, width * pixel[2] / self.scale

    def channels(self, loaded: LoadedRegion, window: Window) -> np.ndarray:
        """A window's standardised (channels, Y, X) values, with 0 where there is no data."""
        values = np.empty((self.mix.shape[1], *extent(window.box)), np.float32)
        if self.levels:
            loaded = replace(loaded, levels=dict(enumerate(map(_rounded, self.levels))))
        for channel, out in enumerate(values):
            loaded.fill(channel, False, window.box, out)
        return values[:, 0]

    def colours(self, channels: np.ndarray) -> np.ndarray:
        """What the networks are given for `channels`."""
        # Not through BLAS, whose threads would go on spinning while torch needs the cores.
        colours = np.einsum("kc,cyx->kyx", self.mix, channels)
        return colours.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)

    def _sides(self, pixel: PixelSize) -> list[int]:
        halvings = (round(math.log2(size / self.scale)) for size in pixel[1:])
        return [int(np.clip(_CORE / 2**count, _MARGINS, _LARGEST_CORE)) for count in halvings]


def _rounded(level: Normalisation) -> Normalisation:
    """The networks hardly mind, and more strokes then seldom change a window, or its embedding."""
    scale = 2 ** (round(2 * math.log2(level.scale)) / 2)
    return Normalisation(round(2 * level.offset / scale, 0) * scale / 2, scale)


def _count(size: int, side: int) -> int:
    """A rest of less than half a core joins the last one."""
    return max(1, (size + side // 2) // side)


def _cores(span: Span, size: int, side: int) -> list[Span]:
    last = _count(size, side) - 1
    numbers = range(min(span.start // side, last), min((span.stop - 1) // side, last) + 1)
    return [Span(n * side, size if n == last else (n + 1) * side) for n in numbers]


def colour_mix(values: np.ndarray) -> np.ndarray:
    """A `Viewing.mix`, given standardised (channels, pixels) values under the strokes.

    More than three channels are shown as their first three principal components.
    """
    if len(values) <= 3:
        mixes = [[1], [1], [1]], [[1, 0], [0, 1], [0.5, 0.5]], np.eye(3)
        return np.array(mixes[len(values) - 1], np.float32)
    variances, directions = np.linalg.eigh(np.cov(values.clip(-6, 6)))
    spreads = np.sqrt(variances[:-4:-1].clip(0.1 * variances[-1] + 1e-3))
    return (directions[:, :-4:-1] / spreads).T.astype(np.float32)
