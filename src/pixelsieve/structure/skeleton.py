"""The length of a class's centre lines."""

from typing import Any

import numpy as np

from pixelsieve.objects.pieces import connected
from pixelsieve.progress import Progress
from pixelsieve.structure.phase import Phase
from pixelsieve.structure.thinning import centre_lines

SMOOTHING_ROUNDS = 4
"""For square pixels. Unsmoothed steps add up to 13% to a line, and more rounds cut its bends."""


def skeleton_length(phase: Phase, progress: Progress) -> float:
    """Return the total length of a class's smoothed skeleton, in the unit of the pixel size."""
    grid = phase.grid
    if grid.ndim == 3:  # a cavity would keep a shell around it, which is no line
        phase = _without_cavities(phase)
    if phase.fills_region or not phase.pixels.any():
        return 0.0
    points = centre_lines(phase.depth(), grid, progress)
    links = _links(points)
    counts = links.sum(axis=1)[:, None]
    for _ in range(round(SMOOTHING_ROUNDS * max(grid.in_pixels().spacing))):
        neighbours_mean = links @ points / counts.clip(1)
        points = np.where(counts > 1, (points + neighbours_mean) / 2, points)  # ends stay
    points = points.clip(-0.5, np.array(grid.shape) - 0.5) * grid.spacing
    starts, ends = links.nonzero()
    return float(np.linalg.norm(points[starts] - points[ends], axis=1).sum() / 2)


def _without_cavities(phase: Phase) -> Phase:
    """Return a copy of a class's 3D mask in which the fully enclosed holes are filled."""
    parts, count = connected(~phase.pixels, by_corners=False)
    is_filled = np.ones(count + 1, bool)
    for axis in range(3):
        is_filled[parts.take([0, -1], axis)] = False
    pixels = is_filled[parts] | phase.pixels
    return Phase(pixels, phase.region | pixels, phase.grid)


def _links(pixels: np.ndarray) -> Any:
    """Return the sparse adjacency matrix of a skeleton, from its (n, 3) ZYX pixel coordinates.

    Two pixels that touch are not linked if shorter links join them through a third pixel.
    """
    from scipy import sparse
    from scipy.spatial import KDTree

    pairs = KDTree(pixels).query_pairs(1, p=np.inf, output_type="ndarray")
    steps = np.abs(pixels[pairs[:, 0]] - pixels[pairs[:, 1]]).sum(axis=1)
    links = sparse.csr_array((len(pixels), len(pixels)), dtype=bool)
    for step in (1, 2, 3):  # by a face, by an edge, by a corner
        at_step = pairs[steps == step]
        new = sparse.csr_array((np.ones(len(at_step), bool), tuple(at_step.T)), links.shape)
        links += (new + new.T) > links @ links
    return links.astype(float)
