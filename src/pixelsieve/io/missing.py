"""Parts of an array that a file never stored, as boxes.

Boxes are an (n, ndim, 2) array of starts and stops, along the axes of the file's array.
"""

from collections.abc import Sequence

import numpy as np


def missing_chunks(
    stored: np.ndarray, chunks: Sequence[int], shape: Sequence[int]
) -> np.ndarray | None:
    """The boxes of the chunks that are False in `stored`, or None if there are none.

    >>> missing_chunks(np.array([[True, False, False]]), (4, 4), (4, 10)).tolist()
    [[[0, 4], [4, 10]]]
    """
    sides = zip(stored.shape, chunks, shape, strict=True)
    return _boxes(stored, [np.minimum(np.arange(n + 1) * step, size) for n, step, size in sides])


def uncovered(boxes: np.ndarray, shape: Sequence[int]) -> np.ndarray | None:
    """The boxes that fill what `boxes` leave of an array, or None if they leave nothing.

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
    """One box for each run of missing cells along the last axis."""
    if stored.all():
        return None
    steps = np.diff(stored.astype(np.int8), prepend=np.int8(1), append=np.int8(1))
    starts, stops = np.argwhere(steps < 0), np.argwhere(steps > 0)
    stops[:, :-1] += 1
    spans = [np.stack([e[starts[:, i]], e[stops[:, i]]], axis=1) for i, e in enumerate(edges)]
    return np.stack(spans, axis=1).astype(np.int64)
