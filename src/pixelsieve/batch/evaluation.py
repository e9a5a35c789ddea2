"""Compare a model's predictions with labels that it was not trained on."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

import numpy as np

from pixelsieve.batch.inputs import for_channels
from pixelsieve.batch.outcome import FAILURES, Outcome, failed
from pixelsieve.batch.record import result_detector
from pixelsieve.batch.training import LabelledImage
from pixelsieve.dataset.strokes import check_class_count
from pixelsieve.errors import InputError
from pixelsieve.io.importing import match_classes
from pixelsieve.io.metadata import no_data_id
from pixelsieve.progress import Progress, shared_out, silent
from pixelsieve.segmenter import Segmenter

Pairs = Counter[tuple[int, int]]
"""Pixel counts by true id and predicted id."""


class ClassScore(NamedTuple):
    """One class over the labelled pixels. A score is None where its denominator is 0."""

    class_id: int
    class_name: str
    pixels: int
    iou: float | None
    dice: float | None
    precision: float | None
    recall: float | None


class Scores(NamedTuple):
    """Each class's scores, and their means over the classes that the labels hold."""

    classes: list[ClassScore]
    mean_iou: float
    balanced_accuracy: float


class Evaluation(NamedTuple):
    """The scores of all images' pixels together (None if all failed), and of each by its name.

    `circular` names the images whose labels are this model's own result, and so prove nothing.
    """

    pooled: Scores | None
    images: dict[str, Scores]
    failures: list[Outcome]
    circular: list[str]


def evaluate(
    model: Segmenter, examples: Sequence[LabelledImage], progress: Progress = silent
) -> Evaluation:
    """Score a model on the labelled pixels of image files, in bounded memory.

    Parameters
    ----------
    model
        A fitted `Segmenter`. Pixels labelled 0 count only if 0 is one of its classes.
    examples
        The images and their labels, from `find_labelled`.
    progress
        Called with the fraction done and the step's name. It cancels by raising.

    Returns
    -------
    Evaluation
        The scores, and the images that could not be scored.
    """
    counted, is_own, failures = {}, {}, []
    for example, share in shared_out(progress, examples):
        name = example.files.item.name
        try:
            counted[name], is_own[name] = _count(model, example, share)
        except FAILURES as error:
            failures.append(failed(name, error))
    images = {name: class_scores(pairs, model.class_names_) for name, pairs in counted.items()}
    pooled = class_scores(sum(counted.values(), Pairs()), model.class_names_) if counted else None
    return Evaluation(pooled, images, failures, [name for name, own in is_own.items() if own])


def _count(model: Segmenter, example: LabelledImage, progress: Progress) -> tuple[Pairs, bool]:
    """The counts, and whether the labels are a result that equals the model's."""
    files = replace(example.files, reading=example.files.reading.with_defaults(model.view_))
    opened, pairs = for_channels(files.open(), model.model_.calibration.channels), Pairs()
    found = example._replace(files=files).read(opened.image, not model.classes_[0])
    (imported,) = match_classes([found], known=model.class_names_)
    predictor, labels = model.predictor(opened, force=True), imported.strokes
    for region, share in shared_out(progress, predictor.regions()):
        truth = labels.read(*region)
        has_data = ~labels.no_data.where(region, truth)[None] if labels.no_data else np.True_
        present = np.unique(truth[has_data])
        ids = [int(label) for label in present if label or not model.classes_[0]]
        check_class_count(len({*ids, *(true for true, _ in pairs)}), opened.image.name)
        predicted = predictor.run(region, progress=share)[0] if ids else truth
        for label in ids:
            given, counts = np.unique(predicted[(truth == label) & has_data], return_counts=True)
            pairs.update({(label, int(i)): int(n) for i, n in zip(given, counts, strict=True)})
    pairs = Pairs({pair: n for pair, n in pairs.items() if pair[1] != model.model_.no_data})
    if not pairs:
        raise InputError(
            f"{example.path.name} labels no pixel of {opened.image.name} that has data. "
            "Give labels with class ids, and 0 for unlabelled pixels."
        )
    is_result = no_data_id(labels) is not None or result_detector()(example.path)
    return pairs, is_result and all(true == given for true, given in pairs)


def class_scores(pairs: Pairs, names: dict[int, str]) -> Scores:
    rows = []
    for label in sorted({*names, *(true for true, _ in pairs)}):
        hits = pairs[label, label]
        true = sum(n for pair, n in pairs.items() if pair[0] == label)
        given = sum(n for pair, n in pairs.items() if pair[1] == label)
        totals = (true + given - hits, (true + given) / 2, given, true)
        name = names.get(label, "not in the model")
        rows.append(ClassScore(label, name, true, *(hits / n if n else None for n in totals)))
    present = [row for row in rows if row.pixels]
    return Scores(rows, fmean(r.iou or 0 for r in present), fmean(r.recall or 0 for r in present))
