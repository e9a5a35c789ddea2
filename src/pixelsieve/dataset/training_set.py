"""Checks the arguments of `Segmenter.fit`, and turns them into a `TrainingSet`.

A *source* is one training image with its mask and extra images, as a `FeatureInput`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from pixelsieve.dataset.calibration import MAX_CHANNELS, Calibration, calibrate
from pixelsieve.dataset.gathering import gather, without_missing
from pixelsieve.dataset.normalisation import intensity_sample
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

_SURROUNDINGS = (0, 16, 16)  # intensities are sampled up to so many pixels from the strokes
_CALIBRATED_IMAGES = 16  # and on so many painted images


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The training images as the model will see them, and the labelled pixels in them.

    `classes` holds the class ids in rising order. `caches` holds, by the index of an image, the
    feature values that earlier fits computed on that image.
    """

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
    """Group the arguments of `Segmenter.fit` by image. Return each image's inputs and labels."""
    images = list(images) if _is_list(images) else [images]
    count = len(images)
    scribbles = _one_each(scribbles, count, "sets of labels")
    masks = [None] * count if mask is None else _one_each(mask, count, "masks")
    extras = {k: _one_each(v, count, f"extras {k!r}") for k, v in (extras or {}).items()}

    def grouped(index: int, data: Any) -> ImageInputs:
        if isinstance(data, ImageInputs):
            return data
        name = "the image" if count == 1 else f"image {index + 1}"
        image_axes = axes
        if axes is None and not isinstance(data, Image):
            image_axes = axes_from_strokes(tuple(as_array(data).shape), scribbles[index], name)
        image_extras = {key: values[index] for key, values in extras.items()}
        return ImageInputs(as_image(data, image_axes, spacing, name), image_extras, masks[index])

    return [grouped(index, data) for index, data in enumerate(images)], scribbles


def prepare(
    inputs: Sequence[ImageInputs],
    scribbles: Sequence[Any],
    zero_is_class: bool,
    match_intensity: bool | Literal["auto"],
    calibration: Calibration | None = None,
) -> TrainingSet:
    """Sample the training pixels from the strokes, and bring all images to one intensity scale.

    The scale is measured around the strokes, unless a trained model's `calibration` is given.

    An entry of `scribbles` is an array of labels, or the `Strokes` that were already found in one.
    The feature values of such `Strokes` are cached for as long as that object lives.
    """
    sources = [FeatureInput.of(one) for one in inputs]
    if calibration is None:
        sources = _with_common_channels(sources)
    else:
        sources = [calibration.applied_to(source) for source in sources]
    pairs = zip(sources, scribbles, strict=True)
    strokes = [_as_strokes(labels, source, zero_is_class) for source, labels in pairs]
    classes, samples = gather(sources, strokes, zero_is_class)
    caches = {n: cache_of(one) for n, one in enumerate(scribbles) if isinstance(one, Strokes)}
    if calibration is None:
        calibration, sources, samples = _calibrated(sources, samples, classes, match_intensity)
    elif calibration.undoes_exposure and calibration.reference:
        lasting = [isinstance(one, Strokes) for one in scribbles]
        exposures = recall(calibration.reference, sources, samples, calibration.pixel, lasting)
        sources = _with_exposures(sources, exposures)
    return TrainingSet(calibration, sources, classes, samples, caches)


def _as_strokes(labels: Any, source: FeatureInput, zero_is_class: bool) -> Strokes:
    """Find the strokes in an image's labels, unless `labels` is a `Strokes` already."""
    if isinstance(labels, Strokes):
        return labels
    placed = matched(labels, source.image, "The labels have")
    return find_strokes(placed, zero_is_class, source.mask, warn=True)


