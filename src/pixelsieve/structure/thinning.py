"""Thin a class to its centre lines, without changing its parts and loops.

Pixels go in the order of their depth (Pudney, 1998). The lines that lead into mere bumps are then
pruned. `skimage.morphology.skeletonize` does not serve: it erases a straight tube of even width,
and with skan its lengths are 9% to 24% off (`benchmarks/structure.py geometry`).
"""

import numpy as np

from pixelsieve._compiled.jit import inlined, kernel
from pixelsieve.objects.grid import Grid
from pixelsieve.progress import Progress
from pixelsieve.structure.topology import CENTRE, PLACES, is_simple

LEVEL_STEP = 0.5
"""Pixels whose depths differ by less than this go together."""
STEEPEST_END = 0.5
"""A line whose depth falls faster towards its end leads to the surface, and is no centre line."""
LEAST_BRANCH = 2
"""A branch is longer than the depth at its root, by so many of the pixels' longest side."""
OVERHANG = 4
"""The class goes on for so many pixels past the image's edge, as thinning shortens its ends."""

_GONE, _INNER, _EXPOSED = range(3)
_SIDES = np.flatnonzero(np.abs(PLACES).sum(axis=1) == 1)


def centre_lines(depth: np.ndarray, grid: Grid, progress: Progress) -> np.ndarray:
    """Return the skeleton of the pixels that have a depth, as rows (z, y, x).

    It reaches past the edges that cut the class. The depth is in the pixels' shortest side.
    """
    margins = np.array([OVERHANG * (grid.ndim == 3), OVERHANG, OVERHANG]) + 1
    depth = np.pad(depth, np.transpose([margins, margins]), "edge")
    for axis in range(3):
        np.moveaxis(depth, axis, 0)[[0, -1]] = 0
    states = (depth > 0).view(np.uint8)
    offsets = PLACES @ states.strides
    steps = np.linalg.norm(PLACES * grid.in_pixels().spacing, axis=1)
    volume = states.ravel(), depth.ravel(), offsets, steps
    exposed = _expose_all(states.ravel(), offsets)
    deepest = float(depth.max())
    for level in np.arange(0, deepest, LEVEL_STEP) + LEVEL_STEP:
        progress(min(level / deepest, 1), "Finding the skeleton")
        exposed = _thin(*volume, exposed, level, *states.strides[:2])
    while _prune(*volume, exposed):
        exposed = _thin(*volume, exposed, np.inf, *states.strides[:2])
    return np.argwhere(states) - margins


@inlined
def _neighbours(states: np.ndarray, at: int, offsets: np.ndarray) -> int:
    """Return the set of a pixel's neighbours that are left."""
    bits = 0
    for place in range(27):
        bits |= int(states[at + offsets[place]] != _GONE) << place
    return bits & ~(1 << CENTRE)


@inlined
def _only_one(neighbours: int) -> int:
    """Return the place of the only neighbour, which makes a pixel a line's end, or else -1."""
    return int(np.log2(neighbours)) if neighbours and not neighbours & (neighbours - 1) else -1


@inlined
def _can_go(
    states: np.ndarray, depth: np.ndarray, offsets: np.ndarray, steps: np.ndarray, at: int
) -> bool:
    """Whether a pixel neither connects anything, nor is the end of a centre line."""
    neighbours = _neighbours(states, at, offsets)
    place = _only_one(neighbours)
    if place < 0:
        return is_simple(neighbours)
    return depth[at + offsets[place]] - depth[at] >= STEEPEST_END * steps[place]


@kernel("i8[::1](u1[::1], i8[::1])")
def _expose_all(states: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Mark the pixels on the surface, and return their flat indices."""
    for at in range(len(states)):
        if states[at] == _INNER:
            for side in _SIDES:
                if states[at + offsets[side]] == _GONE:
                    states[at] = _EXPOSED
    return np.flatnonzero(states == _EXPOSED)


@kernel("i8[::1](u1[::1], f4[::1], i8[::1], f8[::1], i8[::1], f8, i8, i8)")
def _thin(
    states: np.ndarray,
    depth: np.ndarray,
    offsets: np.ndarray,
    steps: np.ndarray,
    exposed: np.ndarray,
    level: float,
    plane: int,
    row: int,
) -> np.ndarray:
    """Remove all that can go, down to a depth. Return the pixels that are exposed then.

    Neighbours take different turns. One after the other, they could eat a ribbon from its end.
    """
    due = [at for at in exposed if states[at] != _GONE and depth[at] <= level]
    later = [at for at in exposed if depth[at] > level]
    has_changed = True
    while has_changed:
        has_changed = False
        tried = np.array(due)
        turns = tried // plane % 2 * 4 + tried % plane // row % 2 * 2 + tried % row % 2
        due.clear()
        for turn in range(8):
            for at in tried[turns == turn]:
                if not _can_go(states, depth, offsets, steps, at):
                    due.append(at)
                    continue
                states[at] = _GONE
                has_changed = True
                for side in _SIDES:
                    beside = at + offsets[side]
                    if states[beside] == _INNER:
                        states[beside] = _EXPOSED
                        (due if depth[beside] <= level else later).append(beside)
    return np.array(due + later)


@kernel("b1(u1[::1], f4[::1], i8[::1], f8[::1], i8[::1])")
def _prune(
    states: np.ndarray, depth: np.ndarray, offsets: np.ndarray, steps: np.ndarray, lines: np.ndarray
) -> bool:
    """Follow each end to its root, and remove it if it is short. Return whether any was."""
    least = LEAST_BRANCH * steps[_SIDES].max()
    has_changed = False
    for at in lines:
        branch = []
        length = 0.0
        while states[at] != _GONE:
            place = _only_one(_neighbours(states, at, offsets))
            if place < 0:
                break
            states[at] = _GONE
            branch.append(at)
            at += offsets[place]
            length += steps[place]
        if length < depth[at] + least:
            has_changed |= length > 0
        else:
            states[np.array(branch)] = _EXPOSED
    return has_changed
