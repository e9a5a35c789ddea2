"""Count the pixels and the connected objects of each class, one block at a time.

A block is cut into runs of equal pixels along X, so the work follows the outlines and not the
area. Objects that meet across blocks are merged afterwards, from the blocks' faces alone.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pixelsieve._compiled.jit import helper, kernel
from pixelsieve.image.boxes import Triple

# The 13 of a block's 26 neighbours that come before it in C order.
_EARLIER = [step for step in itertools.product((-1, 0, 1), repeat=3) if step < (0, 0, 0)]


class _Runs(NamedTuple):
    """An array as runs: where each starts in C order, and its value."""

    shape: tuple[int, ...]
    starts: np.ndarray
    values: np.ndarray

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts, append=np.prod(self.shape))

    def array(self) -> np.ndarray:
        return np.repeat(self.values, self.lengths).reshape(self.shape)

    def face(self, axis: int, last: bool) -> np.ndarray:
        """The first or last layer along an axis."""
        grid = [np.arange(size) for size in self.shape]
        grid[axis] = grid[axis][-1:] if last else grid[axis][:1]
        flat = np.ravel_multi_index(np.ix_(*grid), self.shape)
        return np.asarray(self.values[np.searchsorted(self.starts, flat, "right") - 1])


def _runs(array: np.ndarray) -> _Runs:
    flat = array.ravel()
    begins = np.empty(flat.size, bool)
    np.not_equal(flat[1:], flat[:-1], out=begins[1:])
    begins[:: array.shape[-1]] = True
    starts = np.flatnonzero(begins).astype(np.int64, copy=False)
    return _Runs(array.shape, starts, flat[starts])


class ObjectCounter:
    """Takes the ZYX blocks of one volume in C order. Pixels that share a corner are connected.

    Parameters
    ----------
    ids
        The classes, in ascending order. Other values are not counted.
    grid
        The number of blocks along Z, Y and X.

    Examples
    --------
    >>> counter = ObjectCounter(np.array([1, 2]), (1, 1, 2))
    >>> counter.add((0, 0, 0), np.array([[[1, 0, 1]]]))
    >>> counter.add((0, 0, 1), np.array([[[1, 2, 2]]]))
    >>> counter.pixels.tolist(), counter.objects().tolist()
    ([3, 2], [2, 1])
    """

    def __init__(self, ids: np.ndarray, grid: Triple) -> None:
        self.pixels = np.zeros(len(ids), np.int64)
        self._ids, self._grid = ids, grid
        self._pieces = np.zeros(len(ids), np.int64)
        self._runs_seen = 0
        self._faces: dict[tuple[tuple[int, ...], int], _Runs] = {}
        self._links = [np.empty((0, 2), np.int64)]

    def add(self, place: Triple, block: np.ndarray) -> None:
        """Count the block at a place in the grid."""
        runs, count = _runs(block), len(self._ids)
        classes = np.searchsorted(self._ids, runs.values).clip(max=count - 1).astype(np.int64)
        classes[self._ids[classes] != runs.values] = count
        roots = _roots(runs.starts, classes, count, *block.shape)
        is_root = roots == np.arange(len(roots))
        self._pieces += np.bincount(classes[is_root], minlength=count + 1)[:count]
        self.pixels += np.bincount(classes, runs.lengths, count + 1)[:count].astype(np.int64)
        # A piece's name is unique in the volume, and its remainder is the class.
        names = np.where(classes < count, (roots + self._runs_seen) * count + classes, -1)
        self._runs_seen += len(roots)
        self._link(place, runs._replace(values=names))

    def objects(self) -> np.ndarray:
        """The number of objects of each class."""
        links, count = np.concatenate(self._links), len(self._ids)
        names, ends = np.unique(links, return_inverse=True)
        merged = _merged(np.ascontiguousarray(ends.reshape(-1, 2), np.int64), len(names))
        return self._pieces - np.bincount(names[merged] % count, minlength=count)

    def _link(self, place: Triple, pieces: _Runs) -> None:
        first = {axis: pieces.face(axis, last=False) for axis in range(3) if place[axis]}
        for step in _EARLIER:
            axis = step.index(-1)
            theirs = self._faces.get((tuple(np.add(place, step).tolist()), axis))
            if theirs is not None:
                self._links.append(_touching(first[axis], theirs.array(), step, len(self._ids)))
        self._faces = {key: face for key, face in self._faces.items() if key[0][0] >= place[0] - 1}
        for axis in range(3):
            if place[axis] + 1 < self._grid[axis]:
                self._faces[place, axis] = _runs(pieces.face(axis, last=True))


def _touching(
    mine: np.ndarray, theirs: np.ndarray, step: tuple[int, ...], count: int
) -> np.ndarray:
    """The pairs of pieces of one class that touch where a block meets its neighbour at `step`."""
    pairs = []
    for own, other in _shifts(step):
        a, b = mine[own].ravel(), theirs[other].ravel()
        fresh = np.ones(len(a), bool)
        fresh[1:] = (a[1:] != a[:-1]) | (b[1:] != b[:-1])
        a, b = a[fresh], b[fresh]
        pairs.append(np.stack([a, b], 1)[(a >= 0) & (b >= 0) & (a % count == b % count)])
    found = np.concatenate(pairs)
    found = found[np.lexsort(found.T)]
    return np.asarray(found[np.diff(found, axis=0, prepend=-1).any(axis=1)])


def _shifts(step: tuple[int, ...]) -> Iterator[tuple[tuple[slice, ...], ...]]:
    first, last, every = slice(1), slice(-1, None), slice(None)
    along = [(every, every), (slice(1, None), slice(-1)), (slice(-1), slice(1, None))]
    choices = {-1: [(first, last)], 0: along, 1: [(last, first)]}
    for choice in itertools.product(*(choices[direction] for direction in step)):
        yield tuple(zip(*choice, strict=True))


@helper
def _find(parents: np.ndarray, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@helper
def _union(parents: np.ndarray, a: int, b: int) -> None:
    a, b = _find(parents, a), _find(parents, b)
    parents[max(a, b)] = min(a, b)


@kernel("b1[::1](i8[:, ::1], i8)")
def _merged(links: np.ndarray, count: int) -> np.ndarray:
    """For each node, whether it was merged into another one by the links."""
    parents = np.arange(count)
    for link in range(len(links)):
        _union(parents, links[link, 0], links[link, 1])
    return np.asarray(parents != np.arange(count))


@kernel("i8[::1](i8[::1], i8[::1], i8, i8, i8, i8)")
def _roots(
    starts: np.ndarray, classes: np.ndarray, ignored: int, depth: int, height: int, width: int
) -> np.ndarray:
    """For each run, the first run of its object."""
    count, size = len(starts), depth * height * width
    parents = np.arange(count)
    for back_z, back_y in ((0, 1), (1, 1), (1, 0), (1, -1)):
        if back_z >= depth:
            break
        shift, other, row_start, y = (back_z * height + back_y) * width, 0, 0, 0
        for run in range(count):
            if starts[run] >= row_start + width:
                row_start, y = row_start + width, (y + 1) % height
            if classes[run] == ignored or row_start < shift or not 0 <= y - back_y < height:
                continue
            stop = starts[run + 1] if run + 1 < count else size
            low = max(starts[run] - 1, row_start) - shift
            high = min(stop + 1, row_start + width) - shift
            while starts[other + 1] <= low:
                other += 1
            neighbour = other
            while starts[neighbour] < high:
                if classes[neighbour] == classes[run]:
                    _union(parents, run, neighbour)
                neighbour += 1
    for run in range(count):
        parents[run] = parents[parents[run]]
    return parents
