"""Which connected parts of a class reach the outside, and which lead from end to end."""

from typing import NamedTuple

import numpy as np

from pixelsieve.objects.pieces import connected
from pixelsieve.structure.phase import Phase

END_SHARE = 0.1
"""A specimen's ends may be rough or tilted: its surface within this share of its length counts."""


class Connections(NamedTuple):
    """The number of pixels in open parts, and for each axis whether one part joins its two ends."""

    open_pixels: int
    percolates: dict[str, bool]


def connections_of(phase: Phase) -> Connections:
    """Find the parts that reach the image's edge or the outside of the region."""
    parts, count = connected(phase.pixels)
    is_open = np.zeros(count + 1, bool)
    percolates = {}
    for axis in range(3 - phase.grid.ndim, 3):
        own = np.moveaxis(parts, axis, 0)
        region = np.moveaxis(phase.region, axis, 0)
        first = _facing_outside(own, region, is_open)
        last = _facing_outside(own[::-1], region[::-1], is_open)
        percolates["ZYX"[axis]] = bool((first & last)[1:].any())
    is_open[0] = False
    return Connections(int(np.count_nonzero(is_open[parts])), percolates)


def _facing_outside(parts: np.ndarray, region: np.ndarray, is_open: np.ndarray) -> np.ndarray:
    """Mark the parts that are open against the first axis. Return which are so at that end."""
    faces = region.copy(order="K")
    faces[1:] &= ~region[:-1]
    is_open[parts[faces]] = True
    planes = np.flatnonzero(region.any(axis=(1, 2)))
    end = planes[0] + 1 + int(END_SHARE * len(planes))
    is_at_end = np.zeros_like(is_open)
    is_at_end[parts[:end][faces[:end]]] = True
    return is_at_end


def without_cavities(phase: Phase) -> Phase:
    """Return the class together with all that it encloses."""
    parts, count = connected(~phase.pixels, by_corners=False)
    is_filled = np.ones(count + 1, bool)
    for axis in range(3):
        is_filled[parts.take([0, -1], axis)] = False
    pixels = is_filled[parts] | phase.pixels
    return Phase(pixels, phase.region | pixels, phase.grid)
