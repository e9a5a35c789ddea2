"""Extremely randomised trees (Geurts, Ernst and Wehenkel, 2006), grown on binned features."""

import math
from typing import Any

import numpy as np

from pixelsieve._compiled.arrays import empty, zeros
from pixelsieve._compiled.jit import inlined, kernel
from pixelsieve._compiled.threads import thread_map
from pixelsieve.learners.forest import Forest

TREES = 26
_LEAST_SPLIT = 12
_BATCH = 6


def grow_trees(
    bins: np.ndarray,
    labels: np.ndarray,
    n_classes: int,
    seed: int,
    trees: int = TREES,
    least_split: int = _LEAST_SPLIT,
) -> Forest:
    """Grow a forest in which every class weighs the same.

    Parameters
    ----------
    bins
        A uint8 table of (features, rows).
    labels
        Each row's class, from 0 to ``n_classes - 1``.
    least_split
        A node with fewer rows is not split, unless a whole class is smaller.
    """
    bins, labels = np.ascontiguousarray(bins), labels.astype(np.uint8)
    weights = 1 / np.maximum(np.bincount(labels, minlength=n_classes), 1)
    tries = math.ceil(math.sqrt(len(bins)))
    least = min(least_split, round(1 / weights.max()) + 1)
    seeds = np.random.SeedSequence(seed).generate_state(trees, np.uint64)

    def grow(first: int) -> list[np.ndarray]:
        nodes = np.empty((len(labels) + 1, 4), np.int32)
        return [
            nodes[: _grow(bins, labels, weights, tries, least, state, nodes)].copy()
            for state in seeds[first : first + _BATCH]
        ]

    grown = [tree for batch in thread_map(grow, range(0, trees, _BATCH)) for tree in batch]
    sizes = [len(tree) for tree in grown]
    roots, nodes = np.cumsum([0, *sizes[:-1]], dtype=np.int32), np.concatenate(grown)
    children = nodes[:, 2:] + np.repeat(roots, sizes)[:, None] * (nodes[:, 2:] >= 0)
    return Forest(
        roots, nodes[:, 0].astype(np.uint16), nodes[:, 1].astype(np.uint8), children, n_classes
    )


@inlined
def _below(limit: int, state: np.ndarray) -> Any:
    """A random integer below `limit`, from a linear congruential generator."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.intp(((state[0] >> np.uint64(32)) * np.uint64(limit)) >> np.uint64(32))


@kernel("i8(u1[:, ::1], u1[::1], f8[::1], i8, i8, u8, i4[:, ::1])")
def _grow(
    bins: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    tries: int,
    least: int,
    seed: int,
    nodes: np.ndarray,
) -> int:
    """Grow one tree into rows of (column, threshold, left, right), and return their number.

    A node's rows stay sorted by class, so that a split's counts are sums over runs of bytes.
    """
    features, size, classes = len(bins), len(labels), len(weights)
    state, order = empty(1, np.uint64), empty(features, np.uint32)
    rows, spare = empty(size, np.uint32), empty(size, np.uint32)
    values = empty(size, np.uint8)
    # A waiting node: its first row, its parent, its side, and its rows per class.
    waiting = zeros((size + 2, 3 + classes), np.int32)
    counts, lows = empty(classes, np.int32), empty((2, classes), np.int32)
    state[0], filled = seed, 0
    for column in range(features):
        order[column] = column
    for label in range(classes):
        for row in range(size):
            if labels[row] == label:
                rows[filled] = row
                filled += 1
                waiting[0, 3 + label] += 1
    count, top = 0, 1
    while top:
        top -= 1
        start, parent, side = waiting[top, 0], waiting[top, 1], waiting[top, 2]
        length, present, winner = 0, 0, 0
        for label in range(classes):
            counts[label] = waiting[top, 3 + label]
            length += counts[label]
            present += counts[label] > 0
            if counts[label] * weights[label] > counts[winner] * weights[winner]:
                winner = label
        best, best_column, best_threshold, tried = -1.0, 0, np.uint8(0), 0
        for drawn in range(features if present > 1 and length >= least else 0):
            pick = drawn + _below(features - drawn, state)
            order[drawn], order[pick] = order[pick], order[drawn]
            column = order[drawn]
            for i in range(length):
                values[i] = bins[column, rows[np.uint32(start + i)]]
            low, high = values[0], values[0]
            for i in range(length):
                low, high = min(low, values[i]), max(high, values[i])
            if low == high:
                continue
            threshold = np.uint8(low + _below(np.intp(high - low), state))
            left, right, left_squares, right_squares, first = 0.0, 0.0, 0.0, 0.0, 0
            for label in range(classes):
                below = 0
                for i in range(counts[label]):
                    below += values[np.uint32(first + i)] <= threshold
                first += counts[label]
                lows[0, label] = below
                a, b = below * weights[label], (counts[label] - below) * weights[label]
                left, right = left + a, right + b
                left_squares, right_squares = left_squares + a * a, right_squares + b * b
            purity = left_squares / left + right_squares / right  # Gini's, up to a constant
            if purity > best:
                best, best_column, best_threshold = purity, column, threshold
                for label in range(classes):
                    lows[1, label] = lows[0, label]
            tried += 1
            if tried == tries:
                break
        if best < 0:
            if count == 0:  # nothing to split on: one node, both of whose sides vote alike
                nodes[0, 0], nodes[0, 1], nodes[0, 2], nodes[0, 3] = 0, 0, -1 - winner, -1 - winner
                return 1
            nodes[parent, 2 + side] = -1 - winner
            continue
        nodes[count, 0], nodes[count, 1] = best_column, best_threshold
        if count:
            nodes[parent, 2 + side] = count
        kept, moved = 0, 0
        for i in range(length):
            row = rows[np.uint32(start + i)]
            goes_left = bins[best_column, row] <= best_threshold
            rows[np.uint32(start + kept)], spare[np.uint32(moved)] = row, row
            kept, moved = kept + goes_left, moved + 1 - goes_left
        for i in range(moved):
            rows[np.uint32(start + kept + i)] = spare[i]
        for child in range(2):
            waiting[top, 0], waiting[top, 1], waiting[top, 2] = start + child * kept, count, child
            for label in range(classes):
                waiting[top, 3 + label] = (
                    counts[label] - lows[1, label] if child else lows[1, label]
                )
            top += 1
        count += 1
    return _without_idle_splits(nodes, count, spare)


@inlined
def _without_idle_splits(nodes: np.ndarray, count: int, places: np.ndarray) -> int:
    """Replace each split whose sides vote alike by that vote, and count the nodes that are left."""
    for node in range(count - 1, -1, -1):
        for side in (2, 3):
            child = nodes[node, side]
            if child >= 0 and nodes[child, 2] == nodes[child, 3]:
                nodes[node, side] = nodes[child, 2]
    kept = 0
    for node in range(count):
        places[node] = kept
        kept += node == 0 or nodes[node, 2] != nodes[node, 3]
    for node in range(count):
        if node == 0 or nodes[node, 2] != nodes[node, 3]:
            for field in range(4):
                value = nodes[node, field]
                nodes[places[node], field] = (
                    np.int32(places[value]) if field > 1 and value >= 0 else value
                )
    return kept
