"""Part the clumps in one window into objects. Each clump is treated as if it were alone."""

from dataclasses import dataclass

import numpy as np

from pixelsieve.objects.basins import Contacts, basins_of, contacts_of, hills_of
from pixelsieve.objects.frames import Grid
from pixelsieve.objects.pieces import connected, groups_of
from pixelsieve.objects.regions import Regions, regions_of, runs_of
from pixelsieve.objects.relief import Contrast, depth_of, relief_of, seams_of, shading

LEAST_PEAK = 0.2
"""A lobe that is thinner than this share of the typical radius is no object of its own."""
GENTLE, LONG = 0.25, 3.0
"""The slope under which, and the length from which, a clump is one long or branched object."""


@dataclass(frozen=True)
class PartingParameters:
    """The settings for one time point, with nothing left to "auto". Sizes are in `grid`'s unit."""

    grid: Grid
    radius: float
    neck: float
    keep_long: bool = True
    max_hole: float = 0.0
    min_size: float = 0.0
    contrast: Contrast | None = None


def holes_of(mask: np.ndarray, widest: tuple[int, ...], ndim: int) -> np.ndarray:
    """The enclosed parts of the background that span at most `widest` pixels along each axis."""
    gaps, count = connected(~mask, by_corners=False)
    boxes = regions_of(runs_of(gaps), count + 1).boxes
    starts, stops = boxes[..., 0], boxes[..., 1]
    fits = (starts > 0) & (stops < mask.shape) & (stops - starts <= widest)
    return np.asarray(fits[:, -ndim:].all(axis=1)[gaps])


def part(
    filled: np.ndarray, holes: np.ndarray, grey: np.ndarray | None, parameters: PartingParameters
) -> tuple[np.ndarray, int]:
    """Label the objects of a mask, and give the highest label that may occur.

    `filled` includes its `holes`. A hole is either a flaw in the mask, which would break its
    object up, or a gap, which is often the only sign of where packed objects meet. It is a flaw
    if it looks like the class. Failing that, its clump is parted both ways, and the more
    elliptical objects win.
    """
    if grey is not None and holes.any():
        numbers, _ = connected(holes, by_corners=False)
        looks_outside = np.bincount(numbers[holes], grey[holes] - 0.5) < 0
        holes = holes & looks_outside[numbers]
    parts, count = _parts(filled & ~holes, holes, grey, parameters)
    if not holes.any():
        return parts, count
    clumps, total = connected(filled)
    hollow = np.bincount(clumps[holes], minlength=total + 1)
    others, more = _parts((hollow > 0)[clumps], None, grey, parameters)
    open_fit, _ = _fit(parts, count, clumps, total, parameters.grid)
    fit, sizes = _fit(others, more, clumps, total, parameters.grid)
    # Filling the loops of a network makes blobs too, but neither neat ones nor by a small change.
    is_flawed = (fit > open_fit) & (fit > np.where(hollow < 0.25 * sizes, 0.85, 0.97))
    np.copyto(parts, others + np.uint32(count), where=is_flawed[clumps])
    return parts, count + more


def _parts(
    mask: np.ndarray,
    holes: np.ndarray | None,
    grey: np.ndarray | None,
    parameters: PartingParameters,
) -> tuple[np.ndarray, int]:
    grid, seams = parameters.grid, None
    depth = depth_of(mask, grid)
    if grey is not None and parameters.contrast and parameters.contrast.seam > 0:
        seams = seams_of(
            shading(grey, mask, parameters.radius, grid) < parameters.contrast.seam, mask
        )
    relief, depth = relief_of(depth, mask, seams, parameters.radius, grid), depth[mask]
    basins, heights = basins_of(relief, mask)
    contacts = contacts_of(basins, relief)
    owners = hills_of(contacts, heights, parameters.neck, LEAST_PEAK * parameters.radius)
    if parameters.keep_long:
        runs = runs_of(basins)
        runs[:, 0] = owners[runs[:, 0]]
        hills = regions_of(runs, len(heights))
        depths = np.bincount(np.repeat(runs[:, 0], runs[:, 4]), depth, len(heights))
        between = Contacts(owners[contacts.pairs], contacts.saddles)
        owners = _long_objects(between, heights, hills, depths, grid)[owners]
    parts = owners.astype(np.uint32)[basins]
    if holes is not None and holes.any():
        widest = np.zeros(len(heights))
        np.maximum.at(widest, owners, heights)
        _close(parts, holes, relief, grid.ball(widest) / grid.pixel)
    return parts, len(heights) - 1


