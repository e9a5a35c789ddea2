"""Checking what `fit` is given, and bringing it into one form."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pixelsieve.axes import Spacing, as_array, as_image, axes_from_strokes, matched
from pixelsieve.calibration import MAX_CHANNELS, Calibration, calibrate
from pixelsieve.errors import InputError
from pixelsieve.image import Image, grown
from pixelsieve.samples import Samples
from pixelsieve.sampling import gather
from pixelsieve.scene import Region, Scene
from pixelsieve.survey import survey

_SURROUNDINGS = (0, 16, 16)


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The training images as the model will see them, and the labelled pixels in them."""

    calibration: Calibration
    scenes: list[Scene]
    classes: np.ndarray
    samples: Samples


@dataclass(frozen=True, eq=False)
class Inputs:
    """The arguments of `Segmenter.fit`: one image and what goes with it, or lists of them."""

    images: Any
    scribbles: Any
    axes: str | None = None
    spacing: Spacing = None
    extras: Mapping[str, Any] | None = None
    mask: Any = None

    def prepare(
        self, zero_is_class: bool, match_intensity: bool, calibration: Calibration | None = None
    ) -> TrainingSet:
        """Find the strokes, and measure the images around them unless `calibration` is given."""
        scenes, scribbles = self._scenes()
        classes, samples = gather(scenes, scribbles, zero_is_class)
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

    def _scenes(self) -> tuple[list[Scene], list[Image]]:
        images = list(self.images) if _is_list(self.images) else [self.images]
        scribbles = _one_each(self.scribbles, len(images), "sets of labels")
        masks = (
            [None] * len(images)
            if self.mask is None
            else _one_each(self.mask, len(images), "masks")
        )
        extras = {
            k: _one_each(v, len(images), f"extras {k!r}") for k, v in (self.extras or {}).items()
        }
        scenes, labels = [], []
        for index, data in enumerate(images):
            name = "the image" if len(images) == 1 else f"image {index + 1}"
            image = self._image(data, scribbles[index], name)
            others = {key: values[index] for key, values in extras.items()}
            scenes.append(Scene.of(image, others, masks[index]))
            labels.append(matched(scribbles[index], image, "The labels have"))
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
        return [replace(scene, channels=counts[0]) for scene in scenes], labels

    def _image(self, data: Any, strokes: Any, name: str) -> Image:
        axes = self.axes
        if axes is None and not isinstance(data, Image):
            strokes = strokes if isinstance(strokes, Image) else as_array(strokes)
            axes = axes_from_strokes(tuple(as_array(data).shape), strokes, name)
        return as_image(data, axes, self.spacing, name)


def _check_scales(around: list[tuple[Scene, Region]]) -> None:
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
