"""A Tracks layer through the centroids of objects that keep their ids over time."""

from typing import TYPE_CHECKING

import numpy as np
from napari.layers import Tracks

from napari_pixelsieve.layers import derived
from napari_pixelsieve.layers.adapter import LayerImage
from pixelsieve.objects import Grid

if TYPE_CHECKING:
    import pandas as pd


def new_tracks(parent: LayerImage, table: "pd.DataFrame", grid: Grid, name: str) -> Tracks | None:
    """Make a Tracks layer from a table of tracked objects, or return None if that is impossible.

    napari needs time as the first axis, at most three more axes, and at least one object.
    """
    axes = parent.axes
    if table.empty or axes[0] != "T" or len(axes) > 4:
        return None
    coordinates = {"T": table["time"]}
    for axis, size in zip("ZYX", grid.spacing, strict=True):
        coordinates[axis] = table.get(f"centroid_{axis.lower()}", 0 * table["time"]) / size
    columns = [coordinates.get(axis, np.zeros(len(table))) for axis in axes]
    daughters = table[table["divided_from"] > 0]
    pairs = daughters[["id", "divided_from"]].to_numpy().tolist()
    graph = {daughter: [mother] for daughter, mother in pairs}
    return derived.new_tracks(
        parent, np.column_stack([table["id"], *columns]), graph=graph, name=name
    )
