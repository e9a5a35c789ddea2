"""Folds that hold out whole strokes, images or blocks.

Neighbouring pixels are near copies, so folds of random pixels reward features that memorise the
place, and report an accuracy that the model does not have.
"""

from typing import NamedTuple

import numpy as np

from pixelsieve.dataset.samples import Samples

NEVER = -1

_BLOCK = (4, 16, 16)


class Folds(NamedTuple):
    """The fold in which each row is held out, or `NEVER`, and what kind of thing is held out."""

    numbers: np.ndarray
    basis: str

    def pairs(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """The training rows and the held-out rows of each fold."""
        held = (self.numbers == fold for fold in np.unique(self.numbers[self.numbers != NEVER]))
        return [(np.flatnonzero(~out), np.flatnonzero(out)) for out in held]


def groups(samples: Samples, kind: str) -> np.ndarray:
    """Each row's group, for selection. A class with only one falls back on smaller groups."""
    ladder = {
        "images": samples.frames,
        "strokes": samples.strokes,
        "blocks": samples.cells(_BLOCK),
        "random": np.arange(len(samples.labels)),
    }
    rungs = list(ladder.values())[list(ladder).index("images" if kind == "auto" else kind) :]
    result = np.zeros(len(samples.labels), np.int64)
    for label in np.unique(samples.labels):
        rows = samples.labels == label
        step = next((i for i, rung in enumerate(rungs) if np.ptp(rung[rows])), len(rungs) - 1)
        result[rows] = rungs[step][rows] * len(rungs) + step
    return result


def selection_folds(samples: Samples, kind: str, count: int) -> Folds:
    """Folds for comparing features, in which every class of two or more pixels takes part."""
    return Folds(_deal(groups(samples, kind), samples.labels, count), kind)


def estimate_folds(samples: Samples, kind: str, count: int) -> Folds:
    """Folds for an accuracy that a user is shown. A class in only one group is never held out."""
    if kind in ("auto", "images", "random"):
        numbers = _without_loners(
            _deal_frames(samples.frames, samples.labels, count), samples.labels
        )
        if len(np.unique(samples.labels[numbers != NEVER])) >= 2:
            return Folds(numbers, "images")
    if kind == "blocks":
        return Folds(_deal(samples.cells(_BLOCK), samples.labels, count), "blocks")
    basis = "blocks" if samples.in_area.mean() > 0.5 else "strokes"
    return Folds(_deal(samples.strokes, samples.labels, count), basis)


def _deal(group: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """Deal each class's groups out in turn, so that every fold gets its share of every class."""
    numbers = np.empty(len(labels), np.int64)
    for label in np.unique(labels):
        rows = labels == label
        numbers[rows] = np.unique(group[rows], return_inverse=True)[1] % count
    return _without_loners(numbers, labels)


def _deal_frames(frames: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """Deal whole frames out in turn, but not to a fold that so far holds all of their class."""
    is_painted = np.zeros((frames.max() + 1, labels.max() + 1), bool)
    is_painted[frames, labels] = True
    numbers, sizes = np.empty(len(is_painted), np.int64), np.zeros(count, np.int64)
    holds = np.zeros((count, is_painted.shape[1]), bool)
    for frame, classes in enumerate(is_painted):
        confined = holds[:, classes & (holds.sum(axis=0) == 1)].sum(axis=1)
        numbers[frame] = fold = np.lexsort((sizes, confined))[0]
        sizes[fold] += 1
        holds[fold] |= classes
    return numbers[frames]


def _without_loners(numbers: np.ndarray, labels: np.ndarray) -> np.ndarray:
    loners = [label for label in np.unique(labels) if not np.ptp(numbers[labels == label])]
    return np.where(np.isin(labels, loners), NEVER, numbers)
