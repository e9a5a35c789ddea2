"""The kernel that sends pixels through a `Forest`.

A block of 16 x 32 pixels goes down the trees together, as a set of bits. The block's bins are first
turned into the sets of pixels up to each value of their upper and of their lower four bits. A
node's test is then three of those combined, whatever its threshold.

Neighbouring pixels are alike, so most nodes of a large tree get none of them. They are skipped
by bit masks, because a branch for each would be mispredicted too often.
"""

from typing import Any

import numpy as np

from pixelsieve._compiled.arrays import empty, zeros
from pixelsieve._compiled.bitset import (
    HALF,
    PIXELS,
    WORDS,
    filled,
    get,
    get_halves,
    has_any,
    lowest_bit,
    put,
    put_halves,
)
from pixelsieve._compiled.jit import Kernel, inlined, kernel

EARLY_EXIT = 10
"""A pixel on which this many first trees agree is settled: it gets the votes of the rest too."""

WIDTH, HEIGHT = HALF, PIXELS // HALF
UPPER, LOWER, SETS = 1, 17, 33
"""A column's sets: the empty one, 16 for its upper bits, and 16 for its lower ones."""

_GROUP = 32  # trees that are descended together
_BYTE = 0x0101010101010101  # times a byte, it gives a word of eight such


@inlined
def _tabulate(bits: np.ndarray, sets: np.ndarray, column: int) -> None:
    """Fill a column's sets from the eight vectors of its bins, which are overwritten.

    A transposition first gathers bit b of all pixels in vector b: bit r of its i-th byte stands for
    the i-th byte of vector r. With one more bit, "at most v" is "that bit is clear and at most v",
    and then "clear or at most v".
    """
    for turn in range(3):
        shift, mask = 1 << turn, (0x0F3355 >> 8 * turn & 255) * _BYTE
        for pair in range(4):
            low = pair + (pair & -shift)
            a, b = get(bits, low), get(bits, low + shift)
            swapped = (a >> shift ^ b) & mask
            put(bits, low, a ^ swapped << shift)
            put(bits, low + shift, b ^ swapped)
    for half in range(2):
        first = column * SETS + (UPPER if half else LOWER)
        put(sets, first, filled(-1))
        for bit in range(4):
            is_clear = get(bits, 4 * half + bit) ^ -1
            for value in range(first, first + (1 << bit)):
                below = get(sets, value)
                put(sets, value, is_clear & below)
                put(sets, value + (1 << bit), is_clear | below)


@inlined
def _low(pixels: Any, sets: np.ndarray, nodes: np.ndarray, node: Any) -> Any:
    """Those of the pixels that go to a node's first child."""
    upper, lower = nodes[node, 0], nodes[node, 1]
    return pixels & (get(sets, upper) | get(sets, upper + 1) & get(sets, lower))


@inlined
def _visit_all(
    nodes: np.ndarray, first: int, stop: int, sets: np.ndarray, places: np.ndarray, root: int
) -> None:
    """Pass the pixels at the place `root` through every node of one graph, and leave them empty."""
    for node in range(first, stop):
        index, place = np.uint64(node), root + node - first
        pixels = get(places, place)
        put(places, place, filled(0))
        low, left, right = _low(pixels, sets, nodes, index), nodes[index, 2], nodes[index, 3]
        put(places, left, get(places, left) | low)
        put(places, right, get(places, right) | pixels ^ low)


