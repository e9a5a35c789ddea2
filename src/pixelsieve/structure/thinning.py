"""Thin a class to its centre lines, without changing its parts and loops.

A pixel's *depth* is its distance to the class's surface. Pixels are removed in the order of their
depth (Pudney, 1998). The lines that lead into mere bumps are then pruned.
`skimage.morphology.skeletonize` does not serve: it erases a straight tube of even width, and with
skan its lengths are 9% to 24% off (`benchmarks/structure.py geometry`).

The kernels work on flat arrays. `states` says whether each pixel is gone, inside, or exposed on the
surface. A 3 x 3 x 3 neighbourhood is a set of 27 bits, in the order of `_PLACES`. `offsets` and
`steps` give each neighbour's distance: in flat indices, and in the pixels' shortest side.
"""

import numpy as np

from pixelsieve._compiled.jit import inlined, kernel
from pixelsieve.objects.grid import Grid
from pixelsieve.progress import Progress

LEVEL_STEP = 0.5
"""Pixels whose depths differ by less than this are removed in the same round."""
STEEPEST_END = 0.5
"""A line whose depth falls faster towards its end leads to the surface, and is no centre line."""
LEAST_BRANCH = 2
"""A branch is longer than the depth at its root, by so many of the pixels' longest side."""
OVERHANG = 4
"""The class goes on for so many pixels past the image's edge, as thinning shortens its ends."""

_PLACES = np.indices((3, 3, 3)).reshape(3, -1).T - 1
_CENTRE = 13

_BITS = 1 << np.arange(27)
_FACES = int(_BITS[np.abs(_PLACES).sum(axis=1) == 1].sum())
_EDGES = int(_BITS[np.abs(_PLACES).sum(axis=1) == 2].sum())
_HAS_NEXT = tuple(int(_BITS[_PLACES[:, axis] < 1].sum()) for axis in range(3))

_GONE, _INNER, _EXPOSED = range(3)
_SIDES = np.flatnonzero(np.abs(_PLACES).sum(axis=1) == 1)


def centre_lines(depth: np.ndarray, grid: Grid, progress: Progress) -> np.ndarray:
    """Return the (n, 3) ZYX coordinates of a class's skeleton, given the class's distance map.

    `depth` is that map, in units of a pixel's shortest side. Where the image's edge cuts the class,
    the skeleton reaches a few pixels past the edge.
    """
    overhang_z = OVERHANG if grid.ndim == 3 else 0
    margins = np.array([overhang_z, OVERHANG, OVERHANG]) + 1  # the outermost layer stays empty
    depth = np.pad(depth, np.transpose([margins, margins]), "edge")
    for axis in range(3):
        np.moveaxis(depth, axis, 0)[[0, -1]] = 0
    states = (depth > 0).view(np.uint8)
    offsets = _PLACES @ states.strides
    steps = np.linalg.norm(_PLACES * grid.in_pixels().spacing, axis=1)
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
def _neighbours(states: np.ndarray, pixel: int, offsets: np.ndarray) -> int:
    """Return a bit mask of which of a voxel's 26 neighbours are still foreground in thinning."""
    bits = 0
    for place in range(27):
        bits |= int(states[pixel + offsets[place]] != _GONE) << place
    return bits & ~(1 << _CENTRE)


@inlined
def _only_one(neighbours: int) -> int:
    """Return the position of the only set bit in `neighbours`, or -1 unless exactly one is set."""
    return int(np.log2(neighbours)) if neighbours and not neighbours & (neighbours - 1) else -1


@inlined
def _is_simple(neighbours: int) -> bool:
    """Return whether removing a voxel keeps the topology, given a bit mask of its 26 neighbours.

    That holds if the neighbours form one part, and the background at the pixel's faces forms one
    part too (Bertrand and Malandain, 1994).
    """
    others = ~neighbours & (_FACES | _EDGES)
    return _are_joined(neighbours, neighbours, True) and _are_joined(others & _FACES, others, False)


@inlined
def _are_joined(bits: int, within: int, by_corners: bool) -> bool:
    """Return whether the voxels of a 3 x 3 x 3 cube that are set in `bits` are all connected.

    Paths may use only the voxels that are set in `within`. If `bits` is 0, return False.
    """
    reached = bits & -bits  # the lowest bit, from which the others are flooded
    before = 0
    while reached != before:
        before = reached
        for axis in range(3):
            start = reached if by_corners else before
            shift = (9, 3, 1)[axis]
            reached |= (start & _HAS_NEXT[axis]) << shift | (start >> shift) & _HAS_NEXT[axis]
        reached &= within
    return bits != 0 and bits & ~reached == 0


@inlined
def _can_go(
    states: np.ndarray, depth: np.ndarray, offsets: np.ndarray, steps: np.ndarray, pixel: int
) -> bool:
    """Return whether thinning may remove a voxel: it changes no topology and ends no line.

    The end of a line may go too, if the distance map `depth` falls steeply towards that end.
    """
    neighbours = _neighbours(states, pixel, offsets)
    place = _only_one(neighbours)
    if place < 0:
        return _is_simple(neighbours)
    return depth[pixel + offsets[place]] - depth[pixel] >= STEEPEST_END * steps[place]


@kernel("i8[::1](u1[::1], i8[::1])")
def _expose_all(states: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Mark the foreground's surface voxels in the flat array `states`, and return their indices."""
    for pixel in range(len(states)):
        if states[pixel] == _INNER:
            for side in _SIDES:
                if states[pixel + offsets[side]] == _GONE:
                    states[pixel] = _EXPOSED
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
    """Thin the foreground in `states`: remove needless voxels up to `level` on the distance map.

    Return the flat indices of the new surface voxels. `plane` and `row` are the array's strides.
    Neighbouring voxels are tried in separate passes, or they could erode a ribbon from its end.
    """
    due = [pixel for pixel in exposed if states[pixel] != _GONE and depth[pixel] <= level]
    later = [pixel for pixel in exposed if depth[pixel] > level]
    has_changed = True
    while has_changed:
        has_changed = False
        tried = np.array(due)
        # One of eight, by whether Z, Y and X are odd or even.
        turns = tried // plane % 2 * 4 + tried % plane // row % 2 * 2 + tried % row % 2
        due.clear()
        for turn in range(8):
            for pixel in tried[turns == turn]:
                if not _can_go(states, depth, offsets, steps, pixel):
                    due.append(pixel)
                    continue
                states[pixel] = _GONE
                has_changed = True
                for side in _SIDES:
                    beside = pixel + offsets[side]
                    if states[beside] == _INNER:
                        states[beside] = _EXPOSED
                        (due if depth[beside] <= level else later).append(beside)
    return np.array(due + later)


@kernel("b1(u1[::1], f4[::1], i8[::1], f8[::1], i8[::1])")
def _prune(
    states: np.ndarray, depth: np.ndarray, offsets: np.ndarray, steps: np.ndarray, lines: np.ndarray
) -> bool:
    """Erase a skeleton's short side branches from the flat array `states`. Return whether any were.

    `lines` holds the flat indices of the skeleton's pixels.
    """
    least = LEAST_BRANCH * steps[_SIDES].max()
    has_changed = False
    for pixel in lines:
        branch = []
        length = 0.0
        while states[pixel] != _GONE:
            place = _only_one(_neighbours(states, pixel, offsets))
            if place < 0:
                break
            states[pixel] = _GONE
            branch.append(pixel)
            pixel += offsets[place]
            length += steps[place]
        if length < depth[pixel] + least:
            has_changed |= length > 0
        else:
            states[np.array(branch)] = _EXPOSED
    return has_changed
