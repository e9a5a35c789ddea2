"""Each object's convex hull, and from it the solidity, the concavity and the Feret diameters.

The hull is that of `skimage.morphology.convex_hull_image`: it holds the middles of all sides of the
object's pixels. It follows from the pixels on the object's outline, which are all that is kept of
an object while further blocks are read. *Points* and *corners* are rows (label, z, y, x), sorted by
label and then in C order.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from pixelsieve._compiled.jit import helper, kernel
from pixelsieve._compiled.threads import thread_map

_SIDES = np.concatenate([np.eye(3), -np.eye(3)]).astype(np.int64)
_ON_FACE = 1e-9  # a voxel's centre that lies this close beyond a face counts as inside
_NO_POINT = 2**60  # larger than any coordinate


class Hulls(NamedTuple):
    """The convex hulls of some `labels`, in rising order, and the hulls' `sizes` in pixels.

    Hull number i has the rows ``bounds[i]`` to ``bounds[i + 1]`` of `faces`. A point is inside the
    hull if the dot product of (z, y, x, 1) with each of those rows is not positive.
    """

    labels: np.ndarray
    sizes: np.ndarray
    faces: np.ndarray
    bounds: np.ndarray

    def update_concavities(
        self, concavities: np.ndarray, parts: Iterable[np.ndarray], spacing: tuple[float, ...]
    ) -> None:
        """Raise each label's entry in `concavities` to its outline's greatest depth in its hull.

        Each of the `parts` holds outline pixels as rows (label, z, y, x). The distances are in the
        unit of `spacing`.
        """
        faces = self._scaled_faces(spacing)
        for points in parts:
            _update_concavities(
                concavities, points, np.searchsorted(self.labels, points[:, 0]), faces, self.bounds
            )

    def ferets(self, corners: np.ndarray, spacing: tuple[float, ...], ndim: int) -> np.ndarray:
        """Return each hull's maximum and minimum Feret diameter, (n, 2), in `spacing`'s unit."""
        bounds = np.append(np.searchsorted(corners[:, 0], self.labels), len(corners))
        sides = np.array(spacing, float)
        sides[: 3 - ndim] = 0
        return np.asarray(_ferets(corners, bounds, self._scaled_faces(spacing), self.bounds, sides))

    def _scaled_faces(self, spacing: tuple[float, ...]) -> np.ndarray:
        """Return the hulls' planes, scaled so that (z, y, x, 1) @ plane is a true distance."""
        norms = np.linalg.norm(self.faces[:, :3] / spacing, axis=1, keepdims=True)
        return np.asarray(self.faces / norms)


def corners_of(points: np.ndarray) -> np.ndarray:
    """Keep the points that are corners of their label's 2D convex hull, plane by plane.

    Both arrays have rows (label, z, y, x). `points` must be sorted by label, Z and Y.
    """
    return np.asarray(_corners(points))


def hulls_of(corners: np.ndarray, ndim: int) -> Hulls:
    """Return each label's convex hull, from rows (label, z, y, x) that are sorted by label."""
    starts = np.flatnonzero(np.diff(corners[:, 0], prepend=-1))
    labels = corners[starts, 0]
    bounds = np.append(starts, len(corners))
    if ndim == 2:
        return Hulls(labels, *_polygons(np.ascontiguousarray(corners[:, 2:]), bounds))
    from scipy.spatial import ConvexHull

    def hull_in_3d(label: int) -> tuple[int, np.ndarray]:
        """Return the number of voxels in one object's hull, and the planes of its faces."""
        points = corners[bounds[label] : bounds[label + 1], 1:]
        low = points.min(axis=0)
        # Q5 skips a last check of rounding errors, which half pixels do not have.
        planes = ConvexHull(_outer_sides(points - low), qhull_options="Q5").equations
        # qhull repeats a face's plane for each of its triangles.
        planes = planes[np.diff(planes, axis=0, prepend=np.inf).any(axis=1)]
        size = _voxels_within(planes, *(points.max(axis=0) - low + 1))
        planes[:, 3] -= planes[:, :3] @ low
        return size, planes

    hulls = list(thread_map(hull_in_3d, range(len(labels))))
    sizes = np.array([size for size, _ in hulls], np.int64)
    faces = [np.empty((0, 4)), *(planes for _, planes in hulls)]
    return Hulls(labels, sizes, np.concatenate(faces), np.cumsum(list(map(len, faces))))


