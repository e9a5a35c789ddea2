"""The flat form that trees and rules share, and the kernel that sends pixels through it.

A run of 512 pixels goes down a tree together, as a set of bits. The run's bins are first turned
into the sets of pixels up to each value of their upper and of their lower four bits. A node's test
is then three of those combined, whatever its threshold. Every node is visited: skipping the empty
ones costs more in mispredicted branches than it saves.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pixelsieve._compiled.bitset import PIXELS, WORD, WORDS, add_where, at_most, get, is_empty, put
from pixelsieve._compiled.jit import helper, kernel

MAX_TREES = 255
EARLY_EXIT = 10
"""A pixel on which this many first trees agree is settled: it gets the votes of the rest too."""

# A column's sets: the empty one, 16 for its upper bits, and 16 for its lower ones.
_NOBODY, _UPPER, _LOWER, _SETS = 0, 1, 17, 33


@dataclass(frozen=True, eq=False)
class Forest:
    """Decision graphs over uint8 columns, each of which gives one vote to one class.

    Node i sends a pixel to ``children[i, 0]`` if its code in ``columns[i]`` is at most
    ``thresholds[i]``, else to ``children[i, 1]``. A child c >= 0 is a later node, and c < 0 is a
    vote for class ``-1 - c``. A graph's nodes run from its root to the next root. Several nodes
    may share a child, which is how a rule falls through to the next.
    """

    roots: np.ndarray
    columns: np.ndarray
    thresholds: np.ndarray
    children: np.ndarray
    n_classes: int

    def check(self, n_columns: int) -> None:
        """Raise ValueError unless the kernel can follow every index safely, and to an end."""
        count, roots = len(self.columns), self.roots
        arrays = (roots, self.columns, self.thresholds, self.children)
        shapes = [(len(roots),), (count,), (count,), (count, 2)]
        if any(a.dtype.kind not in "iu" for a in arrays) or [a.shape for a in arrays] != shapes:
            raise ValueError("the trees' arrays have the wrong types or shapes")
        sizes: np.ndarray = np.diff(roots.astype(np.int64), append=count)
        if not 0 < len(roots) <= MAX_TREES or roots[0] != 0 or (sizes <= 0).any():
            raise ValueError("the trees' roots are out of range")
        if ((self.columns < 0) | (self.columns >= n_columns)).any():
            raise ValueError("a tree tests a feature that is not there")
        ends = np.repeat(np.cumsum(sizes), sizes)[:, None]
        later = (self.children > np.arange(count)[:, None]) & (self.children < ends)
        if not (later | ((self.children < 0) & (self.children >= -self.n_classes))).all():
            raise ValueError("a tree's nodes are out of range or in a cycle")

    def scores(self, bins: np.ndarray) -> np.ndarray:
        """Count votes: from uint8 (columns, height, width) to uint8 (classes, height, width)."""
        if len(bins) <= self._last_column:
            raise ValueError(f"expected {self._last_column + 1} features, not {len(bins)}")
        votes = np.empty((self.n_classes, bins[0].size), np.uint8)
        pixels = np.ascontiguousarray(bins).reshape(len(bins), -1)
        _vote(pixels, *self._program, votes)
        return votes.reshape(self.n_classes, *bins.shape[1:])

    @cached_property
    def _last_column(self) -> int:
        return int(self.columns.max())

    @cached_property
    def _program(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The columns in use, where each tree starts and the last ends, and the nodes.

        A node names two sets, and a place for each child's pixels. The places are the classes,
        then the nodes of the tree at hand. Those go level by level, so that one need not wait for
        the one before.
        """
        used, columns = np.unique(self.columns, return_inverse=True)
        bounds = np.append(self.roots, len(columns)).astype(np.int64)
        first = np.repeat(bounds[:-1], np.diff(bounds))[:, None]
        children, thresholds = self.children.astype(np.int64), self.thresholds.astype(np.uint8)
        order = np.lexsort([_depths(children), first[:, 0]])
        moved = np.argsort(order)[children.clip(0)]
        places = np.where(children < 0, -1 - children, moved - first + self.n_classes)
        sets = [columns * _SETS + thresholds // 16, columns * _SETS + _LOWER + thresholds % 16]
        nodes = WORDS * np.column_stack([*sets, places])[order]
        return used.astype(np.int64), bounds, nodes.astype(np.uint32)


@kernel("i8[::1](i8[:, :])")
def _depths(children: np.ndarray) -> np.ndarray:
    depths = np.zeros(len(children), np.int64)
    for node in range(len(children)):
        for child in (children[node, 0], children[node, 1]):
            if child >= 0:
                depths[child] = max(depths[child], depths[node] + 1)
    return depths


@helper
def _aligned(size: int) -> np.ndarray:
    """Zeroed words that start on a cache line."""
    words = np.zeros(size + WORDS, np.uint64)
    return words[-np.intp(words.ctypes.data // 8) % WORDS :]


@helper
def _tabulate(run: np.ndarray, sets: np.ndarray, clear: np.ndarray) -> None:
    """Fill the sets of each column, from its (columns, PIXELS) bins. `clear` is scratch space,
    whose ninth row is full.

    With one more bit, "at most v" is "that bit is clear and at most v", then "clear or at most v".
    """
    everyone = get(clear, (8, 0))
    for column in range(len(run)):
        for word in range(WORDS):
            for bit in range(8):
                clear[bit, word] = at_most(
                    run, (column, word * WORD), np.uint8(1 << bit), np.uint8(0)
                )
        for first, lowest in ((_LOWER, 0), (_UPPER, 4)):
            base = (column * _SETS + first) * WORDS
            put(sets, (base,), everyone)
            for bit in range(4):
                is_clear = get(clear, (lowest + bit, 0))
                for value in range(1 << bit):
                    below = get(sets, (base + value * WORDS,))
                    put(sets, (base + value * WORDS,), is_clear & below)
                    put(sets, (base + (value + (1 << bit)) * WORDS,), is_clear | below)


@helper
def _descend(
    nodes: np.ndarray,
    first: int,
    stop: int,
    sets: np.ndarray,
    places: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Pass the pixels at a tree's root on to its leaves, and count them. All places end empty."""
    nobody, place = get(sets, (_NOBODY,)), (len(counts) - 1) * WORDS
    for node in range(np.uint64(first), np.uint64(stop)):
        place += WORDS
        pixels = get(places, (place,))
        put(places, (place,), nobody)
        upper, lower, left, right = nodes[node, 0], nodes[node, 1], nodes[node, 2], nodes[node, 3]
        low = pixels & (get(sets, (upper,)) | get(sets, (upper + WORDS,)) & get(sets, (lower,)))
        put(places, (left,), get(places, (left,)) | low)
        put(places, (right,), get(places, (right,)) | pixels ^ low)
    for label in range(len(counts)):
        for word in range(WORDS):
            add_where(counts, (label, word * WORD), places[label * WORDS + word], np.uint8(1))
        put(places, (label * WORDS,), nobody)


@kernel("void(u1[:, ::1], i8[::1], i8[::1], u4[:, ::1], u1[:, ::1])")
def _vote(
    bins: np.ndarray, used: np.ndarray, bounds: np.ndarray, nodes: np.ndarray, votes: np.ndarray
) -> None:
    (classes, size), trees, largest = votes.shape, len(bounds) - 1, 0
    for tree in range(trees):
        largest = max(largest, bounds[tree + 1] - bounds[tree])
    run, counts = np.zeros((len(used), PIXELS), np.uint8), np.empty((classes, PIXELS), np.uint8)
    sets, places = _aligned(len(used) * _SETS * WORDS), _aligned((classes + largest) * WORDS)
    voting, clear = np.empty(WORDS, np.uint64), np.full((9, WORDS), ~np.uint64(0))
    for start in range(0, size, PIXELS):
        for column in range(len(used)):
            _copy(bins[used[column], start:], run[column])
        _tabulate(run, sets, clear)
        counts[:], voting[:] = 0, ~np.uint64(0)
        for tree in range(trees):
            if tree == EARLY_EXIT:
                _settle(counts, trees, voting)
                if is_empty(get(voting, (0,))):
                    break
            put(places, (classes * WORDS,), get(voting, (0,)))
            _descend(nodes, bounds[tree], bounds[tree + 1], sets, places, counts)
        for label in range(classes):
            _copy(counts[label], votes[label, start:])


@helper
def _settle(counts: np.ndarray, trees: int, voting: np.ndarray) -> None:
    """Give the pixels on which the jury agrees all the other votes, and take them out."""
    for label in range(len(counts)):
        for word in range(WORDS):
            disputed = at_most(
                counts, (label, word * WORD), np.uint8(255), np.uint8(EARLY_EXIT - 1)
            )
            add_where(counts, (label, word * WORD), ~disputed, np.uint8(trees - EARLY_EXIT))
            voting[word] &= disputed


@helper
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for i in range(min(len(source), len(target))):
        target[i] = source[i]
