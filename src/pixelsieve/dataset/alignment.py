"""Brings the painted planes to one exposure, and describes them for later images."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from pixelsieve.dataset.appearance import MAX_PROFILES, Appearance, PaintedPlane
from pixelsieve.dataset.drift import exposures_of, interpolated
from pixelsieve.dataset.exposure import match_plane
from pixelsieve.dataset.patches import PATCHES, Plane
from pixelsieve.dataset.samples import Samples
from pixelsieve.features.graph import PixelSize
from pixelsieve.features.inputs import Exposures, FeatureInput, Normalisation
from pixelsieve.image.image import Image

_PLANES = 8  # of one image; the painted planes between them are interpolated
_ALL_PATCHES = 1500
_LEAST_GAP = 0.3  # between the same classes' tones in two planes, in standardised values
_SURE_GAP = 4.0  # a move that no choice of strokes explains
_QUANTILES = (0.25, 0.5, 0.75)


class Place(NamedTuple):
    """A plane of one of the training images."""

    source: int
    time: int
    z: int


def painted_places(samples: Samples) -> dict[Place, np.ndarray]:
    """Some of each image's painted planes, with their rows. The first image comes first."""
    keys = np.array([samples.images, *samples.points[:2]])
    flat = np.ravel_multi_index(tuple(keys), tuple(keys.max(axis=1) + 1))
    order = np.argsort(flat, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(flat[order])) + 1)
    places = {}
    for _, own in groupby(groups, lambda rows: samples.images[rows[0]]):
        planes = list(own)
        for number in np.linspace(0, len(planes) - 1, min(len(planes), _PLANES)).round():
            rows = planes[int(number)]
            places[Place(*keys[:, rows[0]].tolist())] = rows
    return places


def align(sources: Sequence[FeatureInput], samples: Samples, pixel: PixelSize) -> list[Exposures]:
    """Each image's exposure beside that of the first painted plane, whose levels `sources` have.

    A plane may have been painted because it shows something new. So a match counts only if it
    also brings the tones under the strokes closer to those of the same classes in the first plane.
    """
    places = painted_places(samples)
    (first, first_rows), *others = places.items()
    channels, plane = range(sources[0].channels), _read(sources, first)
    appearance = Appearance.of([plane.patches(channels, pixel, _ALL_PATCHES)], channels, [])
    if appearance is None:
        return [{} for _ in sources]
    found = dict.fromkeys(places, np.array([[1.0], [0.0]]).repeat(len(channels), axis=1))
    usual = _tones(sources, samples, first, first_rows)
    for place, rows in others:
        if (match := match_plane(appearance, _read(sources, place), pixel)).is_changed:
            tones = _tones(sources, samples, place, rows)
            matched = {key: (own - match.offsets) / match.gains for key, own in tones.items()}
            before, after = _gap(tones, usual), _gap(matched, usual)
            is_closer = before > _LEAST_GAP and after < before / 2
            if is_closer or _gap(tones, matched) > _SURE_GAP or match.gains.max() < 1 / _SURE_GAP:
                found[place] = np.array([match.gains, match.offsets])
    return _spread(found, sources, channels)


_recalled: WeakKeyDictionary[Image, tuple[object, dict[tuple[int, int], np.ndarray]]] = (
    WeakKeyDictionary()
)


def recall(
    appearance: Appearance,
    sources: Sequence[FeatureInput],
    samples: Samples,
    pixel: PixelSize,
    lasting: Sequence[bool],
) -> list[Exposures]:
    """Each image's exposure around its strokes, as a trained model finds it.

    The result is remembered for the images that are `lasting`: whose pixels will not change.
    """
    found = {}
    for place in painted_places(samples):
        source = sources[place.source]
        key, known = _recalled.get(source.image, (None, {}))
        if key != (appearance, source.mask) or not lasting[place.source]:
            known = {}
            _recalled[source.image] = (appearance, source.mask), known
        if place[1:] not in known:
            match = match_plane(appearance, _read(sources, place), pixel)
            known[place.time, place.z] = np.array([match.gains, match.offsets])
        found[place] = known[place.time, place.z]
    return _spread(found, sources, appearance.channels)


