"""The flat form that trees and rules share, and the kernel that sends pixels through it.

A block of 8 x 8 pixels goes down a tree together, as a 64-bit mask: a node costs one vector
compare, and only branches that hold a pixel are followed.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pixelsieve.parallel import helper, kernel
from pixelsieve.simd import MASK_BITS, add_where, at_most, copy_eight

MAX_TREES = 255
JURY = 10
"""A pixel on which this many first trees agree is settled: it gets the votes of the rest too."""

_SIDE = 8
_SPARE_SLOTS = 64
_COLUMN, _THRESHOLD, _TARGET, _SLOT, _INNER = 0, 1, 2, 4, 6  # the last three: one for each child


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

    def scores(self, codes: np.ndarray) -> np.ndarray:
        """Count votes: from uint8 (columns, height, width) to uint8 (classes, height, width)."""
        votes = np.empty((self.n_classes, *codes.shape[1:]), np.uint8)
        roots = self.roots.astype(np.uint32)
        _vote(np.ascontiguousarray(codes), self._nodes, roots, votes)
        return votes

    @cached_property
    def _nodes(self) -> np.ndarray:
        """A leaf's slot collects the pixels of its tree and class.

        Inner children get spare slots, so that the kernel need not branch: many, so that
        successive nodes do not wait for each other's writes.
        """
        inner = self.children >= 0
        tree = np.searchsorted(self.roots, np.arange(len(inner)), side="right")[:, None] - 1
        spare = len(self.roots) * self.n_classes + self.children % _SPARE_SLOTS
        slots = np.where(inner, spare, tree * self.n_classes - 1 - self.children)
        fields = [self.columns, self.thresholds, self.children * inner, slots, inner]
        return np.column_stack(fields).astype(np.uint32)


@helper
def _descend(
    block: np.ndarray,
    nodes: np.ndarray,
    roots: np.ndarray,
    first: int,
    stop: int,
    pixels: np.uint64,
    queue: np.ndarray,
    slots: np.ndarray,
) -> None:
    """Send the pixels of a mask down some trees, breadth first and without branching."""
    wrap, head, tail = np.uint64(queue.shape[1] - 1), np.uint64(0), np.uint64(stop - first)
    for tree in range(first, stop):
        queue[0, tree - first], queue[1, tree - first] = roots[tree], pixels
    while head != tail:
        node, mask = queue[0, head & wrap], queue[1, head & wrap]
        head += np.uint64(1)
        low = mask & at_most(block, (nodes[node, _COLUMN], 0), np.uint8(nodes[node, _THRESHOLD]))
        for side in range(2):
            part = mask ^ low if side else low
            slots[nodes[node, _SLOT + side]] |= part
            queue[0, tail & wrap], queue[1, tail & wrap] = nodes[node, _TARGET + side], part
            tail += np.uint64(nodes[node, _INNER + side]) & np.uint64(part != 0)


@helper
def _tally(slots: np.ndarray, first: int, stop: int, counts: np.ndarray) -> None:
    """Turn the slots of some trees into votes, and empty them."""
    stride = len(counts)
    for label in range(len(counts)):
        for tree in range(first, stop):
            add_where(counts, (label, 0), slots[tree * stride + label], np.uint8(1))
            slots[tree * stride + label] = 0


@kernel("void(u1[:, :, ::1], u4[:, ::1], u4[::1], u1[:, :, ::1])")
def _vote(codes: np.ndarray, nodes: np.ndarray, roots: np.ndarray, votes: np.ndarray) -> None:
    (classes, height, width), trees = votes.shape, len(roots)
    jury, everyone = min(JURY, trees), ~np.uint64(0)
    capacity = 2 * MASK_BITS  # a power of two above the most entries that can wait at once
    while capacity <= MASK_BITS * trees:
        capacity *= 2
    queue = np.empty((2, capacity), np.uint64)
    slots = np.zeros(trees * classes + _SPARE_SLOTS, np.uint64)
    block = np.zeros((len(codes), MASK_BITS), np.uint8)
    counts = np.empty((classes, MASK_BITS), np.uint8)
    for top in range(0, height, _SIDE):
        for left in range(0, width, _SIDE):
            rows, columns = min(_SIDE, height - top), min(_SIDE, width - left)
            _gather(codes, top, left, rows, columns, block)
            counts[:] = 0
            _descend(block, nodes, roots, 0, jury, everyone, queue, slots)
            _tally(slots, 0, jury, counts)
            undecided = everyone
            for label in range(classes):
                unanimous = ~at_most(counts, (label, 0), np.uint8(jury - 1))
                add_where(counts, (label, 0), unanimous, np.uint8(trees - jury))
                undecided &= ~unanimous
            if undecided:
                _descend(block, nodes, roots, jury, trees, undecided, queue, slots)
                _tally(slots, jury, trees, counts)
            _scatter(counts, top, left, rows, columns, votes)


@helper
def _gather(
    planes: np.ndarray, top: int, left: int, rows: int, columns: int, block: np.ndarray
) -> None:
    for plane in range(len(planes)):
        for y in range(rows):
            if columns == _SIDE:
                copy_eight(planes, (plane, top + y, left), block, (plane, y * _SIDE))
            else:
                for x in range(columns):
                    block[plane, y * _SIDE + x] = planes[plane, top + y, left + x]


@helper
def _scatter(
    block: np.ndarray, top: int, left: int, rows: int, columns: int, planes: np.ndarray
) -> None:
    for plane in range(len(planes)):
        for y in range(rows):
            if columns == _SIDE:
                copy_eight(block, (plane, y * _SIDE), planes, (plane, top + y, left))
            else:
                for x in range(columns):
                    planes[plane, top + y, left + x] = block[plane, y * _SIDE + x]
