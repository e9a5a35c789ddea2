"""From held-out scores to the estimate that a user is shown."""

import numpy as np

from pixelsieve.model.estimate import Estimate, confusion
from pixelsieve.selection.folds import NEVER, Folds

_STRATA = 4
_LEAST_ROWS = 20


def estimate_accuracy(
    scores: np.ndarray, around: np.ndarray, labels: np.ndarray, folds: Folds, classes: np.ndarray
) -> Estimate:
    """The confusion matrix of the held-out pixels, weighted to be typical of their surroundings.

    Parameters
    ----------
    scores, around
        The (classes, pixels) held-out scores of the labelled pixels, and of points around them.
    labels, folds
        Each labelled pixel's class index, and the fold that held it out.
    classes
        The class ids.
    """
    count, is_held = len(classes), folds.numbers != NEVER
    scores, truth = scores[:, is_held], labels[is_held]
    counts = confusion(truth, scores.argmax(axis=0), count, typicality(scores, around)).astype(
        float
    )
    counts *= np.bincount(truth, minlength=count)[:, None] / counts.sum(axis=1, keepdims=True).clip(
        1e-9
    )
    table = tuple(map(tuple, counts.round().astype(int).tolist()))
    return Estimate(tuple(classes.tolist()), table, folds.basis, len(folds.pairs()))


def typicality(painted: np.ndarray, around: np.ndarray) -> np.ndarray:
    """A weight for each painted pixel, so that together they are as hard as the image around them.

    Both arguments are (classes, pixels) scores. People paint along borders and into mistakes, or
    else only where a class is obvious. So within each predicted class, the pixels are ranked into
    strata by the model's confidence, and each stratum counts by its share of the surroundings.
    """
    weights = np.ones(painted.shape[1])
    (own, own_leads), (other, other_leads) = _leads(painted), _leads(around)
    for label in range(len(painted)):
        leads, typical = own_leads[own == label], other_leads[other == label]
        if min(len(leads), len(typical)) >= _LEAST_ROWS:
            edges = np.quantile(leads, np.arange(1, _STRATA) / _STRATA) - 1e-6
            strata = np.digitize(leads, edges)
            wanted = 1 + np.bincount(np.digitize(typical, edges), minlength=_STRATA)
            weights[own == label] = (
                wanted[strata] / wanted.sum() * len(strata) / np.bincount(strata)[strata]
            )
    return weights


def _leads(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's class, and its lead over the next."""
    ranked = np.sort(scores, axis=0)
    return scores.argmax(axis=0), ranked[-1] - ranked[-2]
