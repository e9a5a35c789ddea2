"""Fits exposures in a compiled loop, which pairs patches with clusters and moves them closer."""

import math

import numpy as np

from pixelsieve._compiled.arrays import empty, zeros
from pixelsieve._compiled.jit import helper, kernel
from pixelsieve._compiled.simd import LANES, less, load, maximum, minimum, splat, store

OUTLIER = 4.0
"""The most misfit that one patch can have, so that a speck of dirt does not rule the mean."""

_LARGEST_STEP = 0.5  # of the logarithm of a gain, in one round
_LARGEST_TONE = 1e6  # its square fits float32


@kernel(
    "void(f8[:, ::1], f8[:, :, ::1], f8[::1], f8[:, ::1], b1[:, ::1], i8, f8[:, :, ::1],"
    " f4[:, ::1], i4[:, ::1])"
)
def fit_exposures(
    traits: np.ndarray,
    clusters: np.ndarray,
    rarities: np.ndarray,
    units: np.ndarray,
    kinds: np.ndarray,
    rounds: int,
    exposures: np.ndarray,
    misfits: np.ndarray,
    members: np.ndarray,
) -> None:
    """Refine gains and offsets in place, to match image patches to the training patches' clusters.

    Parameters
    ----------
    traits
        The patches' mean brightness, then their log contrast, as (2 * channels, patches).
    clusters
        The means, and the inverses of the variances, as (2, clusters, 2 * channels).
    rarities
        For each cluster, minus the logarithm of its density at its mean.
    units
        As (2, channels): the standardised value of a raw 0, and the raw size of one unit.
    kinds, exposures
        For each exposure: the fields of its `Kind`, and its (2, channels) gains and offsets.
    misfits, members
        Filled for each exposure and patch: the distance to the nearest cluster, and the likeliest
        cluster's index.
    """
    undone = zeros((len(traits), traits.shape[1] + LANES), np.float32)  # room for a last vector
    shapes = empty(clusters.shape, np.float32)
    for cluster in range(len(rarities)):
        for trait in range(len(traits)):
            shapes[0, cluster, trait] = clusters[0, cluster, trait]
            shapes[1, cluster, trait] = clusters[1, cluster, trait] / 2
    for n in range(len(exposures)):
        for step in range(rounds + 1):
            _undo(traits, exposures[n], undone)
            _pair(undone, shapes, rarities, misfits[n], members[n])
            if step < rounds:
                sums = _sums(undone, clusters, misfits[n], members[n])
                _move(sums, units, kinds[n], exposures[n])
        for patch in range(traits.shape[1]):
            misfits[n, patch] = min(misfits[n, patch], OUTLIER)


@helper
def _undo(traits: np.ndarray, exposure: np.ndarray, undone: np.ndarray) -> None:
    """Fill `undone` with the patches' brightness and log contrast, with gain and offset undone."""
    channels = exposure.shape[1]
    for channel in range(channels):
        factor = 1 / exposure[0, channel]
        offset = exposure[1, channel]
        log_factor = math.log(abs(factor))
        for patch in range(traits.shape[1]):
            tone = (traits[channel, patch] - offset) * factor
            undone[channel, patch] = min(max(tone, -_LARGEST_TONE), _LARGEST_TONE)
            undone[channels + channel, patch] = traits[channels + channel, patch] + log_factor


