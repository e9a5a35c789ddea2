"""Fayyad and Irani's discretisation, and the symmetrical uncertainty of discrete columns."""

import math

import numpy as np

from pixelsieve._compiled.jit import helper, kernel
from pixelsieve._compiled.threads import thread_map
from pixelsieve.learners._entropy import BIT, NO_CUT, best_cut, count_classes, entropy_table
from pixelsieve.learners._validation import by_column, sorted_rows

_MAX_BINS = 256
_BATCH = 128  # columns in one job


def discretise(table: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Cut each column of a (rows, columns) table into bins that tell the classes apart.

    Return the uint8 bin numbers as (columns, rows). The numbers are in no particular order. A bin
    is cut where that leaves the least class entropy, for as long as the cut shortens the
    description of the labels. A column that tells nothing about the labels has only the bin 0.
    """
    bins = np.empty(table.shape[::-1], np.uint8)
    entropies = entropy_table(len(labels))
    classes = int(labels.max()) + 1

    def run(start: int) -> None:
        values = by_column(table[:, start : start + _BATCH])
        _cut(values, sorted_rows(values), labels, classes, entropies, bins[start : start + _BATCH])

    list(thread_map(run, range(0, len(bins), _BATCH)))
    return bins


def symmetrical_uncertainty(bins: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Return the correlation, from 0 to 1, of each column of discrete `bins` with `other`.

    `bins` is (columns, rows). The measure is ``2 I(a; b) / (H(a) + H(b))``, or 0 if both are
    constant.
    """
    result = np.empty(len(bins))
    entropies = entropy_table(len(other))
    codes = other.astype(np.uint32)

    def run(start: int) -> None:
        part = slice(start, start + _BATCH)
        _uncertainty(bins[part], codes, int(codes.max()) + 1, entropies, result[part])

    list(thread_map(run, range(0, len(bins), _BATCH)))
    return result


@helper
def _entropy_and_classes(
    rows: np.ndarray, labels: np.ndarray, entropies: np.ndarray, counts: np.ndarray
) -> tuple[float, int]:
    """Return the class entropy of the samples `rows`, in bits each, and their number of classes.

    `counts` gets their number in each class.
    """
    count_classes(rows, labels, counts)
    summed = entropies[len(rows)]
    present = 0
    for count in counts:
        summed = summed - entropies[count]
        present = present + (count > 0)
    return summed / BIT / len(rows), present


@kernel("void(f8[:, ::1], u4[:, ::1], u4[::1], i8, i8[::1], u1[:, ::1])")
def _cut(
    values: np.ndarray,
    order: np.ndarray,
    labels: np.ndarray,
    classes: int,
    entropies: np.ndarray,
    bins: np.ndarray,
) -> None:
    """Cut each feature's `values` into intervals by class entropy, and number them in `bins`."""
    counts = np.empty(classes, np.uint32)
    scratch = np.empty(classes, np.uint32)
    spans = np.empty((_MAX_BINS, 2), np.int64)
    for column in range(len(values)):
        spans[0, 0], spans[0, 1] = 0, len(labels)
        current = 0
        count = 1
        while current < count:
            rows = order[column, spans[current, 0] : spans[current, 1]]
            whole = _entropy_and_classes(rows, labels, entropies, counts)
            cost, place = best_cut(rows, values[column], labels, counts, entropies, scratch, NO_CUT)
            if place and count < _MAX_BINS:
                lower = _entropy_and_classes(rows[:place], labels, entropies, counts)
                upper = _entropy_and_classes(rows[place:], labels, entropies, counts)
                saved_bits = whole[0] * len(rows) - cost / BIT
                if saved_bits > _description_bits(len(rows), whole, lower, upper):
                    spans[count, 0], spans[count, 1] = spans[current, 0] + place, spans[current, 1]
                    spans[current, 1] = spans[count, 0]
                    count += 1
                    continue
            for row in rows:
                bins[column, row] = current
            current += 1


@helper
def _description_bits(
    size: int, whole: tuple[float, int], lower: tuple[float, int], upper: tuple[float, int]
) -> float:
    """Return the bits that a split of `size` samples must save to be kept (Fayyad and Irani).

    `whole`, `lower` and `upper` hold the entropy and the number of classes of the samples, and of
    each side of the split.
    """
    codebooks = whole[0] * whole[1] - lower[0] * lower[1] - upper[0] * upper[1]
    subsets = whole[1] * math.log2(3.0) + math.log2(1 - 2 * math.pow(3.0, -1.0 * whole[1]))
    return math.log2(size - 1.0) + subsets - codebooks


@kernel("void(u1[:, ::1], u4[::1], i8, i8[::1], f8[::1])")
def _uncertainty(
    bins: np.ndarray, other: np.ndarray, width: int, entropies: np.ndarray, result: np.ndarray
) -> None:
    """Write each feature's normalised mutual information with `other`, from 0 to 1, to `result`.

    `other` holds values below `width`.
    """
    joint = np.zeros((_MAX_BINS, width), np.uint32)
    totals = np.zeros(width, np.uint32)
    for value in other:
        totals[value] += 1
    # Each h is an entropy times the number of rows.
    n_log_n = h_other = entropies[len(other)]
    for total in totals:
        h_other -= entropies[total]
    for column in range(len(bins)):
        for row in range(len(other)):
            joint[bins[column, row], other[row]] += 1
        h_column = n_log_n
        h_joint = n_log_n
        rows_left = len(other)
        value = 0
        while rows_left:
            count = 0
            for cell in range(width):
                count = count + joint[value, cell]
                h_joint = h_joint - entropies[joint[value, cell]]
                joint[value, cell] = 0
            h_column = h_column - entropies[count]
            rows_left = rows_left - count
            value = value + 1
        h_sum = h_column + h_other
        result[column] = 2 * (h_sum - h_joint) / h_sum if h_sum else 0
