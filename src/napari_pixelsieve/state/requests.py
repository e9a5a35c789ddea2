"""A frozen copy of all that training needs, and the model that was trained from it.

Neither holds a layer, so worker threads may use them.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from pixelsieve.dataset import Strokes
from pixelsieve.errors import InputError
from pixelsieve.image import ImageInputs
from pixelsieve.project import Settings

if TYPE_CHECKING:  # it is slow to import, so only a worker thread imports it
    from pixelsieve.segmenter import Segmenter

_DENSE_SHARE = 0.25
"""Labels that cover a larger share of their images count as a full mask, and not as strokes."""


@dataclass(frozen=True)
class TrainingRequest:
    """The strokes of each painted image, and the settings for training.

    Two requests are equal if their settings are equal, and their inputs and strokes are the same
    objects. No pixels are compared.
    """

    strokes: Mapping[ImageInputs, Strokes]
    settings: Settings

    def __hash__(self) -> int:
        return hash(tuple(self.strokes.values()))

    @cached_property
    def image_counts(self) -> dict[ImageInputs, Counter[int]]:
        """For each image, the number of strokes of each class id."""
        return {inputs: strokes.counts for inputs, strokes in self.strokes.items()}

    @cached_property
    def counts(self) -> Counter[int]:
        """The number of strokes of each class id, summed over all images."""
        return sum(self.image_counts.values(), Counter())

    @property
    def is_trainable(self) -> bool:
        """Whether two or more classes have strokes."""
        return len(self.counts) >= 2

    @property
    def is_dense(self) -> bool:
        """Whether the training labels cover much of their images, unlike a few strokes."""
        arrays = [strokes.labels.data for strokes in self.strokes.values()]
        blocks = (block for array in arrays for block in array.blocks.values())
        painted = sum(map(np.count_nonzero, blocks))
        total = sum(array.size for array in arrays)
        return self.settings.zero_is_class or bool(painted > _DENSE_SHARE * total)

    def arguments(self) -> tuple[list[ImageInputs], list[Strokes]]:
        """Return the images and their strokes for `Segmenter.fit`, or refuse if there are none."""
        if not self.strokes:
            raise InputError(
                "There are no strokes. Click Start painting and paint a few strokes for each of "
                "two or more classes, or choose a Labels layer."
            )
        if len({len(inputs.extras) for inputs in self.strokes}) > 1:
            raise InputError(
                "The painted images have different numbers of extra layers. Under Image and "
                "options, tick the same layers for each image, in the same order."
            )
        return list(map(self.with_extra_names, self.strokes)), list(self.strokes.values())

    def with_extra_names(self, inputs: ImageInputs) -> ImageInputs:
        """Return `inputs` with its extra feature layers also named as on the first painted image.

        The layers are paired by their order, because napari gives no two layers the same name.
        """
        names = list(next(iter(self.strokes), inputs).extras)
        if names == list(inputs.extras):
            return inputs
        renamed = dict(zip(names, inputs.extras.values(), strict=False))
        return replace(inputs, extras={**inputs.extras, **renamed})


@dataclass(frozen=True, eq=False)
class TrainedModel:
    """A model, and the strokes and settings (`request`) for which it is up to date.

    `file` is the name of the file that the model was loaded from, or None if it was trained here.
    """

    model: "Segmenter"
    request: TrainingRequest
    file: str | None = None

    def answers(self, request: TrainingRequest) -> bool:
        """Tell whether this model is up to date for these strokes and settings, or needs training.

        A loaded model also stays in use while the request has too few strokes to train.
        """
        return self.request == request or (self.file is not None and not request.is_trainable)

    def has_learnt(self, inputs: ImageInputs) -> bool:
        """Tell whether the model was trained on strokes on this image."""
        return self.file is None and inputs in self.request.strokes

    def matched(self, inputs: ImageInputs) -> ImageInputs:
        """Return `inputs` with extra feature layers named as in training. Refuse if one is gone."""
        if not self.file:
            inputs = self.request.with_extra_names(inputs)
        for name in self.model.model_.encoding.extras:
            if name not in inputs.extras:
                raise InputError(
                    f"The model needs the extra layer '{name}', as in training. "
                    "Tick a layer of that name under Image and options."
                )
        return inputs
