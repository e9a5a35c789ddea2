"""Checking what `fit` is given, and bringing it into one form."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from pixelsieve.dataset.calibration import MAX_CHANNELS, Calibration, calibrate
from pixelsieve.dataset.gathering import gather
from pixelsieve.dataset.normalisation import IntensitySample, intensity_sample
from pixelsieve.dataset.row_cache import RowCache, cache_of
from pixelsieve.dataset.samples import Samples
from pixelsieve.dataset.strokes import Strokes, find_strokes
from pixelsieve.errors import InputError
from pixelsieve.exposure.painted import align, painted_places, recall
from pixelsieve.features.inputs import Exposures, FeatureInput
from pixelsieve.image.axes import Spacing, as_array, as_image, axes_from_strokes, matched
from pixelsieve.image.boxes import Region, grown
from pixelsieve.image.channels import match_channels
from pixelsieve.image.fill_values import FillValues
from pixelsieve.image.image import Image
from pixelsieve.image.inputs import ImageInputs

_SURROUNDINGS = (0, 16, 16)
_CALIBRATED_IMAGES = 16


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The training images as the model will see them, and the labelled pixels in them."""

    calibration: Calibration
    sources: list[FeatureInput]
    classes: np.ndarray
    samples: Samples
    caches: dict[int, RowCache]


def image_inputs(
    images: Any,
    scribbles: Any,
    axes: str | None,
    spacing: Spacing,
    extras: Mapping[str, Any] | None,
    mask: Any,
) -> tuple[list[ImageInputs], list[Any]]:
    """Group the arguments of `Segmenter.fit` by image. Returns the inputs and their labels."""
    images = list(images) if _is_list(images) else [images]
    scribbles = _one_each(scribbles, len(images), "sets of labels")
    masks = [None] * len(images) if mask is None else _one_each(mask, len(images), "masks")
    extras = {k: _one_each(v, len(images), f"extras {k!r}") for k, v in (extras or {}).items()}

    def grouped(index: int, data: Any) -> ImageInputs:
        if isinstance(data, ImageInputs):
            return data
        name, own = "the image" if len(images) == 1 else f"image {index + 1}", axes
        if own is None and not isinstance(data, Image):
            own = axes_from_strokes(tuple(as_array(data).shape), scribbles[index], name)
        others = {key: values[index] for key, values in extras.items()}
        return ImageInputs(as_image(data, own, spacing, name), others, masks[index])

    return [grouped(index, data) for index, data in enumerate(images)], scribbles


def prepare(
    inputs: Sequence[ImageInputs],
    scribbles: Sequence[Any],
    zero_is_class: bool,
    match_intensity: bool | Literal["auto"],
    calibration: Calibration | None = None,
) -> TrainingSet:
    """Find the strokes, and measure the images around them unless `calibration` is given.

    An entry of `scribbles` is an array of labels, or the `Strokes` that were already found in one.
    The rows of such strokes are cached for as long as they live.
    """
    sources = [FeatureInput.of(one) for one in inputs]
    if calibration is None:
        sources = _with_common_channels(sources)
    else:
        sources = [calibration.applied_to(source) for source in sources]
    found = [
        labels
        if isinstance(labels, Strokes)
        else find_strokes(
            matched(labels, one.image, "The labels have"), zero_is_class, one.mask, warn=True
        )
        for one, labels in zip(sources, scribbles, strict=True)
    ]
    classes, samples = gather(sources, found, zero_is_class)
    if calibration is None:
        sample = intensity_sample(_around(sources, samples))
        fills = {key: FillValues.of(values) for key, values in sample.items()}
        sources = [replace(source, fills=[fills]) for source in sources]
        if any(one.missing(region) is not None for one, region in _around(sources, samples)):
            classes, samples = gather(sources, found, zero_is_class)
            sample = intensity_sample(_around(sources, samples))
        calibration, sources = _calibrated(sources, samples, sample, match_intensity)
    elif calibration.undoes_exposure and calibration.reference:
        lasting = [isinstance(one, Strokes) for one in scribbles]
        exposures = recall(calibration.reference, sources, samples, calibration.pixel, lasting)
        sources = _exposed(sources, exposures)
    caches = {n: cache_of(one) for n, one in enumerate(scribbles) if isinstance(one, Strokes)}
    return TrainingSet(calibration, sources, classes, samples, caches)


