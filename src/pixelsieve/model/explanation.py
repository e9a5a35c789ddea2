"""Why a model decides as it does: what was tried, what was kept, and what each class relies on."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

_CLASS = re.compile("\x1e([0-9]+)\x1e")  # marks a class id in the text of the rules


@dataclass(frozen=True)
class DisputedStroke:
    """Paint that contradicts the other strokes, or that the model does not follow.

    Parameters
    ----------
    image
        The index of the training image.
    point
        A pixel in the middle of that paint, along T, Z, Y and X.
    painted, predicted
        The class id of the paint, and the one that the other strokes speak for.
    pixels
        How many of the stroke's training pixels are disputed.
    """

    image: int
    point: tuple[int, int, int, int]
    painted: int
    predicted: int
    pixels: int


@dataclass(frozen=True)
class PretrainedTrial:
    """The recall on held-out strokes with and without pretrained features.

    Parameters
    ----------
    scale
        How many of the image's pixels made one of the networks' pixels, where they did best.
    recall_without, recall_with
        For each class id that could be held out, the share of its held-out paint that was found.
    """

    scale: float
    recall_without: dict[int, float]
    recall_with: dict[int, float]


@dataclass(frozen=True)
class Histogram:
    """A histogram of the values that are thresholded: blurred, and with uneven light undone.

    Parameters
    ----------
    classes
        The class ids, from low values to high ones. With one channel the values are the image's
        own. With several, they run from 0 at the first class's colour to 100 at the second's.
    span
        The values at which the first bin starts and the last one ends.
    image, paint
        The counts in a sample of the image, and under each class's paint.
    cuts
        The value between each class and the next. None where the forests tell the two apart.
    """

    classes: tuple[int, ...]
    span: tuple[float, float]
    image: tuple[int, ...]
    paint: tuple[tuple[int, ...], ...]
    cuts: tuple[float | None, ...]


@dataclass(frozen=True)
class Explanation:
    """What a training run tried and kept, and which features each class relies on.

    Classes and features are in the model's order.

    Parameters
    ----------
    n_candidates, n_images
        How many features were tried, and on how many images there were strokes.
    rows, strokes
        For each class, how many pixels were trained on, and from how many strokes or blocks.
    relevance
        For each class and feature, from 0 to 1: how far the score that the class's pixels get for
        their own class falls when the feature's values are shuffled.
    support
        For each class and feature, whether the class relies on it. With Prism it is the class's
        own subset, and otherwise it follows from `relevance`.
    errors, error_name
        The held-out error after each step of each wrapper. Steps that were not kept are included.
    rules
        The rules of a rule learner or of Prism selection, with marks where the classes' names go.
    disputed
        Paint that contradicts the other strokes, worst first.
    pretrained
        None unless pretrained features were offered. ``Model.probe`` says whether they were kept.
    histograms
        Empty unless the model has a threshold.
    """

    n_candidates: int
    n_images: int
    rows: tuple[int, ...]
    strokes: tuple[int, ...]
    relevance: tuple[tuple[float, ...], ...]
    support: tuple[tuple[bool, ...], ...]
    errors: tuple[tuple[float, ...], ...]
    error_name: str
    rules: str
    disputed: tuple[DisputedStroke, ...] = ()
    pretrained: PretrainedTrial | None = None
    histograms: tuple[Histogram, ...] = ()

    def for_classes(self, before: list[int], now: list[int], features: int) -> "Explanation":
        """Reorder the per-class counts and filter importances from the ids `before` to `now`.

        Only the first `features` filters are kept. A new class gets no training pixels and no
        importances, and is listed as using every filter.
        """

        def moved(values: tuple[Any, ...], new: Any) -> tuple[Any, ...]:
            return tuple(values[before.index(label)] if label in before else new for label in now)

        relevance = tuple(row[:features] for row in self.relevance)
        support = tuple(row[:features] for row in self.support)
        return replace(
            self,
            rows=moved(self.rows, 0),
            strokes=moved(self.strokes, 0),
            relevance=moved(relevance, (0.0,) * features),
            support=moved(support, (True,) * features),
            disputed=(),
            histograms=self.histograms if before == now else (),
        )

    def rules_text(self, class_names: Mapping[int, str]) -> str:
        """Return the rules as text, with the classes' names in place of their ids."""
        return _CLASS.sub(lambda mark: class_names.get(int(mark[1]), mark[1]), self.rules)
