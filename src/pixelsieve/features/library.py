"""The candidate features that each preset offers for an image."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, fields, replace
from functools import cache
from itertools import combinations, pairwise, product
from typing import Any, NamedTuple

import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.features.base import Axis, Channel, Feature, reading_stored_features
from pixelsieve.features.derivatives import (
    GradientMagnitude,
    Hessian,
    Laplacian,
    Ridge,
    Slope,
    StructureTensor,
)
from pixelsieve.features.gabor import (
    PLANE_DIRECTIONS,
    SPACE_DIRECTIONS,
    Gabor,
    GaborEnergy,
    RelativeEnergy,
)
from pixelsieve.features.gabor_banks import BANKS, gabor_filters
from pixelsieve.features.graph import PixelSize
from pixelsieve.features.intensity import (
    Deviation,
    DifferenceOfGaussians,
    Extra,
    Gaussian,
    Intensity,
    LocalContrast,
    Position,
)
from pixelsieve.features.morphology import Morphology
from pixelsieve.features.ranks import Entropy, Median
from pixelsieve.features.uci_descriptors import DESCRIPTORS, GREY_DESCRIPTORS, RegionDescriptor

FAMILIES: tuple[type[Feature], ...] = (
    Intensity,
    Gaussian,
    DifferenceOfGaussians,
    LocalContrast,
    Deviation,
    GradientMagnitude,
    Slope,
    Laplacian,
    Ridge,
    Hessian,
    StructureTensor,
    Gabor,
    GaborEnergy,
    RelativeEnergy,
    Morphology,
    Median,
    Entropy,
    RegionDescriptor,
    Position,
    Extra,
)
"""Every family that a model file may name."""

MAX_CANDIDATES = 4096

NARROW_REACH = 9
"""A narrow filter looks at most this many pixels away."""

STURDY = (
    DifferenceOfGaussians(2, 8),
    DifferenceOfGaussians(4, 16),
    *(Hessian(sigma, rank) for sigma in (4, 8) for rank in (1, 2)),
    *(Gaussian(sigma) for sigma in (8, 32)),
    Deviation(4),
    GradientMagnitude(4),
    DifferenceOfGaussians(2, 48),
    LocalContrast(4, 16),
    GaborEnergy(0.177, "mean", 1.5, 8),
    Deviation(8),
)
"""Cheap filters of the surroundings that serve on most images, for strokes too easy to tell."""

_AXES: tuple[Axis, ...] = ("Z", "Y", "X")
_SCALES = (1, 2, 4, 8, 16)
_BANDS = {0.354: (2, 4, 8), 0.177: (2, 4, 8), 0.088: (4, 12), 0.044: (8,)}  # frequency: smoothings
_BANDWIDTH = 1.5  # wider than scikit-image's 1: four directions suffice, and borders stay sharp
_FEW_CHANNELS = 4
_SOME_CHANNELS = 12


class Layout(NamedTuple):
    """What a library depends on: the channels, the pixel's shape, and whether there is depth."""

    channels: int = 1
    pixel: PixelSize = (1.0, 1.0, 1.0)
    is_volume: bool = False


def _core() -> Iterator[Feature]:
    yield Intensity()
    yield from (Gaussian(sigma) for sigma in (1, 4))
    yield DifferenceOfGaussians(1, 16)
    yield Deviation(2)


def _tones() -> Iterator[Feature]:
    yield from _core()
    yield from (Gaussian(sigma) for sigma in (2, 8, 16))
    yield from (DifferenceOfGaussians(2, 48), Deviation(8), GradientMagnitude(2))


def _shapes() -> Iterator[Feature]:
    for sigma in _SCALES:
        yield from (Deviation(sigma), GradientMagnitude(sigma), Laplacian(sigma))
        yield from (Hessian(sigma, rank) for rank in (1, 2))
    yield from (StructureTensor(sigma, rank) for sigma in (1, 2, 4) for rank in (1, 2))


