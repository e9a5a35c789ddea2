"""What objects overlap or touch: classes, other objects, and areas without data."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from pixelsieve._compiled.threads import thread_map
from pixelsieve.image.boxes import Box, Region, extent, grown, within
from pixelsieve.image.image import Image
from pixelsieve.objects.grid import Grid

if TYPE_CHECKING:
    import pandas as pd

Reader = Callable[[Box], np.ndarray]


def overlaps(read_objects: Reader, read_others: Reader, grid: Grid) -> "pd.DataFrame":
    """Count the pixels that each object shares with each value of another array.

    Both functions read a ZYX box. The table has the columns `id` (the object), `other` (the value)
    and `pixels`, and is sorted by the first two.
    """
    import pandas as pd

    def count(block: Box) -> "pd.DataFrame":
        ids = read_objects(block)
        is_inside = ids > 0
        ids = ids[is_inside].astype(np.int64)
        others = read_others(block)[is_inside].astype(np.int64) if len(ids) else ids
        # Equal pairs come in runs, which are far fewer than the pixels.
        starts = np.flatnonzero(np.diff(ids, prepend=0) | np.diff(others, prepend=0))
        lengths = np.diff(starts, append=len(ids))
        return total(pd.DataFrame({"id": ids[starts], "other": others[starts], "pixels": lengths}))

    def total(rows: "pd.DataFrame") -> "pd.DataFrame":
        return rows.groupby(["id", "other"], as_index=False).sum()

    return total(pd.concat(thread_map(count, grid.blocks())))


def main_partners(shared: "pd.DataFrame") -> "pd.DataFrame":
    """Keep, in a table of overlaps between objects, the row of each object's largest overlap.

    Overlaps with the value 0 do not count, so an object that lies on no other object has no row.
    """
    rows = shared[shared["other"] > 0].sort_values("pixels", ascending=False, kind="stable")
    return rows.drop_duplicates("id").sort_values("id")


def beside_no_data(read_objects: Reader, sources: list[Image], time: int, grid: Grid) -> np.ndarray:
    """Return the ids of the objects that touch an area without data in any of the `sources`.

    The outside of a mask is such an area, but a single dead pixel is not. The result may hold 0.
    """
    from scipy import ndimage

    if not any(map(_may_lack_data, sources)):
        return np.zeros(0, np.int64)
    faces = ndimage.generate_binary_structure(3, 1)
    neighbours = faces.copy()
    neighbours[1, 1, 1] = False

    def find(block: Box) -> np.ndarray:
        around = grown(block, (2, 2, 2), grid.shape)
        is_missing = lacks_data(sources, Region(time, around))
        if not is_missing.any():
            return np.zeros(0, np.int64)
        is_area = is_missing & ndimage.binary_dilation(is_missing, neighbours)
        is_near = ndimage.binary_dilation(is_area, faces)[within(block, around)]
        return np.unique(read_objects(block)[is_near]).astype(np.int64)

    return np.unique(np.concatenate(list(thread_map(find, grid.blocks()))))


def lacks_data(sources: list[Image], region: Region) -> np.ndarray:
    """Return which ZYX pixels of a region are no-data, or not finite, in any of the `sources`."""
    is_missing = np.zeros(extent(region.box), bool)
    for source in filter(_may_lack_data, sources):
        pixels = source.read(*region)
        is_missing |= ~np.isfinite(pixels).all(axis=0)
        if source.no_data:
            is_missing |= source.no_data.where(region, pixels)
    return is_missing


def _may_lack_data(image: Image) -> bool:
    return bool(image.no_data) or image.data.dtype.kind == "f"
