"""Follows the exposure through a stack or a movie, from some of its planes."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pixelsieve.dataset.appearance import MAX_PROFILES, Appearance
from pixelsieve.dataset.exposure import Match, match_plane
from pixelsieve.dataset.patches import Plane
from pixelsieve.features.graph import PixelSize
from pixelsieve.features.inputs import Exposures, FeatureInput, Normalisation, Normalisations

_TIMES, _PLANES, _LEAST_PLANES = 32, 9, 3  # how many are looked at, at first
_JUMP = 0.2  # between two planes whose exposures differ by more, one more is looked at


class Survey(NamedTuple):
    """The planes that were looked at, and the (T, Z, 2, channels) gains and offsets of all."""

    matches: list[Match]
    course: np.ndarray


def match_planes(appearance: Appearance, source: FeatureInput, pixel: PixelSize) -> Survey:
    """Match some planes of an image, and interpolate between them.

    Time points are matched independently. Along Z, a plane that is empty or fits poorly, as one
    out of focus does, takes its exposure from the others.
    """
    times, depth = source.image.size("T"), source.image.size("Z")
    if times == depth == 1:
        only = match_plane(appearance, Plane.read(source, 0, 0), pixel)
        return Survey([only], _exposure(only)[None, None])
    matches: list[Match] = []
    painted = [one for one in appearance.painted[: 2 * MAX_PROFILES] if one.z < depth]
    planes = _even(depth, max(_PLANES // min(times, _TIMES), _LEAST_PLANES))

    def stack(time: int) -> np.ndarray:
        found: dict[int, Match] = {}

        def look(z: int) -> np.ndarray | None:
            if z not in found:
                found[z] = match_plane(appearance, Plane.read(source, time, z), pixel)
            return _exposure(found[z]) if found[z].is_sure else None

        own = {one.z for one in painted if one.time == time}
        learnt = [z for z in own if look(z) is not None and found[z].is_painted]
        first, last = min(learnt, default=0), max(learnt, default=-1)
        sure = _followed({*learnt, *(z for z in {*planes, *own} if not first < z < last)}, look)
        matches.extend(found.values())
        if not sure:
            sure = {0: _exposure(max(found.values(), key=_trust))}
        return interpolated(sure, depth)

    starts = {*_even(times, _TIMES), *(one.time for one in painted if one.time < times)}
    return Survey(matches, interpolated(_followed(starts, stack), times))


def interpolated(known: Mapping[int, np.ndarray], length: int) -> np.ndarray:
    """An array for each place of an axis: linear between those that are known, level beyond."""
    places = sorted(known)
    values = np.array([known[place] for place in places])
    position = np.interp(np.arange(length), places, np.arange(len(places)))
    before = position.astype(int)
    share = (position - before).reshape(-1, *[1] * (values.ndim - 1))
    return values[before] + share * (
        values[np.minimum(before + 1, len(places) - 1)] - values[before]
    )


def exposures_of(course: np.ndarray, channels: Sequence[int], levels: Normalisations) -> Exposures:
    """A `Survey.course` in the image's own values, for the planes that are changed."""
    is_changed = (course != [[1], [0]]).any(axis=(2, 3))
    if not is_changed.any():
        return {}
    gains, offsets = in_own_values(course, [levels[channel] for channel in channels])
    return {
        (time, z): dict(
            zip(
                channels,
                map(Normalisation, offsets[time, z].tolist(), gains[time, z].tolist()),
                strict=True,
            )
        )
        for time, z in np.argwhere(is_changed).tolist()
    }


def in_own_values(
    course: np.ndarray, levels: Sequence[Normalisation]
) -> tuple[np.ndarray, np.ndarray]:
    """The gains and offsets of (..., 2, channels) exposures, in the image's own values."""
    (centres, scales), gains = np.array(levels).T, course[..., 0, :]
    return gains, course[..., 1, :] * scales + (1 - gains) * centres


def _followed(
    starts: Iterable[int], look: Callable[[int], np.ndarray | None]
) -> dict[int, np.ndarray]:
    """The exposures at some places, and at as many between them as it takes to find each jump."""
    known = {place: found for place in sorted(starts) if (found := look(place)) is not None}
    gaps = list(pairwise(known))
    while gaps:
        first, last = gaps.pop()
        middle = (first + last) // 2
        is_open = first < middle and _is_jump(known[first], known[last])
        if is_open and (found := look(middle)) is not None:
            known[middle] = found
            gaps += [(first, middle), (middle, last)]
    return known


def _is_jump(one: np.ndarray, other: np.ndarray) -> bool:
    gains = np.minimum(one, other)[..., 0, :]
    return bool((np.abs(one - other).sum(axis=-2) > _JUMP * gains).any())


def _even(length: int, count: int) -> set[int]:
    return set(np.linspace(0, length - 1, min(count, length)).round().astype(int).tolist())


def _exposure(match: Match) -> np.ndarray:
    return np.array([match.gains, match.offsets])


def _trust(match: Match) -> tuple[bool, bool, float]:
    return match.look is not None, not match.is_blank, match.look.fit.score if match.look else 0
