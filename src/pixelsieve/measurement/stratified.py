"""Shares of an area, estimated from a stratified random sample of its pixels."""

from typing import NamedTuple

import numpy as np

_TAIL = 0.025
_FEW = 5
_POWER = 2 / 3
"""A stratum's points grow with this power of its size. The best is 1 where all strata have equally
many errors, and 1/2 where none are seen. Small strata, such as edges, also have the most errors."""


class Interval(NamedTuple):
    """A share from 0 to 1, with the limits of its 95% confidence interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.1%} (95% CI {self.low:.1%} to {self.high:.1%})"


def allocate(pixels: np.ndarray, count: int) -> np.ndarray:
    """Share out `count` points among strata of these sizes. Each gets a few at least.

    >>> allocate(np.array([9000, 990, 10, 2]), 100).tolist()
    [76, 17, 5, 2]
    """
    points = np.minimum(pixels, max(1, min(_FEW, count // (2 * len(pixels)))))
    for _ in range(min(count, int(pixels.sum())) - int(points.sum())):
        points[np.argmax(np.where(points < pixels, pixels**_POWER / (points + 0.5), 0))] += 1
    return points


def stratified_share(
    hits: np.ndarray, points: np.ndarray, pixels: np.ndarray, assumed: np.ndarray | float
) -> Interval:
    """Estimate the share of all pixels that have some property.

    Parameters
    ----------
    hits, points, pixels
        For each stratum: the sampled pixels with the property, all sampled ones, and its size.
    assumed
        The share that stands in for a stratum without points. The limits allow it any share.

    Returns
    -------
    Interval
        Each stratum's limits are combined by the method of variance estimates recovery (MOVER).
    """
    weights, is_sampled = pixels / pixels.sum(), points > 0
    shares = np.where(is_sampled, hits / np.maximum(points, 1), assumed)
    unsampled_part = np.sqrt((pixels - points) / np.maximum(pixels - 1, 1))

    def margin(gaps: np.ndarray) -> float:
        random = np.linalg.norm((weights * unsampled_part * gaps)[is_sampled])
        return float(random + (weights * gaps)[~is_sampled].sum())

    value = min(1.0, float(weights @ shares))
    below = margin(shares - _lower_limits(hits, points))
    above = margin(1 - _lower_limits(points - hits, points) - shares)
    return Interval(value, max(0.0, value - below), min(1.0, value + above))


def _lower_limits(hits: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Jeffreys' limit. At both ends, where that covers too seldom, it is Clopper and Pearson's."""
    from scipy.special import betaincinv

    prior = np.where((hits <= _FEW) | (hits == points), 0, 0.5)
    limits = betaincinv(np.maximum(hits, 1) + prior, points - hits + 1 - prior, _TAIL)
    return np.where(hits <= (points > 1), 0.0, limits)
