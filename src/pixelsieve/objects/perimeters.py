"""The perimeters of all objects in a plane in one pass, by scikit-image's definition."""

import math

import numpy as np

from pixelsieve._compiled.jit import helper, kernel
from pixelsieve.objects.grid import Grid

MARGIN = 2
"""How far from an object's pixel its outline depends on others."""


def perimeters(ids: np.ndarray, runs: np.ndarray, count: int, grid: Grid) -> np.ndarray:
    """Return what the pixels of `runs` add to the perimeters of `count` labels.

    `ids` is the runs' block of one plane, with `MARGIN` further pixels on each side.
    """
    totals = np.zeros(count)
    _add_perimeters(ids[0], runs, _step_lengths(*grid.spacing[1:]), totals)
    return totals


def _step_lengths(height: float, width: float) -> np.ndarray:
    """The weights of `skimage.measure.perimeter`, which knows only square pixels.

    They are listed by an outline pixel's neighbours on the outline: how many lie along Y, along X
    and diagonally.
    """
    lengths, diagonal = np.zeros((3, 3, 5)), math.hypot(height, width)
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
def _is_outline(ids: np.ndarray, y: int, x: int, own: int) -> int:
    if ids[y, x] != own:
        return 0
    is_inner = ids[y - 1, x] == ids[y + 1, x] == ids[y, x - 1] == ids[y, x + 1] == own
    return 0 if is_inner else 1


@kernel("void(i8[:, ::1], i8[:, ::1], f8[:, :, ::1], f8[::1])")
def _add_perimeters(
    ids: np.ndarray, runs: np.ndarray, lengths: np.ndarray, totals: np.ndarray
) -> None:
    for run in range(len(runs)):
        y, first = runs[run, 2] + MARGIN, runs[run, 3] + MARGIN
        own = ids[y, first]
        for x in range(first, first + runs[run, 4]):
            if _is_outline(ids, y, x, own):
                along_y = along_x = corners = 0
                for step in (-1, 1):
                    along_y += _is_outline(ids, y + step, x, own)
                    along_x += _is_outline(ids, y, x + step, own)
                    corners += _is_outline(ids, y + step, x + step, own)
                    corners += _is_outline(ids, y + step, x - step, own)
                totals[runs[run, 0]] += lengths[along_y, along_x, corners]
