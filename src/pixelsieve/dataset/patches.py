"""A few hundred small patches of a plane, each described by its brightness and texture."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pixelsieve._compiled.jit import kernel
from pixelsieve._compiled.simd import LANES, load, splat, total
from pixelsieve.features.graph import PixelSize
from pixelsieve.features.inputs import FeatureInput, LoadedRegion
from pixelsieve.image.boxes import Region, Span, whole

PATCHES = 400
TEXTURES = ("fineness", "skew", "direction", "grain", "colour")
"""The traits that no gain or offset changes. They follow the channels' means and contrasts."""
SKEW = TEXTURES.index("skew")

_SIDE = LANES + 2  # differences reach two pixels beyond the 16 x 16 that are described
_CENTRE = np.array([0] * 4 + [1 / 64] * 8 + [0] * 4, np.float32)
_LARGE_PLANE, _HUGE_PLANE, _HUGE_IMAGE = 1 << 21, 6 << 20, 1 << 26
_WINDOW, _MOST_WINDOWS = 128, 5
_BAND, _BANDS = 40, 10
_SAME_SIZE = 1.15


class Patches(NamedTuple):
    """The patches of a plane that hold data throughout, and are not constant.

    Parameters
    ----------
    traits
        A (traits, patches) array: each channel's mean in standardised values, the logarithm of
        each channel's contrast between pixels that are two apart, and the `TEXTURES`.
    area
        The number of pixels for which they stand, in the training images' pixel size.
    """

    traits: np.ndarray
    area: float

    @property
    def channels(self) -> int:
        """The number of channels."""
        return (len(self.traits) - len(TEXTURES)) // 2

    def undone(self, gains: np.ndarray, offsets: np.ndarray) -> "Patches":
        """The patches of ``(image - offset) / gain``. Negative gains invert the contrast."""
        traits, count = self.traits.copy(), self.channels
        traits[:count] = (traits[:count] - offsets[:, None]) / gains[:, None]
        traits[count : 2 * count] -= np.log(np.abs(gains))[:, None]
        traits[2 * count + SKEW] *= np.sign(gains[0])
        return Patches(traits, self.area)


