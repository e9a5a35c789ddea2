"""The perimeters of all objects in a plane in one pass, by scikit-image's definition."""

import math

import numpy as np

from pixelsieve._compiled.jit import helper, kernel
from pixelsieve.objects.grid import Grid

MARGIN = 2
"""What a pixel adds to a perimeter depends on the pixels up to this far away."""


def perimeters(ids: np.ndarray, runs: np.ndarray, count: int, grid: Grid) -> np.ndarray:
    """Return what one block adds to the perimeter of each of `count` labels, in the grid's unit.

    `runs` are the block's pixel runs, as rows (label, z, y, x, length). `ids` is the block, of one
    plane, with `MARGIN` further pixels on each side.
    """
    totals = np.zeros(count)
    _add_perimeters(ids[0], runs, _step_lengths(*grid.spacing[1:]), totals)
    return totals


def _step_lengths(height: float, width: float) -> np.ndarray:
    """Return a lookup table of the length that an outline pixel adds to the perimeter.

    The three indices are how many of its neighbours are outline pixels: along Y, along X and
    diagonally. For square pixels, these are the weights of `skimage.measure.perimeter`.
    """
    lengths = np.zeros((3, 3, 5))
    diagonal = math.hypot(height, width)
    for along_y, along_x, corners in np.ndindex(lengths.shape):
        sides = along_y + along_x
        straight = (along_y * height + along_x * width) / max(sides, 1)
        if sides in (2, 3) and corners <= 2:
            lengths[along_y, along_x, corners] = straight
        elif (sides, corners) in ((0, 2), (1, 3)):
            lengths[along_y, along_x, corners] = diagonal
        elif (sides, corners) in ((1, 1), (1, 2)):
            lengths[along_y, along_x, corners] = (straight + diagonal) / 2
    return lengths


@helper
def _is_outline(ids: np.ndarray, y: int, x: int, label: int) -> int:
    """Return 1 if a pixel has this label and shares a side with another label, and else 0."""
    if ids[y, x] != label:
        return 0
    is_inner = ids[y - 1, x] == ids[y + 1, x] == ids[y, x - 1] == ids[y, x + 1] == label
    return 0 if is_inner else 1


@kernel("void(i8[:, ::1], i8[:, ::1], f8[:, :, ::1], f8[::1])")
def _add_perimeters(
    ids: np.ndarray, runs: np.ndarray, lengths: np.ndarray, totals: np.ndarray
) -> None:
    for run in range(len(runs)):
        y = runs[run, 2] + MARGIN
        first = runs[run, 3] + MARGIN
        label = ids[y, first]
        for x in range(first, first + runs[run, 4]):
            if _is_outline(ids, y, x, label):
                along_y = along_x = corners = 0
                for step in (-1, 1):
                    along_y += _is_outline(ids, y + step, x, label)
                    along_x += _is_outline(ids, y, x + step, label)
                    corners += _is_outline(ids, y + step, x + step, label)
                    corners += _is_outline(ids, y + step, x - step, label)
                totals[runs[run, 0]] += lengths[along_y, along_x, corners]
