"""From held-out scores to the estimate that a user is shown."""

import numpy as np

from pixelsieve.dataset.training_set import TrainingSet
from pixelsieve.model.estimate import Estimate, confusion
from pixelsieve.selection.folds import Folds
from pixelsieve.training.cross_validation import HeldOut, best_width

_STRATA = 4
_LEAST_ROWS = 20


def assess(scores: HeldOut, data: TrainingSet, folds: Folds, shares: np.ndarray) -> Estimate:
    """Score each fold at the width of smoothing that the other folds would choose."""
    labels, count = data.samples.labels, len(data.classes)
    counts, pairs = np.zeros((count, count)), folds.pairs()
    if pairs:
        rows, probes = [], []
        for rest, held in pairs:
            width = best_width(scores.rows[..., rest], labels[rest], shares)
            rows.append(scores.rows[width][:, held])
            probes.append(scores.probes[int(folds.numbers[held[0]])][width])
        painted, truth = np.hstack(rows), np.concatenate([labels[held] for _, held in pairs])
        counts = confusion(
            truth, painted.argmax(axis=0), count, _typicality(painted, np.hstack(probes))
        )
        totals = counts.sum(axis=1, keepdims=True).clip(1e-9)
        counts *= np.bincount(truth, minlength=count)[:, None] / totals
    table = tuple(map(tuple, counts.round().astype(int).tolist()))
    return Estimate(tuple(data.classes.tolist()), table, folds.basis, len(pairs))


def _typicality(painted: np.ndarray, around: np.ndarray) -> np.ndarray:
    """A weight for each painted pixel, so that together they are as hard as the image around them.

    People paint along borders and into mistakes, or else only where a class is obvious. So within
    each predicted class, the pixels are ranked into strata by the model's confidence, and each
    stratum counts by how much of the surroundings falls into it.
    """
    weights = np.ones(painted.shape[1])
    (own, own_leads), (other, other_leads) = _verdicts(painted), _verdicts(around)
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


def _verdicts(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's class, and its lead over the next."""
    ranked = np.sort(scores, axis=0)
    return scores.argmax(axis=0), (ranked[-1] - ranked[-2]) / scores.sum(axis=0)
