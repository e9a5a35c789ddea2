"""Connected parts of an array that is read in blocks: label each block, then join the pieces."""

from typing import Any

import numpy as np

from pixelsieve._compiled.jit import helper
from pixelsieve.image.boxes import Box, Span, Triple
from pixelsieve.objects.regions import run_starts

Face = tuple[int, tuple[int, ...]]
"""An axis, and the first pixel of the block that lies behind the face along it."""


def connected(values: np.ndarray, by_corners: bool = True) -> tuple[np.ndarray, int]:
    """Number the connected parts of equal, non-zero values in a ZYX array, and count them."""
    import cc3d

    is_flat = len(values) == 1
    neighbours: Any = (8 if is_flat else 26) if by_corners else (4 if is_flat else 6)
    pixels = np.ascontiguousarray(values[0] if is_flat else values)
    if pixels.dtype == bool:  # cc3d 4.1's special path for these mislabels planes
        pixels = pixels.view(np.uint8)
    labels, count = cc3d.connected_components(
        pixels, connectivity=neighbours, return_N=True, out_dtype=np.uint32
    )
    return np.ascontiguousarray(labels).reshape(values.shape), int(count)


def groups_of(links: np.ndarray, count: int) -> np.ndarray:
    """A group's number for each of `count` nodes, given an (n, 2) array of links between them."""
    from scipy import sparse

    graph = sparse.coo_array((np.ones(len(links), bool), tuple(links.T)), (count, count))
    return np.asarray(sparse.csgraph.connected_components(graph, directed=False)[1])


@helper
def root_of(parents: np.ndarray, node: int) -> int:
    """In a kernel, the root of a node in a union-find forest. It halves the path on its way."""
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


class Stitcher:
    """Finds the pieces that belong together, from the faces that neighbouring blocks share.

    Each block is labelled with one further layer of pixels along each axis: all blocks with the
    layer after them, or all with that before. Any two pixels that touch, even by a corner, then
    lie in one block, and a block's last face is the first of the next. Of a face, only one entry
    for each run is kept.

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
        """A block with the layers after it."""
        sides = zip(block, self._shape, strict=True)
        return tuple(Span(start, min(stop + 1, size)) for (start, stop), size in sides)

    def add(self, block: Box, pieces: np.ndarray, names: np.ndarray) -> None:
        """Take the `connected` pieces of the next block in C order, and a unique name for each."""
        corner = tuple(start for start, _ in block)
        for axis, (start, stop) in enumerate(block):
            if start > 0:
                self.add_face((axis, corner), names[_face_runs(pieces, axis, 0)])
            if stop < self._shape[axis]:
                self.add_face((axis, next_corner(block, axis)), names[_face_runs(pieces, axis, -1)])

    def add_face(self, face: Face, names: np.ndarray) -> None:
        """Take the names of the pieces on a face, run by run, from one of its two blocks."""
        if face not in self._faces:
            self._faces[face] = names
            return
        others = self._faces.pop(face)
        # np.unique along an axis takes several times as long.
        pairs = np.stack([others, names], axis=1, dtype=np.int64)[np.lexsort((others, names))]
        self._links.append(pairs[np.diff(pairs, axis=0, prepend=-1).any(axis=1)])

    def links(self) -> np.ndarray:
        """The pairs of names that belong together, (n, 2)."""
        return np.concatenate(self._links)


def next_corner(block: Box, axis: int) -> tuple[int, ...]:
    """The first pixel of the block that follows along an axis."""
    return tuple(stop if own == axis else start for own, (start, stop) in enumerate(block))


def _face_runs(pieces: np.ndarray, axis: int, layer: int) -> np.ndarray:
    face = pieces.take(layer, axis)
    values = face.ravel()[run_starts(face)]
    return np.asarray(values[values > 0])
