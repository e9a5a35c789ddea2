"""The distribution of objects' diameters, without the bias of the image's edge."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.image.image import Image
from pixelsieve.objects.arrays import as_labels
from pixelsieve.objects.grid import Grid, slices
from pixelsieve.structure.distribution import Distribution
from pixelsieve.structure.phase import read_inside
from pixelsieve.structure.sentences import sizes_text

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class SizeDistribution:
    """The distribution of objects' equivalent diameters, without objects that touch the edge.

    Attributes
    ----------
    by_number, by_volume
        Each has `values`, `weights` and `percentiles`. In a plane, the volume is the area.
    at_edge
        How many objects were left out, because they touch the edge.
    whole_share
        The share of all objects' volume that the uncut objects hold. If it is small, as beside a
        network of pores, the distribution says little about the class.
    unit
        The unit of the diameters.
    amount
        ``"volume"``, or ``"area"`` in a plane.
    """

    by_number: Distribution
    by_volume: Distribution
    at_edge: int
    whole_share: float
    unit: str
    amount: str

    def row(self) -> dict[str, Any]:
        """Return the counts and the percentiles as one row of a table, by column name.

        Returns
        -------
        dict
        """
        return {
            "unit": self.unit,
            "amount": self.amount,
            "whole_objects": len(self.by_number.values),
            "objects_at_edge": self.at_edge,
            "whole_share": self.whole_share,
            **{f"{name}_by_number": value for name, value in self.by_number.percentiles.items()},
            **{f"{name}_by_volume": value for name, value in self.by_volume.percentiles.items()},
        }

    def summary(self, class_name: str) -> str:
        """Return the method and the results in sentences, as they might stand in a paper.

        Parameters
        ----------
        class_name
            What the sentences call the objects' class.

        Returns
        -------
        str
        """
        return sizes_text([{"class_name": class_name, **self.row()}])


def size_distribution(table: "pd.DataFrame", labels: Any) -> SizeDistribution:
    """Return the distribution of objects' equivalent diameters, by number and by volume.

    Objects at the edge are cut, and so are left out. That would favour small objects. So each uncut
    object is weighted by the inverse of its chance to fit into the box around the measured region.

    Parameters
    ----------
    table
        What `measure_objects` gave for one image, or some of its rows. Time points are pooled.
    labels : Image or array
        The labels that the objects were found in. Their `no_data` is not part of the region.

    Returns
    -------
    SizeDistribution

    References
    ----------
    R. E. Miles (1974), "On the elimination of edge effects in planar sampling".
    """
    labels = as_labels(labels)
    grid = Grid.of(labels)
    letters = "zyx"[-grid.ndim :]
    amount = "volume" if grid.ndim == 3 else "area"
    if amount not in table or ("image" in table and table["image"].nunique() > 1):
        raise InputError(f"Give the table that measure_objects gave for {labels.name} alone.")
    whole = table[~table["touches_edge"].astype(bool)]
    times, places = np.unique(whole["time"], return_inverse=True)
    sides = np.reshape([_sides_of_region(labels, time) for time in times], (-1, 3))
    weights = np.ones(len(whole))
    for letter, side in zip(letters, sides[places].T[-grid.ndim :], strict=True):
        lengths = (whole[f"stop_{letter}"] - whole[f"start_{letter}"]).to_numpy(float)
        room = side - lengths - 1  # the positions at which an object touches neither edge
        weights *= side / room.clip(1)
    diameters = whole["equivalent_diameter"].to_numpy(float)
    return SizeDistribution(
        Distribution(diameters, weights),
        Distribution(diameters, weights * whole[amount].to_numpy(float)),
        len(table) - len(whole),
        float(whole[amount].sum() / table[amount].sum()) if len(table) else np.nan,
        table["unit"].iloc[0] if len(table) else grid.unit,
        amount,
    )


def _sides_of_region(labels: Image, time: int) -> list[int]:
    """Return the ZYX lengths, in pixels, of the bounding box of all pixels that hold data."""
    if labels.no_data is None:
        return list(labels.volume)
    are_used = [np.zeros(size, bool) for size in labels.volume]
    for block in Grid.of(labels).blocks():
        _, inside = read_inside(labels, None, time, block)
        for axis, span in enumerate(slices(block)):
            are_used[axis][span] |= np.moveaxis(inside, axis, 0).any(axis=(1, 2))
    return [len(np.trim_zeros(is_used)) for is_used in are_used]
