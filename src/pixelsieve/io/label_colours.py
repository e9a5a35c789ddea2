"""Class colours: as the palette that a file stores, and back."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from pixelsieve.colours import CYCLE
from pixelsieve.errors import as_input_error
from pixelsieve.io.formats import read_raw


def label_colours(path: Path) -> dict[int, str] | None:
    """The colours that a file of labels gives to its ids.

    Parameters
    ----------
    path
        Anything that `read_labels` opens.

    Returns
    -------
    dict or None
        ``"#rrggbb"`` for each id that is not black, or None if the file has no table of colours.
    """
    with as_input_error(path):
        if (table := read_raw(path, lazy=True).colours) is None:
            return None
        return {int(i): "#" + bytes(rgb[:3]).hex() for i, rgb in table.items() if any(rgb[:3])}


def rgb(colour: str) -> list[int]:
    """The red, green and blue of ``"#rrggbb"``."""
    return list(bytes.fromhex(colour[1:]))


def palette(colours: Mapping[int, str], size: int) -> np.ndarray:
    """The RGB of ids 0 to `size` - 1. Unless they are given, 0 is black and the others cycle."""
    table = np.array(list(map(rgb, CYCLE)), np.uint8)[np.arange(-1, size - 1) % len(CYCLE)]
    table[0] = 0
    for class_id, colour in colours.items():
        if 0 <= class_id < size:
            table[class_id] = rgb(colour)
    return table
