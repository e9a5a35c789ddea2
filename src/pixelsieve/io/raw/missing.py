"""Find the parts of an image that hold no data: chunks never stored, gaps and transparent areas.

They are given as boxes: an (n, ndim, 2) array of starts and stops, along the axes of the file.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pixelsieve.io.lazy.source import LARGEST_COVER
from pixelsieve.io.raw.raw_image import RawImage


def missing_chunks(
    stored: np.ndarray, chunks: Sequence[int], shape: Sequence[int]
) -> np.ndarray | None:
    """Return the chunks that are False in `stored` as (n, ndim, 2) pixel starts and stops, or None.

    >>> missing_chunks(np.array([[True, False, False]]), (4, 4), (4, 10)).tolist()
    [[[0, 4], [4, 10]]]
    """
    sides = zip(stored.shape, chunks, shape, strict=True)
    return _boxes(stored, [np.minimum(np.arange(n + 1) * step, size) for n, step, size in sides])


def uncovered(boxes: np.ndarray, shape: Sequence[int]) -> np.ndarray | None:
    """Return boxes for all parts of an array that lie outside `boxes`, or None if no part does.

    >>> uncovered(np.array([[[0, 4], [0, 6]]]), (4, 10)).tolist()
    [[[0, 4], [6, 10]]]
    """
    edges = [np.unique([0, size, *boxes[:, axis].ravel()]) for axis, size in enumerate(shape)]
    covered = np.zeros([len(edge) - 1 for edge in edges], bool)
    for box in boxes:
        cells = (edge.searchsorted(span) for edge, span in zip(edges, box, strict=True))
        covered[tuple(slice(*ends) for ends in cells)] = True
    return _boxes(covered, edges)


def _boxes(stored: np.ndarray, edges: list[np.ndarray]) -> np.ndarray | None:
    """Return each run of False cells in `stored` as (n, ndim, 2) pixel starts and stops, or None.

    Runs go along the last axis. `edges` has the pixel indices of the cells' borders on each axis.
    """
    if stored.all():
        return None
    steps = np.diff(stored.astype(np.int8), prepend=np.int8(1), append=np.int8(1))
    starts = np.argwhere(steps < 0)
    stops = np.argwhere(steps > 0)
    stops[:, :-1] += 1
    spans = [np.stack([e[starts[:, i]], e[stops[:, i]]], axis=1) for i, e in enumerate(edges)]
    return np.stack(spans, axis=1).astype(np.int64)


def opaque_part(raw: RawImage) -> RawImage:
    """Drop an image's alpha, and mark the fully transparent area as no-data if it is blank.

    Such an area is, for example, the part of a slide that was not scanned. A picture that has
    different colours under its transparency uses alpha for something else.
    """
    if not raw.alpha or "S" not in raw.axes:
        return raw
    place = raw.axes.index("S")
    shape = raw.data.shape
    if math.prod(shape) > LARGEST_COVER * shape[place]:
        # Of a large image, only the corners are read.
        ends = [[slice(None)] if axis == "S" else [0, -1] for axis in raw.axes]
        is_blank = any(not np.asarray(raw.data[at]).any() for at in itertools.product(*ends))
        return replace(raw, padding=(0, 0) if is_blank else raw.padding).without_alpha()
    samples = np.moveaxis(np.asarray(raw.data), place, -1)
    is_opaque = samples[..., -1] != 0
    hidden = samples[~is_opaque]
    if len(hidden) and is_opaque.any() and (hidden == hidden[0]).all():
        boxes = missing_chunks(is_opaque, (1,) * is_opaque.ndim, is_opaque.shape)
        assert boxes is not None
        raw = raw.with_no_data(
            dict(zip(raw.axes.replace("S", ""), boxes.swapaxes(0, 1), strict=True))
        )
    return raw.without_alpha()
