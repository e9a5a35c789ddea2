"""Noise that makes a few strokes on a few images stand for the many that could have been painted.

With three images, a learner takes the brightness of each for a trait of its classes. So every row
gets an exposure of its own, from the range that the images span. And a wide filter hardly changes
along a stroke, so trees would use it to recognise the stroke. Noise as large as the differences
between strokes takes that away, and leaves what holds across the strokes of a class.
"""

from collections.abc import Sequence
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from pixelsieve.dataset.samples import feature_values, rows_by_number
from pixelsieve.dataset.table import Table
from pixelsieve.dataset.training_set import TrainingSet
from pixelsieve.features.base import Feature
from pixelsieve.features.intensity import Extra, Intensity
from pixelsieve.progress import silent

_MOST = 0.5  # the largest deviation of the log contrast, and of a standardised mean
_NOISE = 0.06  # strokes on like images differ by about this much
_MANY_IMAGES = 32
_QUANTILES = np.linspace(0.2, 0.8, 7)


def with_exposure_noise(
    values: np.ndarray, features: Sequence[Feature], data: TrainingSet, seed: int
) -> np.ndarray:
    """A (features, rows) table as if each row came from an image of its own."""
    if (deviations := _deviations(data)) is None:
        return values
    if len(deviations) > _MANY_IMAGES:  # the same covariance from a few rows
        deviations = np.linalg.qr(deviations).R
    noise = np.random.default_rng(seed).standard_normal((2, len(deviations), values.shape[1]))
    gains = np.exp(np.einsum("i,ir->r", deviations[:, 0], noise[0])).astype(np.float32)
    offsets = np.einsum("ic,ir->cr", deviations[:, 1:], noise[1]).astype(np.float32)
    result, grey = values.copy(), offsets.mean(axis=0)
    for row, feature in zip(result, features, strict=True):
        if isinstance(feature, Extra):
            continue
        row *= gains**feature.degree
        if feature.quantity == "intensity" and isinstance(feature.channel, tuple):
            row += offsets[feature.channel[0]] - offsets[feature.channel[1]]
        elif feature.quantity == "intensity":
            row += grey if feature.channel is None else offsets[feature.channel]
    return result


def _deviations(data: TrainingSet) -> np.ndarray | None:
    """For each image, how far its log contrast and its channels' means are from the average.

    The images are compared on the classes that all of them have, in equal parts, so that showing
    more of one class is not taken for another exposure.
    """
    samples = data.samples
    images = rows_by_number(samples.frames)
    common = sorted(set.intersection(*(set(samples.labels[rows].tolist()) for rows in images)))
    if len(images) < 2 or not common:
        return None
    channels = tuple(Intensity(channel=c) for c in range(data.calibration.channels))
    pixels = feature_values(data.sources, samples, channels, silent, data.caches)
    traits = []
    for rows in images:
        parts = [pixels[:, rows[samples.labels[rows] == label]] for label in common]
        typical = np.concatenate([np.quantile(part, _QUANTILES, axis=1) for part in parts])
        traits.append([np.log(typical.mean(axis=1).std() + 1e-3), *typical.mean(axis=0)])
    deviations = (traits - np.mean(traits, axis=0)) / np.sqrt(len(images) - 1)
    largest = np.linalg.norm(deviations, axis=0).max()
    return None if largest <= _NOISE else deviations * min(largest - _NOISE, _MOST) / largest


SPREAD, SPREAD_ON_ONE_IMAGE = 0.6, 0.25
SWAPS = 0.04

_NORMAL = np.array([NormalDist().inv_cdf((n + 0.5) / 256) for n in range(256)], np.float32)


def with_stroke_noise(
    table: Table, seed: int, spread: float | None = None, swaps: float = SWAPS
) -> Table:
    """The table with noise, class by class. Positions stay exact: they are there to tell the place.

    Each value moves by `spread` times its feature's deviation between the class's strokes, scaled
    by the share of the variance that lies between strokes. Then a share `swaps` of the values is
    taken from another row of the class. On one image the spread is smaller by default, as its
    strokes are mostly corrections, which are meant to differ.
    """
    if spread is None:
        spread = SPREAD if table.samples.frames.any() else SPREAD_ON_ONE_IMAGE
    random = np.random.default_rng(seed)
    result = np.empty_like(table.bins)
    for label in range(table.n_classes):
        rows = np.flatnonzero(table.labels == label)
        rows = rows[np.argsort(table.samples.strokes[rows], kind="stable")]
        values = table.bins[:, rows].astype(np.float32)
        _, starts, sizes = np.unique(
            table.samples.strokes[rows], return_index=True, return_counts=True
        )
        means = np.add.reduceat(values, starts, axis=1) / sizes
        between = np.average((means - values.mean(axis=1)[:, None]) ** 2, axis=1, weights=sizes)
        width = spread * between**1.5 / (values.var(axis=1) + 1e-3)
        noise, dice = random.integers(256, size=(2, *values.shape), dtype=np.uint8)
        values += _NORMAL.take(noise) * width.astype(np.float32)[:, None]
        bins = (values + 0.5).clip(0, 255).astype(np.uint8)
        order, turns = random.permutation(len(rows)), random.integers(len(rows), size=len(bins))
        column, row = np.divmod(np.flatnonzero(dice < 256 * swaps), len(rows))
        bins[column, row] = bins[column, order[row - turns[column]]]
        result[:, rows] = bins
    result[table.positions] = table.bins[table.positions]
    return replace(table, bins=result)
