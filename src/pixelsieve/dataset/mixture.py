"""A Gaussian mixture of patches' traits, and the exposure under which others fit it best.

The search is expectation maximisation, as in the adaptation of speech models to a new speaker.
Besides each channel's gain and offset it frees, at a price, the components' shares and a shift of
each texture trait. So other phase fractions or more noise are not taken for another exposure.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pixelsieve._compiled.arrays import zeros
from pixelsieve._compiled.jit import helper, kernel
from pixelsieve._compiled.simd import LANES, less, load, maximum, splat, store, total

MAX_COMPONENTS = 12

_TEXTURES = 2  # the first of `patches.TEXTURES` tell the components apart, too
_LEAST_DEVIATIONS = (0.05, 0.2, 0.15)  # of a component's means, contrasts and textures
_SHARE_PRICE, _SHIFT_PRICE = 0.5, 2.0  # in nats: for the shares' divergence, for half a square
_OUTLIER = 4.0  # nats below the rarest tenth of the training patches, where a misfit stops counting

Rows = tuple[tuple[float, ...], ...]


class Fit(NamedTuple):
    """An exposure in standardised values, and how well the patches fit once it is undone.

    `score` is a patch's mean log likelihood less that of the training patches, over the root of
    the number of channels. `shares` are those of the components, and `price` is what their change
    costs in the same unit. `inliers` is the share of the patches that the components account for.
    """

    score: float
    gains: np.ndarray
    offsets: np.ndarray
    shares: np.ndarray
    price: float
    inliers: float


@dataclass(frozen=True)
class Mixture:
    """Components with diagonal covariances.

    Parameters
    ----------
    shares, means, deviations
        For each component: its share, and each trait's mean and standard deviation.
    floor
        The log density that every patch has at least, so that outliers have no say.
    usual
        The training patches' mean log likelihood.
    """

    shares: tuple[float, ...]
    means: Rows
    deviations: Rows
    floor: float
    usual: float

    def check(self, channels: int) -> None:
        """Raise ValueError unless the kernel can take this mixture, for so many channels."""
        shape = len(self.shares), 2 * channels + _TEXTURES
        fits = np.shape(self.means) == np.shape(self.deviations) == shape
        if not (fits and 1 <= shape[0] <= MAX_COMPONENTS):
            raise ValueError("its mixture has the wrong shape")
        positive, others = np.append(self.deviations, self.shares), [self.floor, self.usual]
        if positive.min() < 1e-6 or np.abs([*positive, *np.ravel(self.means), *others]).max() > 1e9:
            raise ValueError("its mixture has numbers out of range")

    @classmethod
    def of(cls, traits: np.ndarray, channels: int) -> "Mixture":
        """Fit a mixture to `Patches.traits`."""
        traits = traits[: 2 * channels + _TEXTURES].clip(-1e4, 1e4)
        least = np.repeat(_LEAST_DEVIATIONS, [channels, channels, _TEXTURES])
        count = min(max(traits.shape[1] // 20, 1), MAX_COMPONENTS)
        seeds = np.argsort(traits[:channels].sum(axis=0), kind="stable")
        means = traits[:, seeds[((np.arange(count) + 0.5) * len(seeds) / count).astype(int)]].T
        deviations = np.tile(np.hypot(traits.std(axis=1) / 2, least), (count, 1))
        self = cls((1 / count,) * count, rounded(means), rounded(deviations), -1e6, 0.0)
        unchanged = np.ones(channels), np.zeros(channels)
        for _ in range(8):
            _, (sizes, firsts, seconds), _ = self._run(traits, *unchanged, None, 1, False)
            sizes = sizes + 1e-6
            steps = firsts / sizes
            variances = np.maximum(seconds / sizes - steps**2, 0) + least**2
            (shares,) = rounded(np.maximum(sizes[:, :1].T, 1e-3))
            self = cls(shares, rounded(self.means + steps), rounded(np.sqrt(variances)), -1e6, 0.0)
        densities = self._run(traits, *unchanged, None, 1, False)[2]
        floor = float(np.quantile(densities, 0.1)) - _OUTLIER * math.sqrt(channels)
        usual = float(np.logaddexp(densities, floor).mean())
        return replace(self, floor=round(floor, 4), usual=round(usual, 4))

    def scored(self, traits: np.ndarray, gains: np.ndarray, offsets: np.ndarray) -> Fit:
        """How well patches fit under one exposure."""
        return self._run(traits, gains, offsets, None, 4, False)[0]

    def improved(
        self,
        traits: np.ndarray,
        gains: np.ndarray,
        offsets: np.ndarray,
        rounds: int,
        shares: np.ndarray | None = None,
    ) -> Fit:
        """Climb from one exposure towards the nearest best one."""
        return self._run(traits, gains, offsets, shares, rounds, True)[0]

    @cached_property
    def _arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        shares = np.array(self.shares) / sum(self.shares)
        return shares, np.array(self.means, float), np.array(self.deviations, float)

    def _run(
        self,
        traits: np.ndarray,
        gains: np.ndarray,
        offsets: np.ndarray,
        shares: np.ndarray | None,
        rounds: int,
        is_free: bool,
    ) -> tuple[Fit, np.ndarray, np.ndarray]:
        """The fit, the last round's sums, and its log density at each patch."""
        usual, means, deviations = self._arrays
        count, size = means.shape
        shares = (usual if shares is None else shares).copy()
        exposure, sums = np.array([gains, offsets], float), np.empty((3, count, size))
        work = np.zeros((size + count + 2, traits.shape[1] + LANES), np.float32)
        densities = np.empty(traits.shape[1])
        model = usual, means, deviations, self.floor
        own = np.ascontiguousarray(traits[:size])
        score = _climb(own, *model, rounds, is_free, exposure, shares, work, sums, densities)
        unit, price = math.sqrt(len(gains)), _SHARE_PRICE * (usual * np.log(usual / shares)).sum()
        score, inliers = (score - self.usual) / unit, sums[0, :, 0].sum()
        fit = Fit(score, exposure[0], exposure[1], shares, price / unit, inliers)
        return fit, sums, densities


