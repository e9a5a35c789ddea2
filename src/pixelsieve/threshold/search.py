"""Finds a threshold for the painted classes, and which of those classes it can tell apart.

Classes are *plainly* apart if their contrast is so high that a threshold beats the forests.
"""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from pixelsieve.features.base import Channel, Feature
from pixelsieve.features.intensity import Gaussian, Intensity
from pixelsieve.threshold.first_guess import Guess, first_guess
from pixelsieve.threshold.paint import (
    PaintScores,
    contradicted_pairs,
    has_exceptions,
    moved_by_paint,
)
from pixelsieve.threshold.shading_search import CLEAR_GAIN, in_best_light
from pixelsieve.threshold.threshold import Threshold
from pixelsieve.threshold.tones import MeasuredTones, edge_sigma, measure_tones
from pixelsieve.threshold.windows import TrainingImages

# Contrasts: gaps between two tones, in standard deviations.
_PLAIN = 8.0  # from here on a threshold did better than the forests on real images
_NOISELESS = 14.0  # from here on noise makes no specks, so more blur would only lose detail
_NEARLY_PLAIN = 6.4  # another blur may still make this plain
_PROMISING = 3.5  # undoing uneven light may still make this plain
_WORTH_MEASURING = 2.4  # on the paint, which has less contrast once it follows the borders
_ALIKE = 1.5  # on the paint; such classes share a group from the start

_SIGMAS = (0.0, 0.6, 0.8, 1.0, 1.4, 2.0, 2.8)
_CALM_SIGMA = 1.0  # with less blur, noise hides uneven light, and how wide a border is
_JITTER = 0.045  # blur goes on until a border's own blur, divided by the contrast, is this small
_NEARLY_BEST = 0.96  # less blur is worth this much less contrast
_WEAKEST = 1.3  # pairs within this factor of the least contrast are grouped at once


class FittedThreshold(NamedTuple):
    """A threshold, what was measured on the image with it, and its scores at the painted pixels.

    `is_plain` is False if the image shows no clearly separate brightnesses. The threshold then lies
    between the mean values under the strokes.
    """

    threshold: Threshold
    measured: MeasuredTones
    paint: PaintScores
    is_plain: bool


def brightness_channels(candidates: Sequence[Feature]) -> tuple[Channel, ...]:
    """List the channels that a threshold may read: those of the intensity and Gaussian features.

    Mixes of channels are listed only if no single channel is among the candidates.
    """
    offered = [one.channel for one in candidates if isinstance(one, Intensity | Gaussian)]
    single = [channel for channel in offered if isinstance(channel, int)]
    return tuple(dict.fromkeys(sorted(single) or offered))


def find_threshold(
    images: TrainingImages,
    channels: tuple[Channel, ...],
    is_deep: bool,
    may_favour: bool,
    sigma: float | None = None,
) -> FittedThreshold | None:
    """Find a threshold between the classes that clearly differ in brightness or colour.

    Classes that do not differ clearly, or whose strokes contradict the threshold, are put into one
    group, and the search goes on among the groups. The result is None if only one group is left.
    With `may_favour` the strokes may move a border; otherwise it stays halfway between two classes.
    """
    guess = _guessed(images, channels, is_deep, sigma)
    on_paint = np.maximum(guess.contrasts, guess.local_contrasts)
    are_alike = on_paint < _ALIKE
    threshold = _grouped(guess.threshold, are_alike)
    if threshold is None or on_paint.max() < _WORTH_MEASURING:
        return None
    if sigma is None:
        calm = max(threshold.sigma, min(_CALM_SIGMA, guess.widest_sigma))
        threshold = replace(threshold, sigma=calm)
    measured = _without_unpainted(guess._replace(threshold=threshold), images)
    while True:
        if measured.contrast >= _NEARLY_PLAIN and sigma is None:
            measured = _least_blurred(measured.threshold, guess.widest_sigma, images)
        if measured.contrast < _plain_contrast(measured.threshold):
            limit = max(measured.contrast, min(_WEAKEST * measured.contrast, _NEARLY_PLAIN))
            are_alike |= measured.contrasts <= limit
        else:
            fitted = _on_paint(measured, images, may_favour)
            contradicted = contradicted_pairs(fitted.paint)
            if not contradicted.any():
                threshold = replace(fitted.threshold, has_exceptions=has_exceptions(fitted.paint))
                return fitted._replace(threshold=threshold)
            are_alike |= contradicted
        threshold = _grouped(measured.threshold, are_alike)
        if threshold is None:
            return None
        measured = _measured(threshold, images)


def threshold_alone(
    images: TrainingImages,
    channels: tuple[Channel, ...],
    is_deep: bool,
    may_favour: bool,
    sigma: float | None = None,
) -> FittedThreshold:
    """Find a threshold between all classes, however little they differ in brightness or colour."""
    fitted = find_threshold(images, channels, is_deep, may_favour, sigma)
    if fitted and len(set(fitted.threshold.groups)) == len(fitted.threshold.groups):
        return fitted._replace(threshold=replace(fitted.threshold, has_exceptions=False))
    guess = _guessed(images, channels, is_deep, sigma).threshold
    measured = _measured(guess, images)._replace(threshold=guess)
    return _on_paint(measured, images, may_favour)._replace(is_plain=False)


