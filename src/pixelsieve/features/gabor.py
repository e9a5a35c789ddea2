"""Gabor filters: the amplitude of one frequency and direction, and its pooled forms."""

import math
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, Literal

import numpy as np

from pixelsieve.features.base import MAX_SCALE, Feature, Quantity
from pixelsieve.features.engine.gabor_kernel import gabor_pair
from pixelsieve.features.engine.steps import (
    IDENTITY,
    PASS_COST,
    TAP_COST,
    Call,
    InPlaneWindow,
    Taps,
)
from pixelsieve.features.graph import Graph, Node, apply, fold, mean
from pixelsieve.features.intensity import deviation

NYQUIST = 0.5
"""The highest frequency that an image can hold, in cycles per pixel."""

_LOWEST_FREQUENCY = 0.002
_FLOOR = 0.01  # added to an amplitude before dividing by it, in deviations of the training pixels
_DIAGONAL = math.degrees(math.atan(math.sqrt(0.5)))  # the elevation of a cube's diagonal

# These shape the quick form, `Gabor(exact=False)`.
_SHORTEST_PERIOD = 2.75  # the image is halved while the wave's period keeps this many pixels
_QUICK_TRUNCATE = 2.5  # where the envelope ends, in sigmas
_MEAN_SIGMA = 0.4  # the sigma of the local mean that is subtracted first, in periods of the wave

PLANE_DIRECTIONS = tuple((theta, 0.0) for theta in (0.0, 45.0, 135.0, 90.0))
SPACE_DIRECTIONS = (
    *PLANE_DIRECTIONS,
    *((theta, 45.0) for theta in (0.0, 180.0, 90.0, 270.0)),
    *((theta, _DIAGONAL) for theta in (45.0, 135.0, 225.0, 315.0)),
    (0.0, 90.0),
)
"""Theta and elevation of a cube's axes and diagonals, which cover the half sphere evenly."""

_Wave = tuple[tuple[float, float], ...]
"""A Gabor filter along one axis: pairs of a cosine and a sine weight, from the centre outwards."""


@dataclass(frozen=True)
class _GaborPair(InPlaneWindow):
    """The step that gives the amplitudes of two Gabor filters that are mirror images in X.

    `down` and `across` are the filter along Y and along X. `parts` is the number of inputs: 1 for a
    real image, and 2 for the real and imaginary parts of a complex one.
    """

    down: _Wave
    across: _Wave
    parts: int

    @property
    def outputs(self) -> int:
        return 2

    @property
    def cost(self) -> float:
        return 2 * PASS_COST + TAP_COST * (3 * len(self.down) + 6 * len(self.across))

    @property
    def call(self) -> Call:
        return Call(gabor_pair, (*self.radii, self.parts), self.down + self.across)


@lru_cache(maxsize=256)
def _wave(frequency: float, sigma: float, radius: int, normalise: bool) -> _Wave:
    """Return a 1D Gabor filter's (cosine, sine) weights from the centre out to `radius` pixels.

    With `normalise`, the cut-off envelope sums to 1. Otherwise it is scaled as in scikit-image.
    """
    envelope = [math.exp(-0.5 * (x / sigma) ** 2) for x in range(radius + 1)]
    area = 2 * math.fsum(envelope) - 1 if normalise else math.sqrt(math.tau) * sigma
    phases = [math.tau * frequency * x for x in range(radius + 1)]
    return tuple(
        (weight * math.cos(phase) / area, weight * math.sin(phase) / area)
        for weight, phase in zip(envelope, phases, strict=True)
    )


@dataclass(frozen=True)
class _Band(Feature):
    """The base of features that respond to one band of frequencies, around `frequency`."""

    frequency: float

    @property
    def finest(self) -> float:
        return NYQUIST / self.frequency

    def _check(self, bandwidth: float, smoothing: float) -> None:
        super().__post_init__()
        self._require(_LOWEST_FREQUENCY, NYQUIST, frequency=self.frequency)
        self._require(0.2, 4, bandwidth=bandwidth)
        self._require(0, MAX_SCALE, smoothing=smoothing)


