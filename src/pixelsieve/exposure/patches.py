"""Cuts small squares from a plane, and gives each a tone, a contrast and a texture."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pixelsieve.exposure.planes import Plane, is_inside
from pixelsieve.features.graph import PixelSize
from pixelsieve.features.inputs import LoadedRegion
from pixelsieve.image.boxes import whole

PATCHES = 400
QUANTILES = (0.02, 0.15, 0.55, 0.85, 0.98)
TEXTURES = ("fineness", "skew", "direction", "grain", "colour")
"""The measures of a patch's texture. No gain or offset changes them."""

_LAG = 2  # contrast is measured between pixels this far apart, as neighbours share their noise
_TONE_SIDE = 8  # the tone is the mean of at most this square, in the middle of a patch
_ONE_DEVIATION = 0.68  # the share of Gaussian noise that lies within one deviation
_FLATTEST = 0.2  # the share of a class's paint that gives its pure tone
_EXTREME = 0.02  # the share of all patches that gives an extreme tone
_SAME_SIZE = 1.15  # pixel sizes within this ratio give the same fine texture


@dataclass(frozen=True, eq=False)
class Patches:
    """The brightness, contrast and texture of small image squares, with a column for each square.

    Parameters
    ----------
    tones
        Each channel's mean, in standardised values.
    contrasts
        For each channel, the logarithm of the deviation between nearby pixels. Where the image is
        flat, that is its noise.
    textures
        Fineness, skew, direction, grain and colour, averaged over the channels.
    """

    tones: np.ndarray
    contrasts: np.ndarray
    textures: np.ndarray

    @property
    def number(self) -> int:
        """How many patches there are."""
        return self.tones.shape[1]

    @cached_property
    def traits(self) -> np.ndarray:
        """The patches' mean brightness, then their log contrast, as (2 * channels, patches)."""
        return np.ascontiguousarray(np.vstack([self.tones, self.contrasts]))

    @cached_property
    def quantiles(self) -> np.ndarray:
        """Five quantiles of each channel's brightness, then log contrast, as (2 * channels, 5)."""
        places = np.rint(np.multiply(QUANTILES, self.number - 1)).astype(int)
        return np.sort(self.traits, axis=1)[:, places]

    @property
    def tone_quantiles(self) -> np.ndarray:
        """Five quantiles of each channel's brightness, as (channels, 5)."""
        return self.quantiles[: len(self.tones)]

    @property
    def contrast_quantiles(self) -> np.ndarray:
        """Five quantiles of each channel's log contrast, as (channels, 5)."""
        return self.quantiles[len(self.tones) :]

    @classmethod
    def of(cls, squares: np.ndarray) -> "Patches":
        """Measure (channels, rows, columns, n) image squares. Constant squares are left out."""
        side = squares.shape[1] - _LAG
        margin = max(side - _TONE_SIDE, 0) // 2
        origins = squares[:, 0, 0]  # taken off first, for a small signal on a large offset
        pixels = squares - origins[:, None, None]
        own = pixels[:, :side, :side]
        right = pixels[:, :side, 1 : side + 1]
        below = pixels[:, 1 : side + 1, :side]
        diagonal = pixels[:, 1 : side + 1, 1 : side + 1]
        smooth = (own + right + below + diagonal) / 4
        middle = slice(margin, side - margin)
        tones = origins + smooth[:, middle, middle].mean(axis=(1, 2))

        across = pixels[:, :side, _LAG:] - own
        down = pixels[:, _LAG:, :side] - own
        steps_across = _mean_product(across, across)
        steps = steps_across + _mean_product(down, down)
        is_usable = steps.any(axis=0)
        steps += steps.sum(axis=1, keepdims=True) * (1e-4 / max(len(is_usable), 1)) + 1e-24

        smooth -= smooth.mean(axis=(1, 2), keepdims=True)
        variance = _mean_product(smooth, smooth) + steps / 16
        checker = own + diagonal - right - below
        shared = _mean_product(across[1:], across[:-1]) + _mean_product(down[1:], down[:-1])
        correlation = (shared / np.sqrt(steps[1:] * steps[:-1])).sum(axis=0) / max(len(shared), 1)
        share_across = (steps_across / steps).mean(axis=0)
        textures = [
            np.log((steps / variance).mean(axis=0) / 8 + 1e-3) / 2,
            np.arcsinh((_mean_product(smooth * smooth, smooth) / variance**1.5).mean(axis=0)),
            np.log((share_across + 0.02) / (1.02 - share_across)) / 2,
            np.log((_mean_product(checker, checker) / steps).mean(axis=0) + 0.01) / 2,
            np.log(1.002 - correlation) / 2,
        ]
        parts = tones, np.log(steps / 4) / 2, np.array(textures)
        return cls(*(part[:, is_usable] for part in parts))


