"""Frozen requests for worker threads, and the models that answer them. They hold no layer."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from pixelsieve.dataset import Strokes, find_strokes
from pixelsieve.errors import InputError
from pixelsieve.image import Image, ImageInputs, SparseLabels
from pixelsieve.project import Settings

if TYPE_CHECKING:  # importing scikit-learn takes seconds, which only a worker may spend
    from pixelsieve.segmenter import Segmenter


@dataclass(frozen=True)
class TrainingRequest:
    """The strokes of each painted image, and how to learn from them.

    Two requests are equal if they hold the very same inputs and strokes.
    """

    strokes: Mapping[ImageInputs, Strokes]
    settings: Settings

    def __hash__(self) -> int:
        return hash(tuple(self.strokes.values()))

    @cached_property
    def image_counts(self) -> dict[ImageInputs, Counter[int]]:
        """For each image, the number of strokes of each class."""
        return {
            inputs: Counter(found.ids[np.unique(found.strokes, return_index=True)[1]].tolist())
            for inputs, found in self.strokes.items()
        }

    @cached_property
    def counts(self) -> Counter[int]:
        """The number of strokes of each class."""
        return sum(self.image_counts.values(), Counter())

    @property
    def is_trainable(self) -> bool:
        """Whether two or more classes have strokes."""
        return len(self.counts) >= 2

    @property
    def is_dense(self) -> bool:
        """Whether the labels are a full mask, rather than strokes."""
        labels = [found.labels.data for found in self.strokes.values()]
        painted = sum(np.count_nonzero(block) for one in labels for block in one.blocks.values())
        return self.settings.zero_is_class or bool(4 * painted > sum(one.size for one in labels))

    def arguments(self) -> tuple[list[ImageInputs], list[Strokes]]:
        """The images and the strokes, as `Segmenter.fit` takes them."""
        if not self.strokes:
            raise InputError(
                "There are no strokes. Click Start painting and paint a few strokes for each of "
                "two or more classes, or choose a Labels layer."
            )
        if len({len(inputs.extras) for inputs in self.strokes}) > 1:
            raise InputError(
                "The images that have strokes have different numbers of extra layers. "
                "Tick the same ones for each, in the same order."
            )
        return [self.with_extra_names(one) for one in self.strokes], list(self.strokes.values())

    def with_extra_names(self, inputs: ImageInputs) -> ImageInputs:
        """An image whose extra layers also go by the first training image's names, in order."""
        names = list(next(iter(self.strokes), inputs).extras)
        if names == list(inputs.extras):
            return inputs
        renamed = dict(zip(names, inputs.extras.values(), strict=False))
        return replace(inputs, extras={**inputs.extras, **renamed})


@dataclass(frozen=True, eq=False)
class TrainedModel:
    """A model that holds until `request` changes. `file` names one that was loaded, not trained."""

    model: "Segmenter"
    request: TrainingRequest
    file: str | None = None

    def answers(self, request: TrainingRequest) -> bool:
        """Whether this is the model for a request, so that there is no need to train."""
        return self.request == request or (self.file is not None and not request.is_trainable)

    def has_learnt(self, inputs: ImageInputs) -> bool:
        """Whether the model was trained on strokes on this image."""
        return self.file is None and inputs in self.request.strokes

    def matched(self, inputs: ImageInputs) -> ImageInputs:
        """An image with the extra layers that the model needs, found by name or by order."""
        inputs = inputs if self.file else self.request.with_extra_names(inputs)
        if missing := [x for x in self.model.model_.encoding.extras if x not in inputs.extras]:
            raise InputError(
                f"The model needs the extra layer '{missing[0]}', as in training. "
                "Tick a layer of that name under Image and options."
            )
        return inputs


def snapshot(
    painted: Sequence[tuple[ImageInputs, Image]],
    settings: Settings,
    earlier: Sequence[TrainingRequest],
) -> TrainingRequest:
    """Copy and search the labels of each image.

    Labels that are as in an `earlier` request keep its `Strokes`, and are not searched again.
    """
    alike = [old for old in earlier if old.settings.zero_is_class == settings.zero_is_class]
    strokes = {}
    for inputs, labels in painted:
        data = labels.data
        if labels.size("C") > 1:  # napari's own new Labels layers have every channel
            data = np.max(data, axis=labels.axes.index("C"), keepdims=True)
        if (copy := SparseLabels.of(data)).blocks:
            known = (old.strokes[inputs] for old in alike if inputs in old.strokes)
            strokes[inputs] = next(
                (found for found in known if _is_same(found.labels.data, copy)), None
            ) or find_strokes(replace(labels, data=copy), settings.zero_is_class, inputs.mask)
    request = TrainingRequest(strokes, settings)
    request = next((old for old in earlier if old == request), request)
    _ = request.counts  # counted here, off the GUI thread
    return request


def _is_same(old: SparseLabels, new: SparseLabels) -> bool:
    """The stored strokes of an image that is not in view keep their very blocks."""
    is_shared = all(block is old.blocks.get(place) for place, block in new.blocks.items())
    return (is_shared and len(old.blocks) == len(new.blocks)) or old.equals(new)
