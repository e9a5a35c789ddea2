"""The kernel that sends pixels through a `Forest`.

A block of 16 x 32 pixels goes down the trees together. A set of its pixels is a vector with one bit
for each pixel. For each column, the kernel first makes the sets of pixels whose bin has at most a
given value in its upper four bits, and likewise in its lower four. A node's test is then three of
those sets combined, whatever its threshold.

A place is a row of the array `places`. It holds the set of pixels for which one tree votes for one
class, or the set that waits at one node.

Neighbouring pixels are alike, so most nodes of a large tree get none of them. They are skipped by
bit masks, because a branch for each would be mispredicted too often.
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
"""If this many first trees agree on a pixel, the others are not asked, and count as agreeing."""

WIDTH = HALF
HEIGHT = PIXELS // HALF
"""The size of a block, in pixels."""

# A column has 33 sets of pixels: the empty one, 16 for its upper bits, and 16 for its lower ones.
UPPER = 1
LOWER = 17
SETS = 33

_GROUP = 32  # trees that are descended together
_BYTE = 0x0101010101010101  # a byte times this is a word with that byte eight times
_SWAP_MASKS = 0x0F3355  # a byte for each turn of the transposition: the bits that change places


@inlined
def _tabulate(bits: np.ndarray, sets: np.ndarray, column: int) -> None:
    """Fill `sets` with bit masks of a block's pixels, for quick threshold tests on one feature.

    `bits` holds the pixels' uint8 values, as eight vectors. Each mask marks the pixels whose upper,
    or lower, four bits are at most some v.

    A transposition first gathers bit b of all pixels in vector b, which overwrites `bits`. Bit r of
    its i-th byte then stands for the i-th byte of vector r. With each further bit, "at most v"
    gives two masks: "the new bit is 0 and at most v", and "the new bit is 0 or at most v".
    """
    for turn in range(3):
        shift = 1 << turn
        mask = (_SWAP_MASKS >> 8 * turn & 255) * _BYTE
        for pair in range(4):
            low = pair + (pair & -shift)
            a = get(bits, low)
            b = get(bits, low + shift)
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
def _at_most_threshold(pixels: Any, sets: np.ndarray, nodes: np.ndarray, node: Any) -> Any:
    """Return the bit mask of those `pixels` whose feature is at most a tree node's threshold."""
    upper, lower = nodes[node, 0], nodes[node, 1]
    return pixels & (get(sets, upper) | get(sets, upper + 1) & get(sets, lower))


@inlined
def _visit_all(
    nodes: np.ndarray, first: int, stop: int, sets: np.ndarray, places: np.ndarray, root: int
) -> None:
    """Send a block of pixels through the nodes `first` to `stop` of one decision graph.

    `places` holds a bit mask of pixels for each node and for each class's vote. The pixels start in
    ``places[root]``, and end in the votes' masks. The nodes' masks are left empty.
    """
    for node in range(first, stop):
        index = np.uint64(node)
        place = root + node - first
        pixels = get(places, place)
        put(places, place, filled(0))
        low = _at_most_threshold(pixels, sets, nodes, index)
        left = nodes[index, 2]
        right = nodes[index, 3]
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
    """Send `count` bit masks of pixels down their decision trees, into vote masks in `places`.

    It goes level by level, and visits only the nodes that pixels reach. The two halves of `queue`
    hold the masks of this level and the next, and `targets` holds each mask's node or vote. Both
    children of a node are written. Those that got pixels have a bit in `marks`: in its first column
    if they are nodes, and in its second if they are votes.
    """
    start, end = 0, count
    marks[0, 0] = (1 << count) - 1
    while end > start:
        tail = len(queue) // 2 - start
        node_marks = 0
        vote_marks = 0
        for word in range(start >> 6, end + 63 >> 6):
            pending = marks[np.uint64(word), 0]
            while pending:
                entry = 64 * word + lowest_bit(pending)
                pending = pending & pending - 1  # clears that bit
                node = np.uint64(targets[np.uint64(entry)])
                pixels = get(queue, entry)
                low = _at_most_threshold(pixels, sets, nodes, node)
                first = nodes[node, 2]
                second = nodes[node, 3]
                put(queue, tail, low)
                put(queue, tail + 1, pixels ^ low)
                targets[np.uint64(tail)], targets[np.uint64(tail + 1)] = first, second
                reached = has_any(low) + 2 * has_any(pixels ^ low)
                bit = tail & 63
                votes = reached & nodes[node, 4]
                node_marks = node_marks | (reached ^ votes) << bit
                vote_marks = vote_marks | votes << bit
                marks[np.uint64(tail >> 6), 0], marks[np.uint64(tail >> 6), 1] = (
                    node_marks,
                    vote_marks,
                )
                tail += 2
                if bit == 62:  # this word of marks is full
                    node_marks, vote_marks = 0, 0
        start = len(queue) // 2 - start
        end = tail
        for word in range(start >> 6, end + 63 >> 6):
            pending = marks[np.uint64(word), 1]
            while pending:
                entry = 64 * word + lowest_bit(pending)
                pending = pending & pending - 1
                place = ~targets[np.uint64(entry)]
                put(places, place, get(places, place) | get(queue, entry))


