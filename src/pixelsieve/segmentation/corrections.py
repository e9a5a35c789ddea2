"""Labels with corrections by hand and a mask laid over them."""

from typing import Any

import numpy as np

from pixelsieve.features.inputs import read_mask
from pixelsieve.image.boxes import Box, Region, Span, extent, whole, within
from pixelsieve.image.image import Image, from_czyx
from pixelsieve.image.sparse_labels import SparseLabels
from pixelsieve.io.lazy.source import chunk_shape

_CHUNK_SIDE = 1024  # labels that have no chunks of their own are written in such pieces


class CorrectedLabels:
    """A lazy array of class ids, with a user's corrections laid over the predicted labels.

    Writing to the array changes only the corrections.

    Parameters
    ----------
    labels
        The class ids before any correction.
    corrections
        In the labels' shape: the corrected id plus 1, and 0 where the labels stand.
    mask
        Where it is 0, the array holds `no_data`. Corrections there are kept, but do not show.
    no_data
        The id of pixels that have no class.

    Examples
    --------
    >>> result = CorrectedLabels(Image(np.ones((1, 3), np.uint8), "YX"), SparseLabels((1, 3)))
    >>> result.cover((0, slice(0, 2)), [2, 1])
    >>> other = Image(np.full((1, 3), 3), "YX")
    >>> np.asarray(CorrectedLabels(other, result.corrections)).tolist()
    [[2, 1, 3]]
    """

    def __init__(
        self, labels: Image, corrections: SparseLabels, mask: Image | None = None, no_data: int = 0
    ) -> None:
        self.labels = labels
        self.corrections = corrections
        self.mask = mask
        self.no_data = no_data
        self.shape = corrections.shape
        self.ndim = corrections.ndim
        self.size = corrections.size
        largest = max((int(block.max()) - 1 for block in corrections.blocks.values()), default=0)
        self.dtype = np.promote_types(labels.data.dtype, np.min_scalar_type(largest))
        planes = (1,) * (self.ndim - 2)
        self.chunks = chunk_shape(labels.data) or (*planes, _CHUNK_SIDE, _CHUNK_SIDE)

    def __getitem__(self, key: Any) -> np.ndarray:
        box, index = self.corrections.bounds(key)
        return self._read(box)[index]

    def __setitem__(self, key: Any, value: Any) -> None:
        """Record a correction for each pixel whose id changes.

        A pixel that gets its predicted id back loses its correction.
        """
        box, index = self.corrections.bounds(key)
        value = np.asarray(value, np.int64)
        marks = np.where(value == self._uncorrected(box)[index], 0, value + 1)
        is_changed = (value != self._read(box)[index]) & self.is_inside(key)
        self.corrections[key] = np.where(is_changed, marks, self.corrections[key])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        values = np.array(self._uncorrected(whole(self.shape)), self.dtype)
        if self.mask is not None:
            values[~self.is_inside(...)] = self.no_data
        for cuts in self.corrections.painted_slices():
            values[cuts] = self[cuts]
        return np.asarray(values, dtype)

    def cover(self, key: Any, value: Any, where: Any = True) -> None:
        """Store the class `value` as a correction of the indexed pixels, even if they have it.

        So those pixels keep the class when the prediction changes. `where` picks some of them.
        """
        marks = np.asarray(value, np.int64) + 1
        self.corrections[key] = np.where(where, marks, self.corrections[key])

    def take_edits(self, edited: np.ndarray) -> bool:
        """Record as corrections all pixels that differ in `edited`. Return whether any differ."""
        changed = SparseLabels.of(edited != np.asarray(self))
        for cuts in changed.painted_slices():
            self[cuts] = edited[cuts]
        return bool(changed.blocks)

    def is_inside(self, key: Any) -> np.ndarray:
        """Return which of the indexed pixels lie inside the mask."""
        box, index = self.corrections.bounds(key)
        return self._inside(box)[index]

    def _uncorrected(self, box: Box) -> np.ndarray:
        return np.asarray(self.labels.data[within(box, whole(self.shape))])

    def _read(self, box: Box) -> np.ndarray:
        """Return the class ids in a bounding box, with the corrections and the mask applied."""
        values = np.array(self._uncorrected(box), self.dtype)
        if self.corrections.blocks:
            marks = self.corrections[within(box, whole(self.shape))]
            values[marks > 0] = marks[marks > 0] - 1
        if self.mask is not None:
            values[~self._inside(box)] = self.no_data
        return values

    def _inside(self, box: Box) -> np.ndarray:
        """Return a boolean array of the pixels in a bounding box that lie inside the mask."""
        if self.mask is None or 0 in extent(box):
            return np.ones(extent(box), bool)
        axes = self.labels.axes
        spans = dict.fromkeys("TZ", Span(0, 1)) | dict(zip(axes, box, strict=True))
        space = tuple(spans[axis] for axis in "ZYX")
        frames = [
            from_czyx(read_mask(self.mask, Region(time, space))[None] != 0, axes)
            for time in range(*spans["T"])
        ]
        return np.concatenate(frames, axes.index("T")) if "T" in axes else frames[0]


def corrected_ids(corrections: SparseLabels | None) -> set[int]:
    """Return the class ids that the user painted as corrections, without the eraser's 0."""
    blocks = corrections.blocks.values() if corrections else ()
    return {int(mark) - 1 for block in blocks for mark in np.unique(block[block > 1])}
