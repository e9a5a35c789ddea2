"""Local thickness: the diameter of the largest ball in a class that covers each pixel."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pixelsieve._compiled.jit import inlined, kernel
from pixelsieve._compiled.threads import thread_map
from pixelsieve.image.axes import Spacing
from pixelsieve.image.boxes import Box, split, whole
from pixelsieve.image.image import Image, from_czyx
from pixelsieve.objects.arrays import paired
from pixelsieve.objects.grid import Grid, slices
from pixelsieve.progress import Progress, portion, shared_out, silent
from pixelsieve.structure.balls import balls_in
from pixelsieve.structure.phase import Phase, check_size, read_phase

SLACK = 0.75
"""By how many pixels a ball is painted wider, so that it covers the steps of its own outline."""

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
    labels, _ = paired(labels, None, axes, spacing)
    check_size(labels, labels.size("T"))
    frames = []
    for time, share in shared_out(progress, range(labels.size("T"))):
        phase = read_phase(labels, class_id, mask, time, portion(share, 0, 0.1))
        frames.append(from_czyx(thickness_of(phase, portion(share, 0.1, 1))[None], labels.axes))
    return np.concatenate(frames, labels.axes.index("T")) if len(frames) > 1 else frames[0]


def thickness_image(labels: Image, thickness: np.ndarray) -> Image:
    """Return a local thickness with the geometry of its labels, so that it can be written."""
    return replace(labels, data=thickness, no_data=None, value_unit=Grid.of(labels).unit or None)


def thickness_of(phase: Phase, progress: Progress) -> np.ndarray:
    """Return the local thickness as a float32 ZYX array, in the grid's unit."""
    if phase.fills_region:
        return np.where(phase.pixels, np.float32("nan"), np.float32(0))
    progress(0, _STEP)
    grid = phase.grid
    spacing = np.array(grid.in_pixels().spacing)
    values = phase.depth()
    progress(0.3, _STEP)
    find = partial(balls_in, values, phase.region, spacing)
    groups = [balls for balls in thread_map(find, grid.blocks()) if len(balls)]
    covered = [_box_around(balls, spacing) for balls in groups]

    def paint(band: Box) -> None:
        """Turn depths into diameters. A pixel that no ball covers keeps its own ball."""
        own = values[slices(band)]
        np.maximum(own - np.float32(spacing.max() / 2), 0.5, out=own)
        box = np.array(band, float)
        for balls, (lows, highs) in zip(groups, covered, strict=True):
            if (lows < box[:, 1]).all() and (highs >= box[:, 0]).all():
                _paint(values, balls, spacing, box)
        own *= phase.pixels[slices(band)] * np.float32(2 * min(grid.spacing))

    planes, rows = (16, grid.shape[1]) if grid.ndim == 3 else (1, 256)
    bands = split(whole(grid.shape), (planes, rows, grid.shape[2]))
    for done, _ in enumerate(thread_map(paint, bands)):
        progress(0.5 + 0.5 * done / len(bands), _STEP)
    return values


def _box_around(balls: np.ndarray, spacing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a least and a greatest position along each axis, between which balls are painted."""
    highest = balls.max(axis=0)
    reach = (highest[3] + SLACK) / spacing
    return balls[:, :3].min(axis=0) - reach, highest[:3] + reach


@inlined
def _covered(centre: float, reach: float, limits: np.ndarray) -> range:
    """Return the pixels along an axis that lie within reach of a centre, and within limits."""
    start = max(np.ceil(centre - reach), limits[0])
    stop = min(np.floor(centre + reach) + 1, limits[1])
    return range(np.uint64(start), np.uint64(max(start, stop)))


@kernel("void(f4[:, :, ::1], f4[:, ::1], f8[::1], f8[:, ::1])")
def _paint(radii: np.ndarray, balls: np.ndarray, spacing: np.ndarray, box: np.ndarray) -> None:
    """Within a box, raise each pixel to the radius of the largest ball that covers it."""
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
