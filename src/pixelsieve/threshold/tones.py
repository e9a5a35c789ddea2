"""Measures the classes' tones on the image itself, and how clearly they stand apart.

Strokes show only which tone belongs to which class. They may cover a blurred rim, or only the
brightest objects. A pixel's *depth* is its distance from the nearest border, in steps.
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
"""How much a pixel counts at each depth. Depth 1 touches a border, and 0 is not valid.

A blurred rim counts only for a class that has nothing deeper. Wide areas, such as the air around a
specimen, count little: a border depends on the values close to it.
"""

_THICK_PLANES = 2  # planes this many pixels apart do not count as a pixel's neighbours
_USUAL_EDGE = 1.7  # depths suit this blur of a border; for a wider one, they count longer steps
_MOST_PIXELS = 40_000  # more add time, and no precision
_ALONG_AXIS = (0.866, 0.707)  # the median cosine at which an axis meets a border, in 2D and in 3D
_LEAST_SLOPE = 0.066  # that of an edge with a sigma of 6 pixels; wider ones count as that
_LEAST_VARIANCE = 1e-6  # keeps the contrast finite in an image without noise


class PixelSample(NamedTuple):
    """Some pixels of a training image, with the brightness or colour `values` that are thresholded.

    For each pixel it also holds the class that is most alike in those values, the distance from the
    nearest border between classes, and the strength of the light.
    """

    values: np.ndarray
    labels: np.ndarray
    depths: np.ndarray
    light: np.ndarray | None


class MeasuredTones(NamedTuple):
    """A threshold whose class brightnesses or colours were measured on the image.

    `contrasts` holds, for each two classes, the gap between those values in standard deviations of
    the classes' pixels. `pixels` is the sample that was measured.
    """

    threshold: Threshold
    contrasts: np.ndarray
    pixels: PixelSample

    @property
    def contrast(self) -> float:
        """The least colour gap between classes that are told apart, in standard deviations."""
        groups = np.array(self.threshold.groups)
        return float(self.contrasts[groups[:, None] != groups].min())


def measure_tones(
    threshold: Threshold, windows: list[WindowValues], pixel: PixelSize
) -> MeasuredTones:
    """Give each pixel to the class of the nearest brightness or colour, and average each class.

    Pixels close to a border count little.
    """
    pixels = _sample(threshold, windows, threshold.is_deep and pixel[0] < _THICK_PLANES)
    tones = np.array(threshold.tones)
    covariances = np.full((*tones.shape, tones.shape[1]), np.inf)  # a class that is not there
    for label in range(len(tones)):
        is_of_class = pixels.labels == label
        if is_of_class.any():
            weights = _WEIGHTS[pixels.depths[is_of_class]]
            weights /= weights.sum()
            values = pixels.values[:, is_of_class]
            tones[label] = np.einsum("an,n->a", values, weights)
            offsets = values - tones[label][:, None]
            covariances[label] = np.einsum("an,bn->ab", offsets * weights, offsets)
    measured = replace(threshold, tones=as_tuples(tones))
    return MeasuredTones(measured, contrasts(tones, covariances), pixels)


def contrasts(tones: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    """Return the distance between each two classes' means, in their standard deviations.

    `tones` holds the (classes, colour axes) means. A class with infinite `covariances` is not in
    the image, and has a contrast of 0.
    """
    steps = tones[:, None] - tones
    gaps = np.linalg.norm(steps, axis=2)
    directions = steps / gaps.clip(1e-12)[..., None]
    is_known = np.isfinite(covariances).all(axis=(1, 2))
    known = np.where(is_known[:, None, None], covariances, 0)
    variances = np.einsum("ija,iab,ijb->ij", directions, known, directions)
    deviations = np.sqrt((variances + variances.T) / 2 + _LEAST_VARIANCE)
    return gaps / deviations * np.outer(is_known, is_known)


def nearest_tones(values: np.ndarray, tones: np.ndarray) -> np.ndarray:
    """Give each (colour axes, ...) pixel the index of the nearest class colour in `tones`."""
    labels = np.zeros(values.shape[1:], np.uint8)
    least = np.full(values.shape[1:], np.inf, np.float32)
    for label, tone in enumerate(tones.tolist()):
        squares = sum((value - usual) ** 2 for value, usual in zip(values, tone, strict=True))
        np.maximum(labels, (squares < least) * np.uint8(label), out=labels)
        np.minimum(least, squares, out=least)
    return labels


def stride_of(threshold: Threshold) -> int:
    """Return the subsampling step, in pixels, for measuring the classes. It grows with blur."""
    return max(1, round(threshold.edge / _USUAL_EDGE))


def as_tuples(table: np.ndarray) -> tuple[tuple[float, ...], ...]:
    """Round a 2D array to float32, and return it as the nested tuples that a `Threshold` holds."""
    return tuple(map(tuple, table.astype(np.float32).tolist()))


def _sample(threshold: Threshold, windows: list[WindowValues], across_planes: bool) -> PixelSample:
    """Sample image patches evenly, and find each pixel's class and its distance from a border."""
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
        maps = [*values, labels, depths]
        if light is not None:
            maps.append(light[cut])
        parts.append([one.ravel()[kept] for one in maps])
    rows = [np.concatenate(row) for row in zip(*parts, strict=True)]
    axes = len(threshold.mix)
    light = None if threshold.shading is None else rows[-1]
    return PixelSample(np.array(rows[:axes], float), rows[axes], rows[axes + 1], light)


def _neighbours(across_planes: bool) -> dict[int, tuple[Any, Any]]:
    """Return, for each axis of a ZYX array, the two slices that pair each pixel with the next."""
    cuts = {}
    for axis in range(0 if across_planes else 1, 3):
        before = (slice(None),) * axis
        cuts[axis] = (*before, slice(1, None)), (*before, slice(None, -1))
    return cuts


def _depths(groups: np.ndarray, valid: np.ndarray, across_planes: bool) -> np.ndarray:
    """Return each pixel's distance from the nearest thresholded border, from 1 to `_DEEPEST`."""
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
    """Estimate the sigma of the blur at class borders, in pixels of the training image.

    It follows from the step in value between the two pixels on either side of a border.
    """
    tones = np.array(threshold.tones)
    groups = np.array(threshold.groups)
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
