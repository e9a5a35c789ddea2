"""Makes a first threshold, from the painted pixels alone."""

import math
from typing import NamedTuple

import numpy as np

from pixelsieve.dataset.samples import feature_values
from pixelsieve.dataset.training_set import TrainingSet
from pixelsieve.features.base import Channel, Feature
from pixelsieve.features.intensity import Gaussian, Intensity
from pixelsieve.progress import silent
from pixelsieve.threshold.threshold import Threshold
from pixelsieve.threshold.tones import as_tuples

_SIGMAS = (0.0, 1.0, 2.0)  # the blurs that are tried
_LEAST_PART = 0.05  # a signal with less of the best one's squared contrast is not read
_MOST_FLATTENED = 0.3  # the share of its height that blur may take from the paint
_WIDE_SIGMA = 32.0  # of a blur that shows the light, and little of the objects
_SHRINKAGE = 0.2  # of the noise's covariance towards its diagonal, since strokes are few
_LEAST_NOISE = 1e-3  # in standardised values
_QUARTILE_TO_DEVIATION = 3.14  # for the sizes of normal noise; that quartile ignores borders


class Guess(NamedTuple):
    """A first threshold from the painted pixels alone, and how well it separates the classes.

    Parameters
    ----------
    threshold
        It tells all classes apart, by their mean brightness or colour under the strokes.
    contrasts
        For each two classes, the gap between those means, in deviations of the noise.
    departures, local_contrasts
        How far each class's paint lies from a wide blur of the image, as (classes, colour axes),
        and the contrasts between those. Uneven light changes them little.
    widest_sigma
        The widest usable blur. More would dim the painted objects, and so misplace their borders.
    """

    threshold: Threshold
    contrasts: np.ndarray
    departures: np.ndarray
    local_contrasts: np.ndarray
    widest_sigma: float


def first_guess(
    data: TrainingSet, channels: tuple[Channel, ...], is_deep: bool, enough: float
) -> Guess:
    """Make a threshold from the mean values under each class's strokes.

    It has the least blur at which each two classes lie `enough` standard deviations apart, or else
    the blur at which they lie furthest apart.
    """
    samples = data.samples
    classes = len(data.classes)
    features: list[Feature] = [Intensity(channel=channel) for channel in channels]
    features += [
        Gaussian(s, channel=channel, depth=is_deep) for s in _SIGMAS[1:] for channel in channels
    ]
    features += [Gaussian(_WIDE_SIGMA, channel=channel) for channel in channels]
    table = feature_values(data.sources, samples, tuple(features), silent, data.caches)
    table = table.reshape(len(_SIGMAS) + 1, len(channels), -1).astype(float)
    # A blur may have met any value outside a mask.
    table = table.clip(table[0].min(axis=1, keepdims=True), table[0].max(axis=1, keepdims=True))
    strokes = np.unique(samples.strokes, return_inverse=True)[1]
    useful = _useful_signals(table[1], samples.labels, strokes)
    channels = tuple(channels[index] for index in useful)
    *blurs, wide = table[:, useful]
    mix = _mix(blurs[1], samples.labels, strokes)
    widest = _widest_sigma([class_means(one, samples.labels) @ mix.T for one in blurs])
    guesses = []
    for sigma, signals in zip(_SIGMAS, blurs, strict=True):
        if sigma > widest:
            break
        values = np.einsum("as,sr->ar", mix, signals)
        tones = class_means(values, samples.labels)
        local = values - np.einsum("as,sr->ar", mix, wide)
        departures = class_means(local, samples.labels)
        threshold = Threshold(
            channels,
            as_tuples(mix),
            as_tuples(tones),
            groups=tuple(range(classes)),
            bias=(0.0,) * classes,
            sigma=sigma,
            is_deep=is_deep,
        )
        offsets = _stroke_offsets(values, strokes)
        contrasts = _contrasts(tones, offsets)
        local_contrasts = _contrasts(departures, offsets)
        guesses.append(Guess(threshold, contrasts, departures, local_contrasts, widest))
    return max(guesses, key=lambda guess: _total_contrast(guess, enough))


