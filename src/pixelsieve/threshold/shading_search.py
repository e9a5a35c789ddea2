"""Finding out whether the training image is unevenly lit, and how."""

from dataclasses import replace

import numpy as np

from pixelsieve.dataset.calibration import Calibration
from pixelsieve.threshold.light_fit import fit_light
from pixelsieve.threshold.shading import MAX_LEVELS, Shading
from pixelsieve.threshold.threshold import Threshold
from pixelsieve.threshold.tones import MeasuredTones, as_tuples, measure_tones
from pixelsieve.threshold.windows import TrainingImages

CLEAR_GAIN = 1.25
"""Undoing the light raises the contrast of any image a little. It has to do so by this factor."""

_STEP = 0.2  # from one level to the next, a tone moves by at most this share of the least gap
_MARGINS = (0.3, 1, 1, 1)  # in steps; each round lets the levels reach so far beyond the last light
_WORTH_A_ROUND = 1.05  # the factor by which a wider range of light has to raise the contrast
_OUTLIERS = 0.005  # the share of the image that may lie beyond either end of the levels
_LEAST_GAIN = 0.1  # the dimmest light that is tried, as a share of the usual one


def in_best_light(
    even: MeasuredTones, departures: np.ndarray, images: TrainingImages
) -> MeasuredTones:
    """Undo uneven light, if that clearly raises the contrast. Otherwise return `even`.

    `departures` holds, as (classes, axes), how each class's paint differs from a wide blur.
    """
    threshold, calibration = even.threshold, images.data.calibration
    black = _black(threshold, calibration)
    fit = fit_light(images.windows(threshold), np.array(threshold.tones), departures, black)
    commonest = int(np.bincount(fit.labels, minlength=1).argmax())
    shading = Shading(fit.gain, tuple(fit.shift.tolist()), (), commonest)
    threshold = replace(threshold, tones=as_tuples(fit.tones), shading=shading)
    best = even
    light = fit.light
    for margin in _MARGINS:
        threshold = _with_levels(threshold, light, margin)
        measured = measure_tones(threshold, images.windows(threshold), calibration.pixel)
        if measured.contrast < _WORTH_A_ROUND * best.contrast:
            break
        best = measured
        threshold = measured.threshold
        assert measured.pixels.light is not None
        light = measured.pixels.light
    return best if best.contrast >= CLEAR_GAIN * even.contrast else even


def _black(threshold: Threshold, calibration: Calibration) -> np.ndarray:
    """Return the value along each axis of a pixel that is 0 in all channels."""
    offsets, scales = np.array(calibration.levels).T
    channels = -offsets / scales
    signals = []
    for own in threshold.channels:
        if isinstance(own, tuple):
            signals.append(channels[own[0]] - channels[own[1]])
        else:
            signals.append(channels.mean() if own is None else channels[own])
    return np.array(threshold.mix) @ signals


def _with_levels(threshold: Threshold, light: np.ndarray, margin: float) -> Threshold:
    """Space levels over the range of the `light` that was found, and `margin` steps beyond."""
    shading = threshold.shading
    assert shading
    slopes = shading.slopes(np.array(threshold.tones))
    step = _STEP * threshold.gaps.min() / np.linalg.norm(slopes, axis=1).max()
    low, high = np.quantile(light, [_OUTLIERS, 1 - _OUTLIERS]) + margin * np.array([-step, step])
    count = min(int((high - low) / step) + 2, MAX_LEVELS)
    levels = np.linspace(low, high, count, dtype=np.float32)
    levels = levels[1 + shading.gain * levels >= _LEAST_GAIN]
    return replace(threshold, shading=replace(shading, levels=tuple(levels.tolist())))