@helper
def _pair(
    traits: np.ndarray,
    shapes: np.ndarray,
    rarities: np.ndarray,
    misfits: np.ndarray,
    members: np.ndarray,
) -> None:
    """Fill in each patch's distance to the nearest training cluster, and its likeliest cluster.

    `shapes` holds the clusters' means, and half the inverses of their variances.
    """
    per_channel = np.float32(2 / len(traits))
    found = empty((2, LANES), np.float32)
    for first in range(0, len(misfits), LANES):
        nearest = splat(np.inf)
        least_surprise = splat(np.inf)
        likeliest = splat(0)
        for cluster in range(len(rarities)):
            distance = splat(0)
            for trait in range(len(traits)):
                difference = load(traits, (trait, first)) - shapes[0, cluster, trait]
                distance += difference * shapes[1, cluster, trait] * difference
            nearest = minimum(nearest, distance)
            surprise = distance + rarities[cluster]
            likeliest = maximum(likeliest, less(surprise, least_surprise) * cluster)
            least_surprise = minimum(least_surprise, surprise)
        store(found, (0, 0), nearest * per_channel)
        store(found, (1, 0), likeliest)
        for lane in range(min(LANES, len(misfits) - first)):
            misfits[first + lane] = found[0, lane]
            members[first + lane] = found[1, lane]


@helper
def _sums(
    traits: np.ndarray, clusters: np.ndarray, misfits: np.ndarray, members: np.ndarray
) -> np.ndarray:
    """Return the least-squares sums for a gain and offset that move patches onto their clusters.

    There is a row for each channel's brightness and contrast. With w a cluster's weight, x its
    patches' mean and e their error, it sums w, w x, w x x, w e and w e x. Outliers count little.
    """
    sizes = zeros(clusters.shape[1], np.float64)
    totals = zeros((clusters.shape[1], len(traits)), np.float64)
    for patch in range(len(misfits)):
        square = (misfits[patch] / OUTLIER) ** 2
        nearness = 1 / (1 + square * square) + 1e-12
        sizes[members[patch]] += nearness
        for trait in range(len(traits)):
            totals[members[patch], trait] += nearness * traits[trait, patch]
    sums = zeros((len(traits), 5), np.float64)
    for cluster in range(len(sizes)):
        for trait in range(len(traits) if sizes[cluster] else 0):
            weight = sizes[cluster] * clusters[1, cluster, trait]
            mean = totals[cluster, trait] / sizes[cluster]
            error = clusters[0, cluster, trait] - mean
            sums[trait, 0] += weight
            sums[trait, 1] += weight * mean
            sums[trait, 2] += weight * mean * mean
            sums[trait, 3] += weight * error
            sums[trait, 4] += weight * error * mean
    return sums


@helper
def _move(sums: np.ndarray, units: np.ndarray, kind: np.ndarray, exposure: np.ndarray) -> None:
    """Update the gains and offsets in `exposure` by one least-squares step, from the `sums`.

    A gain stretches the brightness around a pivot: a raw 0, or the mean if there is an offset too.
    It also shifts the log contrasts.
    """
    has_gain = kind[0]
    has_offset = kind[1]
    is_per_channel = kind[2]
    channels = exposure.shape[1]
    together = 1 if is_per_channel else channels
    for first in range(0, channels, together):
        gain_pull = gain_stiffness = offset_pull = offset_stiffness = 0.0
        for channel in range(first, first + together):
            tone = sums[channel]
            contrast = sums[channels + channel]
            pivot = tone[1] / tone[0] if has_offset else units[0, channel]
            gain_pull += tone[4] - pivot * tone[3] + contrast[3]
            gain_stiffness += tone[2] - 2 * pivot * tone[1] + pivot**2 * tone[0] + contrast[0]
            offset_pull += tone[3] / units[1, channel]
            offset_stiffness += tone[0] / units[1, channel] ** 2
        step = min(max(gain_pull / gain_stiffness, -_LARGEST_STEP), _LARGEST_STEP)
        stretch = math.exp(step) if has_gain else 1.0
        shift = offset_pull / offset_stiffness if has_offset else 0.0
        for channel in range(first, first + together):
            pivot = sums[channel, 1] / sums[channel, 0] if has_offset else units[0, channel]
            gain = exposure[0, channel]
            exposure[0, channel] = gain / stretch
            exposure[1, channel] += gain * (pivot - (pivot + shift / units[1, channel]) / stretch)
