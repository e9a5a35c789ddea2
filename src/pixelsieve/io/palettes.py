"""Class colours: as the palette that a file stores, and back."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from pixelsieve.colours import CYCLE
from pixelsieve.errors import as_input_error
from pixelsieve.io.colour_masks import as_ids
from pixelsieve.io.formats import read_raw
from pixelsieve.io.paths import split_inner


def label_colours(path: Path) -> dict[int, str] | None:
    """The colours that a file of labels gives to its ids.

    Parameters
    ----------
    path
        Anything that `read_labels` opens.

    Returns
    -------
    dict or None
        ``"#rrggbb"`` for each id that is neither black nor the no-data id. It is empty for labels
        without colours, and None if nothing marks the file as labels.
    """
    with as_input_error(path):
        raw = read_raw(*split_inner(path), lazy=True)
        if raw.colours is None:
            return None
        colours = as_ids(raw, path.name).hex_colours()
    return {i: c for i, c in colours.items() if c != "#000000" and (i, i) != raw.padding}


def rgb(colour: str) -> list[int]:
    """The red, green and blue of ``"#rrggbb"``."""
    return list(bytes.fromhex(colour[1:]))


def palette(colours: Mapping[int, str], size: int, no_data: int | None = None) -> np.ndarray:
    """The RGB of ids 0 to `size` - 1. If not given, 0 and `no_data` are black; others cycle."""
    table = np.array(list(map(rgb, CYCLE)), np.uint8)[np.arange(-1, size - 1) % len(CYCLE)]
    table[np.isin(np.arange(size), [0, no_data or 0])] = 0
    for class_id, colour in colours.items():
        if 0 <= class_id < size:
            table[class_id] = rgb(colour)
    return table
