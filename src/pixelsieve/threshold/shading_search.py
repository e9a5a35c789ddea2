"""Finding out whether the training image is unevenly lit, and how."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pixelsieve.dataset.calibration import Calibration
from pixelsieve.threshold.shading import MAX_LEVELS, Shading
from pixelsieve.threshold.threshold import Threshold
from pixelsieve.threshold.tones import Measured, as_tuples, measure_tones
from pixelsieve.threshold.windows import TrainingImages, Window

CLEAR_GAIN = 1.25
"""Undoing the light raises the contrast of any image a little. It has to do so by this factor."""

_STEP = 0.2  # from one level to the next, a tone moves by at most this share of the least gap
_RIM = 2  # pixels at this depth or less lie on the blur of a border
_BLOCK = 28  # the side of a square whose median shows the light on the commonest class
_CLOSE = 8  # sampled pixels; so many apart, they have the same light but not the same noise
_UNEVEN = 2.2  # a deviation over a median distance, which is 1.5 for noise alone
_LEAST_CONTRAST = 1e-3
_ROUNDS = 3
_OUTLIERS = 0.005  # the share of the image that may lie beyond either end of the levels
_LEAST_GAIN = 0.1  # the dimmest light that is tried, as a share of the usual one


class _Start(NamedTuple):
    """A threshold, its commonest class, and (axes, pixels) values of that class in any light."""

    threshold: Threshold
    commonest: int
    background: np.ndarray


def with_mild_shading(even: Measured, images: TrainingImages) -> Measured:
    """Undo the light that the commonest class shows, if that clearly helps. Else return `even`."""
    start = _commonest(even)
    if not _seems_uneven(even, start.background):
        return even
    needed = CLEAR_GAIN * even.contrast
    gain = _shaded(start, True, needed, images)
    if gain and gain.contrast < even.contrast:
        return even  # a gain would have undone some of an offset too
    return _best([gain, _shaded(start, False, needed, images)], even)


def with_strong_shading(
    even: Measured, guess: Threshold, departures: np.ndarray, images: TrainingImages
) -> Measured:
    """Do the same for light that varies more than the classes differ, so that `even` is wrong.

    `departures` holds, as (classes, axes), how each class's paint differs from a wide blur.
    """
    background = np.hstack([_block_medians(window) for window in images.windows(guess)])
    if not background.size:
        return even
    commonest = int(np.linalg.norm(departures, axis=1).argmin())
    tones = np.median(background, axis=1) + departures
    threshold = replace(guess, tones=as_tuples(tones))
    if np.linalg.norm(np.ptp(background, axis=1)) < threshold.gaps.min() / 2:
        return even  # such light takes no pixel past a cut
    start, needed = _Start(threshold, commonest, background), CLEAR_GAIN * even.contrast
    return _best([_shaded(start, is_gain, needed, images) for is_gain in (True, False)], even)


def _seems_uneven(even: Measured, values: np.ndarray) -> bool:
    """Tell whether the classes vary much more than the commonest one's neighbouring `values`."""
    if values.shape[1] <= _CLOSE:
        return False
    close = np.median(np.abs(values[:, _CLOSE:] - values[:, :-_CLOSE]), axis=1) / math.sqrt(2)
    deviations = even.threshold.distances / even.contrasts.clip(_LEAST_CONTRAST)
    return bool(deviations[np.isfinite(deviations)].max() > _UNEVEN * close.max())


def _commonest(even: Measured) -> _Start:
    pixels = even.pixels
    commonest = int(np.bincount(pixels.labels, minlength=1).argmax())
    is_core = (pixels.labels == commonest) & (pixels.depths > _RIM)
    return _Start(even.threshold, commonest, pixels.values[:, is_core])


def _block_medians(window: Window) -> np.ndarray:
    """Return the (axes, blocks) medians of a window's middle plane, where all pixels have a say."""
    middle = len(window.valid) // 2
    rows, columns = (size // _BLOCK for size in window.valid.shape[1:])

    def blocks(planes: np.ndarray) -> np.ndarray:
        cut = planes[..., middle, : rows * _BLOCK : 2, : columns * _BLOCK : 2]
        cut = cut.reshape(len(cut), rows, _BLOCK // 2, columns, _BLOCK // 2).swapaxes(2, 3)
        return cut.reshape(len(cut), rows * columns, (_BLOCK // 2) ** 2)

    is_whole = blocks(window.valid[None])[0].all(axis=1)
    return np.sort(blocks(window.values)[:, is_whole], axis=2)[..., _BLOCK**2 // 8]


def _best(trials: list[Measured | None], even: Measured) -> Measured:
    """Take the trial with the most contrast, if that is clearly more than in even light."""
    better = [one for one in trials if one and one.contrast >= CLEAR_GAIN * even.contrast]
    return max(better, key=lambda trial: trial.contrast, default=even)


def _shaded(start: _Start, is_gain: bool, needed: float, images: TrainingImages) -> Measured | None:
    """Measure the tones and widen the range of the light in turn, while that gives the contrast.

    Returns None for a gain if the commonest class is black, which shows no light.
    """
    calibration, threshold = images.data.calibration, start.threshold
    shift = _shift(threshold, calibration, is_gain)
    tone = np.array(threshold.tones[start.commonest])
    slope = shift + is_gain * tone
    if not slope.any():
        return None
    light = np.einsum("a,an->n", slope, start.background - tone[:, None]) / (slope @ slope)
    for _ in range(_ROUNDS):
        levels = _levels(threshold, shift, is_gain, light)
        shading = Shading(is_gain, tuple(shift.tolist()), levels, start.commonest)
        threshold = replace(threshold, shading=shading)
        measured = measure_tones(threshold, images.windows(threshold), calibration.pixel)
        if measured.contrast < needed:
            break
        threshold, light = measured.threshold, measured.pixels.light
    return measured


def _shift(threshold: Threshold, calibration: Calibration, is_gain: bool) -> np.ndarray:
    """Return `Shading.shift`: for a gain about black, or for one offset of all channels."""
    offsets, scales = np.array(calibration.levels).T
    channels = offsets / scales if is_gain else scales.mean() / scales
    signals = []
    for own in threshold.channels:
        if isinstance(own, tuple):
            signals.append(channels[own[0]] - channels[own[1]])
        else:
            signals.append(channels.mean() if own is None else channels[own])
    return np.array(threshold.mix) @ signals


def _levels(
    threshold: Threshold, shift: np.ndarray, is_gain: bool, light: np.ndarray
) -> tuple[float, ...]:
    """Space levels over the range of the `light` that was found, and one step beyond."""
    slopes = shift + is_gain * np.array(threshold.tones)
    step = _STEP * threshold.gaps.min() / np.linalg.norm(slopes, axis=1).max()
    low, high = np.quantile(light, [_OUTLIERS, 1 - _OUTLIERS]) + np.array([-step, step])
    if is_gain:
        low, high = np.maximum([low, high], _LEAST_GAIN - 1)
    count = min(int((high - low) / step) + 2, MAX_LEVELS)
    return tuple(np.linspace(low, high, count, dtype=np.float32).tolist())
