"""Divide clumps among seeds, such as the cytoplasm of touching cells among their nuclei."""

import numpy as np

from pixelsieve.objects.grid import Grid
from pixelsieve.objects.pieces import connected


def divide_among_seeds(
    parts: np.ndarray, filled: np.ndarray, seeds: np.ndarray, grid: Grid
) -> tuple[np.ndarray, int]:
    """Give each seed one object, and return the objects with their highest label.

    A part that necks cut off, and that holds one seed, goes to that seed. The rest of a clump goes
    to the nearest seed, or to a neighbour if it is then cut off from that seed. A clump without a
    seed is dropped.

    Parameters
    ----------
    parts
        The objects that the necks alone give.
    filled
        The mask of the parts and their holes.
    seeds
        Ids, which are 0 outside the parts.
    grid
        The pixel size.
    """
    from scipy import ndimage
    from skimage.segmentation import watershed

    is_seed = seeds > 0
    names, numbers = np.unique(seeds[is_seed], return_inverse=True)
    markers = np.zeros(seeds.shape, np.uint32)
    markers[is_seed] = numbers + 1
    clumps, _ = connected(filled)
    clump_seeds = _only_seeds(clumps, markers)
    part_seeds = _only_seeds(parts, markers)
    objects = clump_seeds[clumps]
    boxes = ndimage.find_objects(clumps)
    is_shared = clump_seeds[clumps[is_seed]] == 0
    for clump in np.unique(clumps[is_seed][is_shared]):
        box = boxes[clump - 1]
        is_own = clumps[box] == clump
        own_seeds = markers[box] * is_own
        distances, nearest = ndimage.distance_transform_edt(
            own_seeds == 0, sampling=grid.spacing, return_indices=True
        )
        claims = part_seeds[parts[box]]
        claims = np.where(claims > 0, claims, own_seeds[tuple(nearest)]) * is_own
        pieces, _ = connected(claims)
        starts = _only_seeds(pieces, own_seeds)[pieces]
        flooded = watershed(distances, starts, mask=is_own, connectivity=3)
        objects[box][is_own] = flooded[is_own]
    objects[parts == 0] = 0
    return objects, len(names)


def _only_seeds(regions: np.ndarray, markers: np.ndarray) -> np.ndarray:
    """Return for each region its seed, or 0 if it has none or several."""
    is_seed = markers > 0
    highest = np.zeros(regions.max() + 1, np.uint32)
    lowest = np.full_like(highest, markers.max())
    np.maximum.at(highest, regions[is_seed], markers[is_seed])
    np.minimum.at(lowest, regions[is_seed], markers[is_seed])
    return np.where(lowest == highest, highest, np.uint32(0))
