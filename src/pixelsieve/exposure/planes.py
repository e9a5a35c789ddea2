"""Reads the pixels of a plane that are examined. Which they are depends on the shape alone."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pixelsieve.features.inputs import FeatureInput, LoadedRegion
from pixelsieve.image.boxes import Region, Span

_LARGE_PLANE = 1 << 21  # pixels; a larger plane is read in bands of rows
_HUGE_PLANE = 6 << 20  # a larger plane is read in windows
_HUGE_IMAGE = 1 << 26  # and so is every plane of a larger image
_BAND_ROWS = 40
_BANDS = 10
_WINDOW = 128  # divides the usual sizes of chunks, so that a window lies within one
_WINDOWS_ACROSS = 5
_WINDOWS_ACROSS_A_STACK = 2  # fewer, because many planes of a stack are read
_FINGERPRINT_SIDE = 48


@dataclass(frozen=True, eq=False)
class Plane:
    """One plane of an image in memory, or some windows of it if the image is large."""

    source: FeatureInput
    windows: list[LoadedRegion]

    @classmethod
    def read(cls, source: FeatureInput, time: int, z: int, is_one_of_many: bool = False) -> "Plane":
        """Load a plane's channels and extra input images: whole, or in spread parts if large."""
        _, height, width = source.image.volume
        rows = [Span(0, height)]
        columns = [Span(0, width)]
        if height * width > _HUGE_PLANE or math.prod(source.image.label_shape) > _HUGE_IMAGE:
            count = _WINDOWS_ACROSS_A_STACK if is_one_of_many else _WINDOWS_ACROSS
            rows = _windows(height, count)
            columns = _windows(width, count)
        elif height * width > _LARGE_PLANE and height > _BAND_ROWS * _BANDS:
            tops = np.linspace(0, height - _BAND_ROWS, _BANDS).astype(int).tolist()
            rows = [Span(top, top + _BAND_ROWS) for top in tops]
        boxes = [(Span(z, z + 1), y, x) for y in rows for x in columns]
        return cls(source, [source.read(Region(time, box)) for box in boxes])

    def including(self, time: int, points: np.ndarray) -> "Plane":
        """Return a copy of a partly loaded plane that has these (2, n) YX points loaded too."""
        windows = list(self.windows)
        _, height, width = self.source.image.volume
        for point in points.T:
            if not any(is_inside(point[:, None], window) for window in windows):
                y, x = point.tolist()
                box = (windows[0].box[0], _window_at(y, height), _window_at(x, width))
                windows.append(self.source.read(Region(time, box)))
        return replace(self, windows=windows)

    def fingerprint(self, channels: Sequence[int]) -> int:
        """Return a checksum of a grid of pixels, to recognise a training plane in any dtype."""
        checksum = 0
        for window in self.windows:
            for channel in channels:
                pixels = window.arrays[channel][0]
                down, across = (size // _FINGERPRINT_SIDE | 1 for size in pixels.shape)
                grid = np.ascontiguousarray(pixels[::down, ::across], "<f8")
                checksum = zlib.crc32(grid.data, checksum)
        return checksum

    def units(self, channels: Sequence[int]) -> np.ndarray:
        """Return each channel's standardised value of a raw 0, and the raw size of one unit."""
        centres, scales = np.array([self.windows[0].levels[channel] for channel in channels]).T
        return np.array([-centres / scales, scales])

    def values(self, key: int | str, count: int = 4096) -> np.ndarray:
        """Return about `count` evenly spread pixels with data, of one channel or extra image."""
        parts = []
        for window in self.windows:
            gaps = window.missing(window.box)
            values = window.arrays[key].ravel() if gaps is None else window.arrays[key][~gaps]
            parts.append(values[:: values.size * len(self.windows) // count | 1])
        return np.concatenate(parts, dtype=np.float64)


def is_inside(points: np.ndarray, window: LoadedRegion) -> np.ndarray:
    """Tell which of some (2, n) YX points lie in a window."""
    starts, stops = np.transpose(window.box[1:])
    return ((starts <= points.T) & (stops > points.T)).all(axis=1)


def _windows(size: int, most: int) -> list[Span]:
    """Return up to `most` evenly spread spans to read along an axis. A short axis is read whole."""
    if size <= 3 * _WINDOW:
        return [Span(0, size)]
    count = min(max(size // (2 * _WINDOW + _WINDOW // 2), 2), most)
    return [_window_at(int((n + 0.5) * size / count), size) for n in range(count)]


def _window_at(place: int, size: int) -> Span:
    start = max(min(place - place % _WINDOW, size - _WINDOW), 0)
    return Span(start, min(start + _WINDOW, size))
