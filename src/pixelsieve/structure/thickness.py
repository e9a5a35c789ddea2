"""Local thickness: the diameter of the largest ball in a class that covers each pixel.

A pixel's *depth* is its distance to the nearest pixel of another class: the radius of the largest
ball around the pixel. Only the balls on the depth's ridges matter, as all others lie within those.
So these balls are found first, and then their radii are painted into the result.

Balls are rows (z, y, x, radius). Their centres are in pixels. Depths, radii and the kernels'
`spacing` are in the pixels' shortest side.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pixelsieve._compiled.jit import inlined, kernel
from pixelsieve._compiled.threads import thread_map
from pixelsieve.image.axes import Spacing
from pixelsieve.image.boxes import Box, split, whole
from pixelsieve.image.image import Image, from_czyx
from pixelsieve.objects.arrays import as_labels
from pixelsieve.objects.grid import Grid, slices
from pixelsieve.progress import Progress, portion, shared_out, silent
from pixelsieve.structure.phase import Phase, check_size, read_phase

RIDGE_SLOPE = 0.6
"""Off a ridge the depth rises by a slope of 1. A higher limit adds under 1% to the thickness."""
BALLS_PER_RADIUS = 4
"""Of balls that lie closer together than their radius over this, only the largest is kept."""
PLATE_DEPTH = 0.75
"""A ball lies in a plate if, one radius to each side, the depth is still this share of its own."""
SLACK = 0.75
"""By how many pixels a ball is painted wider, so that it covers the steps of its own outline."""

_OUTSIDE = -1.0  # the depth outside the measured region
_BAND_PLANES = 16  # a thread paints so many planes of a volume at once
_BAND_ROWS = 256  # or so many rows of a plane
_STEP = "Measuring the thickness"


def local_thickness(
    labels: Any,
    class_id: Any,
    *,
    mask: Any = None,
    axes: str | None = None,
    spacing: Spacing = None,
    progress: Progress = silent,
) -> np.ndarray:
    """Give each pixel of a class the diameter of the largest ball in the class that covers it.

    In a plane the balls are discs. A ball may reach past the image's edge and out of the mask.
    All time points together may have up to 1024³ pixels.

    Parameters
    ----------
    labels, class_id, mask, axes, spacing, progress
        As for `measure_structure`.

    Returns
    -------
    ndarray of float32
        In the labels' shape and unit, and 0 outside the class. It is NaN if the class has no
        surface at all.

    References
    ----------
    T. Hildebrand and P. Rüegsegger (1997), "A new method for the model-independent assessment of
    thickness in three-dimensional images", Journal of Microscopy 185, 67-75.

    Examples
    --------
    >>> stripes = np.tile([1, 2, 2, 2, 1, 2, 2, 1], (9, 1))
    >>> local_thickness(stripes, 2, spacing=(0.5, 0.5))[4].tolist()
    [0.0, 1.5, 1.5, 1.5, 0.0, 1.0, 1.0, 0.0]
    """
    labels = as_labels(labels, axes, spacing)
    check_size(labels, labels.size("T"))
    frames = []
    for time, share in shared_out(progress, range(labels.size("T"))):
        phase = read_phase(labels, class_id, mask, time, portion(share, 0, 0.1))
        frames.append(from_czyx(thickness_of(phase, portion(share, 0.1, 1))[None], labels.axes))
    return np.concatenate(frames, labels.axes.index("T")) if len(frames) > 1 else frames[0]


def thickness_image(labels: Image, thickness: np.ndarray) -> Image:
    """Return a local thickness array as an `Image` with the labels' pixel size and position."""
    return replace(labels, data=thickness, no_data=None, value_unit=Grid.of(labels).unit or None)


def thickness_of(phase: Phase, progress: Progress) -> np.ndarray:
    """Return a class's local thickness as a float32 ZYX array, in the unit of the pixel size."""
    if phase.fills_region:
        return np.where(phase.pixels, np.float32("nan"), np.float32(0))
    progress(0, _STEP)
    grid = phase.grid
    spacing = np.array(grid.in_pixels().spacing)
    values = phase.depth()
    progress(0.3, _STEP)
    find = partial(_balls_in, values, phase.region, spacing)
    groups = [balls for balls in thread_map(find, grid.blocks()) if len(balls)]
    covered = [_box_around(balls, spacing) for balls in groups]

    def paint(band: Box) -> None:
        """Replace the depths in a band of `values` by the local thickness.

        A pixel that no ridge's ball covers gets the diameter of the ball around itself.
        """
        in_band = values[slices(band)]
        np.maximum(in_band - np.float32(spacing.max() / 2), 0.5, out=in_band)
        box = np.array(band, float)
        for balls, (lows, highs) in zip(groups, covered, strict=True):
            if (lows < box[:, 1]).all() and (highs >= box[:, 0]).all():
                _paint(values, balls, spacing, box)
        in_band *= phase.pixels[slices(band)] * np.float32(2 * min(grid.spacing))

    planes, rows = (_BAND_PLANES, grid.shape[1]) if grid.ndim == 3 else (1, _BAND_ROWS)
    bands = split(whole(grid.shape), (planes, rows, grid.shape[2]))
    for done, _ in enumerate(thread_map(paint, bands)):
        progress(0.5 + 0.5 * done / len(bands), _STEP)
    return values


