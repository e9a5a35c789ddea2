"""Compare labels with true labels, pixel by pixel."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from pixelsieve.dataset.strokes import check_class_count
from pixelsieve.errors import InputError
from pixelsieve.image.boxes import Region
from pixelsieve.image.image import Image
from pixelsieve.progress import Progress, shared_out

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


def count_pairs(
    truth: Image,
    regions: Sequence[Region],
    labels_in: Callable[[Region, Progress], np.ndarray],
    classes: Collection[int],
    progress: Progress,
) -> Pairs:
    """Count the pixels that have a true id and one of the classes.

    A true 0 is unlabelled, unless 0 is a class. `labels_in` gives a region's ZYX labels, and is
    called only where there is something to compare.
    """
    pairs = Pairs()
    for region, share in shared_out(progress, regions):
        share(0, "Scoring")
        channels = truth.read(*region)
        true = channels.max(axis=0)
        is_labelled = (true != 0) | (0 in classes)
        if truth.no_data:
            is_labelled &= ~truth.no_data.where(region, channels)
        ids = np.unique(true[is_labelled]).tolist()
        check_class_count(len({*ids, *(label for label, _ in pairs)}), truth.name)
        if not ids:
            continue
        given = labels_in(region, share)
        for label in ids:
            found, counts = np.unique(given[(true == label) & is_labelled], return_counts=True)
            for other, count in zip(found.tolist(), counts.tolist(), strict=True):
                if other in classes:
                    pairs[int(label), other] += count
    if not pairs:
        raise InputError(
            f"{truth.name} labels no pixel that has data. "
            "Give labels with class ids, and 0 for unlabelled pixels."
        )
    return pairs


def class_scores(pairs: Pairs, names: Mapping[int, str]) -> Scores:
    """Work out each class's scores from the pixel counts."""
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
