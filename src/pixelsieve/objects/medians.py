"""Each object's exact median in each channel, from an image that is read in blocks."""

from collections import defaultdict

import numpy as np

from pixelsieve._compiled.jit import kernel
from pixelsieve._compiled.threads import thread_map
from pixelsieve.image.boxes import Box, Region
from pixelsieve.image.image import Image
from pixelsieve.objects.arrays import values_inside
from pixelsieve.objects.grid import Grid

MOST_PIXELS = 2**24
"""A larger object gets no median, because all its values would have to be in memory."""


def medians_of(
    objects: Image, image: Image, time: int, ids: np.ndarray, sizes: np.ndarray
) -> np.ndarray:
    """Return each object's median intensity in each channel, in the shape (objects, channels).

    `ids` holds the objects' ids in rising order, and `sizes` their pixel counts. The values of an
    object that spans several blocks are kept until its last block is read.
    """
    medians = np.full((len(ids), image.size("C")), np.nan)

    def read_block(block: Box) -> list[tuple[int, np.ndarray]]:
        """Fill in the objects that lie wholly in a block. Return the others' rows and values."""
        labels = objects.read(time, block)[0]
        is_inside = labels > 0
        if not is_inside.any():
            return []
        labels = labels[is_inside].astype(np.int64)
        order = np.argsort(labels, kind="stable")
        values = values_inside(image, Region(time, block), is_inside).take(order, axis=1)
        labels = labels[order]
        starts = np.flatnonzero(np.diff(labels, prepend=0))
        stops = np.append(starts[1:], len(labels))
        rows = np.searchsorted(ids, labels[starts])
        is_whole = stops - starts == sizes[rows]
        medians[rows[is_whole]] = _medians(values, starts[is_whole], stops[is_whole])
        unfinished = np.flatnonzero(~is_whole & (sizes[rows] <= MOST_PIXELS))
        return [(rows[i], values[:, starts[i] : stops[i]].copy()) for i in unfinished]

    kept: dict[int, list[np.ndarray]] = defaultdict(list)
    unread = sizes.copy()
    for pieces in thread_map(read_block, Grid.of(objects).blocks()):
        for row, values in pieces:
            kept[row].append(values)
            unread[row] -= values.shape[1]
            if unread[row] == 0:
                all_values = np.concatenate(kept.pop(row), axis=1)
                medians[row] = _medians(all_values, np.zeros(1, np.int64), sizes[[row]])[0]
    return medians


@kernel("f8[:, ::1](f8[:, ::1], i8[::1], i8[::1])")
def _medians(values: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Return the medians of ranges of pixels, (ranges, channels), ignoring NaN.

    `values` is (channels, pixels), and each range goes from one of the `starts` to its stop.
    """
    result = np.empty((len(starts), len(values)))
    for row in range(len(starts)):
        for channel in range(len(values)):
            result[row, channel] = np.nanmedian(values[channel, starts[row] : stops[row]])
    return result
