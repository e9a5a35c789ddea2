"""The cut of a sorted column that leaves the least class entropy.

Entropies are fixed-point integers, so that equal cuts tie exactly whatever the order of the rows.
"""

from typing import Any

import numpy as np
from scipy.special import xlogy

from pixelsieve._compiled.jit import helper

BIT = 1 << 24
"""One bit of entropy, as a fixed-point integer."""
NO_CUT = np.iinfo(np.int64).max
"""An entropy that is higher than that of any cut."""


def entropy_table(rows: int) -> np.ndarray:
    """Return ``n log2 n`` for each n from 0 to `rows`, as integers in which `BIT` stands for 1."""
    counts = np.arange(rows + 1)
    return np.rint(xlogy(counts, counts) * (BIT / np.log(2))).astype(np.int64)


@helper
def count_classes(rows: np.ndarray, labels: np.ndarray, counts: np.ndarray) -> None:
    """Fill `counts` with how many of the samples with the indices `rows` are in each class."""
    for label in range(len(counts)):
        counts[label] = 0
    for row in rows:
        counts[labels[row]] += 1


@helper
def best_cut(
    rows: np.ndarray,
    values: np.ndarray,
    labels: np.ndarray,
    counts: np.ndarray,
    table: np.ndarray,
    left: np.ndarray,
    limit: int,
) -> tuple[int, Any]:
    """Find the threshold on one feature that leaves the least class entropy on its two sides.

    Return that entropy, summed over the samples, and the number of samples below the threshold. If
    none gives less than `limit`, return ``(limit, 0)``.

    `rows` holds sample indices, sorted by `values`. `counts` holds their number in each class, and
    `left` is scratch space of the same shape. `table` comes from `entropy_table`.
    """
    one = np.uint64(1)
    size = np.uint64(len(rows))
    within = 0
    place = np.uint64(0)
    for label in range(len(counts)):
        left[label] = 0
        within += table[counts[label]]
    for done in range(one, size):
        label = labels[rows[done - one]]
        below = np.uint64(left[label])
        above = np.uint64(counts[label]) - below
        left[label] = below + one
        within += table[below + one] - table[below] + table[above - one] - table[above]
        cost = table[done] + table[size - done] - within
        if cost < limit and values[rows[done - one]] < values[rows[done]]:
            limit = cost
            place = np.uint64(done)
    return limit, np.int64(place)


@helper
def midway(low: float, high: float) -> float:
    """Return a threshold t with ``low <= t < high``: the middle, unless that rounds to `high`."""
    middle = low / 2 + high / 2
    return middle if low <= middle < high else low
