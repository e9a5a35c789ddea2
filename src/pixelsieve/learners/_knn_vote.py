"""The vote of the k nearest rows, in `LANES` searches at once.

Rows nearer than the k-th distance have one vote each. All rows at exactly that distance share the
remaining votes equally, so the result never depends on the order of the rows.
"""

from typing import Any

import numpy as np

from pixelsieve._compiled.jit import inlined
from pixelsieve._compiled.simd import any_at_most, equal, less, lesser, load, maximum, splat, store

FAR = np.float32(3e38)
"""Beyond every distance between rows in `single_precision`."""

_LARGEST = 2.0**48


def frame(table: np.ndarray) -> tuple[np.ndarray, float]:
    """An origin and a unit in which float32 loses little of a table, and nothing of uint8 bins."""
    origin = np.median(table.astype(np.float64), axis=0)
    _, exponent = np.frexp(np.abs(table - origin).max(initial=0))
    return origin, float(np.ldexp(1.0, exponent - 16))


def single_precision(table: np.ndarray, origin: np.ndarray, unit: float) -> np.ndarray:
    """A C-ordered float32 copy of a table, in a `frame`."""
    return ((table - origin) / unit).clip(-_LARGEST, _LARGEST).astype(np.float32, order="C")


@inlined
def fill(vectors: np.ndarray, value: float) -> None:
    """Set every lane of (count, LANES) to `value`."""
    for index in range(len(vectors)):
        store(vectors, (index, 0), splat(value))


@inlined
def admit(nearest: np.ndarray, distance: Any) -> None:
    """Sort a vector of distances into the k least so far, which are (k, LANES)."""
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
    """Fill `shares`, (classes, LANES), with each class's share of the votes.

    The first `count` of `distances` include all within the k-th. Each stands for `weights` rows
    of the class `labels`. `tied` is scratch space like `shares`.
    """
    k = len(nearest)
    reach, spare, ties = load(nearest, (k - 1, 0)), splat(k), splat(0)
    fill(shares, np.float32(0))
    fill(tied, np.float32(0))
    for index in range(count):
        distance = load(distances, (index, 0))
        if any_at_most(distance, reach):
            at, weight = (labels[index], 0), weights[index]
            inside, edge = less(distance, reach) * weight, equal(distance, reach) * weight
            store(shares, at, load(shares, at) + inside)
            store(tied, at, load(tied, at) + edge)
            spare, ties = spare - inside, ties + edge
    for label in range(len(shares)):
        votes = load(shares, (label, 0)) * ties + load(tied, (label, 0)) * spare
        store(shares, (label, 0), votes / (ties * k))
