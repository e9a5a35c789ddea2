"""The balls that decide the local thickness, as rows (z, y, x, radius).

A pixel's depth is its distance to the nearest pixel of another class: the radius of the largest
ball around it. Only the balls on the depth's ridges matter, as all others lie within those.
Centres are in pixels. Depths, radii and `spacing` are in the pixels' shortest side.
"""

import numpy as np

from pixelsieve._compiled.jit import inlined, kernel
from pixelsieve.image.boxes import Box

RIDGE_SLOPE = 0.6
"""Off a ridge the depth rises by a slope of 1. A higher limit adds under 1% to the thickness."""
BALLS_PER_RADIUS = 4
"""Of balls that lie closer together than their radius over this, only the largest is kept."""
PLATE_DEPTH = 0.75
"""A ball lies in a plate if, one radius to each side, the depth is still this share of its own."""

_OUTSIDE = -1.0


def balls_in(depth: np.ndarray, region: np.ndarray, spacing: np.ndarray, block: Box) -> np.ndarray:
    """Return the balls whose centres lie in a block of the ZYX `depth`."""
    balls = _ridge_balls(depth, region, spacing, np.array(block))
    balls = balls[_are_largest_nearby(balls, spacing)]
    _fit_into_plates(balls, depth, region, spacing)
    return balls


@inlined
def _depth_at(depth: np.ndarray, region: np.ndarray, z: int, y: int, x: int) -> float:
    planes, rows, columns = depth.shape
    is_inside = 0 <= z < planes and 0 <= y < rows and 0 <= x < columns and region[z, y, x]
    return depth[z, y, x] if is_inside else _OUTSIDE


@inlined
def _sides(
    depth: np.ndarray, region: np.ndarray, z: int, y: int, x: int, axis: int, steps: int
) -> tuple[float, float]:
    """Return the depths so many pixels before and after a pixel, along an axis."""
    dz, dy, dx = steps * (axis == 0), steps * (axis == 1), steps * (axis == 2)
    before = _depth_at(depth, region, z - dz, y - dy, x - dx)
    return before, _depth_at(depth, region, z + dz, y + dy, x + dx)


@inlined
def _place_ball(
    ball: np.ndarray,
    depth: np.ndarray,
    region: np.ndarray,
    spacing: np.ndarray,
    z: int,
    y: int,
    x: int,
) -> bool:
    """Fill in a pixel's ball, and return whether it lies on a ridge.

    A ridge's crest lies between the pixels, where the slopes from its two sides meet.
    """
    own = depth[z, y, x]
    squared_slope = gain = shift = 0.0
    across = 0
    for axis in range(3):
        before, after = _sides(depth, region, z, y, x, axis, 1)
        if min(before, after) == _OUTSIDE:
            continue
        squared_slope += (max(before - own, after - own, 0) / spacing[axis]) ** 2
        rise = (after - before) / 2
        if (own >= max(before, after)) & (abs(rise) > gain):
            gain, shift, across = abs(rise), rise / (own - min(before, after)), axis
    ball[0], ball[1], ball[2], ball[3] = z, y, x, own + gain
    ball[across] += shift
    return squared_slope < RIDGE_SLOPE**2


@kernel("f4[:, ::1](f4[:, :, ::1], b1[:, :, ::1], f8[::1], i8[:, ::1])")
def _ridge_balls(
    depth: np.ndarray, region: np.ndarray, spacing: np.ndarray, block: np.ndarray
) -> np.ndarray:
    balls = np.empty((np.prod(block[:, 1] - block[:, 0]), 4), np.float32)
    count = 0
    for z in range(block[0, 0], block[0, 1]):
        for y in range(block[1, 0], block[1, 1]):
            for x in range(block[2, 0], block[2, 1]):
                if depth[z, y, x] > 0:
                    count += _place_ball(balls[count], depth, region, spacing, z, y, x)
    return balls[:count]


@kernel("b1[::1](f4[:, ::1], f8[::1])")
def _are_largest_nearby(balls: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """Find the largest ball in each cell of a grid, whose cells grow with the balls."""
    is_kept = np.ones(len(balls), np.bool_)
    largest = {}
    for number in range(len(balls)):
        z, y, x, radius = balls[number]
        if radius < 2 * BALLS_PER_RADIUS:
            continue
        side = 1 << int(np.log2(radius / BALLS_PER_RADIUS))
        cell = (
            side,
            int(z * spacing[0] / side),
            int(y * spacing[1] / side),
            int(x * spacing[2] / side),
        )
        if cell not in largest:
            largest[cell] = number
        elif radius > balls[largest[cell], 3]:
            is_kept[largest[cell]] = False
            largest[cell] = number
        else:
            is_kept[number] = False
    return is_kept


@kernel("void(f4[:, ::1], f4[:, :, ::1], b1[:, :, ::1], f8[::1])")
def _fit_into_plates(
    balls: np.ndarray, depth: np.ndarray, region: np.ndarray, spacing: np.ndarray
) -> None:
    """Shrink each ball that lies between flat walls by half a pixel across those walls.

    A depth reaches to the centre of the nearest other pixel. Around a round pore, some of those
    lie right on the surface. Behind a flat wall, all lie half a pixel deep.
    """
    goes_on = np.empty(3)  # from 0 to 1, along each axis
    for ball in balls:
        z, y, x, radius = round(ball[0]), round(ball[1]), round(ball[2]), ball[3]
        for axis in range(3):
            goes_on[axis] = 1
            steps = int(np.ceil(radius / spacing[axis]))
            for side in _sides(depth, region, z, y, x, axis, steps):
                if side != _OUTSIDE:
                    goes_on[axis] = min(goes_on[axis], side / (PLATE_DEPTH * depth[z, y, x]))
        excess = 0.0
        for axis in range(3):
            flatness = min(goes_on[axis - 1], goes_on[axis - 2]) * (1 - goes_on[axis])
            excess = max(excess, flatness * spacing[axis] / 2)
        ball[3] -= excess
