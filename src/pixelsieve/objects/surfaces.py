"""The surface area of labelled regions, from the faces of their pixels and the surface's slope.

Under a surface with the unit normal n, the pixels' faces add up to |n_z| + |n_y| + |n_x| times its
area. So each face is divided by that sum. Its normal is the region's gradient in a small window.
"""

from functools import cache

import numpy as np

from pixelsieve._compiled.jit import inlined, kernel
from pixelsieve.image.boxes import Triple
from pixelsieve.objects.grid import Grid

CUT = np.iinfo(np.int64).min
"""The id of pixels that are not known. A face towards one of them is no surface."""

_WINDOW_RADIUS = 1.8
"""In the pixels' longest side. A smaller window sees the steps, and a larger one rounds edges."""
_MOST_STRETCH = 4
"""Along a finer axis the window is at most so many times as many pixels wide, to bound the time."""
_NO_GRADIENT = 1e-9  # what rounding leaves of a gradient that cancels out


def margins_of(grid: Grid) -> Triple:
    """Return the ZYX margin in pixels that measuring surface areas needs around a block."""
    z, y, x = np.ceil(_window_radii(grid.in_pixels().spacing)).astype(int).tolist()
    return (z if grid.ndim == 3 else 0), y, x


def surface_areas(ids: np.ndarray, runs: np.ndarray, count: int, grid: Grid) -> np.ndarray:
    """Return each label's surface area in one block, and its area against unknown pixels.

    The result is (count, 2), in the grid's unit. In a plane, it holds the lengths of the outlines.
    `runs` are the block's pixel runs, as rows (label, z, y, x, length). `ids` is the block as
    int64, with `margins_of` further pixels on each side, and `CUT` at unknown pixels.
    """
    strides = np.array(ids.strides) // ids.itemsize
    starts = (runs[:, 1:4] + margins_of(grid)) @ strides
    areas = np.zeros((2, len(runs)))
    for axis in range(3 - grid.ndim, 3):
        offsets, weights = _window(grid.in_pixels().spacing, grid.ndim, axis)
        faces = _count_faces(
            ids.ravel(), starts, runs[:, 4].copy(), strides[axis], offsets @ strides, weights
        )
        areas += faces * grid.pixel / grid.spacing[axis]
    return np.stack([np.bincount(runs[:, 0], row, count) for row in areas], axis=1, dtype=float)


def _window_radii(spacing: tuple[float, ...]) -> np.ndarray:
    """Return the radii, in pixels along Z, Y and X, of the window for a surface's normal."""
    return _WINDOW_RADIUS * np.minimum(max(spacing) / np.array(spacing), _MOST_STRETCH)


@cache
def _window(spacing: tuple[float, ...], ndim: int, axis: int) -> tuple[np.ndarray, np.ndarray]:
    """Return half of the window in which the normal is estimated at a face between two pixels.

    The two pixels follow each other along `axis`. The results are the ZYX offsets from the first of
    them, and each offset's weights in the gradient, both (n, 3). The window's other half is the
    mirror image through the face's centre.
    """
    radii = _window_radii(spacing)
    reach = np.ceil(radii).astype(int)
    offsets = np.indices(2 * reach + 1).reshape(3, -1).T - reach
    from_face = offsets - 0.5 * np.eye(3)[axis]
    closeness = 1 - np.square(from_face / radii).sum(axis=1)
    is_kept = (closeness > 0) & (offsets[:, axis] > 0) & ((offsets[:, 0] == 0) | (ndim == 3))
    weights = (closeness[:, None] * from_face)[is_kept]
    moments = (weights * from_face[is_kept]).sum(axis=0)
    return offsets[is_kept], weights / np.where(moments, moments, 1) / spacing


@inlined
def _share(
    ids: np.ndarray, front: int, back: int, label: int, offsets: np.ndarray, weights: np.ndarray
) -> float:
    """Return the factor, up to 1, that turns the area of a pixel's face into surface area.

    The face lies between the flat indices `front` and `back`, on the surface of `label`. The factor
    is 1 where that surface is parallel to the face, and smaller where it slopes.
    """
    z = y = x = 0.0
    for number in range(len(offsets)):
        behind = ids[front + offsets[number]]
        before = ids[back - offsets[number]]
        # A product and not a branch, as this is the innermost loop.
        are_known = min(behind, before) != CUT
        change = (np.int64(behind == label) - np.int64(before == label)) * are_known
        z += change * weights[number, 0]
        y += change * weights[number, 1]
        x += change * weights[number, 2]
    total = abs(z) + abs(y) + abs(x)
    return np.sqrt(z * z + y * y + x * x) / total if total > _NO_GRADIENT else 1.0


@kernel("f8[:, ::1](i8[::1], i8[::1], i8[::1], i8, i8[::1], f8[:, ::1])")
def _count_faces(
    ids: np.ndarray,
    starts: np.ndarray,
    lengths: np.ndarray,
    stride: int,
    offsets: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """Count the exposed voxel faces of each run of pixels across one axis, as (2, runs).

    The first count is the object's surface, corrected for its slope. The second is the faces
    against unknown pixels. `starts`, `offsets` and the axis's `stride` are in flat indices of
    `ids`.
    """
    sums = np.zeros((2, len(starts)))
    for run in range(len(starts)):
        label = ids[starts[run]]
        for pixel in range(starts[run], starts[run] + lengths[run]):
            if ids[pixel - stride] == CUT:
                sums[1, run] += 1
            elif ids[pixel - stride] != label:
                sums[0, run] += _share(ids, pixel - stride, pixel, label, offsets, weights)
            if ids[pixel + stride] == CUT:
                sums[1, run] += 1
            elif ids[pixel + stride] != label:
                sums[0, run] += _share(ids, pixel, pixel + stride, label, offsets, weights)
    return sums
