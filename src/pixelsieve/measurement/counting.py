"""Count the pixels and the connected parts of each class, one block at a time."""

import numpy as np

from pixelsieve.image.boxes import Box, Triple
from pixelsieve.objects.pieces import Stitcher, connected, groups_of, next_corner
from pixelsieve.objects.regions import run_starts


class PartCounter:
    """Takes the ZYX blocks of one volume in C order. Pixels that share a corner are connected.

    Parameters
    ----------
    ids
        The classes, in ascending order. Other values are not counted.
    shape
        The volume's lengths along Z, Y and X.

    Attributes
    ----------
    planes
        The pixels of each class in each plane.

    Examples
    --------
    >>> counter = PartCounter(np.array([1, 2]), (1, 1, 6))
    >>> counter.add(((0, 1), (0, 1), (0, 3)), np.array([[[1, 0, 1]]]))
    >>> counter.add(((0, 1), (0, 1), (3, 6)), np.array([[[1, 2, 2]]]))
    >>> counter.planes.tolist(), counter.parts().tolist()
    ([[3, 2]], [2, 1])
    """

    def __init__(self, ids: np.ndarray, shape: Triple) -> None:
        self.planes = np.zeros((shape[0], len(ids)), np.int64)
        self._ids, self._shape, self._stitcher = ids, shape, Stitcher(shape)
        self._pieces = np.zeros(len(ids), np.int64)
        self._layers: dict[tuple[int, tuple[int, ...]], np.ndarray] = {}

    def add(self, box: Box, block: np.ndarray) -> None:
        """Count the next block."""
        count, starts = len(self._ids), run_starts(block)
        values, lengths = block.ravel()[starts], np.diff(starts, append=block.size)
        places = np.searchsorted(self._ids, values).clip(max=count - 1)
        codes = np.where(self._ids[places] == values, places + 1, 0)
        cells = starts // block[0].size * (count + 1) + codes
        sums = np.bincount(cells, lengths, len(block) * (count + 1)).reshape(len(block), -1)
        self.planes[slice(*box[0])] += sums[:, 1:].astype(np.int64)
        own = np.repeat(codes.astype(np.min_scalar_type(count)), lengths).reshape(block.shape)
        wider = self._with_earlier_layers(box, own)
        pieces, total = connected(wider)
        classes, starts = np.zeros(total + 1, np.int64), run_starts(wider)
        classes[pieces.ravel()[starts]] = wider.ravel()[starts].astype(np.int64) - 1
        # A piece's name is unique in the volume, and its remainder is the class.
        self._stitcher.add(
            box, pieces, (self._pieces.sum() + np.arange(total + 1)) * count + classes
        )
        self._pieces += np.bincount(classes[1:], minlength=count)

    def parts(self) -> np.ndarray:
        """The number of connected parts of each class."""
        if not (links := self._stitcher.links()).size:
            return self._pieces
        names, ends = np.unique(links, return_inverse=True)
        _, firsts = np.unique(groups_of(ends.reshape(-1, 2), len(names)), return_index=True)
        repeats = np.delete(names, firsts) % len(self._ids)
        return self._pieces - np.bincount(repeats, minlength=len(self._ids))

    def _with_earlier_layers(self, box: Box, block: np.ndarray) -> np.ndarray:
        """Put the last layers of the blocks before it in front, so that no pixel is read twice."""
        corner = tuple(start for start, _ in box)
        wider = np.pad(block, [(int(start > 0), 0) for start in corner])
        for axis in np.flatnonzero(corner).tolist():
            np.moveaxis(wider, axis, 0)[0] = self._layers.pop((axis, corner))
        for axis, (_, stop) in enumerate(box):
            if stop < self._shape[axis]:
                self._layers[axis, next_corner(box, axis)] = wider.take(-1, axis)
        return wider
