"""Each object's convex hull, as `skimage.morphology.convex_hull_image` takes it, and its dents.

That hull holds the middles of all sides of the object's pixels. It follows from the pixels on the
object's outline, which are all that is kept of an object while further blocks are read.
Points are rows (label, z, y, x), by label and then in C order.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from pixelsieve._compiled.jit import helper, kernel
from pixelsieve._compiled.threads import thread_map

_SIDES = np.concatenate([np.eye(3), -np.eye(3)]).astype(np.int64)


class Hulls(NamedTuple):
    """The hulls of some `labels`, in rising order, and their `sizes` in pixels.

    A hull's `faces` are the rows from one of the `bounds` to the next. A point (z, y, x) is inside
    if its product with each face, as (z, y, x, 1), is not positive.
    """

    labels: np.ndarray
    sizes: np.ndarray
    faces: np.ndarray
    bounds: np.ndarray

    def deepen(
        self, dents: np.ndarray, parts: Iterable[np.ndarray], spacing: tuple[float, ...]
    ) -> None:
        """Raise each label's entry in `dents` to the depth of its points below its hull."""
        faces = self._scaled_faces(spacing)
        for points in parts:
            _deepen(dents, points, np.searchsorted(self.labels, points[:, 0]), faces, self.bounds)

    def ferets(self, corners: np.ndarray, spacing: tuple[float, ...], ndim: int) -> np.ndarray:
        """Return each hull's greatest and least caliper width, (n, 2), given its corners."""
        bounds = np.append(np.searchsorted(corners[:, 0], self.labels), len(corners))
        sides = np.array(spacing, float)
        sides[: 3 - ndim] = 0
        return np.asarray(_ferets(corners, bounds, self._scaled_faces(spacing), self.bounds, sides))

    def _scaled_faces(self, spacing: tuple[float, ...]) -> np.ndarray:
        """Return the faces so that their product with a point is a distance."""
        norms = np.linalg.norm(self.faces[:, :3] / spacing, axis=1, keepdims=True)
        return np.asarray(self.faces / norms)


def corners_of(points: np.ndarray) -> np.ndarray:
    """Those of the points that are corners of their label's hull in their plane."""
    return np.asarray(_corners(points))


def hulls_of(corners: np.ndarray, ndim: int) -> Hulls:
    """The hull of each label, from corners in the order of their labels."""
    starts = np.flatnonzero(np.diff(corners[:, 0], prepend=-1))
    labels, bounds = corners[starts, 0], np.append(starts, len(corners))
    if ndim == 2:
        return Hulls(labels, *_polygons(np.ascontiguousarray(corners[:, 2:]), bounds))
    from scipy.spatial import ConvexHull

    def solid(label: int) -> tuple[int, np.ndarray]:
        points = corners[bounds[label] : bounds[label + 1], 1:]
        low = points.min(axis=0)
        # Q5 skips a last check of rounding errors, which half pixels do not have.
        own = ConvexHull(_outer_sides(points - low), qhull_options="Q5").equations
        own = own[np.diff(own, axis=0, prepend=np.inf).any(axis=1)]  # one triangle of each face
        size = _voxels_within(own, *(points.max(axis=0) - low + 1))
        own[:, 3] -= own[:, :3] @ low
        return size, own

    solids = list(thread_map(solid, range(len(labels))))
    sizes = np.array([size for size, _ in solids], np.int64)
    faces = [np.empty((0, 4)), *(own for _, own in solids)]
    return Hulls(labels, sizes, np.concatenate(faces), np.cumsum(list(map(len, faces))))


def _outer_sides(pixels: np.ndarray) -> np.ndarray:
    """Return the middles of the pixels' sides that are corners within their plane across X."""
    halves = (2 * pixels[:, None] + _SIDES).reshape(-1, 3)
    points = np.zeros((len(halves), 4), np.int64)
    points[:, 1:] = halves[np.lexsort(halves.T[1:]), ::-1]
    return corners_of(points)[:, :0:-1] / 2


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
def _corners(points: np.ndarray) -> np.ndarray:
    found, total = np.empty((2 * len(points), 4), np.int64), 0
    ys, xs, start = np.empty(len(points), np.int64), np.empty(len(points), np.int64), 0
    while start < len(points):
        label, z, stop = points[start, 0], points[start, 1], start
        while stop < len(points) and points[stop, 0] == label and points[stop, 1] == z:
            stop += 1
        for sign in (1, -1):
            rows = 0
            for point in range(start, stop):
                x = sign * points[point, 3]
                if rows and ys[rows - 1] == points[point, 2]:
                    xs[rows - 1] = min(xs[rows - 1], x)
                else:
                    ys[rows], xs[rows] = points[point, 2], x
                    rows += 1
            for corner in range(_chain(ys, xs, rows)):
                found[total, 0], found[total, 1] = label, z
                found[total, 2], found[total, 3] = ys[corner], sign * xs[corner]
                total += 1
        start = stop
    return found[:total].copy()


