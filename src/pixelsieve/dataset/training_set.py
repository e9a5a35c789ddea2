"""Checking what `fit` is given, and bringing it into one form."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pixelsieve.dataset.calibration import MAX_CHANNELS, Calibration, calibrate
from pixelsieve.dataset.normalisation import survey
from pixelsieve.dataset.samples import Samples, gather
from pixelsieve.dataset.strokes import Strokes, find_strokes
from pixelsieve.errors import InputError
from pixelsieve.features.inputs import FeatureInput
from pixelsieve.image.axes import Spacing, as_array, as_image, axes_from_strokes, matched
from pixelsieve.image.boxes import Region, grown
from pixelsieve.image.image import Image
from pixelsieve.image.inputs import ImageInputs

_SURROUNDINGS = (0, 16, 16)


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The training images as the model will see them, and the labelled pixels in them."""

    calibration: Calibration
    scenes: list[FeatureInput]
    classes: np.ndarray
    samples: Samples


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
    match_intensity: bool,
    calibration: Calibration | None = None,
) -> TrainingSet:
    """Find the strokes, and measure the images around them unless `calibration` is given.

    An entry of `scribbles` is an array of labels, or the `Strokes` that were already found in one.
    """
    scenes = _with_common_channels([FeatureInput.of(one) for one in inputs])
    found = [
        labels
        if isinstance(labels, Strokes)
        else find_strokes(matched(labels, one.image, "The labels have"), zero_is_class, one.mask)
        for one, labels in zip(scenes, scribbles, strict=True)
    ]
    classes, samples = gather(scenes, found, zero_is_class)
    if calibration is None:
        around = [
            (scenes[index], Region(time, grown(box, _SURROUNDINGS, scenes[index].image.volume)))
            for index, (time, box), _ in samples.sites
        ]
        if not match_intensity:
            _check_scales(around)
        calibration = calibrate(scenes, survey(around), match_intensity)
    scenes = [calibration.applied_to(scene) for scene in scenes]
    return TrainingSet(calibration, scenes, classes, samples)


def _with_common_channels(scenes: list[FeatureInput]) -> list[FeatureInput]:
    counts = sorted({scene.channels for scene in scenes})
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
    return [replace(scene, channels=counts[0]) for scene in scenes]


def _check_scales(around: list[tuple[FeatureInput, Region]]) -> None:
    """Hold painted images of other types to the first one's values, as `predict` would."""
    first = around[0][0]
    others = {s.image: None for s, _ in around if s.image.data.dtype != first.image.data.dtype}
    if others:
        known = calibrate([first], survey([pair for pair in around if pair[0] is first]), False)
        for image in others:
            known.check_intensities(image, first.image.name)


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
