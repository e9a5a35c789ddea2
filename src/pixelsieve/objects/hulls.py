"""The pixels in each object's convex hull, as `skimage.morphology.convex_hull_image` counts them.

That hull holds the middles of all sides of the object's pixels. It depends on only a few corner
pixels, which are all that is kept of an object while further blocks are read.
"""

import numpy as np

from pixelsieve._compiled.jit import helper, kernel

_SIDES = np.concatenate([np.eye(3), -np.eye(3)]) / 2


def corners_of(runs: np.ndarray) -> np.ndarray:
    """The corners of each label's hull in each plane, as rows (label, z, y, x) in label order."""
    return np.asarray(_corners(runs[np.argsort(runs[:, 0], kind="stable")]))


def hull_sizes(corners: np.ndarray, ndim: int) -> np.ndarray:
    """The pixels in the hull of each label that `corners` holds. Its rows are in label order."""
    bounds = np.append(np.flatnonzero(np.diff(corners[:, 0], prepend=-1)), len(corners))
    if ndim == 2:
        return np.asarray(_hull_areas(np.ascontiguousarray(corners[:, 2:]), bounds))
    from scipy.spatial import ConvexHull

    sizes = np.zeros(len(bounds) - 1, np.int64)
    for label in range(len(sizes)):
        points = corners[bounds[label] : bounds[label + 1], 1:]
        points = points - points.min(axis=0)
        hull = ConvexHull((points[:, None] + _SIDES).reshape(-1, 3))
        sizes[label] = _voxels_within(hull.equations, *(points.max(axis=0) + 1))
    return sizes


@helper
def _chain(ys: np.ndarray, xs: np.ndarray, count: int) -> int:
    """Keep only the corners of the low side of the hull of points in rising Y, and count them."""
    kept = 0
    for point in range(count):
        y, x = ys[point], xs[point]
        while kept >= 2 and (
            (xs[kept - 1] - xs[kept - 2]) * (y - ys[kept - 2])
            >= (x - xs[kept - 2]) * (ys[kept - 1] - ys[kept - 2])
        ):
            kept -= 1
        ys[kept], xs[kept] = y, x
        kept += 1
    return kept


@kernel("i8[:, ::1](i8[:, ::1])")
def _corners(runs: np.ndarray) -> np.ndarray:
    found, total = np.empty((2 * len(runs), 4), np.int64), 0
    ys, xs, start = np.empty(len(runs), np.int64), np.empty(len(runs), np.int64), 0
    while start < len(runs):
        label, z, stop = runs[start, 0], runs[start, 1], start
        while stop < len(runs) and runs[stop, 0] == label and runs[stop, 1] == z:
            stop += 1
        for sign in (1, -1):
            rows = 0
            for run in range(start, stop):
                x = runs[run, 3] if sign == 1 else 1 - runs[run, 3] - runs[run, 4]
                if rows and ys[rows - 1] == runs[run, 2]:
                    xs[rows - 1] = min(xs[rows - 1], x)
                else:
                    ys[rows], xs[rows] = runs[run, 2], x
                    rows += 1
            for corner in range(_chain(ys, xs, rows)):
                found[total, 0], found[total, 1] = label, z
                found[total, 2], found[total, 3] = ys[corner], sign * xs[corner]
                total += 1
        start = stop
    return found[:total].copy()


@kernel("i8[::1](i8[:, ::1], i8[::1])")
def _hull_areas(points: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """All is in half pixels, so the arithmetic is exact. Pixels on the hull count."""
    areas, none = np.zeros(len(bounds) - 1, np.int64), 2**60
    for label in range(len(areas)):
        own = points[bounds[label] : bounds[label + 1]]
        top = own[:, 0].min()
        rows = own[:, 0].max() - top + 1
        areas[label] = rows
        for sign in (1, -1):
            xs, ys, count = np.full(2 * rows + 1, none), np.empty(2 * rows + 1, np.int64), 0
            for point in range(len(own)):
                for step in (-1, 0, 1):
                    y = 2 * (own[point, 0] - top) + 1 + step
                    xs[y] = min(xs[y], 2 * sign * own[point, 1] - 1 + abs(step))
            for y in range(len(xs)):
                if xs[y] != none:
                    ys[count], xs[count] = y, xs[y]
                    count += 1
            _chain(ys, xs, count)
            edge = 0
            for y in range(1, 2 * rows, 2):
                while ys[edge + 1] < y:
                    edge += 1
                rise = ys[edge + 1] - ys[edge]
                crossing = xs[edge] * rise + (xs[edge + 1] - xs[edge]) * (y - ys[edge])
                areas[label] += -crossing // (2 * rise)
    return areas


@kernel("i8(f8[:, ::1], i8, i8, i8)")
def _voxels_within(planes: np.ndarray, depth: int, height: int, width: int) -> int:
    """Count the points of a box that are not beyond any of qhull's planes."""
    count = 0
    for z in range(depth):
        for y in range(height):
            low, high = 0.0, width - 1.0
            for plane in range(len(planes)):
                room = 1e-9 - (planes[plane, 0] * z + planes[plane, 1] * y + planes[plane, 3])
                slope = planes[plane, 2]
                if slope * high > room and slope > 0:
                    high = room / slope
                elif slope * low > room:
                    low = room / slope if slope < 0 else np.inf
                if low > high:
                    break
            if low <= high:
                count += int(np.floor(high) - np.ceil(low)) + 1
    return count