@kernel("Tuple((i8[::1], f8[:, ::1], i8[::1]))(i8[:, ::1], i8[::1])")
def _polygons(points: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, ...]:
    """The sizes, faces and bounds of hulls in a plane. Pixels on a hull count.

    All is in half pixels, so the arithmetic is exact.
    """
    faces, stops = np.zeros((8 * len(points), 4)), np.zeros(len(bounds), np.int64)
    areas, none = np.zeros(len(bounds) - 1, np.int64), 2**60
    for label in range(len(areas)):
        own = points[bounds[label] : bounds[label + 1]]
        top = own[:, 0].min()
        rows = own[:, 0].max() - top + 1
        areas[label], face = rows, stops[label]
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
            for edge in range(_chain(ys, xs, count) - 1):
                rise, shift = ys[edge + 1] - ys[edge], xs[edge + 1] - xs[edge]
                faces[face, 1], faces[face, 2] = 2 * shift, -2 * sign * rise
                faces[face, 3] = xs[edge] * rise - shift * (ys[edge] - 1 + 2 * top)
                face += 1
            edge = 0
            for y in range(1, 2 * rows, 2):
                while ys[edge + 1] < y:
                    edge += 1
                rise = ys[edge + 1] - ys[edge]
                crossing = xs[edge] * rise + (xs[edge + 1] - xs[edge]) * (y - ys[edge])
                areas[label] += -crossing // (2 * rise)
        faces[face, 1], faces[face, 3] = -1, top - 0.5
        faces[face + 1, 1], faces[face + 1, 3] = 1, 0.5 - top - rows
        stops[label + 1] = face + 2
    return areas, faces[: stops[-1]].copy(), stops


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


@kernel("void(f8[::1], i8[:, ::1], i8[::1], f8[:, ::1], i8[::1])")
def _deepen(
    dents: np.ndarray, points: np.ndarray, hulls: np.ndarray, faces: np.ndarray, bounds: np.ndarray
) -> None:
    for point in range(len(points)):
        label, z, y, x = points[point, 0], points[point, 1], points[point, 2], points[point, 3]
        depth = np.inf
        for face in range(bounds[hulls[point]], bounds[hulls[point] + 1]):
            beyond = faces[face, 0] * z + faces[face, 1] * y + faces[face, 2] * x + faces[face, 3]
            depth = min(depth, -beyond)
            if depth <= dents[label]:
                break
        dents[label] = max(dents[label], depth)


@kernel("f8[:, ::1](i8[:, ::1], i8[::1], f8[:, ::1], i8[::1], f8[::1])")
def _ferets(
    corners: np.ndarray,
    corner_bounds: np.ndarray,
    faces: np.ndarray,
    face_bounds: np.ndarray,
    sides: np.ndarray,
) -> np.ndarray:
    """The hull reaches half a pixel beyond a corner's centre, along any one axis."""
    result = np.empty((len(corner_bounds) - 1, 2))
    for hull in range(len(result)):
        own = corners[corner_bounds[hull] : corner_bounds[hull + 1]]
        longest = 0.0
        for first in range(len(own)):
            for second in range(first + 1):
                square = 0.0
                gain = 0.0
                for axis in range(3):
                    apart = abs(own[first, axis + 1] - own[second, axis + 1])
                    square += (apart * sides[axis]) ** 2
                    gain = max(gain, (2 * apart + 1) * sides[axis] ** 2)
                longest = max(longest, square + gain)
        width = np.inf
        for face in faces[face_bounds[hull] : face_bounds[hull + 1]]:
            deepest = 0.0
            for point in range(len(own)):
                beyond = face[0] * own[point, 1] + face[1] * own[point, 2] + face[2] * own[point, 3]
                deepest = max(deepest, -beyond - face[3])
            width = min(width, deepest + max(abs(face[0]), abs(face[1]), abs(face[2])) / 2)
        result[hull, 0] = np.sqrt(longest)
        result[hull, 1] = width
    return result
