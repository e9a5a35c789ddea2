"""The regions of a mask, which are measured one by one."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from pixelsieve.image.boxes import Region
from pixelsieve.image.image import Image
from pixelsieve.objects.grid import Grid
from pixelsieve.objects.regions import run_starts

MOST_REGIONS = 1000
"""A mask with more values is taken for objects, and is measured as a whole only."""


class Regions(NamedTuple):
    """A mask whose ids mark areas that are measured separately, and their names by rising id."""

    ids: Image
    names: dict[int, str]

    def read(self, region: Region) -> np.ndarray:
        """Return the mask's ZYX ids in one block at one time point, with 0 where it has no data."""
        values = self.ids.read(*region)
        if self.ids.no_data is None:
            return np.asarray(values[0])
        return np.where(self.ids.no_data.where(region, values), 0, values[0])


def regions_of(mask: Image, names: Mapping[int, str]) -> Regions | None:
    """Return the numbered areas of a mask, to measure separately, or None for a plain mask.

    A mask has regions if it holds from 2 to `MOST_REGIONS` values besides 0, all positive whole
    numbers.
    """
    if np.dtype(mask.data.dtype).kind == "b":
        return None
    unnamed = Regions(mask, {})
    values: set[float] = set()
    for time in range(mask.size("T")):
        for box in Grid.of(mask).blocks():
            block = np.ascontiguousarray(unnamed.read(Region(time, box)))
            values.update(np.unique(block.ravel()[run_starts(block)]).tolist())
            values.discard(0)
            if len(values) > MOST_REGIONS or not all(x > 0 and x % 1 == 0 for x in values):
                return None
    if len(values) < 2:
        return None
    return Regions(mask, {i: names.get(i, f"region {i}") for i in sorted(map(int, values))})
