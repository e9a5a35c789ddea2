"""Frozen requests, and what worker threads do with them. Nothing here touches a layer."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from pixelsieve.dataset.strokes import find_strokes
from pixelsieve.errors import InputError
from pixelsieve.features.library import feature_from_json
from pixelsieve.image.boxes import Region
from pixelsieve.image.image import Image
from pixelsieve.image.sparse_labels import SparseLabels
from pixelsieve.model.predictor import Predictor
from pixelsieve.model.tile_cache import ArrayCache
from pixelsieve.progress import Progress
from pixelsieve.project.file import Settings
from pixelsieve.recipes import METHODS

if TYPE_CHECKING:  # importing scikit-learn takes seconds, which only a worker may spend
    from pixelsieve.segmenter import Segmenter


@dataclass(frozen=True, eq=False)
class Material:
    """An image and what goes with it. Any change gives a new object."""

    image: Image
    extras: Mapping[str, Image]
    mask: Image | None


@dataclass(frozen=True, eq=False)
class Lesson:
    """The images that have strokes, a copy of those, and how to learn from them."""

    inputs: tuple[Material, ...]
    strokes: tuple[Image, ...]
    settings: Settings
    counts: Mapping[int, int]

    @property
    def is_trainable(self) -> bool:
        """Whether two or more classes have strokes."""
        return len(self.counts) + self.settings.zero_is_class >= 2

    @property
    def is_dense(self) -> bool:
        """Whether the labels are a full mask, rather than strokes."""
        labels = [strokes.data for strokes in self.strokes]
        painted = sum(np.count_nonzero(block) for one in labels for block in one.blocks.values())
        return self.settings.zero_is_class or bool(4 * painted > sum(one.size for one in labels))

    def equals(self, other: "Lesson") -> bool:
        """Whether both would give the same model."""
        return (self.inputs, self.settings) == (other.inputs, other.settings) and all(
            a.data.equals(b.data) for a, b in zip(self.strokes, other.strokes, strict=True)
        )

    def continues(self, other: "Lesson") -> bool:
        """Whether the features that were selected for `other` still serve."""
        return self.settings == other.settings and self.inputs[:1] == other.inputs[:1]

    def arguments(self) -> dict[str, Any]:
        """What `Segmenter.fit` takes. The images' extra layers pair up in order."""
        if not self.inputs:
            raise InputError(
                "There are no strokes. Click Start painting and paint a few strokes for each of "
                "two or more classes, or choose a Labels layer."
            )
        extras = [list(inputs.extras.values()) for inputs in self.inputs]
        if len(set(map(len, extras))) > 1:
            raise InputError(
                "The images that have strokes have different numbers of extra layers. "
                "Tick the same ones for each, in the same order."
            )
        return {
            "images": [inputs.image for inputs in self.inputs],
            "scribbles": list(self.strokes),
            "extras": dict(zip(self.inputs[0].extras, zip(*extras, strict=True), strict=True)),
            "mask": [inputs.mask for inputs in self.inputs],
        }


@dataclass(frozen=True, eq=False)
class Taught:
    """A model, which holds until `lesson` changes. `file` names one that was not learnt from it."""

    model: "Segmenter"
    lesson: Lesson
    file: str | None = None

    def answers(self, lesson: Lesson) -> bool:
        """Whether this is the model for a lesson, so that there is no need to train."""
        return self.lesson is lesson or (self.file is not None and not lesson.is_trainable)

    def predictor(self, inputs: Material) -> Predictor:
        """The model bound to an image, whose extra layers count by their name or their order."""
        names = [] if self.file or not self.lesson.inputs else self.lesson.inputs[0].extras
        extras = {**inputs.extras, **dict(zip(names, inputs.extras.values(), strict=False))}
        if missing := [name for name in self.model.model_.encoding.extras if name not in extras]:
            raise InputError(
                f"The model needs the extra layer '{missing[0]}', as in training. "
                "Tick a layer of that name under Image and options."
            )
        return self.model.predictor(inputs.image, extras=extras, mask=inputs.mask)


