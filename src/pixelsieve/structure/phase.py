"""One class at one time point, in memory, with the region in which it is measured."""

import math
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from pixelsieve._compiled.threads import usable_threads
from pixelsieve.errors import InputError
from pixelsieve.features.inputs import read_mask
from pixelsieve.image.axes import matched
from pixelsieve.image.boxes import Box, Region
from pixelsieve.image.image import Image
from pixelsieve.objects.arrays import read_objects
from pixelsieve.objects.grid import Grid, slices
from pixelsieve.progress import Progress

MAX_PIXELS = 1024**3
"""The most pixels of one time point. Thickness, skeletons and meshes cannot be streamed."""
BYTES_PER_PIXEL = 16
"""The most memory that `measure_structure` needs for each pixel."""


@dataclass(frozen=True, eq=False)
class Phase:
    """The mask of one class, such as the pores, ready for measuring its structure.

    `region` marks all that is measured, such as a specimen, and `pixels` the class within it. Both
    are boolean ZYX arrays in memory. `grid` gives their shape and pixel size.
    """

    pixels: np.ndarray
    region: np.ndarray
    grid: Grid

    @property
    def fills_region(self) -> bool:
        """Whether the class takes up the whole measured region."""
        return np.array_equal(self.pixels, self.region)

    def depth(self) -> np.ndarray:
        """Return the class's distance map: how far each pixel is from another class in the region.

        The map is a float32 ZYX array, with 0 outside the class. Distances are in units of the
        shortest side of a pixel.
        """
        import edt

        is_free = (self.pixels == self.region).view(np.uint8)
        spacing = self.grid.in_pixels().spacing
        depth = edt.edt(is_free, anisotropy=spacing, parallel=usable_threads())
        depth *= self.pixels
        return np.ascontiguousarray(depth)


def read_phase(
    labels: Image, class_id: Any, mask: Any, time: int | None, progress: Progress
) -> Phase:
    """Read one class from labels into memory, as a `Phase`: its mask and the region to measure.

    The region is the pixels that hold data and lie inside `mask`. `class_id` may be several ids,
    which count as one. `time` may be None if there is only one time point.
    """
    grid = Grid.of(labels)
    check_size(labels)
    ids = np.ravel(class_id).tolist()
    if not ids or not all(isinstance(label, Integral) for label in ids):
        raise InputError(f"class_id is {class_id!r}. Give a whole number, or a list of them.")
    time = _checked_time(labels, time)
    pixels = np.empty(grid.shape, bool)
    region = np.empty(grid.shape, bool)
    if mask is not None:
        mask = matched(mask, labels, "The mask has", repeat=True)
    blocks = grid.blocks()
    for done, block in enumerate(blocks):
        progress(done / len(blocks), "Reading the labels")
        values, inside = read_inside(labels, mask, time, block)
        region[slices(block)] = inside
        pixels[slices(block)] = inside & np.isin(values, ids, kind="sort")
    return Phase(pixels, region, grid)


def read_inside(
    labels: Image, mask: Image | None, time: int, box: Box
) -> tuple[np.ndarray, np.ndarray]:
    """Read the labels in a ZYX box. Return them, and where they hold data and lie inside `mask`."""
    region = Region(time, box)
    values = read_objects(labels, time, box)
    inside = np.ones(values.shape, bool) if mask is None else read_mask(mask, region) != 0
    if labels.no_data:
        inside &= ~labels.no_data.where(region, values[None])
    return values, inside


def check_size(labels: Image, time_points: int = 1) -> None:
    """Raise `InputError` if `time_points` volumes of the labels are too large for the memory."""
    pixels = time_points * math.prod(labels.volume)
    check_fits(pixels, MAX_PIXELS, BYTES_PER_PIXEL, f"pixels in {labels.name}")


def check_fits(count: int, limit: int, bytes_each: int, what: str) -> None:
    """Raise `InputError` if `count` items exceed `limit`, or do not fit into the free memory.

    `what` names the items in the message.
    """
    import psutil

    most = min(limit, psutil.virtual_memory().available // bytes_each)
    if count > most:
        cause = "the limit is" if most == limit else "the free memory is enough for"
        raise InputError(
            f"Structure and meshes are made in memory. There are {count:,} {what}, and {cause} "
            f"{most:,}. Crop the image, or work at a coarser level."
        )


def _checked_time(labels: Image, time: int | None) -> int:
    """Return a valid time index. None stands for 0 if the labels have only one time point."""
    count = labels.size("T")
    if time is None and count == 1:
        return 0
    if time is None or time not in range(count):
        raise InputError(
            f"There are {count} time points in {labels.name}. "
            f"Give `time` (--time), from 0 to {count - 1}."
        )
    return int(time)