def _textures() -> Iterator[Feature]:
    for frequency, smoothings in _BANDS.items():
        for sigma in smoothings:
            for theta, _ in PLANE_DIRECTIONS:
                yield Gabor(frequency, theta, _BANDWIDTH, sigma, exact=False)
            yield GaborEnergy(frequency, "mean", _BANDWIDTH, sigma)
            yield GaborEnergy(frequency, "anisotropy", _BANDWIDTH, sigma)
    for frequency, sigma, surroundings in product(list(_BANDS)[:3], (4, 8), (0, 48)):
        yield RelativeEnergy(frequency, _BANDWIDTH, sigma, surroundings)


def _details() -> Iterator[Feature]:
    """Finer steps among the small scales, where the place of a border is decided."""
    yield from (Gaussian(sigma) for sigma in (0.7, 1.4, 3))
    yield from (GradientMagnitude(1.4), GradientMagnitude(3), Deviation(3), Median(1), Median(2))
    for radius in (1, 3):
        yield from (Morphology(radius, "opening"), Morphology(radius, "closing"))


def _context() -> Iterator[Feature]:
    yield Gaussian(32)
    for pair in ((1, 4), (2, 8), (4, 16), (1, 48), (4, 48), (16, 48)):
        yield DifferenceOfGaussians(*pair)
    for pair in ((1, 8), (1, 16), (4, 16), (1, 48), (4, 48), (16, 48)):
        yield LocalContrast(*pair)
    yield from (Slope(sigma, axis) for sigma in (8, 16, 32, 48) for axis in _AXES[1:])
    for radius in (2, 4, 8, 16):
        yield from (Morphology(radius, "minimum"), Morphology(radius, "maximum"))
        yield from (Morphology(radius, "opening"), Morphology(radius, "closing"))
    for radius in (4, 16):
        yield from (Morphology(radius, "white top-hat"), Morphology(radius, "black top-hat"))


def _solids(step: float) -> Iterator[Feature]:
    """3D filters for planes that are `step` pixels apart: those that span more than one plane."""
    scales = [sigma for sigma in _SCALES if 0.35 * step <= sigma <= max(4, 1.5 * step)]
    for sigma in scales:
        yield from (kind(sigma, depth=True) for kind in (Gaussian, Deviation, GradientMagnitude))
        yield from (
            Laplacian(sigma, depth=True),
            *(Hessian(sigma, r, depth=True) for r in (1, 2, 3)),
        )
    for sigma in scales[:1] if step <= 2 else ():
        yield from (StructureTensor(sigma, rank, depth=True) for rank in (1, 2, 3))
    for frequency, smoothings in list(_BANDS.items())[:3]:
        if frequency * step <= 0.4:
            settings = _BANDWIDTH, max(smoothings[0], 0.5 / frequency)
            for theta, elevation in SPACE_DIRECTIONS:
                yield Gabor(frequency, theta, *settings, elevation, exact=False, depth=True)
            yield GaborEnergy(frequency, "mean", *settings, depth=True)


def _on(features: Iterable[Feature], channels: list[Channel]) -> list[Feature]:
    return [replace(f, channel=channel) for f in features for channel in channels]


def _each(layout: Layout) -> list[Channel]:
    return [None] if layout.channels == 1 else list(range(layout.channels))


def _auto(layout: Layout) -> list[Feature]:
    """Everything on the grey value, and the fewer filters on each channel the more there are."""
    count, each = layout.channels, _each(layout)
    features = [*_tones(), *_shapes(), *_textures(), *_details(), *_context()]
    if layout.is_volume:
        features += _on(_solids(layout.pixel[0]), [None])
        features += [Gaussian(max(1, layout.pixel[0] / 2), depth=True, channel=c) for c in each]
    if count == 1:
        return features
    if count > _SOME_CHANNELS:
        return features + _on(_core(), each)
    if count > _FEW_CHANNELS:
        return features + _on(_tones(), each) + _on(_core(), list(pairwise(range(count))))
    textures = (GaborEnergy(f, "mean", _BANDWIDTH, sigmas[0] * 2) for f, sigmas in _BANDS.items())
    shapes = (Hessian(sigma, rank) for sigma in (2, 4) for rank in (1, 2))
    features += _on(_tones(), [*each, *combinations(range(count), 2)])
    return features + _on(textures, each) + _on(shapes, each)


