"""Finds out whether the training image is unevenly lit, and how.

The tones are fitted together with one smooth surface of light. Prediction cannot use such a
surface, since a label may depend only on the pixel's neighbourhood. But the surface shows how far
the light varies, and how each tone follows it. `Shading` keeps those two facts.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pixelsieve.dataset.calibration import Calibration
from pixelsieve.threshold.shading import MAX_LEVELS, Shading
from pixelsieve.threshold.threshold import Threshold
from pixelsieve.threshold.tones import MeasuredTones, as_tuples, contrasts, measure_tones
from pixelsieve.threshold.windows import TrainingImages, WindowValues

CLEAR_GAIN = 1.25
"""Undoing the light raises the contrast of any image a little. It has to do so by this factor."""

_STEP = 0.2  # from one level to the next, a tone moves by at most this share of the least gap
_MARGINS = (0.3, 1, 1, 1)  # in steps; each round lets the levels reach so far beyond the last light
_WORTH_A_ROUND = 1.05  # the factor by which a wider range of light has to raise the contrast
_OUTLIERS = 0.005  # the share of the image that may lie beyond either end of the levels
_LEAST_GAIN = 0.1  # the dimmest light that is tried, as a share of the usual one

_MOST_PIXELS = 5000  # about so many pixels are sampled for the fit
_ROUNDS = 6  # how often the light and the tones are fitted in turn
_STEEP = 2.5  # a pixel whose slope is so many times the median lies on a border, and counts half
_CAUTION = 2.0  # how much unexplained light counts against the light that the surface explains
_TINY = 1e-12  # keeps divisions finite


def in_best_light(
    even: MeasuredTones, departures: np.ndarray, images: TrainingImages
) -> MeasuredTones:
    """Measure the classes' colours with uneven light undone, if that clearly adds contrast.

    Otherwise return `even`, which was measured as if the light were even. `departures` holds, as
    (classes, colour axes), how each class's painted pixels differ from a wide blur of the image.
    """
    threshold = even.threshold
    calibration = images.data.calibration
    black = _axis_weights(threshold, calibration.channels) @ _black(calibration)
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


def clearest_colour(
    threshold: Threshold,
    calibration: Calibration,
    channels: Sequence[int],
    label: int,
    colour: np.ndarray,
) -> np.ndarray:
    """Return a class's colour in that learnt light which takes it furthest from the other classes.

    `colour` holds its standardised values in these `channels`, in whatever light it was painted.
    The light keeps its hue.
    """
    shading = threshold.shading
    assert shading
    tones = np.array(threshold.tones)
    ends = tones[label] + np.outer(shading.levels, shading.slopes(tones[label]))[[0, -1]]
    distances = np.linalg.norm(ends[:, None] - np.delete(tones, label, axis=0), axis=2)
    clearest = ends[distances.min(axis=1).argmax()]
    weights = _axis_weights(threshold, calibration.channels)[:, list(channels)]
    black = _black(calibration)[list(channels)]
    painted = weights @ (colour - black)
    gain = (clearest - weights @ black) @ painted / (painted @ painted + _TINY)
    return black + gain * (colour - black)


def _black(calibration: Calibration) -> np.ndarray:
    """Return the standardised values of a pixel that is 0 in all channels."""
    offsets, scales = np.array(calibration.levels).T
    return -offsets / scales


def _axis_weights(threshold: Threshold, channels: int) -> np.ndarray:
    """Return the (colour axes, channels) weights with which a threshold reads an image."""
    units = np.eye(channels)
    signals = []
    for channel in threshold.channels:
        if channel is None:
            signals.append(units.mean(axis=0))
        elif isinstance(channel, tuple):
            signals.append(units[channel[0]] - units[channel[1]])
        else:
            signals.append(units[channel])
    return np.array(threshold.mix) @ signals


def _with_levels(threshold: Threshold, light: np.ndarray, margin: float) -> Threshold:
    """Give a threshold the illuminations to try: the range of `light`, plus `margin` steps."""
    shading = threshold.shading
    assert shading
    slopes = shading.slopes(np.array(threshold.tones))
    step = _STEP * threshold.gaps.min() / np.linalg.norm(slopes, axis=1).max()
    low, high = np.quantile(light, [_OUTLIERS, 1 - _OUTLIERS]) + margin * np.array([-step, step])
    count = min(int((high - low) / step) + 2, MAX_LEVELS)
    levels = np.linspace(low, high, count, dtype=np.float32)
    levels = levels[1 + shading.gain * levels >= _LEAST_GAIN]
    return replace(threshold, shading=replace(shading, levels=tuple(levels.tolist())))


class LightFit(NamedTuple):
    """Uneven illumination, fitted together with each class's typical brightness or colour.

    At a pixel with the light s, the typical value t appears as ``t * (1 + s * gain) + s * shift``.
    `tones` holds the (classes, colour axes) values t. `light` and `labels` belong to the sampled
    pixels.
    """

    tones: np.ndarray
    gain: float
    shift: np.ndarray
    light: np.ndarray
    labels: np.ndarray

    @property
    def slopes(self) -> np.ndarray:
        """How much each class's brightness or colour changes per unit of illumination."""
        return self.shift + self.gain * self.tones


