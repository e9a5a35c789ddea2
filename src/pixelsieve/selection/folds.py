"""Cross-validation folds that hold out whole strokes, images or blocks.

Neighbouring pixels are near copies, so folds of random pixels reward features that memorise the
place, and report an accuracy that the model does not have. A group is a set of rows that is always
held out together.
"""

from typing import NamedTuple

import numpy as np

from pixelsieve.dataset.samples import Samples

NEVER = -1
"""The fold number of a row that is never held out."""

_BLOCK = (4, 16, 16)  # the ZYX size of a block, in pixels


class Folds(NamedTuple):
    """Each training pixel's cross-validation fold, or `NEVER` if it is never held out.

    `basis` names what is held out whole, such as "strokes" or "images".
    """

    numbers: np.ndarray
    basis: str

    def pairs(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return the indices of the training pixels and of the held-out pixels, for each fold."""
        held = (self.numbers == fold for fold in np.unique(self.numbers[self.numbers != NEVER]))
        return [(np.flatnonzero(~out), np.flatnonzero(out)) for out in held]


def groups(samples: Samples, kind: str) -> np.ndarray:
    """Return a group number for each training pixel. Cross-validation holds a group out whole.

    `kind` is "images" (or "auto"), "strokes", "blocks" or "random" (each pixel alone). A class that
    lies all in one group uses the next kind in this list.
    """
    by_kind = {
        "images": samples.frames,
        "strokes": samples.strokes,
        "blocks": samples.cells(_BLOCK),
        "random": np.arange(len(samples.labels)),
    }
    first = list(by_kind).index("images" if kind == "auto" else kind)
    groupings = list(by_kind.values())[first:]
    result = np.zeros(len(samples.labels), np.int64)
    for label in np.unique(samples.labels):
        rows = samples.labels == label
        with_several = (i for i, grouping in enumerate(groupings) if np.ptp(grouping[rows]))
        chosen = next(with_several, len(groupings) - 1)
        result[rows] = groupings[chosen][rows] * len(groupings) + chosen  # no number is used twice
    return result


def selection_folds(samples: Samples, kind: str, count: int) -> Folds:
    """Split the training pixels into up to `count` cross-validation folds, to compare features.

    Groups of the `kind`, such as "strokes", stay whole. Each class of 2 or more pixels is tested.
    """
    return Folds(_deal(groups(samples, kind), samples.labels, count), kind)


def estimate_folds(samples: Samples, kind: str, count: int) -> Folds:
    """Split the training pixels into up to `count` folds, to estimate the accuracy for the user.

    They hold out whole images where `kind` and the painted classes allow it, and otherwise strokes
    or blocks. A class that lies in only one such group is never held out.
    """
    if kind in ("auto", "images", "random"):
        numbers = _deal_frames(samples.frames, samples.labels, count)
        numbers = _keep_in_training(numbers, samples.labels)
        if len(np.unique(samples.labels[numbers != NEVER])) >= 2:
            return Folds(numbers, "images")
    if kind == "blocks":
        return Folds(_deal(samples.cells(_BLOCK), samples.labels, count), "blocks")
    basis = "blocks" if samples.in_area.mean() > 0.5 else "strokes"
    return Folds(_deal(samples.strokes, samples.labels, count), basis)


def _deal(group: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """Return each training pixel's cross-validation fold, keeping each `group` of a class whole.

    Each class's groups go to the folds in turn, so every fold gets its share of every class.
    """
    numbers = np.empty(len(labels), np.int64)
    for label in np.unique(labels):
        rows = labels == label
        numbers[rows] = np.unique(group[rows], return_inverse=True)[1] % count
    return _keep_in_training(numbers, labels)


def _deal_frames(frames: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """Return each training pixel's cross-validation fold, keeping each frame (image) whole.

    A frame goes to the fold with the fewest frames. But it avoids a fold that is so far the only
    one with one of the frame's classes.
    """
    is_painted = np.zeros((frames.max() + 1, labels.max() + 1), bool)
    is_painted[frames, labels] = True
    numbers = np.empty(len(is_painted), np.int64)
    sizes = np.zeros(count, np.int64)
    holds = np.zeros((count, is_painted.shape[1]), bool)
    for frame, classes in enumerate(is_painted):
        confined = holds[:, classes & (holds.sum(axis=0) == 1)].sum(axis=1)
        fold = np.lexsort((sizes, confined))[0]
        numbers[frame] = fold
        sizes[fold] += 1
        holds[fold] |= classes
    return numbers[frames]


def _keep_in_training(numbers: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the pixels' folds, with `NEVER` (never held out) for a class that is in one fold."""
    in_one_fold = [label for label in np.unique(labels) if not np.ptp(numbers[labels == label])]
    return np.where(np.isin(labels, in_one_fold), NEVER, numbers)
