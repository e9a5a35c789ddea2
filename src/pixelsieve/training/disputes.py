"""Finds the paint that contradicts the other strokes, or that the model does not follow."""

import numpy as np

from pixelsieve.dataset.samples import Samples
from pixelsieve.model.explanation import DisputedStroke
from pixelsieve.selection.folds import NEVER
from pixelsieve.training.descriptors import ONE, TWO
from pixelsieve.training.evidence import Evidence

NO_RIVAL = -1

_SURE = 1.2  # a margin that takes about 9 in 10 votes
_LEAST_DISPUTED, _LEAST_DISPUTED_SHARE = 12, 0.05  # rows of one stroke


def _is_contradicted(evidence: Evidence) -> np.ndarray:
    """Which labelled pixels look so much like another class's paint that they may be mistakes.

    Without its stroke, every stage is sure that such a pixel belongs to another class. Even with
    it, the narrow stage is outvoted around there. A correction shows something new, and wins.
    """
    labels = evidence.samples.labels
    rows = np.arange(len(labels))
    is_doubted = (evidence.held_out[:, ONE, labels, rows] < -_SURE).all(axis=0)
    is_outvoted = evidence.painted[-1, TWO, labels, rows] < -_SURE / 2
    return is_doubted & is_outvoted & (evidence.folds != NEVER)


def unfollowed(evidence: Evidence, scores: np.ndarray) -> np.ndarray:
    """For paint that is contradicted or clearly not followed, the class that the rest speaks for.

    `scores` are the model's, as (classes, pixels). All other paint gets `NO_RIVAL`.
    """
    labels, rows = evidence.samples.labels, np.arange(scores.shape[1])
    is_disputed = _is_contradicted(evidence) | (scores[labels, rows] < scores.max(axis=0) - 1)
    rivals = evidence.held_out[:, ONE].sum(axis=0)
    rivals[labels, rows] = -np.inf
    return np.where(is_disputed & ~evidence.samples.in_area, rivals.argmax(axis=0), NO_RIVAL)


def disputed_strokes(
    samples: Samples, rivals: np.ndarray, classes: np.ndarray
) -> tuple[DisputedStroke, ...]:
    """List each stroke with enough disputed paint, worst first.

    `rivals` holds, for each row, the index of its rival class or `NO_RIVAL`.
    """
    found = []
    is_disputed = rivals != NO_RIVAL
    for stroke in np.unique(samples.strokes[is_disputed]):
        in_stroke = samples.strokes == stroke
        rows = np.flatnonzero(in_stroke & is_disputed)
        if len(rows) < max(_LEAST_DISPUTED, _LEAST_DISPUTED_SHARE * in_stroke.sum()):
            continue
        points = samples.points[:, rows].T
        middle = rows[np.abs(points - np.median(points, axis=0)).sum(axis=1).argmin()]
        time, z, y, x = samples.points[:, middle].tolist()
        painted, predicted = classes[[samples.labels[middle], rivals[middle]]].tolist()
        image = int(samples.images[middle])
        found.append(DisputedStroke(image, (time, z, y, x), painted, predicted, len(rows)))
    return tuple(sorted(found, key=lambda entry: -entry.pixels))