def _balls_in(depth: np.ndarray, region: np.ndarray, spacing: np.ndarray, block: Box) -> np.ndarray:
    """Return a class's largest inscribed balls centred in a ZYX box, as (n, 4): z, y, x, radius.

    `depth` is the ZYX distance map of the class, and `region` is the mask of the measured region.
    """
    balls = _ridge_balls(depth, region, spacing, np.array(block))
    balls = balls[_are_largest_nearby(balls, spacing)]
    _fit_into_plates(balls, depth, region, spacing)
    return balls


@inlined
def _depth_at(depth: np.ndarray, region: np.ndarray, z: int, y: int, x: int) -> float:
    """Return the distance map's value at a pixel, or `_OUTSIDE` outside the measured region."""
    planes, rows, columns = depth.shape
    is_inside = 0 <= z < planes and 0 <= y < rows and 0 <= x < columns and region[z, y, x]
    return depth[z, y, x] if is_inside else _OUTSIDE


@inlined
def _sides(
    depth: np.ndarray, region: np.ndarray, z: int, y: int, x: int, axis: int, steps: int
) -> tuple[float, float]:
    """Return the distance map's values `steps` pixels before and after a pixel, along an axis."""
    dz = steps if axis == 0 else 0
    dy = steps if axis == 1 else 0
    dx = steps if axis == 2 else 0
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
    """Write the largest ball in the class at a pixel into the array `ball`: z, y, x, radius.

    Return whether the pixel lies on a ridge of the distance map `depth`. A ridge's crest lies
    between the pixels, where the slopes from its two sides meet, and the ball is moved there.
    """
    here = depth[z, y, x]
    squared_slope = gain = shift = 0.0
    across = 0
    for axis in range(3):
        before, after = _sides(depth, region, z, y, x, axis, 1)
        if min(before, after) == _OUTSIDE:
            continue
        squared_slope += (max(before - here, after - here, 0) / spacing[axis]) ** 2
        rise = (after - before) / 2
        if (here >= max(before, after)) & (abs(rise) > gain):
            gain = abs(rise)
            shift = rise / (here - min(before, after))
            across = axis
    ball[0], ball[1], ball[2], ball[3] = z, y, x, here + gain
    ball[across] += shift
    return squared_slope < RIDGE_SLOPE**2


@kernel("f4[:, ::1](f4[:, :, ::1], b1[:, :, ::1], f8[::1], i8[:, ::1])")
def _ridge_balls(
    depth: np.ndarray, region: np.ndarray, spacing: np.ndarray, block: np.ndarray
) -> np.ndarray:
    """Return an inscribed ball for each ridge pixel of the distance map `depth` within a box.

    The result is (n, 4): z, y, x and radius. `block` has the box's ZYX starts and stops.
    """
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
    """Return a mask of the inscribed balls to keep: of near duplicates, only the largest.

    `balls` is (n, 4): z, y, x, radius. Small balls are all kept. Large ones are compared within the
    cells of a grid, whose cells grow with the radius.
    """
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
    """Shrink by half a pixel, in place, the radius of each inscribed ball between flat walls.

    The distance map `depth` reaches to the centre of the nearest pixel of another class. Around a
    round pore, some of those centres lie right on the surface. Behind a flat wall, all lie half a
    pixel deep.
    """
    goes_on = np.empty(3)  # how far the class stays as deep along each axis, from 0 to 1
    for ball in balls:
        z, y, x = round(ball[0]), round(ball[1]), round(ball[2])
        radius = ball[3]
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


def _box_around(balls: np.ndarray, spacing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the lower and the upper ZYX corner, in pixels, of a box that holds all the balls."""
    highest = balls.max(axis=0)
    reach = (highest[3] + SLACK) / spacing
    return balls[:, :3].min(axis=0) - reach, highest[:3] + reach


@inlined
def _covered(centre: float, reach: float, limits: np.ndarray) -> range:
    """Return the indices along an axis within `reach` of `centre`, clipped to `limits`."""
    start = max(np.ceil(centre - reach), limits[0])
    stop = min(np.floor(centre + reach) + 1, limits[1])
    return range(np.uint64(start), np.uint64(max(start, stop)))


@kernel("void(f4[:, :, ::1], f4[:, ::1], f8[::1], f8[:, ::1])")
def _paint(radii: np.ndarray, balls: np.ndarray, spacing: np.ndarray, box: np.ndarray) -> None:
    """Draw balls (z, y, x, radius) into a box of `radii`. A pixel keeps its largest radius."""
    per_z, per_y, per_x = 1 / spacing
    for number in range(len(balls)):
        middle_z, middle_y, middle_x, radius = balls[number]
        reach = radius + SLACK
        for z in _covered(middle_z, reach * per_z, box[0]):
            disc = max(reach**2 - ((z - middle_z) * spacing[0]) ** 2, 0)
            for y in _covered(middle_y, np.sqrt(disc) * per_y, box[1]):
                chord = max(disc - ((y - middle_y) * spacing[1]) ** 2, 0)
                for x in _covered(middle_x, np.sqrt(chord) * per_x, box[2]):
                    radii[z, y, x] = max(radii[z, y, x], radius)
