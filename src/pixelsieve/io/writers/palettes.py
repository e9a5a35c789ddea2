"""Convert class colours to the RGB values and the palettes that files store."""

from collections.abc import Mapping

import numpy as np

from pixelsieve.colours import CYCLE


def rgb(colour: str) -> list[int]:
    """Convert ``"#rrggbb"`` to its red, green and blue, each from 0 to 255."""
    return list(bytes.fromhex(colour[1:]))


def palette(colours: Mapping[int, str], size: int, no_data: int | None = None) -> np.ndarray:
    """Return a (size, 3) table with the RGB colour of each class id from 0 to `size` - 1.

    An id that is not in `colours` gets a default colour, which is black for 0 and `no_data`.
    """
    table = np.array(list(map(rgb, CYCLE)), np.uint8)[np.arange(-1, size - 1) % len(CYCLE)]
    table[np.isin(np.arange(size), [0, no_data or 0])] = 0
    for class_id, colour in colours.items():
        if 0 <= class_id < size:
            table[class_id] = rgb(colour)
    return table