def _outer_sides(pixels: np.ndarray) -> np.ndarray:
    """Return the ZYX middles of the voxels' faces that can be corners of the voxels' 3D hull.

    A middle is dropped if it lies inside the 2D hull of the other middles that have the same X.
    """
    halves = (2 * pixels[:, None] + _SIDES).reshape(-1, 3)
    points = np.zeros((len(halves), 4), np.int64)
    # In the order X, Y, Z, because `corners_of` works in the planes of its first axis.
    points[:, 1:] = halves[np.lexsort(halves.T[1:]), ::-1]
    return corners_of(points)[:, :0:-1] / 2


@helper
def _convex_chain(ys: np.ndarray, xs: np.ndarray, count: int) -> int:
    """Reduce points, in place, to the corners on the low-X side of their convex hull.

    The first `count` entries of `ys` and `xs` are the points, in rising Y. Return how many are
    kept.
    """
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
    """Return the corners of each label's 2D convex hull in each plane, as rows (label, z, y, x)."""
    corners = np.empty((2 * len(points), 4), np.int64)
    total = 0
    ys = np.empty(len(points), np.int64)
    xs = np.empty(len(points), np.int64)
    start = 0
    while start < len(points):
        label = points[start, 0]
        z = points[start, 1]
        stop = start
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
            for corner in range(_convex_chain(ys, xs, rows)):
                corners[total, 0], corners[total, 1] = label, z
                corners[total, 2], corners[total, 3] = ys[corner], sign * xs[corner]
                total += 1
        start = stop
    return corners[:total].copy()


