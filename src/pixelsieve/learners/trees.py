"""Extremely randomised trees (Geurts, Ernst and Wehenkel, 2006), grown on binned features."""

import math
from typing import Any

import numpy as np

from pixelsieve._compiled.arrays import empty, zeros
from pixelsieve._compiled.jit import inlined, kernel
from pixelsieve._compiled.threads import thread_map
from pixelsieve.learners.forest import Forest

TREES = 26
"""The number of trees in the default forest."""

_LEAST_SPLIT = 12  # a node with fewer rows is not split
_BATCH = 6  # the trees that a thread grows in one job

# Knuth's linear congruential generator.
_MULTIPLIER = 6364136223846793005
_INCREMENT = 1442695040888963407


def grow_trees(
    bins: np.ndarray,
    labels: np.ndarray,
    n_classes: int,
    seed: int,
    trees: int = TREES,
    least_split: int = _LEAST_SPLIT,
) -> Forest:
    """Grow a forest of extremely randomised trees, in which every class weighs the same.

    Parameters
    ----------
    bins
        A uint8 table of (features, rows).
    labels
        Each row's class, from 0 to ``n_classes - 1``.
    least_split
        A node with fewer rows is not split, unless a whole class is smaller.
    """
    bins = np.ascontiguousarray(bins)
    labels = labels.astype(np.uint8)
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
    roots = np.cumsum([0, *sizes[:-1]], dtype=np.int32)
    nodes = np.concatenate(grown)
    children = nodes[:, 2:]  # numbered within each tree so far
    children = np.where(children >= 0, children + np.repeat(roots, sizes)[:, None], children)
    columns = nodes[:, 0].astype(np.uint16)
    thresholds = nodes[:, 1].astype(np.uint8)
    return Forest(roots, columns, thresholds, children, n_classes)


@inlined
def _random_below(limit: int, state: np.ndarray) -> Any:
    """Draw a random integer from 0 to ``limit - 1``, and advance the generator's `state`."""
    state[0] = state[0] * np.uint64(_MULTIPLIER) + np.uint64(_INCREMENT)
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
    """Grow one extremely randomised tree, write it to `nodes`, and return its number of nodes.

    A node is (feature, threshold, left child, right child). It takes the best of `tries` random
    splits, if it has `least` training pixels or more. Each pixel counts with its class's weight. A
    node's pixels stay sorted by class, so that a split's counts are sums over runs of bytes.
    """
    features = len(bins)
    size = len(labels)
    classes = len(weights)
    state = empty(1, np.uint64)
    order = empty(features, np.uint32)
    rows, spare = empty(size, np.uint32), empty(size, np.uint32)
    values = empty(size, np.uint8)
    # A waiting node: its first row, its parent, its side, and its rows per class.
    waiting = zeros((size + 2, 3 + classes), np.int32)
    counts = empty(classes, np.int32)
    # Each class's rows left of a split: for the split at hand, and for the best one.
    lows = empty((2, classes), np.int32)
    state[0] = seed
    filled = 0
    for column in range(features):
        order[column] = column
    for label in range(classes):
        for row in range(size):
            if labels[row] == label:
                rows[filled] = row
                filled += 1
                waiting[0, 3 + label] += 1
    n_nodes = 0
    n_waiting = 1
    while n_waiting:
        n_waiting -= 1
        start = waiting[n_waiting, 0]
        parent = waiting[n_waiting, 1]
        side = waiting[n_waiting, 2]
        length = 0
        n_present = 0
        winner = 0
        for label in range(classes):
            counts[label] = waiting[n_waiting, 3 + label]
            length += counts[label]
            n_present += counts[label] > 0
            if counts[label] * weights[label] > counts[winner] * weights[winner]:
                winner = label
        best = -1.0
        best_column = 0
        best_threshold = np.uint8(0)
        tried = 0
        # Try random columns, each with a random threshold, unless the node is pure or small.
        for drawn in range(features if n_present > 1 and length >= least else 0):
            pick = drawn + _random_below(features - drawn, state)
            order[drawn], order[pick] = order[pick], order[drawn]
            column = order[drawn]
            for i in range(length):
                values[i] = bins[column, rows[np.uint32(start + i)]]
            low, high = values[0], values[0]
            for i in range(length):
                low = min(low, values[i])
                high = max(high, values[i])
            if low == high:
                continue
            threshold = np.uint8(low + _random_below(np.intp(high - low), state))
            left = 0.0
            right = 0.0
            left_squares = 0.0
            right_squares = 0.0
            first = 0
            for label in range(classes):
                below = 0
                for i in range(counts[label]):
                    below += values[np.uint32(first + i)] <= threshold
                first += counts[label]
                lows[0, label] = below
                on_left = below * weights[label]
                on_right = (counts[label] - below) * weights[label]
                left, right = left + on_left, right + on_right
                left_squares = left_squares + on_left * on_left
                right_squares = right_squares + on_right * on_right
            purity = left_squares / left + right_squares / right  # Gini's, up to a constant
            if purity > best:
                best, best_column, best_threshold = purity, column, threshold
                for label in range(classes):
                    lows[1, label] = lows[0, label]
            tried += 1
            if tried == tries:
                break
        if best < 0:  # there is no split, so the node is a vote
            if n_nodes == 0:  # nothing to split on: one node, both of whose sides vote alike
                nodes[0, 0], nodes[0, 1], nodes[0, 2], nodes[0, 3] = 0, 0, -1 - winner, -1 - winner
                return 1
            nodes[parent, 2 + side] = -1 - winner
            continue
        nodes[n_nodes, 0], nodes[n_nodes, 1] = best_column, best_threshold
        if n_nodes:
            nodes[parent, 2 + side] = n_nodes
        # Move the left child's rows before the right child's, and let both children wait.
        kept, moved = 0, 0
        for i in range(length):
            row = rows[np.uint32(start + i)]
            goes_left = bins[best_column, row] <= best_threshold
            rows[np.uint32(start + kept)], spare[np.uint32(moved)] = row, row
            kept = kept + goes_left
            moved = moved + 1 - goes_left
        for i in range(moved):
            rows[np.uint32(start + kept + i)] = spare[i]
        for child in range(2):
            waiting[n_waiting, 0] = start + child * kept
            waiting[n_waiting, 1] = n_nodes
            waiting[n_waiting, 2] = child
            for label in range(classes):
                waiting[n_waiting, 3 + label] = (
                    counts[label] - lows[1, label] if child else lows[1, label]
                )
            n_waiting += 1
        n_nodes += 1
    return _drop_useless_splits(nodes, n_nodes, spare)


@inlined
def _drop_useless_splits(nodes: np.ndarray, count: int, places: np.ndarray) -> int:
    """Prune a decision tree: a split whose two sides give the same class becomes a leaf.

    The other nodes move up in `nodes`, and their number is returned. `places` is scratch space.
    """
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
