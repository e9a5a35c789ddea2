"""The colours of a layer of objects: by a number, by kind, or merely different."""

from collections.abc import Sequence

import numpy as np
from napari.utils import CyclicLabelColormap
from napari.utils.colormaps import AVAILABLE_COLORMAPS, label_colormap
from napari.utils.colormaps.standardize_color import transform_color

from pixelsieve.colours import default_colours

MOST_COLOURED = 2**16 - 2
"""The highest id that can have a colour of its own in napari's quick kind of colormap."""

_GREY = (0.6, 0.6, 0.6, 1.0)


def value_range(values: np.ndarray) -> tuple[float, float]:
    """The values that get the first and the last colour. A few outliers lie beyond them."""
    finite = values[np.isfinite(values)]
    if not finite.size:
        return 0, 1
    low, high = np.quantile(finite, [0.01, 0.99]).tolist()
    low, high = (low, high) if high > low else (float(finite.min()), float(finite.max()))
    return low, high if high > low else low + 1


def by_value(values: np.ndarray, limits: tuple[float, float]) -> np.ndarray:
    """An RGBA row for each number. It is grey for NaN."""
    shares = np.nan_to_num((values - limits[0]) / (limits[1] - limits[0])).clip(0, 1)
    return np.where(np.isnan(values)[:, None], _GREY, AVAILABLE_COLORMAPS["viridis"].map(shares))


def by_kind(kinds: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """An RGBA row for each kind. It is grey for one that is not among the names."""
    colours = np.tile(_GREY, (len(kinds), 1))
    for name, colour in zip(names, default_colours(range(1, len(names) + 1)).values(), strict=True):
        colours[kinds == name] = transform_color(colour)[0]
    return colours


def colormap(ids: np.ndarray, colours: np.ndarray | None) -> CyclicLabelColormap:
    """Shows each id in its colour, or with None in napari's own."""
    if colours is None or not len(ids):
        return label_colormap(49)
    table = np.zeros((ids.max() + 1, 4), np.float32)
    table[ids] = colours
    return CyclicLabelColormap(colors=table)
