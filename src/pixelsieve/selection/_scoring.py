"""One step of the wrapper: the held-out losses of a learner with each candidate column."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.neighbors import KNeighborsClassifier

from pixelsieve._compiled.threads import thread_map
from pixelsieve.learners._validation import Fold, map_for
from pixelsieve.learners.ripple import RippleDownRulesClassifier
from pixelsieve.selection._knn_scoring import NeighbourTrials

Trials = Callable[[np.ndarray, Callable[[float], None]], np.ndarray]
"""Takes the mask of the chosen columns, and a callback for the fraction done. Gives the losses as
(other columns, held-out rows of one fold after another)."""


def trials_for(
    estimator: Any,
    table: np.ndarray,
    classes: np.ndarray,
    labels: np.ndarray,
    folds: list[Fold],
    brier: bool,
) -> Trials:
    """The quickest way to try columns for this learner."""
    if _is_plain_neighbours(estimator):
        return NeighbourTrials(table, labels, folds, estimator.n_neighbors, brier)
    if type(estimator) is RippleDownRulesClassifier:
        induction = estimator.induction(table, labels)

        def losses(columns: np.ndarray, fold: Fold) -> np.ndarray:
            return _hard_losses(induction.run(columns, fold)[2], labels[fold[1]], brier)

        return partial(_try_each, thread_map, losses, folds)
    refit = partial(_refit, estimator, table, classes[labels], brier)
    return partial(_try_each, map_for(estimator), refit, folds)


def _is_plain_neighbours(estimator: Any) -> bool:
    return (
        type(estimator) is KNeighborsClassifier
        and estimator.weights in ("uniform", None)
        and not estimator.metric_params
        and (
            estimator.metric in ("euclidean", "l2")
            or (estimator.metric == "minkowski" and estimator.p == 2)
        )
    )


def _try_each(
    run_all: Callable[..., Iterator[np.ndarray]],
    losses: Callable[[np.ndarray, Fold], np.ndarray],
    folds: list[Fold],
    chosen: np.ndarray,
    tick: Callable[[float], None],
) -> np.ndarray:
    def attempt(candidate: int) -> np.ndarray:
        columns = np.union1d(np.flatnonzero(chosen), candidate)
        return np.concatenate([losses(columns, fold) for fold in folds])

    candidates = np.flatnonzero(~chosen)
    results: list[np.ndarray] = []
    for result in run_all(attempt, candidates.tolist()):
        tick(len(results) / len(candidates))
        results.append(result)
    return np.array(results)


def _refit(
    estimator: Any,
    table: np.ndarray,
    target: np.ndarray,
    brier: bool,
    columns: np.ndarray,
    fold: Fold,
) -> np.ndarray:
    train, test = fold
    one_class = (target[train] == target[train[0]]).all()  # which many learners refuse
    model = DummyClassifier() if one_class else clone(estimator)
    model.fit(table[np.ix_(train, columns)], target[train])
    held_out = table[np.ix_(test, columns)]
    if not (brier and hasattr(model, "predict_proba")):
        return _hard_losses(model.predict(held_out), target[test], brier)
    truth = target[test, None] == model.classes_
    return ((model.predict_proba(held_out) - truth) ** 2).sum(axis=1) + ~truth.any(axis=1)


def _hard_losses(answers: np.ndarray, truth: np.ndarray, brier: bool) -> np.ndarray:
    """An answer without probabilities is certain, so a wrong one has a Brier score of 2."""
    return (answers != truth) * (2.0 if brier else 1.0)