class Reader:
    """Copies strokes. While they stay the same, so does the `Lesson` object."""

    def __init__(self) -> None:
        self._last: Lesson | None = None

    def read(
        self, painted: Sequence[tuple[Material, Image]], settings: Settings, learnt: Lesson | None
    ) -> Lesson:
        """The lesson as it is now, which after an undo may be `learnt` again."""
        copies = [(inputs, _copied(strokes)) for inputs, strokes in painted]
        used = {inputs: strokes for inputs, strokes in copies if strokes.data.blocks}
        lesson = Lesson(tuple(used), tuple(used.values()), settings, {})
        same = (known for known in (learnt, self._last) if known and known.equals(lesson))
        self._last = next(same, None) or replace(lesson, counts=_stroke_counts(lesson.strokes))
        return self._last


def train(lesson: Lesson, progress: Progress) -> Taught:
    """Select features and learn."""
    progress(0, "Preparing the filters")
    from pixelsieve.segmenter import Segmenter

    settings = lesson.settings
    parameters = METHODS[settings.method].parameters | settings.model_dump(
        exclude={"method", "recipes"}
    )
    if recipes := [entry for entries in settings.recipes.values() for entry in entries]:
        own = parameters.get("features", "auto")
        parameters["features"] = [own, *map(feature_from_json, recipes)]
    return Taught(Segmenter(**parameters).fit(**lesson.arguments(), progress=progress), lesson)


def warm_up(progress: Progress) -> None:
    """Import and compile what the first preview needs, by segmenting a tiny image."""
    for module in ("tiff", "ome_zarr"):  # they tell the axes of layers that are opened later
        import_module(f"pixelsieve.io.formats.{module}")
    image = np.random.default_rng(0).normal(size=(32, 32))
    strokes = np.zeros(image.shape, np.uint8)
    strokes[[4, 12, 20, 28], 4:28] = [[1], [1], [2], [2]]
    inputs = Material(Image(image, "YX"), {}, None)
    lesson = Reader().read([(inputs, Image(strokes, "YX"))], Settings(), None)
    train(lesson, progress).predictor(inputs).compute()


class Previewer:
    """Predicts views, and remembers the last image's features and the last quick refit."""

    def __init__(self) -> None:
        self._bound = lru_cache(1)(_cached_predictor)
        self._refitted = lru_cache(1)(_refitted)

    def labels(
        self, trained: Taught, lesson: Lesson, inputs: Material, region: Region, progress: Progress
    ) -> np.ndarray | None:
        """A region's ZYX labels for the newest strokes, or None if they need new features."""
        model = trained.model if trained.answers(lesson) else self._refitted(trained, lesson)
        if model is None:
            return None
        progress(0, "Segmenting")
        predictor = replace(self._bound(trained, inputs), model=model.model_)
        return predictor.run(region, progress=progress)[0][0]


def _cached_predictor(trained: Taught, inputs: Material) -> Predictor:
    return replace(trained.predictor(inputs), cache=ArrayCache())


def _refitted(trained: Taught, lesson: Lesson) -> "Segmenter | None":
    if trained.file or not lesson.continues(trained.lesson):
        return None
    return trained.model.refitted(**lesson.arguments())


def _copied(strokes: Image) -> Image:
    """napari's own new Labels layers have every channel, and strokes on any of them count."""
    data = strokes.data
    if strokes.size("C") > 1:
        data = np.max(data, axis=strokes.axes.index("C"), keepdims=True)
    return replace(strokes, data=SparseLabels.of(data))


def _stroke_counts(strokes: Sequence[Image]) -> dict[int, int]:
    counts: Counter[int] = Counter()
    for found in map(find_strokes, strokes):
        counts.update(found.ids[np.unique(found.strokes, return_index=True)[1]].tolist())
    return dict(counts)
