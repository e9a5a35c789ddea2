"""Fitting the tones together with one smooth surface of light, on the training image.

Prediction cannot use such a surface, since a label may depend only on the pixel's neighbourhood.
But the surface shows how far the light varies, and how each tone follows it.
"""

from typing import NamedTuple

import numpy as np

from pixelsieve.threshold.tones import contrasts
from pixelsieve.threshold.windows import WindowValues

_MOST_PIXELS = 5000
_ROUNDS = 6
_STEEP = 2.5  # a pixel whose slope is so many times the median lies on a border, and counts half
_CAUTION = 2.0  # how much unexplained light counts against the light that the surface explains
_TINY = 1e-12


class LightFit(NamedTuple):
    """At a pixel with the light s, the tone t appears as ``t * (1 + s * gain) + s * shift``.

    `tones` has the shape (classes, axes). `light` and `labels` belong to the sampled pixels.
    """

    tones: np.ndarray
    gain: float
    shift: np.ndarray
    light: np.ndarray
    labels: np.ndarray

    @property
    def slopes(self) -> np.ndarray:
        """How far each tone moves when the light rises by 1."""
        return self.shift + self.gain * self.tones


class _Pixels(NamedTuple):
    """(axes, pixels) values, the (6, pixels) terms of a quadratic there, and each one's weight."""

    values: np.ndarray
    terms: np.ndarray
    weights: np.ndarray

    def surface(self, light: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Fit a quadratic to the light at each pixel, and give it a mean of 0."""
        weighted = self.terms * weights
        surface = np.linalg.lstsq(weighted @ self.terms.T, weighted @ light)[0] @ self.terms
        return surface - surface.mean()


def fit_light(
    windows: list[WindowValues], tones: np.ndarray, departures: np.ndarray, black: np.ndarray
) -> LightFit:
    """Fit the light from two starts, and return the fit whose tones stand further apart.

    One start is even light with the given `tones`. The other takes all slow change for light, and
    the tones from the paint's `departures`. It serves where the light varies more than they do.
    Both begin as a gain about the value `black`.
    """
    pixels = _sampled(windows)
    usual = pixels.values.mean(axis=1)
    slope = usual - black
    brightness = slope @ pixels.values / (slope @ slope + _TINY)
    trend = pixels.surface(brightness, pixels.weights)
    fits = []
    for own, light in (tones, np.zeros_like(trend)), (usual + departures, trend):
        fit = LightFit(own, 1.0, -black, light, np.empty(0))
        for _ in range(_ROUNDS):
            fit = _with_tones(_with_light(fit, pixels), pixels, black)
        fits.append(fit)
    return max(fits, key=lambda fit: _total_contrast(fit, pixels))


def _sampled(windows: list[WindowValues]) -> _Pixels:
    """Take pixels all over each window's middle plane. Those on borders get little weight."""
    step = sum(window.valid[0].size for window in windows) // _MOST_PIXELS | 1
    values, places, slopes = [], [], []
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
    """Return how far each pixel is from each tone in its light, as (classes, axes, pixels)."""
    return pixels.values - fit.tones[..., None] - fit.slopes[..., None] * fit.light


def _with_light(fit: LightFit, pixels: _Pixels) -> LightFit:
    """Give each pixel to the nearest tone, and fit the light to how far it lies from that tone."""
    labels = np.square(_errors(fit, pixels)).sum(axis=1).argmin(axis=0)
    slopes = fit.slopes[labels].T
    squares = np.square(slopes).sum(axis=0) + _TINY
    light = (slopes * (pixels.values - fit.tones[labels].T)).sum(axis=0) / squares
    return fit._replace(labels=labels, light=pixels.surface(light, pixels.weights * squares))


def _with_tones(fit: LightFit, pixels: _Pixels, black: np.ndarray) -> LightFit:
    """Fit a line to each class's values against the light, and the gain to those lines' slopes.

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
    """Add up the contrast between each class and its nearest one."""
    errors = _errors(fit, pixels)
    covariances = np.full((*fit.tones.shape, len(fit.shift)), np.inf)  # a class that is not there
    for label in np.unique(fit.labels):
        weights = pixels.weights * (fit.labels == label)
        covariances[label] = errors[label] * weights @ errors[label].T / weights.sum()
    return float(np.sort(contrasts(fit.tones, covariances))[:, 1].sum())
