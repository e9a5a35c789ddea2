"""The colours of a layer of objects: by a measurement, by kind, or by id."""

from collections.abc import Sequence

import numpy as np
from napari.utils import CyclicLabelColormap
from napari.utils.colormaps import AVAILABLE_COLORMAPS, label_colormap
from napari.utils.colormaps.standardize_color import transform_color

from pixelsieve.colours import default_colours

MOST_COLOURED = 2**16 - 2
"""The highest id that can have its own colour in napari's fast `CyclicLabelColormap`."""

_QUANTILES = [0.01, 0.99]  # Values beyond these get the first or the last colour.
_USUAL_COLOURS = 49  # as in a new Labels layer
_GREY = (0.6, 0.6, 0.6, 1.0)


def value_range(values: np.ndarray) -> tuple[float, float]:
    """Return the limits of the colour scale for some values, without their outliers."""
    finite = values[np.isfinite(values)]
    if not finite.size:
        return 0, 1
    low, high = np.quantile(finite, _QUANTILES).tolist()
    if high <= low:
        low = float(finite.min())
        high = float(finite.max())
    return low, high if high > low else low + 1


def by_value(values: np.ndarray, limits: tuple[float, float]) -> np.ndarray:
    """Return an RGBA row for each number, from viridis between the limits. NaN is grey."""
    shares = np.nan_to_num((values - limits[0]) / (limits[1] - limits[0])).clip(0, 1)
    return np.where(np.isnan(values)[:, None], _GREY, AVAILABLE_COLORMAPS["viridis"].map(shares))


def by_kind(kinds: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """Return an RGBA row for each object's category, such as "clump". Unlisted ones are grey."""
    colours = np.tile(_GREY, (len(kinds), 1))
    for name, colour in zip(names, default_colours(range(1, len(names) + 1)).values(), strict=True):
        colours[kinds == name] = transform_color(colour)[0]
    return colours


def colormap(ids: np.ndarray, colours: np.ndarray | None) -> CyclicLabelColormap:
    """Make a colormap that gives each id its RGBA row, or napari's default for no `colours`."""
    if colours is None or not len(ids):
        return label_colormap(_USUAL_COLOURS)
    table = np.zeros((ids.max() + 1, 4), np.float32)
    table[ids] = colours
    return CyclicLabelColormap(colors=table)
