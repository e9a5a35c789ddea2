"""Tell the flaws in a mask from the gaps between objects, and from the lumen of a ring."""

from collections.abc import Iterable

import numpy as np

from pixelsieve.objects.grid import Grid
from pixelsieve.objects.parting import PartingParameters, part_at_necks
from pixelsieve.objects.pieces import connected
from pixelsieve.objects.regions import region_properties, runs_of
from pixelsieve.objects.watershed import contacts_of

MOST_HOLLOW = 0.25
"""If holes take more than this share of an object, it is a ring or a network, and keeps them."""
LUMEN_DEVIATIONS = 3.0
"""A hole is real if its mean differs from its object's by so many standard deviations."""
LEAST_FIT = 0.85
LEAST_HOLLOW_FIT = 0.97
"""How elliptical filled objects must be. A network's filled loops give rough blobs."""


def holes_of(mask: np.ndarray, widest: tuple[int, ...], ndim: int, by_corners: bool) -> np.ndarray:
    """Return the enclosed parts of the background that span at most `widest` pixels.

    With `by_corners`, a part that meets the outside at an edge or a corner is not enclosed.
    """
    gaps, count = connected(~mask, by_corners)
    boxes = region_properties(runs_of(gaps), count + 1).boxes
    starts, stops = boxes[..., 0], boxes[..., 1]
    fits = (starts > 0) & (stops < mask.shape) & (stops - starts <= widest)
    return np.asarray(fits[:, -ndim:].all(axis=1)[gaps])


def part_with_holes(
    filled: np.ndarray, holes: np.ndarray, parameters: PartingParameters
) -> tuple[np.ndarray, int]:
    """Label the objects of a mask without its holes, and give the highest label that may occur.

    A flaw would break its object up, but a gap is often the only sign of where packed objects
    meet. So a clump with holes is parted both ways, and the more elliptical objects win.
    """
    parts, count = part_at_necks(filled & ~holes, parameters)
    if not holes.any():
        return parts, count
    clumps, total = connected(filled)
    hollow = np.bincount(clumps[holes], minlength=total + 1)
    others, more = part_at_necks((hollow > 0)[clumps], parameters)
    open_fit, _ = _fit(parts, count, clumps, total, parameters.grid)
    fit, sizes = _fit(others, more, clumps, total, parameters.grid)
    least_fit = np.where(hollow < MOST_HOLLOW * sizes, LEAST_FIT, LEAST_HOLLOW_FIT)
    is_flawed = (fit > open_fit) & (fit > least_fit)
    np.copyto(parts, others + np.uint32(count), where=is_flawed[clumps] & ~holes)
    return parts, count + more


def fill_flaws(
    parts: np.ndarray, count: int, holes: np.ndarray, pixels: Iterable[np.ndarray]
) -> None:
    """Give each hole to the one object around it, unless it is a lumen. `pixels` are CZYX."""
    numbers, total = connected(holes, by_corners=False)
    first = count + 1
    both = np.where(holes, numbers + np.uint32(count), parts)
    pairs = contacts_of(both, np.zeros(both.shape, np.float32)).pairs
    around, hole = pairs[(pairs[:, 0] < first) & (pairs[:, 1] >= first)].T
    is_flaw = np.bincount(hole)[hole] == 1
    is_inside = both > 0
    labels = both[is_inside]
    sizes = np.bincount(labels, minlength=first + total)
    for channel in pixels:
        means, deviations = _mean_and_deviation(labels, channel[is_inside], len(sizes))
        is_flaw &= ~(abs(means[hole] - means[around]) > LUMEN_DEVIATIONS * deviations[around])
    hollow = np.bincount(around, sizes[hole] * is_flaw, len(sizes))
    is_flaw &= (hollow <= MOST_HOLLOW * (sizes + hollow))[around]
    owners = np.zeros(len(sizes), np.uint32)
    owners[hole[is_flaw]] = around[is_flaw]
    parts[holes] = owners[both[holes]]


def _mean_and_deviation(
    labels: np.ndarray, values: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return both for each label's finite values. They are NaN for a label that has none."""
    is_finite = np.isfinite(values)
    labels = labels[is_finite]
    values = values[is_finite].astype(np.float64)
    sizes = np.bincount(labels, minlength=count)
    with np.errstate(invalid="ignore", over="ignore"):
        means = np.bincount(labels, values, count) / sizes
        variances = np.bincount(labels, (values - means[labels]) ** 2, count) / sizes
    return means, np.sqrt(variances)


def _fit(
    parts: np.ndarray, count: int, clumps: np.ndarray, total: int, grid: Grid
) -> tuple[np.ndarray, np.ndarray]:
    """How well each clump's parts fill the ellipses of their moments, up to 1, and its size."""
    regions, ndim = region_properties(runs_of(parts), count + 1), grid.ndim
    spreads = regions.scatters / regions.sizes.clip(1)[:, None, None] + np.eye(3) / 12
    ellipses = grid.ball(np.sqrt(ndim + 2)) * np.sqrt(np.linalg.det(spreads[:, -ndim:, -ndim:]))
    owners = clumps[tuple(regions.firsts.T)]
    sizes = np.bincount(owners, regions.sizes, total + 1)
    return np.bincount(owners, regions.sizes**2 / ellipses, total + 1) / sizes.clip(1), sizes