@dataclass(frozen=True, eq=False)
class Plane:
    """One plane of an image in memory, or some windows of it if the image is large."""

    source: FeatureInput
    windows: list[LoadedRegion]

    @classmethod
    def read(cls, source: FeatureInput, time: int, z: int, with_extras: bool = False) -> "Plane":
        """Read a plane. Which pixels are read depends on the image's shape alone."""
        source = replace(source, extras={}) if source.extras and not with_extras else source
        _, height, width = source.image.volume
        rows, columns = [Span(0, height)], [Span(0, width)]
        if height * width > _HUGE_PLANE or math.prod(source.image.label_shape) > _HUGE_IMAGE:
            rows, columns = _windows(height), _windows(width)
        elif height * width > _LARGE_PLANE and height > _BAND * _BANDS:
            tops = np.linspace(0, height - _BAND, _BANDS).astype(int).tolist()
            rows = [Span(top, top + _BAND) for top in tops]
        boxes = [(Span(z, z + 1), y, x) for y in rows for x in columns]
        return cls(source, [source.read(Region(time, box)) for box in boxes])

    def including(self, time: int, points: np.ndarray) -> "Plane":
        """The plane with further windows, so that it holds these (3, n) ZYX points."""
        windows, volume = list(self.windows), self.source.image.volume
        for point in points.T.tolist():
            if not any(
                all(a <= p < b for p, (a, b) in zip(point, one.box, strict=True)) for one in windows
            ):
                y, x = (_window_at(p, size) for p, size in zip(point[1:], volume[1:], strict=True))
                windows.append(self.source.read(Region(time, (windows[0].box[0], y, x))))
        return Plane(self.source, windows)

    def fingerprint(self, channels: Sequence[int]) -> int:
        """A checksum of a grid of pixels, by which a painted plane is known again in any type."""
        checksum = 0
        for window in self.windows:
            for channel in channels:
                pixels = window.arrays[channel][0]
                grid = pixels[:: len(pixels) // 48 | 1, :: pixels.shape[1] // 48 | 1]
                checksum = zlib.crc32(np.ascontiguousarray(grid, "<f8").data, checksum)
        return checksum

    def values(self, count: int = 4096) -> dict[int | str, np.ndarray]:
        """About so many of each channel's pixels that hold data, evenly spread."""
        parts: dict[int | str, list[np.ndarray]] = {}
        for window in self.windows:
            gaps = window.missing(window.box)
            for key, array in window.arrays.items():
                own = array.ravel() if gaps is None else array[~gaps]
                parts.setdefault(key, []).append(own[:: own.size * len(self.windows) // count | 1])
        return {key: np.concatenate(own, dtype=np.float64) for key, own in parts.items()}

    def patches(self, channels: Sequence[int], pixel: PixelSize, count: int = PATCHES) -> Patches:
        """Describe about `count` patches on an even grid, as if the pixels had the size `pixel`."""
        steps = [1.0, 1.0]
        if is_rescaled(self.source.pixel, pixel):
            steps = [then / now for then, now in zip(pixel[1:], self.source.pixel[1:], strict=True)]
        each, closest = -(-count // len(self.windows)), 8 if count <= PATCHES else 4
        parts = [_moments_in(one, channels, steps, each, closest) for one in self.windows]
        moments = np.concatenate(parts, axis=2)
        contrast = moments[3:5].sum(axis=(0, 1))
        is_usable = (contrast > 0) & np.isfinite(moments.sum(axis=(0, 1)))
        share = int(np.count_nonzero(is_usable)) / max(len(is_usable), 1)
        area = share * math.prod(self.source.image.volume[1:]) / math.prod(steps)
        if not share:
            return Patches(np.empty((2 * len(channels) + len(TEXTURES), 0)), 0.0)
        return Patches(_traits(moments if share == 1 else moments[..., is_usable]), area)


def is_rescaled(pixel: PixelSize, usual: PixelSize) -> bool:
    """Whether two pixel sizes differ enough within the plane to change the finest texture."""
    pairs = zip(pixel[1:], usual[1:], strict=True)
    return any(max(now / then, then / now) > _SAME_SIZE for now, then in pairs)


def _windows(size: int) -> list[Span]:
    """Evenly spread windows along an axis. Each lies within one chunk of the usual sizes."""
    if size <= 3 * _WINDOW:
        return [Span(0, size)]
    count = min(max(size // (2 * _WINDOW + _WINDOW // 2), 2), _MOST_WINDOWS)
    return [_window_at(int((n + 0.5) * size / count), size) for n in range(count)]


def _window_at(place: int, size: int) -> Span:
    start = max(min(place - place % _WINDOW, size - _WINDOW), 0)
    return Span(start, min(start + _WINDOW, size))


def _moments_in(
    window: LoadedRegion, channels: Sequence[int], steps: list[float], count: int, closest: int
) -> np.ndarray:
    """What `_moments` finds for a grid of patches, with the means in standardised values."""
    height, width = (
        int((stop - start) / step)
        for (start, stop), step in zip(window.box[1:], steps, strict=True)
    )
    if min(height, width) < _SIDE:
        return np.empty((7, len(channels), 0))
    down = min(max(round(math.sqrt(count * height / width)), 1), count)
    tops = _spread(height, down, closest)
    lefts = _spread(width, count // len(tops), closest)
    rows, columns = (tops[:, None] + np.arange(_SIDE)).ravel(), None
    if steps != [1, 1]:
        rows, columns = (rows * steps[0]).astype(int), (np.arange(width) * steps[1]).astype(int)
    values, origins = _rows_of(window, channels, rows)
    values = values if columns is None else values.take(columns, axis=2)
    offsets, scales = np.array([window.levels[channel] for channel in channels]).T
    moments = np.empty((7, len(channels), len(tops) * len(lefts)))
    _moments(values, lefts, 1 / scales, origins - offsets, _CENTRE, moments)
    return moments


def _spread(size: int, count: int, closest: int) -> np.ndarray:
    """The starts of up to `count` patches, each in the middle of its share of an axis."""
    room = size - _SIDE + 1
    count = max(min(count, room // closest), 1)
    return np.arange(room, 2 * count * room, 2 * room, dtype=np.int64) // (2 * count)


def _rows_of(
    window: LoadedRegion, channels: Sequence[int], rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Some rows as float32 CYX with NaN for no data, and what was taken off each channel."""
    arrays: dict[int | str, np.ndarray] = {key: window.arrays[key][:, rows] for key in channels}
    declared: dict[int | str, np.ndarray] = {
        key: window.declared[key][:, rows] for key in channels if key in window.declared
    }
    mask = None if window.mask is None else window.mask[:, rows]
    box = whole(arrays[channels[0]].shape)
    gaps = replace(window, arrays=arrays, declared=declared, mask=mask, box=box).missing(box)
    values = np.empty((len(channels), len(rows), box[2].stop), np.float32)
    origins = np.zeros(len(channels))
    for number, (pixels,) in enumerate(arrays.values()):
        with np.errstate(over="ignore", invalid="ignore"):
            values[number] = pixels
            if not np.can_cast(pixels.dtype, np.float32):
                first = 0 if gaps is None else gaps.argmin()
                if float(values[number].flat[first]) != pixels.flat[first]:
                    origins[number] = pixels.flat[first]  # a small signal on a large offset
                    values[number] = pixels - origins[number]
    if gaps is not None:
        values[:, gaps[0]] = np.nan
    return values, origins


@kernel("void(f4[:, :, ::1], i8[::1], f8[::1], f8[::1], f4[::1], f8[:, :, ::1])")
def _moments(
    values: np.ndarray,
    lefts: np.ndarray,
    factors: np.ndarray,
    shifts: np.ndarray,
    centre: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill (7, channels, patches), for patches that stand in strips of `_SIDE` rows.

    The seven are the centre's mean, the variance and third moment after a 2 x 2 mean, the squared
    differences across and down, the squared checker pattern, and the product of the differences
    with those of the channel before.
    """
    size = LANES * LANES
    for channel in range(len(values)):
        own, other = values[channel], values[max(channel - 1, 0)]
        factor, other_factor = factors[channel], factors[max(channel - 1, 0)]
        for patch in range(out.shape[2]):
            top, x = patch // len(lefts) * _SIDE, lefts[patch % len(lefts)]
            origin = own[top + _SIDE // 2, x + _SIDE // 2]
            middle = first = second = third = across = down = checker = shared = splat(0)
            for y in range(top, top + LANES):
                a, b = load(own, (y, x)) - origin, load(own, (y, x + 1)) - origin
                c, d = load(own, (y + 1, x)) - origin, load(own, (y + 1, x + 1)) - origin
                mean, twist = (a + b + c + d) * (factor / 4), (a + d - b - c) * factor
                step = (load(own, (y, x + 2)) - origin - a) * factor
                drop = (load(own, (y + 2, x)) - origin - a) * factor
                if 4 <= y - top < 12:
                    middle = middle + mean
                first, second = first + mean, second + mean * mean
                third, checker = third + mean * mean * mean, checker + twist * twist
                across, down = across + step * step, down + drop * drop
                if channel:
                    corner = load(other, (y, x))
                    along = (load(other, (y, x + 2)) - corner) * other_factor * step
                    shared = (
                        shared + along + (load(other, (y + 2, x)) - corner) * other_factor * drop
                    )
            m1, m2, m3 = total(first) / size, total(second) / size, total(third) / size
            level = total(middle * load(centre, (0,))) + (origin + shifts[channel]) * factor
            out[0, channel, patch], out[1, channel, patch] = level, max(m2 - m1 * m1, 0.0)
            out[2, channel, patch] = m3 - 3 * m1 * m2 + 2 * m1 * m1 * m1
            out[3, channel, patch], out[4, channel, patch] = (
                total(across) / size,
                total(down) / size,
            )
            out[5, channel, patch] = total(checker) / size
            out[6, channel, patch] = total(shared) / size


def _traits(moments: np.ndarray) -> np.ndarray:
    """`Patches.traits`. Each channel's texture is relative to its own contrast, then averaged."""
    mean, variance, third, across, down, checker, shared = moments
    count, steps = len(mean), across + down
    steps += steps.sum(axis=1, keepdims=True) * (1e-4 / steps.shape[1]) + 1e-24
    variance = variance + steps / 16
    traits = np.empty((2 * count + len(TEXTURES), mean.shape[1]))
    traits[:count], traits[count : 2 * count] = mean, steps / 4
    fineness, skew, direction, grain, colour = traits[2 * count :]
    fineness[:] = (steps / variance).sum(axis=0) / (8 * count) + 1e-3
    share = (across / steps).sum(axis=0) / count
    direction[:] = (share + 0.02) / (1.02 - share)
    grain[:] = (checker / steps).sum(axis=0) / count + 0.01
    colour[:] = skew[:] = 1
    if count > 1:
        colour[:] = 1.002 - (shared[1:] / np.sqrt(steps[1:] * steps[:-1])).sum(axis=0) / (count - 1)
    traits[count:] = np.log(traits[count:]) / 2
    skew[:] = np.arcsinh((third / (variance * np.sqrt(variance))).sum(axis=0) / count)
    return traits
