"""Divide clumps among seeds, such as the cytoplasm of touching cells among their nuclei."""

import numpy as np

from pixelsieve.objects.grid import Grid
from pixelsieve.objects.pieces import connected


def divide_among_seeds(
    parts: np.ndarray, filled: np.ndarray, seeds: np.ndarray, grid: Grid
) -> tuple[np.ndarray, int]:
    """Divide a mask so that each seed gets one object. Return the labels, and their number.

    A part that the watershed has cut off, and that holds one seed, goes to that seed. Each other
    pixel of a clump goes to the nearest seed, or to a neighbouring object if the pixel would be cut
    off from that seed. A clump without a seed is dropped.

    Parameters
    ----------
    parts
        The labels that the watershed gives without seeds.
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
    seed_ids, numbers = np.unique(seeds[is_seed], return_inverse=True)
    markers = np.zeros(seeds.shape, np.uint32)
    markers[is_seed] = numbers + 1
    clumps, _ = connected(filled)
    clump_seeds = _only_seeds(clumps, markers)
    part_seeds = _only_seeds(parts, markers)
    objects = clump_seeds[clumps]
    boxes = ndimage.find_objects(clumps)
    seeded = clumps[is_seed]
    with_several_seeds = np.unique(seeded[clump_seeds[seeded] == 0])
    for clump in with_several_seeds:
        box = boxes[clump - 1]
        in_clump = clumps[box] == clump
        seeds_in_clump = markers[box] * in_clump
        distances, nearest = ndimage.distance_transform_edt(
            seeds_in_clump == 0, sampling=grid.spacing, return_indices=True
        )
        claims = part_seeds[parts[box]]
        claims = np.where(claims > 0, claims, seeds_in_clump[tuple(nearest)]) * in_clump
        # A seed keeps only the claimed pixels that are connected to it. The rest is flooded.
        pieces, _ = connected(claims)
        starts = _only_seeds(pieces, seeds_in_clump)[pieces]
        flooded = watershed(distances, starts, mask=in_clump, connectivity=3)
        objects[box][in_clump] = flooded[in_clump]
    objects[parts == 0] = 0
    return objects, len(seed_ids)


def _only_seeds(regions: np.ndarray, markers: np.ndarray) -> np.ndarray:
    """Return for each label of `regions` the one marker inside it, or 0 for none or several."""
    is_seed = markers > 0
    highest = np.zeros(regions.max() + 1, np.uint32)
    lowest = np.full_like(highest, markers.max())
    np.maximum.at(highest, regions[is_seed], markers[is_seed])
    np.minimum.at(lowest, regions[is_seed], markers[is_seed])
    return np.where(lowest == highest, highest, np.uint32(0))
