"""The regions of a mask, each of which gets rows of its own."""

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
    """A mask with an id for each region, and the regions' names by rising id."""

    ids: Image
    names: dict[int, str]

    def read(self, region: Region) -> np.ndarray:
        """Return a box's ZYX ids, with 0 where the mask holds no data."""
        values = self.ids.read(*region)
        if self.ids.no_data is None:
            return np.asarray(values[0])
        return np.where(self.ids.no_data.where(region, values), 0, values[0])


def regions_of(mask: Image, names: Mapping[int, str]) -> Regions | None:
    """Return a mask's regions, or None unless it holds several whole numbers above 0."""
    if np.dtype(mask.data.dtype).kind == "b":
        return None
    found: set[float] = set()
    for time in range(mask.size("T")):
        for box in Grid.of(mask).blocks():
            block = np.ascontiguousarray(Regions(mask, {}).read(Region(time, box)))
            found.update(np.unique(block.ravel()[run_starts(block)]).tolist())
            found.discard(0)
            if len(found) > MOST_REGIONS or not all(x > 0 and x % 1 == 0 for x in found):
                return None
    ids = sorted(map(int, found))
    return Regions(mask, {i: names.get(i, f"region {i}") for i in ids}) if ids[1:] else None
