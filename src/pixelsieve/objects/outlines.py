"""Perimeters and surface areas of all objects in one pass, by scikit-image's definitions."""

import math
from functools import cache

import numpy as np

from pixelsieve._compiled.jit import helper, kernel
from pixelsieve.objects.frames import Grid

MARGIN = 2
"""How far from an object's pixel its outline depends on others."""


def outline_sizes(ids: np.ndarray, runs: np.ndarray, count: int, grid: Grid) -> np.ndarray:
    """What the pixels of `runs` add to the perimeters or surface areas of `count` labels.

    `ids` is the runs' block, with `MARGIN` further pixels on each side of the grid's axes.
    """
    totals = np.zeros(count)
    if grid.ndim == 2:
        _add_perimeters(ids[0], runs, _step_lengths(*grid.spacing[1:]), totals)
    else:
        _add_surfaces(ids, runs, _cell_areas(grid.spacing), totals)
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


@cache
def _cell_areas(spacing: tuple[float, ...]) -> np.ndarray:
    """The area that marching cubes gives each pattern of 2 x 2 x 2 voxels, per voxel inside."""
    from skimage.measure import marching_cubes, mesh_surface_area

    areas = np.zeros(256)
    for pattern in range(1, 255):
        cell = (pattern >> np.arange(8) & 1).reshape(2, 2, 2)
        vertices, faces, *_ = marching_cubes(cell, 0.5, spacing=spacing)
        areas[pattern] = mesh_surface_area(vertices, faces) / cell.sum()
    return areas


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


@kernel("void(i8[:, :, ::1], i8[:, ::1], f8[::1], f8[::1])")
def _add_surfaces(ids: np.ndarray, runs: np.ndarray, areas: np.ndarray, totals: np.ndarray) -> None:
    for run in range(len(runs)):
        z, y, first = runs[run, 1] + MARGIN, runs[run, 2] + MARGIN, runs[run, 3] + MARGIN
        own, stop, total = ids[z, y, first], first + runs[run, 4], 0.0
        for top in (z - 1, z):
            for back in (y - 1, y):
                pattern = 0  # a cell slides along the run: its far side becomes its near side
                for x in range(first - 1, stop + 1):
                    pattern = pattern >> 1 & 0b01010101
                    for row in range(4):
                        if ids[top + row // 2, back + row % 2, x] == own:
                            pattern |= 2 << 2 * row
                    if x >= first:
                        total += areas[pattern] * (1 if x in (first, stop) else 2)
        totals[runs[run, 0]] += total