def describe(
    sources: Sequence[FeatureInput],
    samples: Samples,
    channels: Sequence[int],
    pixel: PixelSize,
    confidence: float | None = None,
) -> Appearance | None:
    """The appearance of the painted planes in some channels, with their exposures undone."""
    places = painted_places(samples)
    step = -(-len(places) // MAX_PROFILES)
    count = max(_ALL_PATCHES * step // len(places), PATCHES // 2)
    described, painted = [], []
    for number, (place, rows) in enumerate(places.items()):
        plane, source = _read(sources, place), sources[place.source]
        gains, offsets = _standardised(source, place, channels)
        exposure = tuple(gains.tolist()), tuple(offsets.tolist())
        painted.append(PaintedPlane(place.time, place.z, plane.fingerprint(channels), *exposure))
        if number % step == 0:
            each_class = rows[np.unique(samples.labels[rows], return_index=True)[1]]
            plane = plane.including(place.time, samples.points[1:, each_class])
            described.append(plane.patches(channels, pixel, count).undone(gains, offsets))
    return Appearance.of(described, channels, painted, confidence)


def _read(sources: Sequence[FeatureInput], place: Place) -> Plane:
    return Plane.read(sources[place.source], place.time, place.z)


def _standardised(
    source: FeatureInput, place: Place, channels: Sequence[int]
) -> tuple[np.ndarray, np.ndarray]:
    """A plane's exposure as gains and offsets of standardised values."""
    own = source.exposures.get((place.time, place.z), {})
    offsets, gains = np.array([own.get(key, Normalisation(0.0, 1.0)) for key in channels]).T
    centres, scales = np.array([source.levels[0][key] for key in channels]).T
    return gains, (offsets - (1 - gains) * centres) / scales


def _tones(
    sources: Sequence[FeatureInput], samples: Samples, place: Place, rows: np.ndarray
) -> dict[int, np.ndarray]:
    """For each class that is painted in a plane, the (quantiles, channels) of its values."""
    source, own = sources[place.source], samples.subset(rows)
    values = np.empty((source.channels, len(rows)))
    for _, region, inside in own.sites:
        loaded = source.read(region)
        for key in range(source.channels):
            offset, scale = loaded.levels[key]
            values[key, inside] = loaded.arrays[key][own.within(inside, region)]
            values[key, inside] = (values[key, inside] - offset) / scale
    return {
        label: np.quantile(values[:, own.labels == label], _QUANTILES, axis=1)
        for label in np.unique(own.labels).tolist()
    }


def _gap(one: Mapping[int, np.ndarray], other: Mapping[int, np.ndarray]) -> float:
    """How far the tones of the common classes lie apart, in the channel where they do most."""
    gaps = [np.abs(one[label] - other[label]).mean(axis=0) for label in one if label in other]
    return float(np.mean(gaps, axis=0).max()) if gaps else 0.0


def _spread(
    found: Mapping[Place, np.ndarray], sources: Sequence[FeatureInput], channels: Sequence[int]
) -> list[Exposures]:
    """Each image's exposures in all its planes, from those of its painted ones."""
    result: list[Exposures] = [{} for _ in sources]
    for source in {place.source for place, own in found.items() if (own != [[1], [0]]).any()}:
        stacks: dict[int, dict[int, np.ndarray]] = {}
        for place in (place for place in found if place.source == source):
            stacks.setdefault(place.time, {})[place.z] = found[place]
        image = sources[source].image
        whole = {time: interpolated(known, image.size("Z")) for time, known in stacks.items()}
        course = interpolated(whole, image.size("T"))
        result[source] = exposures_of(course, channels, sources[source].levels[0])
    return result