@kernel("Tuple((i8[::1], f8[:, ::1], i8[::1]))(i8[:, ::1], i8[::1])")
def _polygons(points: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return 2D objects' convex hulls: pixel counts, edge equations, and each hull's first edge.

    Object i has the (y, x) rows ``bounds[i]`` to ``bounds[i + 1]`` of `points`. A pixel on a hull's
    edge counts as inside. The work is done in half pixels, so the arithmetic is exact.
    """
    faces = np.zeros((8 * len(points), 4))
    stops = np.zeros(len(bounds), np.int64)
    areas = np.zeros(len(bounds) - 1, np.int64)
    for label in range(len(areas)):
        corners = points[bounds[label] : bounds[label + 1]]
        top = corners[:, 0].min()
        rows = corners[:, 0].max() - top + 1
        areas[label] = rows
        face = stops[label]
        for sign in (1, -1):  # the left side, and then the right side mirrored
            # The outermost middle of a pixel's side, in each half row.
            xs = np.full(2 * rows + 1, _NO_POINT)
            ys = np.empty(2 * rows + 1, np.int64)
            count = 0
            for point in range(len(corners)):
                for step in (-1, 0, 1):
                    y = 2 * (corners[point, 0] - top) + 1 + step
                    xs[y] = min(xs[y], 2 * sign * corners[point, 1] - 1 + abs(step))
            for y in range(len(xs)):
                if xs[y] != _NO_POINT:
                    ys[count], xs[count] = y, xs[y]
                    count += 1
            for edge in range(_convex_chain(ys, xs, count) - 1):
                rise = ys[edge + 1] - ys[edge]
                shift = xs[edge + 1] - xs[edge]
                faces[face, 1] = 2 * shift
                faces[face, 2] = -2 * sign * rise
                faces[face, 3] = xs[edge] * rise - shift * (ys[edge] - 1 + 2 * top)
                face += 1
            # The area grows by the pixels of each row up to where this side crosses the row.
            edge = 0
            for y in range(1, 2 * rows, 2):
                while ys[edge + 1] < y:
                    edge += 1
                rise = ys[edge + 1] - ys[edge]
                crossing = xs[edge] * rise + (xs[edge + 1] - xs[edge]) * (y - ys[edge])
                areas[label] += -crossing // (2 * rise)
        # The top and the bottom close the hull.
        faces[face, 1] = -1
        faces[face, 3] = top - 0.5
        faces[face + 1, 1] = 1
        faces[face + 1, 3] = 0.5 - top - rows
        stops[label + 1] = face + 2
    return areas, faces[: stops[-1]].copy(), stops


@kernel("i8(f8[:, ::1], i8, i8, i8)")
def _voxels_within(planes: np.ndarray, depth: int, height: int, width: int) -> int:
    """Count the voxels of a box that lie inside a convex hull, given its planes from qhull."""
    count = 0
    for z in range(depth):
        for y in range(height):
            low, high = 0.0, width - 1.0
            for plane in range(len(planes)):
                room = _ON_FACE - (planes[plane, 0] * z + planes[plane, 1] * y + planes[plane, 3])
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
def _update_concavities(
    concavities: np.ndarray,
    points: np.ndarray,
    hulls: np.ndarray,
    faces: np.ndarray,
    bounds: np.ndarray,
) -> None:
    """Raise each label's concavity to its points' largest distance from the nearest hull face.

    `hulls` gives each point's hull, whose faces are the rows between two of the `bounds`.
    """
    for point in range(len(points)):
        label, z, y, x = points[point, 0], points[point, 1], points[point, 2], points[point, 3]
        depth = np.inf
        for face in range(bounds[hulls[point]], bounds[hulls[point] + 1]):
            beyond = faces[face, 0] * z + faces[face, 1] * y + faces[face, 2] * x + faces[face, 3]
            depth = min(depth, -beyond)
            if depth <= concavities[label]:
                break
        concavities[label] = max(concavities[label], depth)


@kernel("f8[:, ::1](i8[:, ::1], i8[::1], f8[:, ::1], i8[::1], f8[::1])")
def _ferets(
    corners: np.ndarray,
    corner_bounds: np.ndarray,
    faces: np.ndarray,
    face_bounds: np.ndarray,
    sides: np.ndarray,
) -> np.ndarray:
    """Return each convex hull's maximum and minimum Feret diameter, in the shape (n, 2).

    The two `bounds` say which rows of `corners` and `faces` belong to each hull. `sides` is the
    pixel size. The hull reaches half a pixel beyond a corner pixel's centre, along any one axis.
    """
    result = np.empty((len(corner_bounds) - 1, 2))
    for hull in range(len(result)):
        points = corners[corner_bounds[hull] : corner_bounds[hull + 1]]
        longest = 0.0
        for first in range(len(points)):
            for second in range(first + 1):
                square = 0.0
                gain = 0.0
                for axis in range(3):
                    apart = abs(points[first, axis + 1] - points[second, axis + 1])
                    square += (apart * sides[axis]) ** 2
                    gain = max(gain, (2 * apart + 1) * sides[axis] ** 2)
                longest = max(longest, square + gain)
        width = np.inf
        for face in faces[face_bounds[hull] : face_bounds[hull + 1]]:
            deepest = 0.0
            for point in range(len(points)):
                beyond = (
                    face[0] * points[point, 1]
                    + face[1] * points[point, 2]
                    + face[2] * points[point, 3]
                )
                deepest = max(deepest, -beyond - face[3])
            width = min(width, deepest + max(abs(face[0]), abs(face[1]), abs(face[2])) / 2)
        result[hull, 0] = np.sqrt(longest)
        result[hull, 1] = width
    return result
