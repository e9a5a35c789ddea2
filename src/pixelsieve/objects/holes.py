"""Decide which holes in a mask are filled.

A hole is one of three things. A *flaw* is an error of the segmentation inside one object, and is
filled. A *gap* lies between objects that touch, and a *lumen* is the real inside of a ring. Both
stay open.
"""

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
"""Holes count as flaws only if the filled objects fit their ellipses this well. The second limit is
for clumps that are more hollow than `MOST_HOLLOW`: a network's filled loops give rough blobs."""


def holes_of(mask: np.ndarray, widest: tuple[int, ...], ndim: int, by_corners: bool) -> np.ndarray:
    """Return a mask of the holes: enclosed background that spans at most `widest` ZYX pixels.

    With `by_corners`, background that meets the outside at an edge or a corner is not enclosed.
    """
    gaps, count = connected(~mask, by_corners)
    boxes = region_properties(runs_of(gaps), count + 1).boxes
    starts, stops = boxes[..., 0], boxes[..., 1]
    fits = (starts > 0) & (stops < mask.shape) & (stops - starts <= widest)
    return np.asarray(fits[:, -ndim:].all(axis=1)[gaps])


def part_with_holes(
    filled: np.ndarray, holes: np.ndarray, parameters: PartingParameters
) -> tuple[np.ndarray, int]:
    """Split a mask into objects, and return their labels with an upper bound on the labels.

    `filled` is the mask including its `holes`. The holes get the label 0. A hole that is an error
    would break its object up, but a gap is often the only sign of where packed objects meet. So a
    clump is split both with and without its holes, and the more elliptical objects win.
    """
    parts, count = part_at_necks(filled & ~holes, parameters)
    if not holes.any():
        return parts, count
    clumps, clump_count = connected(filled)
    hole_pixels = np.bincount(clumps[holes], minlength=clump_count + 1)
    filled_parts, filled_count = part_at_necks((hole_pixels > 0)[clumps], parameters)
    open_fit, _ = _ellipse_fit(parts, count, clumps, clump_count, parameters.grid)
    filled_fit, sizes = _ellipse_fit(
        filled_parts, filled_count, clumps, clump_count, parameters.grid
    )
    least_fit = np.where(hole_pixels < MOST_HOLLOW * sizes, LEAST_FIT, LEAST_HOLLOW_FIT)
    is_flawed = (filled_fit > open_fit) & (filled_fit > least_fit)
    np.copyto(parts, filled_parts + np.uint32(count), where=is_flawed[clumps] & ~holes)
    return parts, count + filled_count


def fill_flaws(
    parts: np.ndarray, count: int, holes: np.ndarray, channels: Iterable[np.ndarray]
) -> None:
    """Fill each hole within a single object of the label image `parts`, of labels up to `count`.

    A hole stays open if it stands out from its object in one of the image's ZYX `channels`, or if
    the object's holes take more than `MOST_HOLLOW` of it.
    """
    hole_labels, hole_count = connected(holes, by_corners=False)
    first_hole = count + 1
    both = np.where(holes, hole_labels + np.uint32(count), parts)
    pairs = contacts_of(both, np.zeros(both.shape, np.float32)).pairs
    # These two have an entry for each contact between an object and a hole.
    around, hole = pairs[(pairs[:, 0] < first_hole) & (pairs[:, 1] >= first_hole)].T
    is_flaw = np.bincount(hole)[hole] == 1

    is_inside = both > 0
    labels = both[is_inside]
    sizes = np.bincount(labels, minlength=first_hole + hole_count)
    for channel in channels:
        means, deviations = _mean_and_deviation(labels, channel[is_inside], len(sizes))
        is_lumen = abs(means[hole] - means[around]) > LUMEN_DEVIATIONS * deviations[around]
        is_flaw &= ~is_lumen
    flaw_pixels = np.bincount(around[is_flaw], sizes[hole[is_flaw]], len(sizes))
    is_flaw &= (flaw_pixels <= MOST_HOLLOW * (sizes + flaw_pixels))[around]

    owners = np.zeros(len(sizes), np.uint32)
    owners[hole[is_flaw]] = around[is_flaw]
    parts[holes] = owners[both[holes]]


def _mean_and_deviation(
    labels: np.ndarray, values: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and the standard deviation of each label's finite values, or NaN if none."""
    is_finite = np.isfinite(values)
    labels = labels[is_finite]
    values = values[is_finite].astype(np.float64)
    sizes = np.bincount(labels, minlength=count)
    with np.errstate(invalid="ignore", over="ignore"):
        means = np.bincount(labels, values, count) / sizes
        variances = np.bincount(labels, (values - means[labels]) ** 2, count) / sizes
    return means, np.sqrt(variances)


def _ellipse_fit(
    parts: np.ndarray, count: int, clumps: np.ndarray, clump_count: int, grid: Grid
) -> tuple[np.ndarray, np.ndarray]:
    """Return how elliptical each connected part's objects are, 0 to 1, and their pixel count.

    An object's fit is its size over the size of the ellipse that has the same second moments. A
    part's fit is the mean over its objects, weighted by their sizes.
    """
    regions = region_properties(runs_of(parts), count + 1)
    ndim = grid.ndim
    within_pixel = np.eye(3) / 12  # the covariance of the points of one pixel
    covariances = regions.scatters / regions.sizes.clip(1)[:, None, None] + within_pixel
    determinants = np.linalg.det(covariances[:, -ndim:, -ndim:])
    ellipse_sizes = grid.ball(np.sqrt(ndim + 2)) * np.sqrt(determinants)
    owners = clumps[tuple(regions.firsts.T)]
    sizes = np.bincount(owners, regions.sizes, clump_count + 1)
    weighted_fits = np.bincount(owners, regions.sizes**2 / ellipse_sizes, clump_count + 1)
    return weighted_fits / sizes.clip(1), sizes
