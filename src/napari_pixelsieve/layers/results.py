"""Segmentations: corrections that lie over them, and reading them from files."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from napari_pixelsieve.layers.adapter import LayerImage
from napari_pixelsieve.layers.strokes import DENSE_PIXELS
from pixelsieve.colours import default_colours
from pixelsieve.image.image import Image
from pixelsieve.image.sparse_labels import SparseLabels
from pixelsieve.io.label_colours import label_colours
from pixelsieve.io.reading import read_beside, read_labels
from pixelsieve.measurement.classes import class_ids

OPACITY = 0.4


class CorrectedLabels:
    """A model's labels under corrections by hand. Writing to it changes only the corrections.

    Parameters
    ----------
    labels
        Any array that can be sliced.
    corrections
        The corrected id plus 1, and 0 where the labels stand.

    Examples
    --------
    >>> result = CorrectedLabels(np.ones((1, 3), np.uint8), SparseLabels((1, 3), np.uint32))
    >>> result[0, :2] = [2, 1]
    >>> np.asarray(CorrectedLabels(np.full((1, 3), 3), result.corrections)).tolist()
    [[2, 3, 3]]
    """

    def __init__(self, labels: Any, corrections: SparseLabels) -> None:
        self.labels, self.corrections = labels, corrections
        self.shape, self.ndim, self.size = corrections.shape, corrections.ndim, corrections.size
        largest = max((int(block.max()) - 1 for block in corrections.blocks.values()), default=0)
        self.dtype = np.promote_types(labels.dtype, np.min_scalar_type(largest))

    @property
    def corrected_ids(self) -> set[int]:
        """The ids that were painted in."""
        marks = (np.unique(block[block > 0]) for block in self.corrections.blocks.values())
        return {int(mark) - 1 for unique in marks for mark in unique}

    def __getitem__(self, key: Any) -> np.ndarray:
        values = np.array(self.labels[key], self.dtype)
        if self.corrections.blocks:
            marks = np.asarray(self.corrections[key])
            values[marks > 0] = marks[marks > 0] - 1
        return values[()]

    def __setitem__(self, key: Any, value: Any) -> None:
        value = np.asarray(value, np.int64)
        marks = np.where(value == np.asarray(self.labels[key]), 0, value + 1)
        self.corrections[key] = np.where(value == self[key], self.corrections[key], marks)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        whole = np.array(self.labels, dtype or self.dtype)
        for cuts in self.corrections.painted_slices():
            whole[cuts] = self[cuts]
        return whole

    def take_edits(self, edited: np.ndarray) -> bool:
        """Make corrections of all that differs in an edited copy. Returns whether anything does."""
        differs = edited != np.asarray(self.labels)
        for cuts in self.corrections.painted_slices():
            differs[cuts] = edited[cuts] != self[cuts]
        changed = SparseLabels.of(differs)
        for cuts in changed.painted_slices():
            self[cuts] = edited[cuts]
        return bool(changed.blocks)


def read_result(path: Path, parent: LayerImage) -> tuple[Any, dict[int, str]]:
    """A file's labels along the axes of an image, which they have to fit, and their colours."""
    is_large = math.prod(parent.shape) > DENSE_PIXELS
    labels = read_beside(parent.image, lambda axes: read_labels(path, is_large, axes), path.name)
    return parent.laid_out(labels), classes_in(labels, path)


def classes_in(labels: Image, path: Path) -> dict[int, str]:
    """The classes that a file holds, with its colours. It refuses labels of objects."""
    stored = label_colours(path) or {}
    if labels.no_data is None and 0 in stored:
        # Release 0.1.0 stated no id. It used the largest, unless that is the only one beside 0.
        ids, largest = {0, *class_ids(labels)}, int(np.iinfo(labels.data.dtype).max)
        ids -= {largest} if len(ids) > 2 else set()
    else:
        ids = set(class_ids(labels))
    return {i: stored.get(i, colour) for i, colour in default_colours(ids).items()}
