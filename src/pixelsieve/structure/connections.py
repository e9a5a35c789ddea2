"""Which connected parts of a class reach the outside, and which lead from end to end."""

from typing import NamedTuple

import numpy as np

from pixelsieve.objects.pieces import connected
from pixelsieve.structure.phase import Phase

END_SHARE = 0.1
"""A specimen's ends may be rough or tilted: its surface within this share of its length counts."""


class Connections(NamedTuple):
    """The open porosity and the percolation of one class.

    `open_pixels` counts the pixels of connected components that touch the measured region's edge.
    `percolates` says for each axis whether one component joins the region's two ends.
    """

    open_pixels: int
    percolates: dict[str, bool]


def connections_of(phase: Phase) -> Connections:
    """Count a class's pixels that connect to the measured region's edge, and test percolation."""
    parts, count = connected(phase.pixels)
    is_open = np.zeros(count + 1, bool)
    percolates = {}
    for axis in range(3 - phase.grid.ndim, 3):
        along_axis = np.moveaxis(parts, axis, 0)
        region = np.moveaxis(phase.region, axis, 0)
        first = _facing_outside(along_axis, region, is_open)
        last = _facing_outside(along_axis[::-1], region[::-1], is_open)
        percolates["ZYX"[axis]] = bool((first & last)[1:].any())
    is_open[0] = False
    return Connections(int(np.count_nonzero(is_open[parts])), percolates)


def _facing_outside(parts: np.ndarray, region: np.ndarray, is_open: np.ndarray) -> np.ndarray:
    """Return which connected components touch the measured region's near end along axis 0.

    `parts` labels the components. The result and `is_open` have a boolean for each label. `is_open`
    is set for each component on any surface of the region that faces that way.
    """
    faces = region.copy(order="K")
    faces[1:] &= ~region[:-1]
    is_open[parts[faces]] = True
    planes = np.flatnonzero(region.any(axis=(1, 2)))
    end = planes[0] + 1 + int(END_SHARE * len(planes))
    is_at_end = np.zeros_like(is_open)
    is_at_end[parts[:end][faces[:end]]] = True
    return is_at_end
