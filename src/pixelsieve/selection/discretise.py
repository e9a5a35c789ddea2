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
    """From (rows, columns) to uint8 bin numbers, (columns, rows), in no particular order.

    A bin is cut where that leaves the least class entropy, for as long as the cut shortens the
    description of the labels. A column that tells nothing about them has the one bin 0.
    """
    bins = np.empty(table.shape[::-1], np.uint8)
    entropies, classes = entropy_table(len(labels)), int(labels.max()) + 1

    def run(start: int) -> None:
        values = by_column(table[:, start : start + _BATCH])
        _cut(values, sorted_rows(values), labels, classes, entropies, bins[start : start + _BATCH])

    list(thread_map(run, range(0, len(bins), _BATCH)))
    return bins


def symmetrical_uncertainty(bins: np.ndarray, other: np.ndarray) -> np.ndarray:
    """``2 I(a; b) / (H(a) + H(b))`` between each row of `bins` and `other`; 0 if both are flat."""
    result = np.empty(len(bins))
    entropies, codes = entropy_table(len(other)), other.astype(np.uint32)

    def run(start: int) -> None:
        part = slice(start, start + _BATCH)
        _uncertainty(bins[part], codes, int(codes.max()) + 1, entropies, result[part])

    list(thread_map(run, range(0, len(bins), _BATCH)))
    return result


@helper
def _describe(
    rows: np.ndarray, labels: np.ndarray, entropies: np.ndarray, counts: np.ndarray
) -> tuple[float, int]:
    """The class entropy of some rows in bits a row, and their number of classes. Fills `counts`."""
    count_classes(rows, labels, counts)
    summed, present = entropies[len(rows)], 0
    for count in counts:
        summed, present = summed - entropies[count], present + (count > 0)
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
    counts, scratch = np.empty(classes, np.uint32), np.empty(classes, np.uint32)
    spans = np.empty((_MAX_BINS, 2), np.int64)
    for column in range(len(values)):
        spans[0, 0], spans[0, 1] = 0, len(labels)
        current, count = 0, 1
        while current < count:
            rows = order[column, spans[current, 0] : spans[current, 1]]
            whole = _describe(rows, labels, entropies, counts)
            cost, place = best_cut(rows, values[column], labels, counts, entropies, scratch, NO_CUT)
            if place and count < _MAX_BINS:
                lower = _describe(rows[:place], labels, entropies, counts)
                upper = _describe(rows[place:], labels, entropies, counts)
                if whole[0] * len(rows) - cost / BIT > _price(len(rows), whole, lower, upper):
                    spans[count, 0], spans[count, 1] = spans[current, 0] + place, spans[current, 1]
                    spans[current, 1] = spans[count, 0]
                    count += 1
                    continue
            for row in rows:
                bins[column, row] = current
            current += 1


@helper
def _price(
    size: int, whole: tuple[float, int], lower: tuple[float, int], upper: tuple[float, int]
) -> float:
    """The bits that describe a cut, from the entropy and the number of classes of each part."""
    codebooks = whole[0] * whole[1] - lower[0] * lower[1] - upper[0] * upper[1]
    subsets = whole[1] * math.log2(3.0) + math.log2(1 - 2 * math.pow(3.0, -1.0 * whole[1]))
    return math.log2(size - 1.0) + subsets - codebooks


@kernel("void(u1[:, ::1], u4[::1], i8, i8[::1], f8[::1])")
def _uncertainty(
    bins: np.ndarray, other: np.ndarray, width: int, entropies: np.ndarray, result: np.ndarray
) -> None:
    joint, totals = np.zeros((_MAX_BINS, width), np.uint32), np.zeros(width, np.uint32)
    for value in other:
        totals[value] += 1
    everything = theirs = entropies[len(other)]
    for total in totals:
        theirs -= entropies[total]
    for column in range(len(bins)):
        for row in range(len(other)):
            joint[bins[column, row], other[row]] += 1
        own, both, left, value = everything, everything, len(other), 0
        while left:
            count = 0
            for cell in range(width):
                count, both = count + joint[value, cell], both - entropies[joint[value, cell]]
                joint[value, cell] = 0
            own, left, value = own - entropies[count], left - count, value + 1
        result[column] = 2 * (own + theirs - both) / (own + theirs) if own + theirs else 0
