"""Measuring the classes' tones on the image itself, and how clearly they stand apart.

Strokes show only which tone is whose. They may cover a blurred rim, or only the brightest objects.
"""

from dataclasses import replace
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from pixelsieve.features.graph import PixelSize
from pixelsieve.threshold.threshold import Threshold
from pixelsieve.threshold.windows import WindowValues

_DEEPEST = 8  # pixels that lie further from any border all have this depth

_WEIGHTS = np.array([0, 0.1, 4, 64, 256, 256, 256, 256, 16], float)
"""How much a pixel counts at each depth. Depth 1 touches a border, and 0 has no say.

A blurred rim counts only for a class that has nothing deeper. Wide areas, such as the air around a
specimen, count little: a border depends on the values close to it.
"""

_THICK_PLANES = 2  # planes this many pixels apart do not count as a pixel's neighbours
_USUAL_EDGE = 1.7  # depths suit this blur of a border; for a wider one, they count longer steps
_MOST_PIXELS = 40_000  # more add time, and no precision
_ALONG_AXIS = (0.866, 0.707)  # the median cosine at which an axis meets a border, in 2D and in 3D
_LEAST_SLOPE = 0.066  # that of an edge with a sigma of 6 pixels; wider ones count as that
_LEAST_VARIANCE = 1e-6


class PixelSample(NamedTuple):
    """A sample of the windows: (axes, pixels) values, and each pixel's class, depth and light."""

    values: np.ndarray
    labels: np.ndarray
    depths: np.ndarray
    light: np.ndarray | None


class MeasuredTones(NamedTuple):
    """A threshold with the tones that were measured, and what else was found.

    `contrasts` holds, for each two classes, the gap between their tones in standard deviations of
    their pixels. `pixels` are those that were measured.
    """

    threshold: Threshold
    contrasts: np.ndarray
    pixels: PixelSample

    @property
    def contrast(self) -> float:
        """The least contrast between classes of different groups."""
        groups = np.array(self.threshold.groups)
        return float(self.contrasts[groups[:, None] != groups].min())


def measure_tones(
    threshold: Threshold, windows: list[WindowValues], pixel: PixelSize
) -> MeasuredTones:
    """Give each pixel to the nearest tone, and measure each class on its pixels."""
    pixels = _sample(threshold, windows, threshold.is_deep and pixel[0] < _THICK_PLANES)
    tones = np.array(threshold.tones)
    covariances = np.full((*tones.shape, tones.shape[1]), np.inf)  # a class that is not there
    for label in range(len(tones)):
        own = pixels.labels == label
        if own.any():
            weights = _WEIGHTS[pixels.depths[own]]
            weights /= weights.sum()
            values = pixels.values[:, own]
            tones[label] = np.einsum("an,n->a", values, weights)
            offsets = values - tones[label][:, None]
            covariances[label] = np.einsum("an,bn->ab", offsets * weights, offsets)
    measured = replace(threshold, tones=as_tuples(tones))
    return MeasuredTones(measured, contrasts(tones, covariances), pixels)


