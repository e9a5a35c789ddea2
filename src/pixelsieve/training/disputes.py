"""Finds the paint that contradicts the other strokes, or that the model does not follow."""

import numpy as np

from pixelsieve.dataset.samples import Samples
from pixelsieve.model.explanation import DisputedStroke
from pixelsieve.selection.folds import NEVER
from pixelsieve.training.descriptors import ONE, TWO
from pixelsieve.training.evidence import Evidence

NO_RIVAL = -1

_SURE = 1.2  # a margin that takes about 9 in 10 votes
_CLEAR_LOSS = 1  # in log odds; paint whose class is so far behind is clearly not followed

# A stroke is listed if so many of its rows are disputed, and also such a share of them.
_LEAST_DISPUTED = 12
_LEAST_DISPUTED_SHARE = 0.05


def _is_contradicted(evidence: Evidence) -> np.ndarray:
    """Mark the painted pixels that look so much like another class that they may be mistakes.

    Trained without its stroke, every classifier is sure that such a pixel has another class. Even
    trained with it, the one on small filters prefers another class there. A true correction is
    learnt, and so is not marked.
    """
    labels = evidence.samples.labels
    rows = np.arange(len(labels))
    is_doubted = (evidence.held_out[:, ONE, labels, rows] < -_SURE).all(axis=0)
    is_outvoted = evidence.painted[-1, TWO, labels, rows] < -_SURE / 2
    return is_doubted & is_outvoted & (evidence.folds != NEVER)


def rival_classes(evidence: Evidence, scores: np.ndarray) -> np.ndarray:
    """Find the painted pixels that may be wrong, and the class that the other strokes suggest.

    Those pixels contradict the other strokes, or the model clearly does not follow them. `scores`
    are the model's, as (classes, pixels). The result has a class index for each such pixel, and
    `NO_RIVAL` for all others.
    """
    labels = evidence.samples.labels
    rows = np.arange(len(labels))
    is_not_followed = scores[labels, rows] < scores.max(axis=0) - _CLEAR_LOSS
    is_disputed = _is_contradicted(evidence) | is_not_followed
    rivals = evidence.held_out[:, ONE].sum(axis=0)
    rivals[labels, rows] = -np.inf
    return np.where(is_disputed & ~evidence.samples.in_area, rivals.argmax(axis=0), NO_RIVAL)


def disputed_strokes(
    samples: Samples, rivals: np.ndarray, classes: np.ndarray
) -> tuple[DisputedStroke, ...]:
    """List the strokes of which many pixels seem to belong to another class, worst first.

    `rivals` holds, for each training pixel, the index of that other class, or `NO_RIVAL`.
    """
    disputed = []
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
        disputed.append(DisputedStroke(image, (time, z, y, x), painted, predicted, len(rows)))
    return tuple(sorted(disputed, key=lambda entry: -entry.pixels))
