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
    """Return the layer for a table of tracked objects, or None if napari cannot show them.

    Its tracks have time as their first axis, and at most three more.
    """
    axes = parent.axes
    if table.empty or axes[0] != "T" or len(axes) > 4:
        return None
    places = {"T": table["time"]}
    for axis, size in zip("ZYX", grid.spacing, strict=True):
        places[axis] = table.get(f"centroid_{axis.lower()}", 0 * table["time"]) / size
    columns = [places.get(axis, np.zeros(len(table))) for axis in axes]
    daughters = table[table["divided_from"] > 0]
    pairs = daughters[["id", "divided_from"]].to_numpy().tolist()
    graph = {daughter: [mother] for daughter, mother in pairs}
    return derived.new_tracks(
        parent, np.column_stack([table["id"], *columns]), graph=graph, name=name
    )