def _mean_product(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Multiply two (channels, Y, X, patches) arrays, and average the product over Y and X."""
    return np.einsum("cyxp,cyxp->cp", first, second) / (first.shape[1] * first.shape[2])


def _around_middle(squares: np.ndarray, radius: int) -> np.ndarray:
    """Crop squares to the pixels within `radius` of their middle."""
    middle = slice(squares.shape[1] // 2 - radius, squares.shape[1] // 2 + radius + 1)
    return squares[:, middle, middle]


def pure_classes(class_squares: Sequence[np.ndarray]) -> np.ndarray:
    """Estimate each class's brightness and log noise away from borders, as (classes, 2 * channels).

    The input is image squares around each class's strokes. A thin class has its true brightness
    only where it is thickest, so the flattest squares count, unless the brush strayed there.
    """
    middles = [_around_middle(squares, 1).mean(axis=(1, 2)) for squares in class_squares]
    medians = np.array([np.median(own, axis=1) for own in middles])
    tones = []
    noises = []
    for number, (squares, own) in enumerate(zip(class_squares, middles, strict=True)):
        distances = np.square(own - medians[..., None]).sum(axis=1)
        has_strayed = distances[number] > distances.min(axis=0)
        variances = _around_middle(squares, 2).var(axis=(1, 2)).sum(axis=0)
        flattest = np.lexsort([variances, has_strayed])[: math.ceil(_FLATTEST * len(variances))]
        tones.append(np.median(own[:, flattest], axis=1))
        noises.append([_noise(squares[..., flattest], order) for order in (1, 2)])
    # The second order is misled less by the bends of a thin class, but finds too little of a
    # coarse noise. The class in which both agree best tells how much too little.
    first, second = np.moveaxis(np.log(noises), 1, 0)
    return np.hstack([tones, second + (first - second).min(axis=0)])


def blur_losses(class_squares: Sequence[np.ndarray]) -> np.ndarray:
    """Estimate how far blur has moved each class's brightness towards its surroundings.

    The input is image squares around each class's strokes, and the result is (classes, channels).
    It is about 0 for a thick class, and larger for a class that was painted in small spots.
    """
    losses = []
    for squares in class_squares:
        inner, outer = (_around_middle(squares, radius).mean(axis=(1, 2)) for radius in (1, 2))
        losses.append(np.median(inner - outer, axis=1))
    return np.array(losses)


def _noise(squares: np.ndarray, order: int) -> np.ndarray:
    """Estimate each channel's noise by differences along both axes, which no slope adds to."""
    pixels = _around_middle(squares, order)
    patterns = np.diff(np.diff(pixels, order, axis=1), order, axis=2) / math.comb(2 * order, order)
    return np.quantile(np.abs(patterns), _ONE_DEVIATION, axis=(1, 2, 3)) + 1e-3


def extreme_tones(squares: np.ndarray) -> np.ndarray:
    """Return a row of all channels' values for each channel's darkest and brightest squares."""
    middles = _around_middle(squares, 1).mean(axis=(1, 2))
    order = np.argsort(middles, axis=1, kind="stable")
    count = math.ceil(_EXTREME * middles.shape[1])
    return np.median(middles.T[np.vstack([order[:, :count], order[:, -count:]])], axis=1)


def squares_on_grid(
    plane: Plane, channels: Sequence[int], side: int, pixel: PixelSize, count: int = PATCHES
) -> np.ndarray:
    """Cut about `count` evenly spread squares from a plane, resampled to the pixel size `pixel`."""
    steps = _steps(plane.source.pixel, pixel, side)
    parts = []
    for window in plane.windows:
        height, width = window.arrays[channels[0]].shape[1:] - steps[:, -1]
        each = -(-count // len(plane.windows))
        tops = _spread(height, round(math.sqrt(each * max(height, 1) / max(width, 1))), each)
        lefts = _spread(width, each // max(len(tops), 1), each)
        corners = np.array([np.repeat(tops, len(lefts)), np.tile(lefts, len(tops))])
        parts.append(_cut(window, channels, corners, steps))
    return np.concatenate(parts, axis=-1)


def squares_around(
    plane: Plane, channels: Sequence[int], side: int, pixel: PixelSize, points: np.ndarray
) -> np.ndarray:
    """Cut small image squares around (2, n) YX points, except where they leave the loaded parts."""
    steps = _steps(plane.source.pixel, pixel, side)
    corners = points - steps[:, [steps.shape[1] // 2]]
    parts = []
    for window in plane.windows:
        fits = is_inside(corners, window) & is_inside(corners + steps[:, -1:], window)
        origin = np.array(window.box[1:])[:, :1]
        parts.append(_cut(window, channels, corners[:, fits] - origin, steps))
    return np.concatenate(parts, axis=-1)


def is_rescaled(pixel: PixelSize, usual: PixelSize) -> bool:
    """Tell whether two pixel sizes differ enough within the plane to change the fine texture."""
    ratios = np.divide(pixel[1:], usual[1:])
    return bool(max(ratios.max(), 1 / ratios.min()) > _SAME_SIZE)


def _steps(pixel: PixelSize, usual: PixelSize, side: int) -> np.ndarray:
    """Return the (2, n) Y and X offsets that resample an image square to the `usual` pixel size."""
    ratios = np.divide(usual[1:], pixel[1:]) if is_rescaled(pixel, usual) else np.ones(2)
    return np.outer(ratios, np.arange(side + _LAG)).astype(int)


def _spread(room: int, count: int, most: int) -> np.ndarray:
    """Spread about `count` positions, and no more than `most`, over `room` pixels."""
    count = min(max(min(count, most, room // 4), 1), max(room, 0))
    return ((np.arange(count) + 0.5) * room / max(count, 1)).astype(int)


def _cut(
    window: LoadedRegion, channels: Sequence[int], corners: np.ndarray, steps: np.ndarray
) -> np.ndarray:
    """Cut standardised (channels, rows, columns, n) squares at `corners`, except over no-data."""
    index = 0, corners[0] + steps[0, :, None, None], corners[1] + steps[1, :, None]
    arrays: dict[int | str, np.ndarray] = {key: window.arrays[key][index] for key in channels}
    squares = np.array(list(arrays.values()), np.float64)
    if squares.size:
        box = whole(squares.shape[1:])
        declared = {key: gaps[index] for key, gaps in window.declared.items() if key in arrays}
        mask = None if window.mask is None else window.mask[index]
        gaps = replace(window, arrays=arrays, declared=declared, mask=mask, box=box).missing(box)
        if gaps is not None:
            squares = squares[..., ~gaps.any(axis=(0, 1))]
    for values, channel in zip(squares, channels, strict=True):
        offset, scale = window.levels[channel]
        values -= offset
        values.clip(-1e30 * scale, 1e30 * scale, out=values)  # so that their cubes stay finite
        values /= scale
    return squares
