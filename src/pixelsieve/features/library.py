"""The candidate features that each preset offers for an image, and their form in a model file.

A preset is a named list of features, such as "auto". The candidates are all features from which
training may choose.
"""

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
"""A filter counts as narrow if it reads no pixel that is more than this many pixels away."""

GENERAL_PURPOSE = (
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
"""Cheap, wide filters that help on most images. They are added if a selection picks only a few."""

_AXES: tuple[Axis, ...] = ("Z", "Y", "X")
_SCALES = (1, 2, 4, 8, 16)  # the sigmas of the derivative filters and of the 3D filters
_BANDS = {0.354: (2, 4, 8), 0.177: (2, 4, 8), 0.088: (4, 12), 0.044: (8,)}  # frequency: smoothings
_BANDWIDTH = 1.5  # wider than scikit-image's 1: four directions suffice, and borders stay sharp
# With more channels than each of these, "auto" offers fewer filters for each channel.
_FEW_CHANNELS = 4
_SOME_CHANNELS = 12
# Which 3D filters are offered depends on the distance between the planes.
_LEAST_3D_SIGMA = 0.35  # in planes
_LARGEST_3D_SIGMA = 1.5  # in planes
_ALLOWED_3D_SIGMA = 4  # in pixels: up to here, no sigma is too large
_LARGEST_TENSOR_STEP = 2  # in pixels: planes further apart get no 3D structure tensor
_HIGHEST_Z_FREQUENCY = 0.4  # of a 3D Gabor filter, in cycles per plane


class Layout(NamedTuple):
    """The facts about an image that decide which features are offered for training on it.

    They are its number of channels, its pixel size along Z, Y and X, and whether it is a volume.
    """

    channels: int = 1
    pixel: PixelSize = (1.0, 1.0, 1.0)
    is_volume: bool = False


def _core() -> Iterator[Feature]:
    """Yield five basic brightness features, which each channel gets however many there are."""
    yield Intensity()
    yield from (Gaussian(sigma) for sigma in (1, 4))
    yield DifferenceOfGaussians(1, 16)
    yield Deviation(2)


def _intensities() -> Iterator[Feature]:
    """Yield the filters of local brightness, and of how much it varies."""
    yield from _core()
    yield from (Gaussian(sigma) for sigma in (2, 8, 16))
    yield from (DifferenceOfGaussians(2, 48), Deviation(8), GradientMagnitude(2))


def _shapes() -> Iterator[Feature]:
    """Yield the filters of edges, blobs and lines, at each scale."""
    for sigma in _SCALES:
        yield from (Deviation(sigma), GradientMagnitude(sigma), Laplacian(sigma))
        yield from (Hessian(sigma, rank) for rank in (1, 2))
    yield from (StructureTensor(sigma, rank) for sigma in (1, 2, 4) for rank in (1, 2))


def _textures() -> Iterator[Feature]:
    """Yield the Gabor filters: each direction alone, and all directions pooled."""
    for frequency, smoothings in _BANDS.items():
        for sigma in smoothings:
            for theta, _ in PLANE_DIRECTIONS:
                yield Gabor(frequency, theta, _BANDWIDTH, sigma, exact=False)
            yield GaborEnergy(frequency, "mean", _BANDWIDTH, sigma)
            yield GaborEnergy(frequency, "anisotropy", _BANDWIDTH, sigma)
    for frequency, sigma, surroundings in product(list(_BANDS)[:3], (4, 8), (0, 48)):
        yield RelativeEnergy(frequency, _BANDWIDTH, sigma, surroundings)


def _details() -> Iterator[Feature]:
    """Yield more filters of small scales, which decide where exactly a border lies."""
    yield from (Gaussian(sigma) for sigma in (0.7, 1.4, 3))
    yield from (GradientMagnitude(1.4), GradientMagnitude(3), Deviation(3), Median(1), Median(2))
    for radius in (1, 3):
        yield from (Morphology(radius, "opening"), Morphology(radius, "closing"))


def _context() -> Iterator[Feature]:
    """Yield the filters of a pixel's wider surroundings."""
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


def _filters_in_3d(step: float) -> Iterator[Feature]:
    """Yield the 3D filters that suit a volume whose planes are `step` pixels apart."""
    largest = max(_ALLOWED_3D_SIGMA, _LARGEST_3D_SIGMA * step)
    scales = [sigma for sigma in _SCALES if _LEAST_3D_SIGMA * step <= sigma <= largest]
    for sigma in scales:
        for family in (Gaussian, Deviation, GradientMagnitude, Laplacian):
            yield family(sigma, depth=True)
        yield from (Hessian(sigma, rank, depth=True) for rank in (1, 2, 3))
    if step <= _LARGEST_TENSOR_STEP:
        yield from (StructureTensor(scales[0], rank, depth=True) for rank in (1, 2, 3))
    for frequency, smoothings in list(_BANDS.items())[:3]:
        if frequency * step <= _HIGHEST_Z_FREQUENCY:
            settings = _BANDWIDTH, max(smoothings[0], 0.5 / frequency)
            for theta, elevation in SPACE_DIRECTIONS:
                yield Gabor(frequency, theta, *settings, elevation, exact=False, depth=True)
            yield GaborEnergy(frequency, "mean", *settings, depth=True)


def _on_channels(features: Iterable[Feature], channels: list[Channel]) -> list[Feature]:
    """Return a copy of each feature for each of the channels."""
    return [replace(f, channel=channel) for f in features for channel in channels]


def _single_channels(layout: Layout) -> list[Channel]:
    """List an image's channels. The one channel of a grey image is None."""
    return [None] if layout.channels == 1 else list(range(layout.channels))


def _auto(layout: Layout) -> list[Feature]:
    """List the default features: all filters on the channels' mean, and some on each channel.

    The more channels there are, the fewer filters each channel gets.
    """
    count = layout.channels
    channels = _single_channels(layout)
    features = [*_intensities(), *_shapes(), *_textures(), *_details(), *_context()]
    if layout.is_volume:
        features += _on_channels(_filters_in_3d(layout.pixel[0]), [None])
        features += [Gaussian(max(1, layout.pixel[0] / 2), depth=True, channel=c) for c in channels]
    if count == 1:
        return features
    if count > _SOME_CHANNELS:
        return features + _on_channels(_core(), channels)
    if count > _FEW_CHANNELS:
        return (
            features
            + _on_channels(_intensities(), channels)
            + _on_channels(_core(), list(pairwise(range(count))))
        )
    textures = (GaborEnergy(f, "mean", _BANDWIDTH, sigmas[0] * 2) for f, sigmas in _BANDS.items())
    shapes = (Hessian(sigma, rank) for sigma in (2, 4) for rank in (1, 2))
    features += _on_channels(_intensities(), [*channels, *combinations(range(count), 2)])
    return features + _on_channels(textures, channels) + _on_channels(shapes, channels)


def _full(layout: Layout) -> list[Feature]:
    """List the default features, plus a grey image's whole default set on each channel."""
    return _auto(layout) + _on_channels(
        _auto(layout._replace(channels=1)), _single_channels(layout)
    )


def _basic(layout: Layout) -> list[Feature]:
    return _on_channels([*_intensities(), *_shapes()], _single_channels(layout))


def _gabor(size: int) -> Callable[[Layout], list[Feature]]:
    return lambda layout: _on_channels(gabor_filters(*BANKS[size]), _single_channels(layout))


def _radiograph(layout: Layout) -> list[Feature]:
    """List the 39 features of Herbrich and Scheffer (1997).

    Their six non-linear filters are not published, so six of PixelSieve's stand in for them.
    """
    top_hats = Morphology(16, "white top-hat"), Morphology(16, "black top-hat")
    non_linear = Median(8), *top_hats, Ridge(4), LocalContrast(4, 48), Entropy(4)
    return [Intensity(), *non_linear, *gabor_filters(*BANKS[32])]


def _regions(layout: Layout) -> list[Feature]:
    """List the 3 x 3 descriptors of Liu and Zhao (2018). Those of colour need three channels."""
    descriptors = DESCRIPTORS if layout.channels >= 3 else GREY_DESCRIPTORS
    return [RegionDescriptor(descriptor) for descriptor in descriptors]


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
    """Return the features that training may choose from, each one once.

    They are the extra images, the `wanted` features and named sets such as "auto", and with
    `position` the pixel's coordinates. Raise `InputError` if a feature cannot be computed on images
    with the channels and planes of `layout`.
    """
    entries = [wanted] if isinstance(wanted, str) else wanted
    features: list[Feature] = [Extra(name) for name in extras]
    for entry in entries:
        if isinstance(entry, Feature):
            features.append(entry)
        elif entry in PRESETS:
            features += PRESETS[entry](layout)
        else:
            raise InputError(
                f"features holds {entry!r}, which is not known. Use filters from "
                f"pixelsieve.features, or one of these presets: {', '.join(PRESETS)}."
            )
    if layout.channels == 1:
        features = [replace(f, channel=None) if f.channel == 0 else f for f in features]
    if position:
        axes = _AXES if layout.is_volume else _AXES[1:]
        features += [Position(axis) for axis in axes]
        features.append(Position("X", from_centre=True))
    unique = tuple(dict.fromkeys(features))
    if not 0 < len(unique) <= MAX_CANDIDATES:
        raise InputError(f"There are {len(unique)} features. Offer from 1 to {MAX_CANDIDATES}.")
    for feature in unique:
        _check_computable(feature, layout, extras)
    return unique


def _check_computable(feature: Feature, layout: Layout, extras: Sequence[str]) -> None:
    """Raise `InputError` if a feature needs a channel, planes or an extra image that are absent."""
    if feature.least_channels > layout.channels:
        raise InputError(
            f"The feature {feature.name!r} needs {feature.least_channels} channels, and the image "
            f"has {layout.channels}. Leave the feature out, or give it another channel."
        )
    if feature.depth and not layout.is_volume:
        raise InputError(
            f"The feature {feature.name!r} needs a Z stack, and the image is 2D. Leave the feature "
            "out, or use its 2D form."
        )
    if isinstance(feature, Extra) and feature.key not in extras:
        raise InputError(f"The feature {feature.name!r} needs an image of that name in extras.")


_FAMILY_BY_NAME = {family.__name__: family for family in FAMILIES}


def feature_to_json(feature: Feature) -> dict[str, Any]:
    """Return a feature's class name and parameters as a dict that JSON can hold.

    Model files store features in this form, and so do Gabor layers in napari.
    """
    if type(feature) not in FAMILIES:
        raise ValueError(f"the feature {feature.name!r} is not one of pixelsieve's own")
    values = {name: np.asarray(value).tolist() for name, value in asdict(feature).items()}
    return {"family": type(feature).__name__, **values}


def feature_from_json(entry: dict[str, Any]) -> Feature:
    """Rebuild a feature from the dict of `feature_to_json`. Raise ValueError if it is not valid."""
    family: Any = _FAMILY_BY_NAME.get(str(entry.get("family")))
    if family is None or set(entry) != {"family", *(field.name for field in fields(family))}:
        raise ValueError(f"the feature {entry!r:.100} is not known")
    with reading_stored_features():
        return _validator(family).validate_python(entry)


@cache
def _validator(family: Any) -> Any:
    """Return pydantic's validator for a feature class. The slow import waits until here."""
    from pydantic import TypeAdapter

    return TypeAdapter(family)