def _long_objects(
    contacts: Contacts, heights: np.ndarray, hills: Regions, depths: np.ndarray, grid: Grid
) -> np.ndarray:
    """A group for each hill, in which the stretches of a long or branched object are together.

    Between touching objects the relief falls steeply, and along a vessel or a crack only gently.
    Length is a hill's size over that of a ball of its mean depth: 1 for a disc or a ball, and 0.57
    times the length over the width for a band. `depths` are the hills' summed depths.
    """
    pairs, highest = np.unique(np.sort(contacts.pairs, axis=1), axis=0, return_index=True)
    is_cut, count = pairs[:, 0] != pairs[:, 1], len(heights)
    pairs, saddles = pairs[is_cut], contacts.saddles[highest[is_cut]]
    falls = heights[pairs].sum(axis=1) - 2 * saddles
    ways = np.linalg.norm(np.diff(hills.centres[pairs], axis=1)[:, 0] * grid.spacing, axis=1)
    # Depths reach to the centres of the pixels outside, about a third of a pixel past the outline.
    radii = (grid.ndim + 1) * (depths / hills.sizes.clip(1) - 1 / 3).clip(0.1)
    lengths = hills.sizes * grid.pixel / grid.ball(radii)
    is_stretch = (falls < GENTLE / 2 * ways) & (lengths[pairs].sum(axis=1) > LONG)
    # A clump that is gentle as a whole stays whole, even at its few sharp necks.
    clumps = groups_of(pairs, count)
    owners = clumps[pairs[:, 0]]
    totals = np.bincount(clumps, lengths, count)
    # A short one may as well be a few objects that overlap, and so has to be gentler still.
    slopes = GENTLE * np.clip(totals / (3 * LONG), 0.5, 1)
    is_long = (np.bincount(owners, falls - slopes[owners] * ways, count) < 0) & (totals > LONG)
    return groups_of(pairs[is_stretch | is_long[owners]], count)


def _close(parts: np.ndarray, holes: np.ndarray, relief: np.ndarray, largest: np.ndarray) -> None:
    """Fill each hole that lies within one object, and has at most that one's `largest` size."""
    numbers, count = connected(holes, by_corners=False)
    first = len(largest)
    pairs = contacts_of(np.where(holes, numbers + np.uint32(first), parts), relief).pairs
    around, hole = pairs[(pairs[:, 0] < first) & (pairs[:, 1] >= first)].T
    hole = hole - first
    is_alone = np.bincount(hole)[hole] == 1
    is_filled = is_alone & (np.bincount(numbers[holes])[hole] <= largest[around])
    owners = np.zeros(count + 1, np.uint32)
    owners[hole[is_filled]] = around[is_filled]
    parts[holes] = owners[numbers[holes]]


def _fit(
    parts: np.ndarray, count: int, clumps: np.ndarray, total: int, grid: Grid
) -> tuple[np.ndarray, np.ndarray]:
    """How well each clump's parts fill the ellipses of their moments, up to 1, and its size."""
    regions, ndim = regions_of(runs_of(parts), count + 1), grid.ndim
    spreads = regions.scatters / regions.sizes.clip(1)[:, None, None] + np.eye(3) / 12
    ellipses = grid.ball(np.sqrt(ndim + 2)) * np.sqrt(np.linalg.det(spreads[:, -ndim:, -ndim:]))
    owners = clumps[tuple(regions.firsts.T)]
    sizes = np.bincount(owners, regions.sizes, total + 1)
    return np.bincount(owners, regions.sizes**2 / ellipses, total + 1) / sizes.clip(1), sizes
