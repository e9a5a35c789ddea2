"""The length of a class's centre lines."""

from typing import Any

import numpy as np

from pixelsieve.progress import Progress
from pixelsieve.structure.connections import without_cavities
from pixelsieve.structure.phase import Phase
from pixelsieve.structure.thinning import centre_lines

SMOOTHING_ROUNDS = 4
"""On square pixels. A line's steps would add up to 13%, and more rounds would cut its bends."""


def skeleton_length(phase: Phase, progress: Progress) -> float:
    """Return the total length of the smoothed centre lines, in the grid's unit."""
    grid = phase.grid
    if grid.ndim == 3:  # a cavity would keep a shell around it, which is no line
        phase = without_cavities(phase)
    if phase.fills_region or not phase.pixels.any():
        return 0.0
    points = centre_lines(phase.depth(), grid, progress)
    links = _links(points)
    counts = links.sum(axis=1)[:, None]
    for _ in range(round(SMOOTHING_ROUNDS * max(grid.in_pixels().spacing))):
        points = np.where(counts > 1, (points + links @ points / counts.clip(1)) / 2, points)
    points = points.clip(-0.5, np.array(grid.shape) - 0.5) * grid.spacing
    starts, ends = links.nonzero()
    return float(np.linalg.norm(points[starts] - points[ends], axis=1).sum() / 2)


def _links(pixels: np.ndarray) -> Any:
    """Return the sparse matrix of the pixels that touch, without the long side of any triangle."""
    from scipy import sparse
    from scipy.spatial import KDTree

    pairs = KDTree(pixels).query_pairs(1, p=np.inf, output_type="ndarray")
    steps = np.abs(pixels[pairs[:, 0]] - pixels[pairs[:, 1]]).sum(axis=1)
    links = sparse.csr_array((len(pixels), len(pixels)), dtype=bool)
    for step in (1, 2, 3):  # by a face, by an edge, by a corner
        own = pairs[steps == step]
        new = sparse.csr_array((np.ones(len(own), bool), tuple(own.T)), links.shape)
        links += (new + new.T) > links @ links
    return links.astype(float)
