"""Shares of an area, estimated from a stratified random sample of its pixels."""

from typing import NamedTuple

import numpy as np

_TAIL = 0.025  # on each side of a 95% interval
_LEAST_POINTS = 5  # for each stratum, if that takes no more than half of all points
_FEW_HITS = 5  # up to so many, Jeffreys' limit covers the truth too seldom
_POWER = 2 / 3
"""A stratum's points grow with this power of its size. The best is 1 where all strata have equally
many errors, and 1/2 where none are seen. Small strata, such as edges, also have the most errors."""


class Interval(NamedTuple):
    """An estimated fraction from 0 to 1, with the limits of its 95% confidence interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.1%} (95% CI {self.low:.1%} to {self.high:.1%})"


def allocate(pixels: np.ndarray, count: int) -> np.ndarray:
    """Return how many of `count` sample points each stratum gets, given its number of pixels.

    Small strata get more than their share, and each gets at least a few points.

    >>> allocate(np.array([9000, 990, 10, 2]), 100).tolist()
    [76, 17, 5, 2]
    """
    points = np.minimum(pixels, max(1, min(_LEAST_POINTS, count // (2 * len(pixels)))))
    for _ in range(min(count, int(pixels.sum())) - int(points.sum())):
        priorities = np.where(points < pixels, pixels**_POWER / (points + 0.5), 0)
        points[np.argmax(priorities)] += 1
    return points


def stratified_share(
    hits: np.ndarray, points: np.ndarray, pixels: np.ndarray, assumed: np.ndarray | float
) -> Interval:
    """Estimate from a stratified sample which share of all pixels has some property.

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
    weights = pixels / pixels.sum()
    is_sampled = points > 0
    shares = np.where(is_sampled, hits / np.maximum(points, 1), assumed)
    finite_population = np.sqrt((pixels - points) / np.maximum(pixels - 1, 1))

    def margin(gaps: np.ndarray) -> float:
        """Return the total's margin of error, given each stratum's margin on that side."""
        random = np.linalg.norm((weights * finite_population * gaps)[is_sampled])
        return float(random + (weights * gaps)[~is_sampled].sum())

    value = min(1.0, float(weights @ shares))
    below = margin(shares - _lower_limits(hits, points))
    above = margin(1 - _lower_limits(points - hits, points) - shares)
    return Interval(value, max(0.0, value - below), min(1.0, value + above))


def _lower_limits(hits: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return the lower limit of the 95% confidence interval of each share `hits` / `points`.

    It is Jeffreys' limit. With few hits or only hits, where that covers the truth too seldom, it is
    Clopper and Pearson's.
    """
    from scipy.special import betaincinv

    prior = np.where((hits <= _FEW_HITS) | (hits == points), 0, 0.5)
    limits = betaincinv(np.maximum(hits, 1) + prior, points - hits + 1 - prior, _TAIL)
    may_be_zero = (hits == 0) | ((hits == 1) & (points > 1))
    return np.where(may_be_zero, 0.0, limits)
