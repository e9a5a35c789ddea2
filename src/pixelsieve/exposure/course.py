"""Follows the exposure through a stack or a movie, on a smooth course."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pixelsieve.exposure.candidates import Exposure
from pixelsieve.exposure.matching import Match, match_plane
from pixelsieve.exposure.planes import Plane
from pixelsieve.exposure.reference import Reference
from pixelsieve.features.graph import PixelSize
from pixelsieve.features.inputs import Exposures, FeatureInput, Normalisation, Normalisations

_PLANES = 64  # that are examined in an image, besides painted ones
_LEAST_DEPTH = 3  # planes of each examined time point
_MOST_PAINTED = 16  # along one axis
_JUMP = 1.0  # a plane has so much more misfit than its neighbour, under that neighbour's exposure
_SMOOTHING_ROUNDS = 16  # they blur over about three examined planes to each side


class Course(NamedTuple):
    """The gain and offset of every plane of a stack or movie, relative to the training images.

    Parameters
    ----------
    exposure
        The smoothed gains and offsets, as (T, Z, channels) arrays.
    matches
        For each sampled plane (time, z), the gain and offset that were fitted to it alone.
    jumps
        The (time, z) of each sampled plane that differs abruptly from the plane before it.
    """

    exposure: Exposure
    matches: dict[tuple[int, int], Match]
    jumps: list[tuple[int, int]]


def follow(reference: Reference, source: FeatureInput, pixel: PixelSize) -> Course:
    """Estimate every plane's gain and offset, relative to the training images.

    Some planes are fitted, and their values are smoothed and interpolated along Z and time. A plane
    that cannot be fitted, such as an empty one, gets the values of the planes around it.
    """
    length = source.image.size("T")
    depth = source.image.size("Z")
    if length == depth == 1:
        only = match_plane(reference, Plane.read(source, 0, 0), pixel)
        return Course(Exposure(*np.array(only.exposure)[:, None, None]), {(0, 0): only}, [])
    painted = {(plane.time, plane.z) for plane in reference.painted}
    planes = _places(depth, max(_PLANES // length, _LEAST_DEPTH), (z for _, z in painted))
    count = _PLANES // min(depth, _LEAST_DEPTH)
    times = _places(length, count, (time for time, _ in painted))
    matches = {
        (time, z): match_plane(
            reference, Plane.read(source, time, z, (time, z) not in painted), pixel
        )
        for time in times
        for z in planes
    }
    found = {place: np.array(one.exposure) for place, one in matches.items() if one.is_decided}
    lines = [[(time, z) for z in planes] for time in times]
    lines += [[(time, z) for time in times] for z in planes]
    jumps = []
    for line in lines:
        is_jump = [_is_jump(reference, matches[a], matches[b]) for a, b in pairwise(line)]
        jumps += [place for place, jumped in zip(line[1:], is_jump, strict=True) if jumped]
        decided = [place for place in line if place in found]
        if len(decided) > 2:
            breaks = np.array([place in jumps for place in decided[1:]])
            pinned = np.array([matches[place].is_painted for place in decided])
            smooth = _smoothed(np.array([found[place] for place in decided]), breaks, pinned)
            found.update(zip(decided, smooth, strict=True))
    found = found or {(0, 0): np.array(Exposure.unchanged(len(reference.channels)))}
    return Course(in_all_planes(found, length, depth), matches, jumps)


def in_all_planes(found: Mapping[tuple[int, int], np.ndarray], length: int, depth: int) -> Exposure:
    """Interpolate some planes' (2, channels) gains and offsets, first along Z and then in time."""
    stacks: dict[int, dict[int, np.ndarray]] = {}
    for (time, z), exposure in found.items():
        stacks.setdefault(time, {})[z] = exposure
    filled = {time: _interpolated(known, depth) for time, known in stacks.items()}
    return Exposure(*np.moveaxis(_interpolated(filled, length), 2, 0))


def in_own_values(exposure: Exposure, levels: Sequence[Normalisation]) -> Exposure:
    """Convert gains and offsets for standardised pixel values to those for raw pixel values."""
    centres, scales = np.array(levels).T
    return Exposure(exposure.gains, exposure.offsets * scales + (1 - exposure.gains) * centres)


def to_undo(exposure: Exposure, channels: Sequence[int], source: FeatureInput) -> Exposures:
    """Map each (time, z) whose brightness has changed to its channels' raw offsets and gains.

    `exposure` holds (T, Z, channels) arrays. The result is for `FeatureInput.exposures`.
    """
    is_changed = ((exposure.gains != 1) | (exposure.offsets != 0)).any(axis=2)
    gains, offsets = in_own_values(exposure, [source.levels[0][channel] for channel in channels])
    result: dict[tuple[int, int], Normalisations] = {}
    for time, z in np.argwhere(is_changed).tolist():
        each = map(Normalisation, offsets[time, z].tolist(), gains[time, z].tolist())
        result[time, z] = dict(zip(channels, each, strict=True))
    return result


def _places(size: int, count: int, painted: Iterable[int]) -> list[int]:
    """Choose about `count` evenly spread indices along Z or time, plus the `painted` indices."""
    even = np.linspace(0, size - 1, min(count, size)).round().astype(int).tolist()
    return sorted({*even, *sorted({place for place in painted if place < size})[:_MOST_PAINTED]})


def _is_jump(reference: Reference, first: Match, second: Match) -> bool:
    """Tell whether the brightness jumps between two neighbouring planes.

    It does if one plane, corrected by the other's gain and offset, is far less like training.
    """
    for one, other in ((first, second), (second, first)):
        if one.patches and other.is_decided:
            usual = other.fit.misfit if other.fit else 0
            if one.under(reference, other.exposure).misfit > usual + _JUMP:
                return True
    return False


def _smoothed(exposures: np.ndarray, breaks: np.ndarray, pinned: np.ndarray) -> np.ndarray:
    """Smooth the gains and offsets of successive planes, but not across the jumps in `breaks`.

    The first and last plane keep their values, so a steady drift is kept. So do the `pinned`
    planes, which the model was trained on with those values.
    """
    for _ in range(_SMOOTHING_ROUNDS):
        steps = np.diff(exposures, axis=0)
        steps[breaks] = 0
        changes = np.diff(steps, axis=0) / 4
        changes[pinned[1:-1]] = 0
        exposures[1:-1] += changes
    return exposures


def _interpolated(known: Mapping[int, np.ndarray], size: int) -> np.ndarray:
    """Interpolate arrays `known` at some indices to all `size` indices. The end values repeat."""
    places = sorted(known)
    values = np.array([known[place] for place in places])
    position = np.interp(np.arange(size), places, np.arange(len(places)))
    before = position.astype(int)
    after = np.minimum(before + 1, len(places) - 1)
    share = (position - before).reshape(-1, *[1] * (values.ndim - 1))
    return values[before] + share * (values[after] - values[before])