def with_new_paint(threshold: Threshold, images: TrainingImages) -> Threshold:
    """Check a threshold against new strokes. If they contradict it, let the forests overrule it."""
    paint = PaintScores.of(threshold, images, images.data.samples)
    is_opposed = has_exceptions(paint) or bool(contradicted_pairs(paint).any())
    return replace(threshold, has_exceptions=is_opposed)


def _plain_contrast(threshold: Threshold) -> float:
    """Return the class contrast, in standard deviations, from which a threshold beats forests."""
    return _PLAIN * (CLEAR_GAIN if threshold.shading else 1)


def _guessed(
    images: TrainingImages, channels: tuple[Channel, ...], is_deep: bool, sigma: float | None
) -> Guess:
    """Make a first threshold from the painted pixels alone, with the blur `sigma` if given."""
    guess = first_guess(images.data, channels, is_deep, _PLAIN)
    if sigma is None:
        return guess
    return guess._replace(threshold=replace(guess.threshold, sigma=sigma))


def _without_unpainted(guess: Guess, images: TrainingImages) -> MeasuredTones:
    """Measure each class's brightness, and leave out of `images` what shows no painted class.

    Far from the strokes, uneven light can look like such a part. So nothing is left out if undoing
    the light explains most of it, and gives about as much contrast.
    """
    whole = _in_best_light(guess, images)
    parts = images.unpainted(guess.threshold)
    if not parts:
        return whole
    remaining = images.unpainted(whole.threshold)
    is_explained = 2 * sum(map(np.count_nonzero, remaining)) < sum(map(np.count_nonzero, parts))
    images.left_out = parts
    rest = _in_best_light(guess, images)
    if is_explained and rest.contrast < CLEAR_GAIN * whole.contrast:
        images.left_out = []
        return whole
    return rest


def _in_best_light(guess: Guess, images: TrainingImages) -> MeasuredTones:
    """Measure each class's brightness on the image, with uneven light undone if that helps."""
    even = _remeasured(_measured(guess.threshold, images), images)
    is_apart = np.isfinite(guess.threshold.distances)
    best_hope = max(even.contrast, guess.local_contrasts[is_apart].min())
    if even.contrast >= _NOISELESS or best_hope < _PROMISING:
        return even
    best = in_best_light(even, guess.departures, images)
    return even if best is even else _remeasured(best, images)


def _remeasured(rough: MeasuredTones, images: TrainingImages) -> MeasuredTones:
    """Estimate the instrument's blur, then measure each class's brightness away from borders."""
    calm = replace(rough.threshold, sigma=max(rough.threshold.sigma, _CALM_SIGMA))
    variance = _with_edge(calm, images).edge ** 2 - calm.sigma**2
    return _measured(replace(rough.threshold, edge=math.sqrt(max(variance, 0))), images)


def _with_edge(threshold: Threshold, images: TrainingImages) -> Threshold:
    """Return the threshold with `edge` set to the sigma of the blur seen at class borders."""
    edge = edge_sigma(threshold, images.windows(threshold), images.data.calibration.pixel)
    return replace(threshold, edge=edge)


def _on_paint(measured: MeasuredTones, images: TrainingImages, may_favour: bool) -> FittedThreshold:
    """Score the painted pixels with a threshold. With `may_favour`, let them move its borders."""
    threshold = _with_edge(measured.threshold, images)
    paint = PaintScores.of(threshold, images, images.data.samples)
    if may_favour:
        threshold, paint = moved_by_paint(threshold, paint)
    return FittedThreshold(threshold, measured, paint, is_plain=True)


def _grouped(threshold: Threshold, are_alike: np.ndarray) -> Threshold | None:
    """Group the classes that a threshold cannot tell apart. Return None if all form one group."""
    count, groups = connected_components(are_alike, directed=False)
    return replace(threshold, groups=tuple(groups.tolist())) if count > 1 else None


def _measured(threshold: Threshold, images: TrainingImages) -> MeasuredTones:
    """Measure each class's brightness or colour, and their contrasts, on patches of the images."""
    return measure_tones(threshold, images.windows(threshold), images.data.calibration.pixel)


def _least_blurred(threshold: Threshold, widest: float, images: TrainingImages) -> MeasuredTones:
    """Choose the least blur that lets a threshold separate the classes, to keep small objects."""
    trials: list[MeasuredTones] = []
    best = 0.0
    enough = max(_NOISELESS, threshold.edge / _JITTER)
    for sigma in _SIGMAS[: bisect_right(_SIGMAS, widest)]:
        trial = _measured(replace(threshold, sigma=sigma), images)
        if trial.contrast >= enough:
            return trial
        if trial.contrast < best and sigma > threshold.sigma:
            break
        trials.append(trial)
        best = max(best, trial.contrast)
    wanted = min(best, max(_plain_contrast(threshold), _NEARLY_BEST * best))
    return next(trial for trial in trials if trial.contrast >= wanted)