def rounded(array: np.ndarray) -> Rows:
    """A 2D array as it is stored in a model file."""
    return tuple(map(tuple, np.round(array, 4).tolist()))


@helper
def _exp(value):  # type: ignore[no-untyped-def]
    """Close to the exponential, for a vector that is not above 0. It is 0 from -40 down."""
    result = maximum(value * (1 / 1024) + 1, 0.96)  # smaller results would be subnormal, and slow
    for _ in range(10):
        result = result * result
    return result * less(-40, value)


@helper
def _expect(
    work: np.ndarray,
    means: np.ndarray,
    deviations: np.ndarray,
    shares: np.ndarray,
    floor: float,
    sums: np.ndarray,
    densities: np.ndarray,
) -> None:
    """Share out the patches in the first rows of `work` among the components.

    `sums` gets each component's part of the patches, and of their first and second moments about
    its means.
    """
    count, size = means.shape
    patches = len(densities)
    for k in range(count):
        height = math.log(shares[k])
        for d in range(size):
            height -= math.log(deviations[k, d])
        for n in range(0, patches, LANES):
            store(work, (size + k, n), splat(height))
        for d in range(size):
            mean, weight = splat(means[k, d]), splat(0.5 / deviations[k, d] ** 2)
            for n in range(0, patches, LANES):
                gap = load(work, (d, n)) - mean
                store(work, (size + k, n), load(work, (size + k, n)) - gap * gap * weight)
    for n in range(0, patches, LANES):
        best = splat(floor)
        for k in range(count):
            best = maximum(load(work, (size + k, n)), best)
        density = _exp(floor - best)
        for k in range(count):
            part = _exp(load(work, (size + k, n)) - best)
            store(work, (size + k, n), part)
            density = density + part
        store(work, (size + count, n), best)
        store(work, (size + count + 1, n), density)
        unit = 1 / (density * patches)
        for k in range(count):
            store(work, (size + k, n), load(work, (size + k, n)) * unit)
    for n in range(patches):
        densities[n] = work[size + count, n] + math.log(work[size + count + 1, n])
    for k in range(count):
        for n in range(patches, patches + LANES):
            work[size + k, n] = 0
        for d in range(size):
            mean, zeroth, first, second = splat(means[k, d]), splat(0), splat(0), splat(0)
            for n in range(0, patches, LANES):
                part, gap = load(work, (size + k, n)), load(work, (d, n)) - mean
                zeroth, first, second = zeroth + part, first + part * gap, second + part * gap * gap
            sums[0, k, d], sums[1, k, d], sums[2, k, d] = total(zeroth), total(first), total(second)