class _Pixels(NamedTuple):
    """The sampled pixels to which a smooth surface of uneven illumination is fitted.

    It holds their (colour axes, pixels) values, the (6, pixels) terms of a quadratic in their
    positions, and each pixel's weight.
    """

    values: np.ndarray
    terms: np.ndarray
    weights: np.ndarray

    def surface(self, light: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Fit a quadratic to the pixels' illumination, and return its values less their mean."""
        weighted = self.terms * weights
        surface = np.linalg.lstsq(weighted @ self.terms.T, weighted @ light)[0] @ self.terms
        return surface - surface.mean()


def fit_light(
    windows: list[WindowValues], tones: np.ndarray, departures: np.ndarray, black: np.ndarray
) -> LightFit:
    """Fit a smooth illumination surface, and each class's typical colour, to image patches.

    Two starts are tried, and the fit whose classes stand further apart is returned. One start is
    even light with the class colours `tones`. The other takes all slow change for light, and the
    colours from the strokes' `departures` from a wide blur. It serves where the light varies more
    than the classes differ. Both begin as a gain about the value `black`.
    """
    pixels = _sampled(windows)
    usual = pixels.values.mean(axis=1)
    slope = usual - black
    brightness = slope @ pixels.values / (slope @ slope + _TINY)
    trend = pixels.surface(brightness, pixels.weights)
    starts = [(tones, np.zeros_like(trend)), (usual + departures, trend)]
    fits = []
    for first_tones, light in starts:
        fit = LightFit(first_tones, 1.0, -black, light, np.empty(0))
        for _ in range(_ROUNDS):
            fit = _with_tones(_with_light(fit, pixels), pixels, black)
        fits.append(fit)
    return max(fits, key=lambda fit: _total_contrast(fit, pixels))


def _sampled(windows: list[WindowValues]) -> _Pixels:
    """Sample pixels of image patches, for fitting the illumination. Those on edges weigh little."""
    step = sum(window.valid[0].size for window in windows) // _MOST_PIXELS | 1
    values = []
    places = []
    slopes = []
    for window in windows:
        middle = len(window.valid) // 2
        valid = window.valid[middle]
        y, x = np.unravel_index(np.flatnonzero(valid)[::step], valid.shape)
        padded = np.pad(window.values[:, middle], [(0, 0), (1, 1), (1, 1)], "edge")
        values.append(padded[:, y + 1, x + 1])
        places.append([window.rows[y], window.columns[x]])
        down = padded[:, y + 2, x + 1] - padded[:, y, x + 1]
        across = padded[:, y + 1, x + 2] - padded[:, y + 1, x]
        slopes.append(np.linalg.norm(np.hypot(down, across), axis=0))
    slope = np.concatenate(slopes)
    steepness = slope / (_STEEP * np.median(slope) + _TINY)
    y, x = np.hstack(places)
    terms = np.array([np.ones(len(x)), y, x, y * y, y * x, x * x])
    return _Pixels(np.hstack(values).astype(float), terms, 1 / (1 + steepness.astype(float) ** 4))


def _errors(fit: LightFit, pixels: _Pixels) -> np.ndarray:
    """Return the illumination fit's residuals against each class, as (classes, axes, pixels)."""
    return pixels.values - fit.tones[..., None] - fit.slopes[..., None] * fit.light


def _with_light(fit: LightFit, pixels: _Pixels) -> LightFit:
    """Give each pixel the class of nearest colour, and refit the illumination to the residuals."""
    labels = np.square(_errors(fit, pixels)).sum(axis=1).argmin(axis=0)
    slopes = fit.slopes[labels].T
    squares = np.square(slopes).sum(axis=0) + _TINY
    light = (slopes * (pixels.values - fit.tones[labels].T)).sum(axis=0) / squares
    return fit._replace(labels=labels, light=pixels.surface(light, pixels.weights * squares))


def _with_tones(fit: LightFit, pixels: _Pixels, black: np.ndarray) -> LightFit:
    """Refit each class's colour and the gain, by regressing its pixels on the illumination.

    Where the surface explains little of a class's values, its slope stays that of a plain gain.
    """
    tones = fit.tones.copy()
    slopes = tones - black
    unexplained = np.square(_errors(fit, pixels)).sum(axis=1)
    unexplained /= np.square(slopes).sum(axis=1).max() + _TINY  # as a variance of the light
    for label in np.unique(fit.labels):
        weights = pixels.weights * (fit.labels == label)
        weights /= weights.sum()
        mean_light = weights @ fit.light
        change = fit.light - mean_light
        covariance = pixels.values @ (weights * change)
        caution = _CAUTION * weights @ unexplained[label] + _TINY
        slopes[label] = (covariance + caution * slopes[label]) / (weights @ change**2 + caution)
        tones[label] = pixels.values @ weights - mean_light * slopes[label]
    centred = tones - tones.mean(axis=0)
    gain = float(np.sum(centred * slopes) / (np.sum(centred**2) + _TINY))
    return fit._replace(tones=tones, gain=gain, shift=(slopes - gain * tones).mean(axis=0))


def _total_contrast(fit: LightFit, pixels: _Pixels) -> float:
    """Rate an illumination fit: sum each class's contrast with the class of the nearest colour."""
    errors = _errors(fit, pixels)
    covariances = np.full((*fit.tones.shape, len(fit.shift)), np.inf)  # a class that is not there
    for label in np.unique(fit.labels):
        weights = pixels.weights * (fit.labels == label)
        covariances[label] = errors[label] * weights @ errors[label].T / weights.sum()
    return float(np.sort(contrasts(fit.tones, covariances))[:, 1].sum())
