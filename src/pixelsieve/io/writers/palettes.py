"""Class colours: as the palette that a file stores, and back."""

from collections.abc import Mapping

import numpy as np

from pixelsieve.colours import CYCLE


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