@dataclass(frozen=True)
class Gabor(_Band):
    """The amplitude of a complex Gabor filter, in the conventions of ``skimage.filters.gabor``.

    Parameters
    ----------
    frequency
        In cycles per pixel.
    theta
        The wave's direction in degrees: 0 runs along X (and finds vertical stripes), 90 along Y.
    bandwidth
        In octaves. It sets the Gaussian envelope's width.
    smoothing
        The sigma of a Gaussian that is applied to the amplitude.
    elevation
        With `depth`, the wave's angle out of the plane, in degrees.
    exact
        True is scikit-image's filter, to rounding. False is the library's quicker form: it runs on
        the coarsest grid that holds the frequency, and ignores the mean intensity.
    channel, depth
        See `Feature`.

    References
    ----------
    .. [1] J. G. Daugman, "Uncertainty relation for resolution in space, spatial frequency, and
       orientation optimized by two-dimensional visual cortical filters", Journal of the Optical
       Society of America A 2(7), 1985.
    .. [2] A. K. Jain and F. Farrokhnia, "Unsupervised texture segmentation using Gabor filters",
       Pattern Recognition 24(12), 1991.
    """

    theta: float = 0.0
    bandwidth: float = 1.0
    smoothing: float = 0.0
    elevation: float = 0.0
    exact: bool = True

    def __post_init__(self) -> None:
        self._check(self.bandwidth, self.smoothing)
        self._require(-360, 360, theta=self.theta, elevation=self.elevation)
        self._refuse(bool(self.elevation) and not self.depth, "needs depth=True for an elevation")

    @property
    def title(self) -> str:
        elevation = f" φ={self.elevation:.0f}°" if self.depth else ""
        bandwidth = f" b={self.bandwidth:g}" if self.exact and self.bandwidth != 1 else ""
        smoothed = f" smoothed σ={self.smoothing:.3g}" if self.smoothing else ""
        return f"Gabor f={self.frequency:.3g} θ={self.theta:.4g}°{elevation}{bandwidth}{smoothed}"

    @property
    def sigma(self) -> float:
        """The standard deviation of the filter's Gaussian envelope, in pixels."""
        octaves = 2**self.bandwidth
        return math.sqrt(math.log(2) / 2) / math.pi * (octaves + 1) / (octaves - 1) / self.frequency

    @property
    def direction(self) -> tuple[float, float, float]:
        """The wave's unit vector along Z, Y and X, rounded so that mirror images match."""
        theta = math.radians(self.theta)
        elevation = math.radians(self.elevation if self.depth else 0)
        in_plane = math.cos(elevation)
        vector = math.sin(elevation), in_plane * math.sin(theta), in_plane * math.cos(theta)
        z, y, x = (round(component, 12) for component in vector)
        return z, y, x

    def build(self, graph: Graph) -> Node:
        return self.amplitude(graph).blurred(self.smoothing, self.depth)

    def amplitude(self, graph: Graph) -> Node:
        """Return the graph node of this Gabor filter's amplitude image, before `smoothing`."""
        wave = self.frequency, self.theta, self.bandwidth, self.elevation, self.exact
        return graph.once((Gabor, self.channel, self.depth, *wave), partial(self._amplitude, graph))

    def _amplitude(self, graph: Graph) -> Node:
        signal = self.signal(graph)
        z, y, x = self.direction
        if not self.exact:
            halvings = signal.halvings(1 / self.frequency, _SHORTEST_PERIOD, self.depth)
            signal = signal.halved(halvings)
            signal = signal - signal.blurred(_MEAN_SIGMA / self.frequency, least=math.inf)
        down = self._wave(signal, 1, y)
        across = self._wave(signal, 2, abs(x))
        parts = self._filtered_along_z(signal, z) if self.depth else [signal]
        pair = _GaborPair((len(down) - 1, len(across) - 1), down, across, len(parts))
        towards_right, towards_left = graph.add(pair, *parts)
        return towards_left if x < 0 else towards_right

    def _filtered_along_z(self, signal: Node, component: float) -> list[Node]:
        """Gabor-filter `signal` along Z. Return the real part, and the imaginary one if not 0."""
        cos, sin = zip(*self._wave(signal, 0, component), strict=True)
        filters = [(*cos[:0:-1], *cos)]
        if component:
            filters.append((*(-tap for tap in sin[:0:-1]), *sin))
        return [
            signal.filtered([Taps(weights, before=len(cos) - 1), IDENTITY, IDENTITY])
            for weights in filters
        ]

    def _wave(self, signal: Node, axis: int, component: float) -> _Wave:
        """Return the 1D Gabor weights along an axis, for that `component` of the direction."""
        pitch = signal.pitch(axis)
        # scikit-image cuts the envelope where the rotated 3-sigma axes end.
        cut = 3 * max(map(abs, self.direction)) if self.exact else _QUICK_TRUNCATE
        sigma = self.sigma / pitch
        frequency = min(max(self.frequency * component * pitch, -NYQUIST), NYQUIST)
        return _wave(frequency, sigma, max(1, math.ceil(cut * sigma)), normalise=not self.exact)


