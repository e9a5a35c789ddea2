"""Adds noise to the training table, so that a model generalises from a few strokes.

*Exposure noise.* With three images, a learner takes each image's brightness for a property of its
classes. So every row gets a random gain and offset, from the range that the images span.

*Stroke noise.* A wide filter hardly changes along a stroke, so trees would use it to recognise the
stroke. Noise as large as the differences between strokes prevents that, and leaves what all strokes
of a class have in common.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from pixelsieve.dataset.samples import feature_values
from pixelsieve.dataset.table import Table
from pixelsieve.dataset.training_set import TrainingSet
from pixelsieve.features.base import Feature
from pixelsieve.features.intensity import Extra, Intensity
from pixelsieve.progress import silent

_MOST_DEVIATION = 0.5  # of the log contrast, and of a standardised mean
_USUAL_DEVIATION = 0.06  # strokes on images of one exposure differ by about this much
_MANY_IMAGES = 32  # with more, the noise is drawn from a smaller matrix of the same covariance
_QUANTILES = np.linspace(0.2, 0.8, 7)  # of each class's values, at which images are compared

SPREAD = 0.6  # the size of the stroke noise, in deviations between strokes
SPREAD_ON_ONE_IMAGE = 0.25
SWAPS = 0.04  # the share of the values that are taken from another row

_NORMAL = np.array([NormalDist().inv_cdf((n + 0.5) / 256) for n in range(256)], np.float32)
"""Turns a random byte into a normally distributed number."""


def with_exposure_noise(
    values: np.ndarray, features: Sequence[Feature], data: TrainingSet, seed: int
) -> np.ndarray:
    """Augment (features, pixels) values with random gains and offsets, as the images differ."""
    deviations = _deviations(data)
    if deviations is None:
        return values
    if len(deviations) > _MANY_IMAGES:
        deviations = np.linalg.qr(deviations).R
    noise = np.random.default_rng(seed).standard_normal((2, len(deviations), values.shape[1]))
    gains = np.exp(np.einsum("i,ir->r", deviations[:, 0], noise[0])).astype(np.float32)
    offsets = np.einsum("ic,ir->cr", deviations[:, 1:], noise[1]).astype(np.float32)
    grey = offsets.mean(axis=0)
    result = values.copy()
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
    """Measure how far each painted frame's exposure lies from the average of all frames.

    The result has the shape (frames, 1 + channels): the log contrast, then each channel's mean. It
    is None if the frames hardly differ. Frames are compared on the classes that all of them have,
    in equal parts, so that showing more of one class is not taken for another exposure.
    """
    samples = data.samples
    frames = samples.frames
    shape = frames.max() + 1, len(data.classes)
    groups = np.ravel_multi_index((frames, samples.labels), shape)
    counts = np.bincount(groups, minlength=math.prod(shape))
    is_common = counts.reshape(shape).all(axis=0)
    if shape[0] < 2 or not is_common.any():
        return None
    channels = tuple(Intensity(channel=c) for c in range(data.calibration.channels))
    pixels = feature_values(data.sources, samples, channels, silent, data.caches)
    quantiles = np.array([_quantiles(values, groups, counts) for values in pixels])
    typical = quantiles.reshape(len(pixels), *shape, -1)[:, :, is_common]
    log_contrasts = np.log(typical.mean(axis=0).std(axis=(1, 2)) + 1e-3)
    exposures = np.column_stack([log_contrasts, *typical.mean(axis=(2, 3))])
    deviations = (exposures - exposures.mean(axis=0)) / np.sqrt(len(exposures) - 1)
    largest = np.linalg.norm(deviations, axis=0).max()
    if largest <= _USUAL_DEVIATION:
        return None
    return deviations * min(largest - _USUAL_DEVIATION, _MOST_DEVIATION) / largest


def _quantiles(values: np.ndarray, groups: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return the `_QUANTILES` of each group of values, as (groups, quantiles).

    `groups` holds each value's group, and `counts` the size of each group.
    """
    ordered = values[np.lexsort([values, groups])]
    starts = counts.cumsum() - counts
    places = starts[:, None] + np.outer(counts - 1, _QUANTILES)
    return np.interp(places, np.arange(len(ordered)), ordered)


def with_stroke_noise(
    table: Table, seed: int, spread: float | None = None, swaps: float = SWAPS
) -> Table:
    """Add noise to the training pixels' features, so that trees do not memorise single strokes.

    Each value moves by `spread` times its feature's deviation between the class's strokes, scaled
    by the share of the variance that lies between strokes. Then a share `swaps` of the values is
    taken from another pixel of the class. On one image the spread is smaller by default, as its
    strokes are mostly corrections, which are meant to differ. Pixel coordinates get no noise.
    """
    if spread is None:
        spread = SPREAD if table.samples.frames.any() else SPREAD_ON_ONE_IMAGE
    random = np.random.default_rng(seed)
    result = np.empty_like(table.bins)
    for label in range(table.n_classes):
        rows = np.flatnonzero(table.labels == label)
        rows = rows[np.argsort(table.samples.strokes[rows], kind="stable")]
        values = table.bins[:, rows].astype(np.float32)
        strokes = table.samples.strokes[rows]
        _, starts, sizes = np.unique(strokes, return_index=True, return_counts=True)
        means = np.add.reduceat(values, starts, axis=1) / sizes
        between = np.average((means - values.mean(axis=1)[:, None]) ** 2, axis=1, weights=sizes)
        width = spread * between**1.5 / (values.var(axis=1) + 1e-3)
        noise, dice = random.integers(256, size=(2, *values.shape), dtype=np.uint8)
        values += _NORMAL.take(noise) * width.astype(np.float32)[:, None]
        bins = (values + 0.5).clip(0, 255).astype(np.uint8)
        # Each feature takes its swapped values from the same shuffled rows, at another offset.
        order = random.permutation(len(rows))
        turns = random.integers(len(rows), size=len(bins))
        column, row = np.divmod(np.flatnonzero(dice < 256 * swaps), len(rows))
        bins[column, row] = bins[column, order[row - turns[column]]]
        result[:, rows] = bins
    result[table.positions] = table.bins[table.positions]
    return replace(table, bins=result)