def contrasts(tones: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    """For each two classes, divide the gap between their tones by their deviation along it."""
    steps = tones[:, None] - tones
    gaps = np.linalg.norm(steps, axis=2)
    directions = steps / gaps.clip(1e-12)[..., None]
    is_known = np.isfinite(covariances).all(axis=(1, 2))
    known = np.where(is_known[:, None, None], covariances, 0)
    variances = np.einsum("ija,iab,ijb->ij", directions, known, directions)
    deviations = np.sqrt((variances + variances.T) / 2 + _LEAST_VARIANCE)
    return gaps / deviations * np.outer(is_known, is_known)


def nearest_tones(values: np.ndarray, tones: np.ndarray) -> np.ndarray:
    """Return the index of the nearest of (classes, axes) tones, for (axes, ...) values."""
    labels = np.zeros(values.shape[1:], np.uint8)
    least = np.full(values.shape[1:], np.inf, np.float32)
    for label, tone in enumerate(tones.tolist()):
        squares = sum((value - own) ** 2 for value, own in zip(values, tone, strict=True))
        np.maximum(labels, (squares < least) * np.uint8(label), out=labels)
        np.minimum(least, squares, out=least)
    return labels


def stride_of(threshold: Threshold) -> int:
    """Return how many pixels make one step of depth."""
    return max(1, round(threshold.edge / _USUAL_EDGE))


def as_tuples(table: np.ndarray) -> tuple[tuple[float, ...], ...]:
    """Round a table to the precision of the kernels, in the form that a `Threshold` holds."""
    return tuple(map(tuple, table.astype(np.float32).tolist()))


def _sample(threshold: Threshold, windows: list[WindowValues], across_planes: bool) -> PixelSample:
    stride = stride_of(threshold)
    cut = np.s_[..., :: stride if across_planes else 1, ::stride, ::stride]
    step = sum(window.valid[cut].size for window in windows) // _MOST_PIXELS | 1
    groups = np.array(threshold.groups, np.uint8)
    parts = []
    for values, light, valid, *_ in windows:
        values = values[cut]
        labels = nearest_tones(values, np.array(threshold.tones))
        depths = _depths(groups.take(labels), valid[cut], across_planes)
        kept = np.flatnonzero(depths.ravel()[::step]) * step
        maps = [*values, labels, depths, *([] if light is None else [light[cut]])]
        parts.append([one.ravel()[kept] for one in maps])
    rows = [np.concatenate(row) for row in zip(*parts, strict=True)]
    axes = len(threshold.mix)
    light = None if threshold.shading is None else rows[-1]
    return PixelSample(np.array(rows[:axes], float), rows[axes], rows[axes + 1], light)


def _neighbours(across_planes: bool) -> dict[int, tuple[Any, Any]]:
    """For each axis of a ZYX array, return the two cuts that pair each pixel with the next."""
    cuts = {}
    for axis in range(0 if across_planes else 1, 3):
        before = (slice(None),) * axis
        cuts[axis] = (*before, slice(1, None)), (*before, slice(None, -1))
    return cuts


def _depths(groups: np.ndarray, valid: np.ndarray, across_planes: bool) -> np.ndarray:
    """Count the steps from each pixel of a ZYX array to another group, up to `_DEEPEST`."""
    neighbours = _neighbours(across_planes).values()
    inside = np.ones(groups.shape, bool)
    for first, second in neighbours:
        is_alike = (groups[first] == groups[second]) | ~(valid[first] & valid[second])
        inside[first] &= is_alike
        inside[second] &= is_alike
    depths = 1 + inside.view(np.uint8)
    for _ in range(_DEEPEST - 2):
        outer = inside.copy()
        for first, second in neighbours:
            inside[first] &= outer[second]
            inside[second] &= outer[first]
        depths += inside
    return depths * valid


def edge_sigma(threshold: Threshold, windows: list[WindowValues], pixel: PixelSize) -> float:
    """Measure how blurred the borders are, from the steps between the pixels on their two sides."""
    tones, groups = np.array(threshold.tones), np.array(threshold.groups)
    slopes = []
    for values, _, valid, *_ in windows:
        labels = nearest_tones(values, tones)
        for axis, (first, second) in _neighbours(across_planes=False).items():
            is_border = groups[labels[first]] != groups[labels[second]]
            is_border &= valid[first] & valid[second]
            steps = [value[first][is_border] - value[second][is_border] for value in values]
            sides = labels[first][is_border], labels[second][is_border]
            slopes.append(np.linalg.norm(steps, axis=0) / threshold.distances[sides] / pixel[axis])
    if not sum(map(len, slopes)):
        return 0.0
    slope = np.median(np.concatenate(slopes)) / _ALONG_AXIS[threshold.is_deep]
    if slope >= 1:
        return 0.0
    # The share of a Gaussian edge's height that lies within half a pixel of its middle is `slope`.
    sigma = 0.5 / NormalDist().inv_cdf((1 + max(slope, _LEAST_SLOPE)) / 2)
    return round(sigma, 2)