@dataclass(frozen=True)
class GaborEnergy(_Band):
    """Gabor amplitudes pooled over all directions, so that a rotated texture is still found.

    Parameters
    ----------
    frequency
        In cycles per pixel, up to 0.5.
    pool
        "mean" (how much of this frequency there is), "max" (in the strongest direction) or
        "anisotropy" (the strongest direction over the mean).
    bandwidth
        In octaves.
    smoothing
        The sigma of a Gaussian that is applied to each amplitude, in pixels.
    channel, depth
        See `Feature`.

    References
    ----------
    .. [1] A. K. Jain and F. Farrokhnia, "Unsupervised texture segmentation using Gabor filters",
       Pattern Recognition 24(12), 1991.
    """

    pool: Literal["mean", "max", "anisotropy"] = "mean"
    bandwidth: float = 1.0
    smoothing: float = 0.0

    def __post_init__(self) -> None:
        self._check(self.bandwidth, self.smoothing)

    @property
    def title(self) -> str:
        smoothed = f" smoothed σ={self.smoothing:.3g}" if self.smoothing else ""
        return f"Gabor {self.pool} f={self.frequency:.3g}{smoothed}"

    @property
    def quantity(self) -> Quantity:
        return "number" if self.pool == "anisotropy" else "contrast"

    def build(self, graph: Graph) -> Node:
        shared: dict[str, Any] = {"exact": False, "channel": self.channel, "depth": self.depth}
        filters = [
            Gabor(self.frequency, theta, self.bandwidth, elevation=phi, **shared)
            for theta, phi in (SPACE_DIRECTIONS if self.depth else PLANE_DIRECTIONS)
        ]
        amplitudes = [f.amplitude(graph).blurred(self.smoothing, self.depth) for f in filters]
        if self.pool == "mean":
            return mean(amplitudes)
        strongest = fold(np.maximum, amplitudes)
        if self.pool == "max":
            return strongest
        return apply(np.divide, strongest, mean(amplitudes) + _FLOOR)


@dataclass(frozen=True)
class RelativeEnergy(_Band):
    """Gabor texture energy over its local mean or the local deviation, so contrast has no effect.

    Parameters
    ----------
    frequency
        In cycles per pixel, up to 0.5.
    bandwidth
        In octaves.
    smoothing
        The sigma of a Gaussian that is applied to each amplitude, in pixels.
    surroundings
        The energy is divided by its own average within this sigma. If it is 0, the energy is
        divided by the local deviation, which gives this frequency's share of the texture.
    channel, depth
        See `Feature`.
    """

    bandwidth: float
    smoothing: float
    surroundings: float = 0.0

    def __post_init__(self) -> None:
        self._check(self.bandwidth, self.smoothing)
        self._require(0, MAX_SCALE, surroundings=self.surroundings)
        self._refuse(not (self.smoothing or self.surroundings), "needs smoothing or surroundings")

    @property
    def quantity(self) -> Quantity:
        return "number"

    @property
    def title(self) -> str:
        kind = f"against σ={self.surroundings:g}" if self.surroundings else "share"
        return f"Gabor {kind} f={self.frequency:.3g} smoothed σ={self.smoothing:.3g}"

    def build(self, graph: Graph) -> Node:
        shared: dict[str, Any] = {"channel": self.channel, "depth": self.depth}
        pooled = GaborEnergy(self.frequency, "mean", self.bandwidth, self.smoothing, **shared)
        energy = pooled.build(graph)
        if self.surroundings:
            return energy / (energy.blurred(self.surroundings, self.depth) + _FLOOR)
        return energy / (deviation(self.signal(graph), self.smoothing, self.depth) + _FLOOR)