def _widest_sigma(tones: list[np.ndarray]) -> float:
    """Return the widest blur that leaves the painted objects most of their contrast.

    `tones` holds the (classes, colour axes) mean values under the strokes, for each of `_SIGMAS`.
    Those values move with about the square of the sigma.
    """
    gaps = np.linalg.norm(tones[0][:, None] - tones[0], axis=2).max(axis=1) + _LEAST_NOISE
    limits = []
    for sigma, blurred in zip(_SIGMAS[1:], tones[1:], strict=True):
        flattened = (np.linalg.norm(blurred - tones[0], axis=1) / gaps).max()
        limits.append(sigma * math.sqrt(_MOST_FLATTENED / (flattened + _LEAST_NOISE)))
    return min(limits)


def _total_contrast(guess: Guess, enough: float) -> float:
    """Sum the contrasts of all pairs of classes. No pair counts for more than `enough`."""
    return np.maximum(guess.contrasts, guess.local_contrasts).clip(max=enough).sum()


def _contrasts(tones: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Return the distance between each two classes' mean values, in deviations of the noise.

    `tones` holds the (classes, colour axes) means. The noise is estimated from `offsets`: the
    (colour axes, pixels) differences from each stroke's mean.
    """
    quartile = np.quantile(np.abs(offsets), 0.25, axis=1).max()
    noise = _QUARTILE_TO_DEVIATION * quartile + _LEAST_NOISE
    return np.linalg.norm(tones[:, None] - tones, axis=2) / noise


def _useful_signals(signals: np.ndarray, labels: np.ndarray, strokes: np.ndarray) -> list[int]:
    """List the indices of the channels that help to tell some two classes apart, best first."""
    noise = _stroke_offsets(signals, strokes).std(axis=1) + _LEAST_NOISE
    tones = class_means(signals, labels) / noise
    first, second = np.triu_indices(len(tones), 1)
    squares = (tones[first] - tones[second]) ** 2
    is_needed = squares >= _LEAST_PART * squares.max(axis=1, keepdims=True)
    is_needed &= squares >= min(1, squares.max())  # less than the noise tells nothing
    order = np.argsort(-squares.max(axis=0), kind="stable")
    return order[is_needed.any(axis=0)[order]].tolist()


def _mix(signals: np.ndarray, labels: np.ndarray, strokes: np.ndarray) -> np.ndarray:
    """Find the (axes, channels) weights that project colours onto a few class-separating axes.

    As in linear discriminant analysis, the noise is equal along all axes, and the axes span the
    classes' means.
    """
    if len(signals) == 1:
        return np.ones((1, 1))
    offsets = _stroke_offsets(signals, strokes)
    covariance = np.einsum("ar,br->ab", offsets, offsets) / offsets.shape[1]
    diagonal = np.diag(covariance.diagonal() + _LEAST_NOISE**2)
    variances, directions = np.linalg.eigh((1 - _SHRINKAGE) * covariance + _SHRINKAGE * diagonal)
    whitening = (directions / np.sqrt(variances)).T
    tones = class_means(signals, labels) @ whitening.T
    axes = np.linalg.svd(tones - tones.mean(axis=0), full_matrices=False).Vh[: len(tones) - 1]
    mix = axes @ whitening
    mix *= np.where(mix.sum(axis=1, keepdims=True) < 0, -1, 1)  # so that brighter is higher
    return mix / np.abs(mix).sum(axis=1).max()


def class_means(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Average (values, pixels) by class, into (classes, values). Each class must have a pixel."""
    return np.array([np.bincount(labels, row) for row in values]).T / np.bincount(labels)[:, None]


def _stroke_offsets(values: np.ndarray, strokes: np.ndarray) -> np.ndarray:
    """Subtract each stroke's mean from its pixels, to leave the noise without uneven light."""
    return values - class_means(values, strokes).T[:, strokes]