@helper
def _pull(sums: np.ndarray, deviations: np.ndarray, d: int) -> tuple[float, float]:
    """How firmly the components hold one trait, and how far it lies above them on average."""
    weight, excess = 1e-9, 0.0
    for k in range(len(deviations)):
        weight += sums[0, k, d] / deviations[k, d] ** 2
        excess += sums[1, k, d] / deviations[k, d] ** 2
    return weight, excess / weight


@helper
def _rescale(
    sums: np.ndarray,
    means: np.ndarray,
    deviations: np.ndarray,
    c: int,
    shift: float,
    exposure: np.ndarray,
) -> float:
    """Improve one channel's gain and offset. Returns the logarithm of the further stretch."""
    weight, excess = _pull(sums, deviations, c)
    centre = inliers = own = cross = 0.0
    for k in range(len(means)):
        # Stretching is free within the least deviation, so that part earns nothing.
        inliers += sums[0, k, c] * max(1 - (_LEAST_DEVIATIONS[0] / deviations[k, c]) ** 2, 0)
        centre += sums[0, k, c] * means[k, c] / deviations[k, c] ** 2 / weight
    for k in range(len(means)):
        zeroth, first, second = sums[0, k, c], sums[1, k, c], sums[2, k, c]
        place, precision = means[k, c] - centre, 1 / deviations[k, c] ** 2
        gap = place - excess
        own += (second + 2 * gap * first + gap * gap * zeroth) * precision
        cross += (first + gap * zeroth) * place * precision
    hold, contrast = _pull(sums, deviations, exposure.shape[1] + c)
    hold, stretch = hold * _SHIFT_PRICE / (hold + _SHIFT_PRICE), 0.0
    for _ in range(3):  # Newton's method
        factor = math.exp(stretch)
        square = own * factor * factor
        slope = square - cross * factor - inliers + hold * (stretch + contrast - shift)
        curvature = max(2 * square - cross * factor, square) + hold + 1e-6
        stretch -= min(max(slope / curvature, -0.5), 0.5)
    gain = exposure[0, c] / math.exp(stretch)
    exposure[1, c] += exposure[0, c] * (centre + excess) - gain * centre
    exposure[0, c] = gain
    return stretch


@kernel(
    "f8(f8[:, ::1], f8[::1], f8[:, ::1], f8[:, ::1], f8, i8, b1,"
    " f8[:, ::1], f8[::1], f4[:, ::1], f8[:, :, ::1], f8[::1])"
)
def _climb(
    traits: np.ndarray,
    usual: np.ndarray,
    means: np.ndarray,
    deviations: np.ndarray,
    floor: float,
    rounds: int,
    is_free: bool,
    exposure: np.ndarray,
    shares: np.ndarray,
    work: np.ndarray,
    sums: np.ndarray,
    densities: np.ndarray,
) -> float:
    """Improve `shares`, and `exposure` if it `is_free`. Returns the mean log likelihood."""
    (count, size), channels = means.shape, exposure.shape[1]
    shifts, score = zeros(size, np.float64), 0.0
    for done in range(1, rounds + 1):
        score = 0.0
        for d in range(size):
            factor, addend = 1.0, shifts[d]
            if d < channels:
                factor, addend = 1 / exposure[0, d], -exposure[1, d] / exposure[0, d]
            elif d < 2 * channels:
                addend -= math.log(exposure[0, d - channels])
            score -= _SHIFT_PRICE / 2 * shifts[d] ** 2
            for n in range(len(densities)):
                work[d, n] = min(max(traits[d, n] * factor + addend, -1e6), 1e6)
        _expect(work, means, deviations, shares, floor, sums, densities)
        inliers = 0.0
        for k in range(count):
            inliers += sums[0, k, 0]
        for n in range(len(densities)):
            score += densities[n] / len(densities)
        if done == rounds:
            break
        for k in range(count):
            shares[k] = (sums[0, k, 0] + _SHARE_PRICE * usual[k]) / (inliers + _SHARE_PRICE)
        for d in range(channels, size):
            weight, excess = _pull(sums, deviations, d)
            if is_free and d < 2 * channels:
                excess += _rescale(sums, means, deviations, d - channels, shifts[d], exposure)
            shifts[d] = (shifts[d] - excess) * weight / (weight + _SHIFT_PRICE)
    return score