@inlined
def _visit_reached(
    nodes: np.ndarray,
    count: int,
    sets: np.ndarray,
    places: np.ndarray,
    queue: np.ndarray,
    targets: np.ndarray,
    marks: np.ndarray,
) -> None:
    """Pass the first `count` sets of the queue down their trees, level by level.

    The queue's halves hold this level and the next, and `targets` each entry's node or vote. Both
    children of a node are written. Those that got pixels have a bit in `marks`: in its first
    column if they are nodes, and in its second if they are votes.
    """
    start, end = 0, count
    marks[0, 0] = (1 << count) - 1
    while end > start:
        tail, going, voting = len(queue) // 2 - start, 0, 0
        for word in range(start >> 6, end + 63 >> 6):
            left = marks[np.uint64(word), 0]
            while left:
                entry, left = 64 * word + lowest_bit(left), left & left - 1
                node, pixels = np.uint64(targets[np.uint64(entry)]), get(queue, entry)
                low, first, second = _low(pixels, sets, nodes, node), nodes[node, 2], nodes[node, 3]
                put(queue, tail, low)
                put(queue, tail + 1, pixels ^ low)
                targets[np.uint64(tail)], targets[np.uint64(tail + 1)] = first, second
                reached, bit = has_any(low) + 2 * has_any(pixels ^ low), tail & 63
                votes = reached & nodes[node, 4]
                going, voting = going | (reached ^ votes) << bit, voting | votes << bit
                marks[np.uint64(tail >> 6), 0], marks[np.uint64(tail >> 6), 1] = going, voting
                tail += 2
                if bit == 62:
                    going, voting = 0, 0
        start, end = len(queue) // 2 - start, tail
        for word in range(start >> 6, end + 63 >> 6):
            left = marks[np.uint64(word), 1]
            while left:
                entry, left = 64 * word + lowest_bit(left), left & left - 1
                place = ~targets[np.uint64(entry)]
                put(places, place, get(places, place) | get(queue, entry))


@inlined
def _settle(places: np.ndarray, trees: int, classes: int) -> Any:
    """Give the pixels on which the first trees agree all other votes. Returns the rest."""
    voting = filled(-1)
    for label in range(classes):
        agreed = filled(-1)
        for tree in range(EARLY_EXIT):
            agreed = agreed & get(places, tree * classes + label)
        for tree in range(EARLY_EXIT, trees):
            put(places, tree * classes + label, agreed)
        voting = voting ^ agreed
    return voting


def _voter(are_trees: bool) -> Kernel:
    @kernel("void(u1[:, ::1], i8, i8[::1], i8[::1], i4[:, ::1], i8, u1[:, ::1])")
    def vote(
        bins: np.ndarray,
        width: int,
        used: np.ndarray,
        bounds: np.ndarray,
        nodes: np.ndarray,
        largest: int,
        votes: np.ndarray,
    ) -> None:
        """Count (classes, pixels) votes on (columns, pixels) bins, in rows of at least `WIDTH`.

        A block that would pass an edge is moved back, and votes on some pixels again.
        """
        (classes, size), trees = votes.shape, len(bounds) - 1
        root, words = trees * classes, min(largest, PIXELS) * _GROUP // 32
        bits, rows = empty((8, WORDS), np.uint64), empty(HEIGHT, np.int64)
        sets = zeros((len(used) * SETS, WORDS), np.uint64)
        places = zeros((root + largest, WORDS), np.uint64)
        queue, targets = empty((128 * words, WORDS), np.uint64), empty(128 * words, np.int32)
        marks = empty((2 * words, 2), np.int64)
        for top in range(0, size, HEIGHT * width):
            for left in range(0, width, WIDTH):
                for row in range(HEIGHT):
                    rows[row] = min(top + row * width + min(left, width - WIDTH), size - WIDTH)
                for column in range(len(used)):
                    at = used[column] * size
                    for row in range(8):
                        put(bits, row, get_halves(bins, at + rows[row], at + rows[row + 8]))
                    _tabulate(bits, sets, column)
                for place in range(root):
                    put(places, place, filled(0))
                first, stop, voting = 0, min(trees, EARLY_EXIT), filled(-1)
                while first < trees and has_any(voting):
                    if are_trees:
                        for tree in range(first, stop):
                            put(queue, tree - first, voting)
                            targets[tree - first] = bounds[tree]
                        _visit_reached(nodes, stop - first, sets, places, queue, targets, marks)
                    else:
                        for tree in range(first, stop):
                            put(places, root, voting)
                            _visit_all(nodes, bounds[tree], bounds[tree + 1], sets, places, root)
                    if stop == EARLY_EXIT < trees:
                        voting = _settle(places, trees, classes)
                    first, stop = stop, min(stop + _GROUP, trees)
                for label in range(classes):
                    for row in range(8):
                        count, at = filled(0), label * size
                        for tree in range(trees):
                            count = count + (get(places, tree * classes + label) >> row & _BYTE)
                        put_halves(votes, at + rows[row], at + rows[row + 8], count)

    return vote


vote_trees, vote_graphs = _voter(True), _voter(False)
"""Where nodes share children, as rules do, skipping would visit them again for each parent."""
