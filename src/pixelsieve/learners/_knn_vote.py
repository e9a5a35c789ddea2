"""The vote of the k nearest rows, in `LANES` searches at once.

Rows nearer than the k-th distance have one vote each. All rows at exactly that distance share the
remaining votes equally, so the result never depends on the order of the rows.
"""

from typing import Any

import numpy as np

from pixelsieve._compiled.jit import inlined
from pixelsieve._compiled.simd import any_at_most, equal, less, lesser, load, maximum, splat, store

FAR = np.float32(3e38)
"""A number that is larger than any squared distance between rows from `single_precision`."""

_LARGEST = 2.0**48  # values are clipped to this, so that their squared distances stay below `FAR`
_RANGE_BITS = 16  # in the unit of `origin_and_unit`, a table's values are below 2 to this power


def origin_and_unit(table: np.ndarray) -> tuple[np.ndarray, float]:
    """Choose an offset for each feature and one scale, for converting a table to float32.

    After ``(table - offset) / scale``, float32 loses little of any table, and nothing of uint8.
    """
    origin = np.median(table.astype(np.float64), axis=0)
    _, exponent = np.frexp(np.abs(table - origin).max(initial=0))
    return origin, float(np.ldexp(1.0, exponent - _RANGE_BITS))


def single_precision(table: np.ndarray, origin: np.ndarray, unit: float) -> np.ndarray:
    """Return ``(table - origin) / unit`` as a C-ordered float32 array."""
    return ((table - origin) / unit).clip(-_LARGEST, _LARGEST).astype(np.float32, order="C")


@inlined
def fill(vectors: np.ndarray, value: float) -> None:
    """Set every element of a (count, LANES) array to `value`."""
    for index in range(len(vectors)):
        store(vectors, (index, 0), splat(value))


@inlined
def admit(nearest: np.ndarray, distance: Any) -> None:
    """Update the k least distances of 16 neighbour searches, with one new `distance` for each.

    `nearest` holds them in rising order, as (k, searches).
    """
    for rank in range(len(nearest)):
        held = load(nearest, (rank, 0))
        store(nearest, (rank, 0), lesser(held, distance))
        distance = maximum(held, distance)


@inlined
def count_votes(
    nearest: np.ndarray,
    distances: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    count: int,
    tied: np.ndarray,
    shares: np.ndarray,
) -> None:
    """Fill (classes, searches) `shares` with each class's share of the k nearest neighbours.

    Each SIMD lane is one search, and `nearest` holds its k least distances. The first `count`
    vectors of `distances` must include all that are at most the k-th. Vector i stands for
    ``weights[i]`` training samples of the class ``labels[i]``. `tied` is scratch space like
    `shares`.
    """
    k = len(nearest)
    reach = load(nearest, (k - 1, 0))
    votes_left = splat(k)
    ties = splat(0)
    fill(shares, np.float32(0))
    fill(tied, np.float32(0))
    for index in range(count):
        distance = load(distances, (index, 0))
        if any_at_most(distance, reach):
            at = (labels[index], 0)
            weight = weights[index]
            inside = less(distance, reach) * weight
            on_edge = equal(distance, reach) * weight
            store(shares, at, load(shares, at) + inside)
            store(tied, at, load(tied, at) + on_edge)
            votes_left = votes_left - inside
            ties = ties + on_edge
    for label in range(len(shares)):
        votes = load(shares, (label, 0)) * ties + load(tied, (label, 0)) * votes_left
        store(shares, (label, 0), votes / (ties * k))