def _full(layout: Layout) -> list[Feature]:
    """All of the default filters on every channel."""
    return _auto(layout) + _on(_auto(layout._replace(channels=1)), _each(layout))


def _basic(layout: Layout) -> list[Feature]:
    return _on([*_tones(), *_shapes()], _each(layout))


def _gabor(size: int) -> Callable[[Layout], list[Feature]]:
    return lambda layout: _on(gabor_filters(*BANKS[size]), _each(layout))


def _radiograph(layout: Layout) -> list[Feature]:
    """Herbrich and Scheffer's 39, with our own filters in place of their six unpublished ones."""
    hats = Morphology(16, "white top-hat"), Morphology(16, "black top-hat")
    own = Median(8), *hats, Ridge(4), LocalContrast(4, 48), Entropy(4)
    return [Intensity(), *own, *gabor_filters(*BANKS[32])]


def _regions(layout: Layout) -> list[Feature]:
    return [
        RegionDescriptor(d) for d in (DESCRIPTORS if layout.channels >= 3 else GREY_DESCRIPTORS)
    ]


PRESETS: dict[str, Callable[[Layout], list[Feature]]] = {
    "auto": _auto,
    "full": _full,
    "basic": _basic,
    **{f"gabor{size}": _gabor(size) for size in BANKS},
    "radiograph": _radiograph,
    "regions": _regions,
}


def candidates(
    wanted: str | Sequence[Feature | str], layout: Layout, extras: Sequence[str], position: bool
) -> tuple[Feature, ...]:
    """Expand presets, add the extras and the position, and check that the image allows them all."""
    features: list[Feature] = [Extra(name) for name in extras]
    for entry in [wanted] if isinstance(wanted, str) else wanted:
        if not (isinstance(entry, Feature) or entry in PRESETS):
            raise InputError(f"features holds {entry!r}. Use features, or {', '.join(PRESETS)}.")
        features += [entry] if isinstance(entry, Feature) else PRESETS[entry](layout)
    if layout.channels == 1:
        features = [replace(f, channel=None) if f.channel == 0 else f for f in features]
    if position:
        features += [Position(axis) for axis in (_AXES if layout.is_volume else _AXES[1:])]
        features.append(Position("X", from_centre=True))
    unique = tuple(dict.fromkeys(features))
    if not 0 < len(unique) <= MAX_CANDIDATES:
        raise InputError(f"There are {len(unique)} features. Offer from 1 to {MAX_CANDIDATES}.")
    for feature in unique:
        if feature.least_channels > layout.channels or feature.depth > layout.is_volume:
            raise InputError(f"The image lacks the channel or the planes for {feature.name}.")
        if isinstance(feature, Extra) and feature.key not in extras:
            raise InputError(f"The feature {feature.name!r} needs an image of that name in extras.")
    return unique


_FAMILIES = {family.__name__: family for family in FAMILIES}


def feature_to_json(feature: Feature) -> dict[str, Any]:
    """A feature's family and parameters. Gabor layers carry their recipe in this form too."""
    if type(feature) not in FAMILIES:
        raise ValueError(f"the feature {feature.name!r} is not one of pixelsieve's own")
    values = {name: np.asarray(value).tolist() for name, value in asdict(feature).items()}
    return {"family": type(feature).__name__, **values}


def feature_from_json(entry: dict[str, Any]) -> Feature:
    """The feature that `feature_to_json` described. Raises ValueError if it is not valid."""
    family: Any = _FAMILIES.get(str(entry.get("family")))
    if family is None or set(entry) != {"family", *(field.name for field in fields(family))}:
        raise ValueError(f"the feature {entry!r:.100} is not known")
    with reading_stored_features():
        return _adapter(family).validate_python(entry)


@cache
def _adapter(family: Any) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(family)
