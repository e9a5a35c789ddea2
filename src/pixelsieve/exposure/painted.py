"""Brings the painted planes to one exposure, and makes the reference from them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from pixelsieve.dataset.samples import Samples
from pixelsieve.exposure.candidates import Exposure
from pixelsieve.exposure.course import in_all_planes, to_undo
from pixelsieve.exposure.matching import match_plane
from pixelsieve.exposure.patches import squares_around, squares_on_grid
from pixelsieve.exposure.planes import Plane
from pixelsieve.exposure.reference import PATCH_SIDE, PaintedPlane, Reference, Relight
from pixelsieve.features.graph import PixelSize
from pixelsieve.features.inputs import Exposures, FeatureInput, Normalisation
from pixelsieve.image.image import Image

_PLANES = 8  # of one image; the painted planes between them are interpolated
_DESCRIBED_PLANES = 16
_GRID_PATCHES = 1500  # in all planes together
_PAINT_PATCHES = 450  # likewise; they give a rare class clusters of its own
_LEAST_PAINT_PATCHES = 20  # of one class in one plane
_LEAST_GAP = 0.3  # strokes of one class on like planes differ in tone by about this much
_OTHER_SCALE = 4.0  # a gap in tone, or a gain, that no choice of strokes explains


class PlaneIndex(NamedTuple):
    """The position of a training plane: its image's index, its time point and its Z index."""

    source: int
    time: int
    z: int


def painted_places(samples: Samples) -> dict[PlaneIndex, np.ndarray]:
    """Map a few painted planes of each image, in order, to the indices of their training pixels."""
    keys = np.array([samples.images, *samples.points[:2]])
    flat = np.ravel_multi_index(tuple(keys), tuple(keys.max(axis=1) + 1))
    order = np.argsort(flat, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(flat[order])) + 1)
    places = {}
    for _, of_one_image in groupby(groups, lambda rows: samples.images[rows[0]]):
        planes = list(of_one_image)
        for number in np.linspace(0, len(planes) - 1, min(len(planes), _PLANES)).round():
            rows = planes[int(number)]
            places[PlaneIndex(*keys[:, rows[0]].tolist())] = rows
    return places


