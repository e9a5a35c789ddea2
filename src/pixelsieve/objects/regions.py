"""The size, box and moments of each labelled region.

They are summed over *runs*: stretches of pixels along X that have one label.
"""

from typing import NamedTuple

import numpy as np

from pixelsieve._compiled.jit import kernel
from pixelsieve.image.boxes import Box


class RegionProperties(NamedTuple):
    """The size, place and moments of regions, with a row for each label, in pixels along ZYX.

    Attributes
    ----------
    sizes
        The number of pixels. Where it is 0, the other fields have no meaning.
    firsts
        The first pixel in C order, (n, 3).
    boxes
        Starts and stops, (n, 3, 2).
    centres
        The mean position, (n, 3).
    scatters
        The sums of the products of the offsets from the centre, (n, 3, 3).
    """

    sizes: np.ndarray
    firsts: np.ndarray
    boxes: np.ndarray
    centres: np.ndarray
    scatters: np.ndarray

    def placed(self, box: Box) -> "RegionProperties":
        """Return the properties with their coordinates moved from a box to the whole image."""
        corner = np.array([start for start, _ in box])
        return self._replace(
            firsts=self.firsts + corner,
            boxes=self.boxes + corner[:, None],
            centres=self.centres + corner,
        )


def run_starts(labels: np.ndarray) -> np.ndarray:
    """Return the flat index of each pixel that begins a row, or differs from its left neighbour."""
    flat = labels.ravel()
    begins = np.empty(flat.size, bool)
    np.not_equal(flat[1:], flat[:-1], out=begins[1:])
    begins[:: labels.shape[-1]] = True
    return np.flatnonzero(begins)


def runs_of(labels: np.ndarray) -> np.ndarray:
    """Return the stretches of one positive label along X, as rows (label, z, y, x, length).

    `labels` is a ZYX array. The rows are in C order.
    """
    starts = run_starts(labels)
    values = labels.ravel()[starts]
    lengths = np.diff(starts, append=labels.size)
    kept = values > 0
    columns = (values[kept], *np.unravel_index(starts[kept], labels.shape), lengths[kept])
    return np.stack([column.astype(np.int64) for column in columns], axis=1)


def region_properties(runs: np.ndarray, count: int) -> RegionProperties:
    """Return the size, box and moments of the labels below `count`, from their runs of pixels."""
    regions = RegionProperties(
        np.zeros(count, np.int64),
        np.zeros((count, 3), np.int64),
        np.zeros((count, 3, 2), np.int64),
        np.zeros((count, 3)),
        np.zeros((count, 3, 3)),
    )
    _sum_runs(runs, *regions)
    # The sums are exact, and taken from each first pixel: where an array starts has no effect.
    offsets = regions.centres / regions.sizes.clip(1)[:, None]
    scatters = regions.scatters - offsets[:, :, None] * regions.centres[:, None, :]
    return regions._replace(centres=regions.firsts + offsets, scatters=scatters)


def joined_boxes(boxes: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """Return the bounding box of each of `count` groups of boxes, as ZYX starts and stops.

    `groups` gives the group of each of the (n, 3, 2) `boxes`. The result is (count, 3, 2).
    """
    starts = np.full((count, 3), np.iinfo(boxes.dtype).max, boxes.dtype)
    stops = np.zeros_like(starts)
    for axis in range(3):
        np.minimum.at(starts[:, axis], groups, boxes[:, axis, 0])
        np.maximum.at(stops[:, axis], groups, boxes[:, axis, 1])
    return np.stack([starts, stops], axis=-1)


def box_pixels(boxes: np.ndarray) -> np.ndarray:
    """Return the number of pixels in each box, given as (n, 3, 2) ZYX starts and stops."""
    return np.asarray(np.prod(boxes[..., 1] - boxes[..., 0], axis=1, dtype=np.int64))


@kernel("void(i8[:, ::1], i8[::1], i8[:, ::1], i8[:, :, ::1], f8[:, ::1], f8[:, :, ::1])")
def _sum_runs(
    runs: np.ndarray,
    sizes: np.ndarray,
    firsts: np.ndarray,
    boxes: np.ndarray,
    sums: np.ndarray,
    products: np.ndarray,
) -> None:
    """Add each run of pixels to its label's row in the five other arrays, which start as zeros.

    `sums` and `products` get the first and second moments about the label's first pixel.
    """
    middle = np.empty(3)
    for run in range(len(runs)):
        label = runs[run, 0]
        length = runs[run, 4]
        for axis in range(3):
            start = runs[run, 1 + axis]
            extent = length if axis == 2 else 1
            if sizes[label] == 0:
                firsts[label, axis] = boxes[label, axis, 0] = start
            boxes[label, axis, 0] = min(boxes[label, axis, 0], start)
            boxes[label, axis, 1] = max(boxes[label, axis, 1], start + extent)
            middle[axis] = start - firsts[label, axis] + (extent - 1) / 2
        sizes[label] += length
        for axis in range(3):
            sums[label, axis] += length * middle[axis]
            for other in range(3):
                products[label, axis, other] += length * middle[axis] * middle[other]
        products[label, 2, 2] += (length**3 - length) / 12  # the run's spread about its middle