def _calibrated(
    sources: list[FeatureInput],
    samples: Samples,
    sample: IntensitySample,
    match_intensity: bool | Literal["auto"],
) -> tuple[Calibration, list[FeatureInput]]:
    """The calibration, given a sample around the strokes, and the images as it shows them."""
    is_auto = match_intensity == "auto"
    is_levelled = bool(match_intensity) and not is_auto
    if is_auto and len(painted_places(samples)) > 1:
        sources = _exposed(sources, _exposures(sources, samples))
    around = _around(sources, samples)
    if any(source.exposures for source in sources):
        sample = intensity_sample(around)
    if not is_levelled:
        _check_scales(around, [source for source in sources if not source.exposures])
    painted = list(dict.fromkeys((source, region.time) for source, region in around))
    known = replace(calibrate(sources, sample, is_levelled, painted), undoes_exposure=is_auto)
    return known, [known.applied_to(source) for source in sources]


def _exposures(sources: list[FeatureInput], samples: Samples) -> list[Exposures]:
    """Each image's exposure beside that of the first painted plane."""
    first = samples.subset(next(iter(painted_places(samples).values())))
    known = calibrate(sources, intensity_sample(_around(sources, first)), False)
    return align([known.applied_to(source) for source in sources], samples, known.pixel)


def _exposed(sources: list[FeatureInput], exposures: list[Exposures]) -> list[FeatureInput]:
    pairs = zip(sources, exposures, strict=True)
    return [replace(source, exposures=own) if own else source for source, own in pairs]


def _around(sources: list[FeatureInput], samples: Samples) -> list[tuple[FeatureInput, Region]]:
    """The regions that hold the samples of the first few images, with a margin.

    What is measured on them then stays the same as more images are painted, and so do cached rows.
    """
    last = np.unique(samples.images)[:_CALIBRATED_IMAGES][-1]
    return [
        (sources[index], Region(time, grown(box, _SURROUNDINGS, sources[index].image.volume)))
        for index, (time, box), _ in samples.sites
        if index <= last
    ]


def _with_common_channels(sources: list[FeatureInput]) -> list[FeatureInput]:
    """Match named channels to those of the image with the fewest, and the others by position."""
    named = [source.image for source in sources if any(source.image.channel_names or ())]
    if fewest := min(named, key=lambda image: image.size("C"), default=None):
        owner = f"To go with {fewest.name}, the model"
        picks = [match_channels(fewest.channel_names, one.image, None, owner) for one in sources]
        sources = [
            replace(source, picked=picked, channels=len(picked)) if picked else source
            for source, picked in zip(sources, picks, strict=True)
        ]
    counts = sorted({source.channels for source in sources})
    if counts[-1] > MAX_CHANNELS:
        raise InputError(
            f"A training image has {counts[-1]} channels, and the limit is {MAX_CHANNELS}. "
            "Check its axes, or pass fewer channels."
        )
    if len(counts) > 1 and counts != [1, 3]:
        raise InputError(
            f"The training images have different numbers of channels ({counts}). "
            "Check their axes, or train one model for each kind."
        )
    return [
        replace(one, channels=counts[0], picked=None) if one.channels != counts[0] else one
        for one in sources
    ]


def _check_scales(around: list[tuple[FeatureInput, Region]], sources: list[FeatureInput]) -> None:
    """Hold painted images of other types to the first one's values, as `predict` would."""
    first = around[0][0]
    others = [one for one in sources if one.image.data.dtype != first.image.data.dtype]
    if others:
        sample = intensity_sample([pair for pair in around if pair[0] is first])
        known = calibrate([first], sample, False)
        for source in others:
            known.check_intensities(source, first.image.name)


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple)


def _one_each(value: Any, count: int, what: str) -> list[Any]:
    values = list(value) if _is_list(value) else [value]
    if len(values) != count or not count:
        raise InputError(
            f"There are {count} images and {len(values)} {what}. Give one for each image, and at "
            "least one image."
        )
    return values
