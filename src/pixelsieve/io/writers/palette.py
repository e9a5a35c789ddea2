"""Class colours as the table that a file stores."""

from collections.abc import Mapping

import numpy as np

from pixelsieve.colours import CYCLE


def rgb(colour: str) -> list[int]:
    """The red, green and blue of ``"#rrggbb"``."""
    return list(bytes.fromhex(colour[1:]))


def palette(colours: Mapping[int, str], size: int) -> np.ndarray:
    """The RGB of ids 0 to `size` - 1. Unless they are given, 0 is black and the others cycle."""
    table = np.array([rgb(colour) for colour in CYCLE], np.uint8)[
        np.arange(-1, size - 1) % len(CYCLE)
    ]
    table[0] = 0
    for class_id, colour in colours.items():
        if 0 <= class_id < size:
            table[class_id] = rgb(colour)
    return table
