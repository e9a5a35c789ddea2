"""Connected parts of an array that is read in blocks: label each block, then join the pieces.

A *piece* is a connected part within one block. Its *name* is a number that no other block uses.
"""

from typing import Any

import numpy as np

from pixelsieve._compiled.jit import helper
from pixelsieve.image.boxes import Box, Span, Triple
from pixelsieve.objects.regions import run_starts

Face = tuple[int, tuple[int, ...]]
"""The border between two blocks: the axis that crosses it, and the later block's first pixel."""

_NEIGHBOURS_BY_FACES = {2: 4, 3: 6}
_NEIGHBOURS_BY_CORNERS = {2: 8, 3: 26}


def connected(values: np.ndarray, by_corners: bool = True) -> tuple[np.ndarray, int]:
    """Label the connected parts of equal, non-zero values in a ZYX array.

    Return the labels, as uint32 from 1, and their number. With `by_corners`, pixels that share only
    an edge or a corner are connected too.
    """
    import cc3d

    pixels = np.ascontiguousarray(values[0] if len(values) == 1 else values)
    neighbours: Any = (_NEIGHBOURS_BY_CORNERS if by_corners else _NEIGHBOURS_BY_FACES)[pixels.ndim]
    if pixels.dtype == bool:  # cc3d 4.1's special path for these mislabels planes
        pixels = pixels.view(np.uint8)
    labels, count = cc3d.connected_components(
        pixels, connectivity=neighbours, return_N=True, out_dtype=np.uint32
    )
    return np.ascontiguousarray(labels).reshape(values.shape), int(count)


def groups_of(links: np.ndarray, count: int) -> np.ndarray:
    """Return for each of `count` nodes the number of its connected group, from 0.

    `links` holds the pairs of nodes that are connected, in the shape (n, 2).
    """
    from scipy import sparse

    graph = sparse.coo_array((np.ones(len(links), bool), tuple(links.T)), (count, count))
    return np.asarray(sparse.csgraph.connected_components(graph, directed=False)[1])


@helper
def root_of(parents: np.ndarray, node: int) -> int:
    """Return a node's root in a union-find forest, and shorten the path to it, in numba code."""
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


class Stitcher:
    """Finds which connected pieces of neighbouring blocks belong to one connected part.

    Each block is labelled with one further layer of pixels along each axis: all blocks with the
    layer after them, or all with the layer before. Any two pixels that touch, even by a corner,
    then lie in one block, and a block's last face is the first face of the next. Of a face, only
    one entry for each run of equal pixels is kept.

    Parameters
    ----------
    shape
        The whole array's lengths along Z, Y and X.
    """

    def __init__(self, shape: Triple) -> None:
        self._shape = shape
        self._faces: dict[Face, np.ndarray] = {}
        self._links = [np.empty((0, 2), np.int64)]

    def overlapping(self, block: Box) -> Box:
        """Return a block's box, one pixel longer along each axis unless the array ends there."""
        sides = zip(block, self._shape, strict=True)
        return tuple(Span(start, min(stop + 1, size)) for (start, stop), size in sides)

    def add(self, block: Box, pieces: np.ndarray, names: np.ndarray) -> None:
        """Record which connected pieces lie on a block's faces. Give the blocks in C order.

        `pieces` labels the block's `overlapping` box. `names` has a number for each of those labels
        that no other block uses.
        """
        corner = tuple(start for start, _ in block)
        for axis, (start, stop) in enumerate(block):
            if start > 0:
                self.add_face((axis, corner), names[_face_runs(pieces, axis, 0)])
            if stop < self._shape[axis]:
                self.add_face((axis, next_corner(block, axis)), names[_face_runs(pieces, axis, -1)])

    def add_face(self, face: Face, names: np.ndarray) -> None:
        """Record the connected pieces on one side of a face between blocks, by an id per pixel run.

        When the block on the other side has given its ids too, the two lists are linked pairwise.
        """
        if face not in self._faces:
            self._faces[face] = names
            return
        others = self._faces.pop(face)
        # np.unique along an axis takes several times as long.
        pairs = np.stack([others, names], axis=1, dtype=np.int64)[np.lexsort((others, names))]
        is_new = np.diff(pairs, axis=0, prepend=-1).any(axis=1)
        self._links.append(pairs[is_new])

    def links(self) -> np.ndarray:
        """Return the (n, 2) ids of the connected pieces that touch across a border of blocks."""
        return np.concatenate(self._links)


def next_corner(block: Box, axis: int) -> tuple[int, ...]:
    """Return the ZYX index of the first pixel of the block that follows a block along an axis."""
    return tuple(stop if along == axis else start for along, (start, stop) in enumerate(block))


def _face_runs(pieces: np.ndarray, axis: int, layer: int) -> np.ndarray:
    """Return the label of each non-zero run in the first (0) or last (-1) layer along an axis."""
    face = pieces.take(layer, axis)
    values = face.ravel()[run_starts(face)]
    return np.asarray(values[values > 0])