def _calibrated(
    sources: list[FeatureInput],
    samples: Samples,
    classes: np.ndarray,
    match_intensity: bool | Literal["auto"],
) -> tuple[Calibration, list[FeatureInput], Samples]:
    """Measure the no-data values, the exposures and the intensity scale around the strokes.

    Return that calibration, the images with it applied, and the training pixels that do not lie on
    a no-data value such as -9999.
    """
    undoes_exposure = match_intensity == "auto"
    is_levelled = bool(match_intensity) and not undoes_exposure

    intensities = intensity_sample(_around(sources, samples))
    fills = {key: FillValues.of(values) for key, values in intensities.items()}
    sources = [replace(source, fills=[fills]) for source in sources]
    has_gaps = any(one.missing(region) is not None for one, region in _around(sources, samples))
    if has_gaps:
        samples = without_missing(sources, samples, classes)

    if undoes_exposure and len(painted_places(samples)) > 1:
        sources = _with_exposures(sources, _exposures(sources, samples))

    around = _around(sources, samples)
    if has_gaps or any(source.exposures for source in sources):  # both change the values
        intensities = intensity_sample(around)
    if not is_levelled:
        _check_scales(around, [source for source in sources if not source.exposures])
    painted_frames = list(dict.fromkeys((source, region.time) for source, region in around))
    calibration = calibrate(sources, intensities, is_levelled, painted_frames)
    calibration = replace(calibration, undoes_exposure=undoes_exposure)
    return calibration, [calibration.applied_to(source) for source in sources], samples


def _exposures(sources: list[FeatureInput], samples: Samples) -> list[Exposures]:
    """Find each image's gains and offsets, relative to the first painted plane."""
    first_plane = samples.subset(next(iter(painted_places(samples).values())))
    of_first = calibrate(sources, intensity_sample(_around(sources, first_plane)), False)
    return align([of_first.applied_to(source) for source in sources], samples, of_first.pixel)


def _with_exposures(sources: list[FeatureInput], exposures: list[Exposures]) -> list[FeatureInput]:
    """Attach to each image the gains and offsets that are undone when its pixels are read."""
    pairs = zip(sources, exposures, strict=True)
    return [replace(source, exposures=found) if found else source for source, found in pairs]


def _around(sources: list[FeatureInput], samples: Samples) -> list[tuple[FeatureInput, Region]]:
    """List the (image, region) pairs around the strokes, where the intensity scale is measured.

    Only the first few painted images count. So painting further ones changes neither that scale,
    nor the cached feature values that depend on it.
    """
    last = np.unique(samples.images)[:_CALIBRATED_IMAGES][-1]
    return [
        (sources[index], Region(time, grown(box, _SURROUNDINGS, sources[index].image.volume)))
        for index, (time, box), _ in samples.sites
        if index <= last
    ]


def _with_common_channels(sources: list[FeatureInput]) -> list[FeatureInput]:
    """Give all training images the same channels, or raise an `InputError`.

    Named channels are matched to the names in the image with the fewest channels. Channels without
    names are matched by position.
    """
    named = [source.image for source in sources if any(source.image.channel_names or ())]
    if named:
        fewest = min(named, key=lambda image: image.size("C"))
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
    if len(counts) > 1 and counts != [1, 3]:  # a grey image may be stored as RGB
        raise InputError(
            f"The training images have different numbers of channels ({counts}). "
            "Check their axes, or train one model for each kind."
        )
    return [
        replace(one, channels=counts[0], picked=None) if one.channels != counts[0] else one
        for one in sources
    ]


def _check_scales(around: list[tuple[FeatureInput, Region]], sources: list[FeatureInput]) -> None:
    """Refuse a training image whose data type and value range differ from the first image's."""
    first = around[0][0]
    others = [one for one in sources if one.image.data.dtype != first.image.data.dtype]
    if others:
        intensities = intensity_sample([pair for pair in around if pair[0] is first])
        of_first = calibrate([first], intensities, False)
        for source in others:
            of_first.check_intensities(source, first.image.name)


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple)


def _one_each(value: Any, count: int, what: str) -> list[Any]:
    """Return `value` as a list with one entry for each of `count` images, or refuse it."""
    values = list(value) if _is_list(value) else [value]
    if len(values) != count or not count:
        raise InputError(
            f"There are {count} images and {len(values)} {what}. Give one for each image, and at "
            "least one image."
        )
    return values
