"""The fixed grid of windows in which the networks process a plane.

A plane is cut into cores that do not overlap. A window is a core with a margin around it. A pixel's
result comes from the window of its core, and depends on nothing outside that window. So tiles agree
with the whole image.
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

# Sides of cores are powers of two, so that cores end where the predicted regions do.
_CORE = 512  # about the side of a core, in the networks' pixels
_LARGEST_CORE = 4096  # in the image's pixels
_MARGINS = 32  # a core's side is this many times its margin

_MOST_DEVIATIONS = 4.0  # the networks' input is clipped to this

# For the principal components of more than three channels.
_MIX_DEVIATIONS = 6  # values are clipped to this first
_LEAST_VARIANCE_SHARE = 0.1  # of the first component's: a weaker one is not amplified further
_LEAST_VARIANCE = 1e-3


class Window(NamedTuple):
    """A part of a plane: the `box` that the networks get, and the `core` whose result is used."""

    core: Box
    box: Box


@dataclass(frozen=True, eq=False)
class Viewing:
    """How an image is prepared for the networks: its scale, its colours and its normalisation.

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
        """Make the settings that prepare a model's images for the pretrained networks.

        The channels' normalisation is that of `calibration`, unless each image gets its own.
        """
        return cls(scale, mix, () if calibration.match_intensity else calibration.levels)

    def windows(self, box: Box, volume: Triple, pixel: PixelSize) -> list[Window]:
        """Return the networks' input windows that cover a box, in an image of shape `volume`."""
        sides = self._sides(pixel)
        planes = [Span(z, z + 1) for z in range(*box[0])]
        cores = product(planes, *map(_cores, box[1:], volume[1:], sides))
        margins = 0, *(side // _MARGINS for side in sides)
        return [Window(core, grown(core, margins, volume)) for core in cores]

    def input_box(self, box: Box, volume: Triple, pixel: PixelSize) -> Box:
        """Return the box to read, so that the networks can run on all windows that cover `box`."""
        seen = self.windows((Span(0, 1), *box[1:]), volume, pixel)
        return box[0], *hull(*(window.box for window in seen))[1:]

    def corners(self, points: np.ndarray, volume: Triple, pixel: PixelSize) -> np.ndarray:
        """Return the YX corner of each point's cell in the networks' grid, as (2, points)."""
        sides = self._sides(pixel)
        last = [_count(size, side) - 1 for size, side in zip(volume[1:], sides, strict=True)]
        return (np.minimum(points.T // sides, last) * sides).T

    def size(self, window: Window, pixel: PixelSize) -> tuple[float, float]:
        """Return the height and width to which a window is resized for the networks, in pixels."""
        _, height, width = extent(window.box)
        return height * pixel[1] / self.scale, width * pixel[2] / self.scale

    def channels(self, loaded: LoadedRegion, window: Window) -> np.ndarray:
        """Return a window's standardised (channels, Y, X) values, with 0 where there is no data."""
        values = np.empty((self.mix.shape[1], *extent(window.box)), np.float32)
        if self.levels:
            loaded = replace(loaded, levels=dict(enumerate(map(_rounded, self.levels))))
        for channel, out in enumerate(values):
            loaded.fill(channel, False, window.box, out)
        return values[:, 0]

    def colours(self, channels: np.ndarray) -> np.ndarray:
        """Mix standardised (channels, Y, X) values into the networks' (3, Y, X) RGB input."""
        # Not through BLAS, whose threads would go on spinning while torch needs the cores.
        colours = np.einsum("kc,cyx->kyx", self.mix, channels)
        return colours.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)

    def _sides(self, pixel: PixelSize) -> list[int]:
        """Return the size of a network's input window without its margin, in YX image pixels."""
        halvings = (round(math.log2(size / self.scale)) for size in pixel[1:])
        return [int(np.clip(_CORE / 2**count, _MARGINS, _LARGEST_CORE)) for count in halvings]


def _rounded(level: Normalisation) -> Normalisation:
    """Round a channel's normalisation: the scale to a power of √2, the offset to half-scale steps.

    That hardly changes the networks' outputs. But new strokes, which shift the normalisation a
    little, then seldom change the networks' input, so their cached outputs stay valid.
    """
    scale = 2 ** (round(2 * math.log2(level.scale)) / 2)
    return Normalisation(round(2 * level.offset / scale, 0) * scale / 2, scale)


def _count(size: int, side: int) -> int:
    """Count the cells of length `side` in `size` pixels. A rest below half joins the last."""
    return max(1, (size + side // 2) // side)


def _cores(span: Span, size: int, side: int) -> list[Span]:
    """Return the ranges of the `side`-pixel cells that overlap `span`, on an axis of `size`."""
    last = _count(size, side) - 1
    numbers = range(min(span.start // side, last), min((span.stop - 1) // side, last) + 1)
    return [Span(n * side, size if n == last else (n + 1) * side) for n in numbers]


def colour_mix(values: np.ndarray) -> np.ndarray:
    """Return the (3, channels) matrix that turns an image's channels into red, green and blue.

    `values` holds the standardised (channels, pixels) values under the strokes. More than three
    channels are reduced to their first three principal components.
    """
    if len(values) <= 3:
        mixes = [[1], [1], [1]], [[1, 0], [0, 1], [0.5, 0.5]], np.eye(3)
        return np.array(mixes[len(values) - 1], np.float32)
    covariance = np.cov(values.clip(-_MIX_DEVIATIONS, _MIX_DEVIATIONS))
    variances, directions = np.linalg.eigh(covariance)  # the largest comes last
    least = _LEAST_VARIANCE_SHARE * variances[-1] + _LEAST_VARIANCE
    spreads = np.sqrt(variances[:-4:-1].clip(least))
    return (directions[:, :-4:-1] / spreads).T.astype(np.float32)
