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
from pixelsieve.objects.arrays import read_ids
from pixelsieve.objects.grid import Grid
from pixelsieve.progress import Progress, shared_out

Pairs = Counter[tuple[int, int]]
"""Pixel counts by true id and predicted id."""


class ClassScore(NamedTuple):
    """One class's IoU, Dice, precision and recall, and its number of `pixels` in the true labels.

    The scores go from 0 to 1. A score is None where its denominator is 0.
    """

    class_id: int
    class_name: str
    pixels: int
    iou: float | None
    dice: float | None
    precision: float | None
    recall: float | None


class Scores(NamedTuple):
    """Each class's scores against true labels, and the mean IoU and mean recall of the classes.

    The means are over the classes that occur in the true labels.
    """

    classes: list[ClassScore]
    mean_iou: float
    balanced_accuracy: float


def score_labels(
    labels: Image, truth: Image, names: Mapping[int, str], progress: Progress
) -> Scores:
    """Compare class ids with true labels of the same shape, and return each class's scores."""
    if any(truth.size(axis) != labels.size(axis) for axis in "TZYX"):
        raise InputError(f"{truth.name} has another shape than {labels.name}. Choose another.")
    blocks = Grid.of(labels).blocks()
    regions = [Region(time, box) for time in range(labels.size("T")) for box in blocks]
    pairs = count_pairs(
        truth, regions, lambda region, _: read_ids(labels, *region), names, progress
    )
    return class_scores(pairs, names)


def count_pairs(
    truth: Image,
    regions: Sequence[Region],
    labels_in: Callable[[Region, Progress], np.ndarray],
    classes: Collection[int],
    progress: Progress,
) -> Pairs:
    """Count the pixels for each pair of a true id and a predicted class: a confusion matrix.

    A true 0 is unlabelled, unless 0 is a class. `labels_in` gives a region's predicted ZYX labels,
    and is called only where there is something to compare.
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
            predicted_ids, counts = np.unique(
                given[(true == label) & is_labelled], return_counts=True
            )
            for predicted, count in zip(predicted_ids.tolist(), counts.tolist(), strict=True):
                if predicted in classes:
                    pairs[int(label), predicted] += count
    if not pairs:
        raise InputError(
            f"{truth.name} labels no pixel that has data. "
            "Give labels with class ids, and 0 for unlabelled pixels."
        )
    return pairs


def class_scores(pairs: Pairs, names: Mapping[int, str]) -> Scores:
    """Return each class's IoU, Dice, precision and recall, from the counts of `count_pairs`."""
    rows = []
    for label in sorted({*names, *(true for true, _ in pairs)}):
        hits = pairs[label, label]
        true = sum(n for pair, n in pairs.items() if pair[0] == label)
        given = sum(n for pair, n in pairs.items() if pair[1] == label)
        rows.append(
            ClassScore(
                label,
                names.get(label, "not in the model"),
                true,
                iou=_share(hits, true + given - hits),
                dice=_share(hits, (true + given) / 2),
                precision=_share(hits, given),
                recall=_share(hits, true),
            )
        )
    present = [row for row in rows if row.pixels]
    return Scores(rows, fmean(r.iou or 0 for r in present), fmean(r.recall or 0 for r in present))


def _share(hits: int, total: float) -> float | None:
    return hits / total if total else None