def learn_reference(
    sources: Sequence[FeatureInput],
    samples: Samples,
    channels: Sequence[int],
    pixel: PixelSize,
    relight: Relight | None = None,
) -> Reference | None:
    """Summarise the painted planes as clusters of patches, to compare later images with.

    Each plane's gain and offset are undone first. None means that there is too little to describe.
    """
    if not channels:
        return None
    places = painted_places(samples)
    step = -(-len(places) // _DESCRIBED_PLANES)
    share = step / len(places)
    painted = []
    on_grid = []
    on_paint: dict[int, list[np.ndarray]] = {}
    for number, (place, rows) in enumerate(places.items()):
        plane = _read(sources, place)
        exposure = _learnt_exposure(sources[place.source], place, channels)
        gains, offsets = (tuple(part.tolist()) for part in exposure)
        painted.append(PaintedPlane(*place[1:], plane.fingerprint(channels), gains, offsets))
        if number % step:
            continue
        squares = squares_on_grid(plane, channels, PATCH_SIDE, pixel, int(_GRID_PATCHES * share))
        on_grid.append(_undone(squares, exposure))
        own = samples.subset(rows)
        for label, squares in _paint_squares(plane, own, channels, pixel, share).items():
            on_paint.setdefault(label, []).append(_undone(squares, exposure))
    class_squares = {label: np.concatenate(parts, axis=-1) for label, parts in on_paint.items()}
    reference = Reference.of(channels, np.concatenate(on_grid, axis=-1), class_squares, relight)
    return reference and replace(reference, painted=tuple(painted))


def align(sources: Sequence[FeatureInput], samples: Samples, pixel: PixelSize) -> list[Exposures]:
    """Find the gains and offsets that match each training image to the first painted plane.

    `sources` are standardised by that plane. Another plane may have been painted because it shows
    something new. So a correction counts only if it also brings the brightness under the strokes
    closer to that of the same classes in the first plane.
    """
    (first, first_rows), *others = painted_places(samples).items()
    channels = range(sources[0].channels)
    first_samples = samples.subset(first_rows)
    reference = learn_reference(sources, first_samples, channels, pixel)
    if reference is None:
        return [{} for _ in sources]
    unchanged = Exposure.unchanged(len(channels))
    found = {first: unchanged}
    usual = _class_tones(_read(sources, first), first_samples, pixel)
    for place, rows in others:
        plane = _read(sources, place)
        exposure = match_plane(reference, plane, pixel).exposure
        if exposure.is_changed:
            tones = _class_tones(plane, samples.subset(rows), pixel)
            before = _gap(unchanged, tones, usual)
            is_closer = before > _LEAST_GAP and _gap(exposure, tones, usual) < before / 2
            is_other_scale = (
                max(_gap(exposure, tones, tones), 1 / exposure.gains.max()) > _OTHER_SCALE
            )
            exposure = exposure if is_closer or is_other_scale else unchanged
        found[place] = exposure
    return _in_all_planes(found, sources, channels)


_recalled: WeakKeyDictionary[Image, tuple[object, dict[tuple[int, int], Exposure]]] = (
    WeakKeyDictionary()
)


def recall(
    reference: Reference,
    sources: Sequence[FeatureInput],
    samples: Samples,
    pixel: PixelSize,
    lasting: Sequence[bool],
) -> list[Exposures]:
    """Find each plane's gain and offset in painted images, against a model's `reference`.

    The result is cached for the images that are `lasting`: whose pixels will not change.
    """
    found = {}
    for place in painted_places(samples):
        source = sources[place.source]
        key, known = _recalled.get(source.image, (None, {}))
        if key != (reference, source.mask) or not lasting[place.source]:
            known = {}
            _recalled[source.image] = (reference, source.mask), known
        if place[1:] not in known:
            match = match_plane(reference, _read(sources, place), pixel)
            known[place.time, place.z] = match.exposure
        found[place] = known[place.time, place.z]
    return _in_all_planes(found, sources, reference.channels)


def _read(sources: Sequence[FeatureInput], place: PlaneIndex) -> Plane:
    """Read one plane of a training image, without its extra images."""
    return Plane.read(replace(sources[place.source], extras={}), place.time, place.z)


def _learnt_exposure(source: FeatureInput, place: PlaneIndex, channels: Sequence[int]) -> Exposure:
    """Return the gains and offsets that training undoes in a plane, in standardised values."""
    own = source.exposures.get((place.time, place.z), {})
    offsets, gains = np.array([own.get(key, Normalisation(0.0, 1.0)) for key in channels]).T
    centres, scales = np.array([source.levels[0][key] for key in channels]).T
    return Exposure(gains, (offsets - (1 - gains) * centres) / scales)


def _undone(squares: np.ndarray, exposure: Exposure) -> np.ndarray:
    """Undo the gains and offsets in (channels, rows, columns, n) image squares."""
    return exposure.undone(squares.reshape(len(squares), -1)).reshape(squares.shape)


def _paint_squares(
    plane: Plane, samples: Samples, channels: Sequence[int], pixel: PixelSize, share: float = 1
) -> dict[int, np.ndarray]:
    """Map each class id to small squares of a plane, cut around that class's painted pixels."""
    labels, firsts = np.unique(samples.labels, return_index=True)
    plane = plane.including(int(samples.points[0, 0]), samples.points[2:, firsts])
    count = max(int(_PAINT_PATCHES * share / len(labels)), _LEAST_PAINT_PATCHES)
    result = {}
    for label in labels.tolist():
        points = samples.points[2:, samples.labels == label]
        chosen = points[:, :: -(-points.shape[1] // count)]
        result[label] = squares_around(plane, channels, PATCH_SIDE, pixel, chosen)
    return result


def _class_tones(plane: Plane, samples: Samples, pixel: PixelSize) -> dict[int, np.ndarray]:
    """Return the (channels, 3) quartiles of the values under each class's paint in a plane."""
    squares = _paint_squares(plane, samples, range(plane.source.channels), pixel)
    middle = PATCH_SIDE // 2 + 1
    return {
        label: np.quantile(own[:, middle, middle], (0.25, 0.5, 0.75), axis=1).T
        for label, own in squares.items()
        if own.size
    }


def _gap(
    exposure: Exposure, tones: Mapping[int, np.ndarray], target: Mapping[int, np.ndarray]
) -> float:
    """Return how far the classes' `tones` are from their `target`, once `exposure` is undone."""
    pairs = [(tones[label], target[label]) for label in tones if label in target]
    return float(exposure.gap(*np.concatenate(pairs, axis=-1))) if pairs else 0.0


def _in_all_planes(
    found: Mapping[PlaneIndex, Exposure], sources: Sequence[FeatureInput], channels: Sequence[int]
) -> list[Exposures]:
    """Interpolate the painted planes' gains and offsets to all planes of each training image."""
    result: list[Exposures] = [{} for _ in sources]
    for number in {place.source for place, exposure in found.items() if exposure.is_changed}:
        image = sources[number].image
        if not image.value_unit:
            planes = {
                place[1:]: np.array(one) for place, one in found.items() if place.source == number
            }
            exposure = in_all_planes(planes, image.size("T"), image.size("Z"))
            result[number] = to_undo(exposure, channels, sources[number])
    return result