@inlined
def _settle(places: np.ndarray, trees: int, classes: int) -> Any:
    """Fill in the later trees' votes for the pixels on which the first `EARLY_EXIT` trees agree.

    Return the set of the other pixels, on which the later trees still have to vote.
    """
    undecided = filled(-1)
    for label in range(classes):
        agreed = filled(-1)
        for tree in range(EARLY_EXIT):
            agreed = agreed & get(places, tree * classes + label)
        for tree in range(EARLY_EXIT, trees):
            put(places, tree * classes + label, agreed)
        undecided = undecided ^ agreed
    return undecided


def _voter(are_trees: bool) -> Kernel:
    """Compile the count of a forest's votes per pixel: for trees, or graphs with shared nodes."""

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
        """Write each class's number of votes to (classes, pixels) `votes`.

        `bins` is (columns, pixels): an image whose rows have `width` pixels, at least `WIDTH`. The
        next four arguments are `Forest._kernel_tables`. A block that would pass an edge is moved
        back, and votes on some pixels again.
        """
        classes, size = votes.shape
        trees = len(bounds) - 1
        root = trees * classes
        words = min(largest, PIXELS) * _GROUP // 32
        bits = empty((8, WORDS), np.uint64)
        rows = empty(HEIGHT, np.int64)
        sets = zeros((len(used) * SETS, WORDS), np.uint64)
        places = zeros((root + largest, WORDS), np.uint64)
        queue = empty((128 * words, WORDS), np.uint64)
        targets = empty(128 * words, np.int32)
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
                first = 0
                stop = min(trees, EARLY_EXIT)
                undecided = filled(-1)
                while first < trees and has_any(undecided):
                    if are_trees:
                        for tree in range(first, stop):
                            put(queue, tree - first, undecided)
                            targets[tree - first] = bounds[tree]
                        _visit_reached(nodes, stop - first, sets, places, queue, targets, marks)
                    else:
                        for tree in range(first, stop):
                            put(places, root, undecided)
                            _visit_all(nodes, bounds[tree], bounds[tree + 1], sets, places, root)
                    if stop == EARLY_EXIT < trees:
                        undecided = _settle(places, trees, classes)
                    first = stop
                    stop = min(stop + _GROUP, trees)
                for label in range(classes):
                    for row in range(8):
                        count = filled(0)
                        at = label * size
                        for tree in range(trees):
                            count = count + (get(places, tree * classes + label) >> row & _BYTE)
                        put_halves(votes, at + rows[row], at + rows[row + 8], count)

    return vote


vote_trees, vote_graphs = _voter(True), _voter(False)
"""`vote_graphs` skips no nodes: one that several rules share would be visited once for each."""
