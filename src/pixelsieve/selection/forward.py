"""The forward wrapper: add the column that most lowers a learner's held-out error.

A wrapper is a feature selection that judges columns by training a learner on them.
"""

from collections.abc import Callable, Iterator
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils import check_scalar

from pixelsieve._compiled.threads import thread_map
from pixelsieve.learners._validation import Fold, check_choice, cut_folds, map_for, training_table
from pixelsieve.learners.ripple import RippleDownRulesClassifier
from pixelsieve.progress import Progress, silent
from pixelsieve.selection._knn_scoring import NeighbourTrials
from pixelsieve.selection.base import Selector

_ROUNDING = 1e-12  # a smaller fall of the error does not count
_PROGRESS_LEFT = 0.85  # the number of steps is unknown, so each leaves this share of the rest to do

Trials = Callable[[np.ndarray, Callable[[float], None]], np.ndarray]
"""A function that tries each column that is not yet chosen, together with the chosen ones.

It takes the mask of the chosen columns, and a callback for the fraction done. It returns the losses
as (other columns, held-out rows of one fold after another).
"""


class ForwardSelector(Selector):
    """Forward selection, as in Herbrich and Scheffer (1997), for any classifier and any folds.

    Each step cross-validates the learner on the columns so far plus each of the others, and takes
    the best. The search stops at the first step that does not improve on the one before.

    Ripple-down rules and `KNeighborsClassifier` (Euclidean, uniform weights) take compiled paths.
    For the latter, distances are single precision, and all rows tied at the k-th distance share the
    votes that are left. Without such ties it picks what `SequentialFeatureSelector` picks.

    Parameters
    ----------
    estimator : classifier
        The learner that scores the subsets.
    cv : int, splitter or iterable of (training rows, held-out rows)
        A number gives stratified folds, or folds of whole groups. One pair is a hold-out set.
    criterion : {"error", "brier"}
        The error rate, or the squared error of the probabilities summed over the classes.
    patience : int
        Stop after this many steps in a row that do not beat the best. They are not kept.
    max_features : int, optional
        Stop after this many steps.
    balanced : bool
        Whether each class in a fold weighs the same, rather than each row.

    Attributes
    ----------
    order_ : ndarray of int
        The kept columns, in the order in which they were picked.
    path_, errors_ : ndarray
        The pick and the criterion's mean over the folds at every step, kept or not.

    References
    ----------
    .. [1] R. Herbrich and T. Scheffer, "Generation of task-specific segmentation procedures as a
       model selection task", Workshop on Visual Information Processing, Sydney, 1997.

    Examples
    --------
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> X = np.random.default_rng(0).normal(size=(200, 5))
    >>> ForwardSelector(KNeighborsClassifier(3)).fit(X, X[:, 3] > 0).order_
    array([3])
    """

    def __init__(
        self,
        estimator: Any,
        cv: Any = 10,
        *,
        criterion: str = "error",
        patience: int = 1,
        max_features: int | None = None,
        balanced: bool = False,
    ) -> None:
        self.estimator = estimator
        self.cv = cv
        self.criterion = criterion
        self.patience = patience
        self.max_features = max_features
        self.balanced = balanced

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Add the best feature, step by step, until the held-out error stops falling.

        Parameters
        ----------
        X : array-like, (rows, features)
            The table.
        y : array-like, (rows,)
            The class of each row.
        groups : array-like, (rows,), optional
            The groups that `cv` keeps together.
        progress
            Called with the share that is done, and a message.

        Returns
        -------
        self
            The fitted estimator.
        """
        check_choice("criterion", self.criterion, ("error", "brier"))
        check_scalar(self.patience, "patience", Integral, min_val=1)
        table, classes, labels = training_table(self, X, y, min_rows=2)
        folds = cut_folds(self.cv, table, labels, groups)
        brier = self.criterion == "brier"
        trials = _trials_for(self.estimator, table, classes, labels, folds, brier)
        path = []
        errors = []
        kept = 0
        for column, error in self._steps(trials, labels, folds, progress or silent):
            path.append(column)
            errors.append(error)
            if not kept or error < errors[kept - 1] - _ROUNDING:
                kept = len(path)
            elif len(path) - kept >= self.patience:
                break
        self.path_, self.errors_ = np.array(path), np.array(errors)
        self.order_ = self.path_[:kept]
        self.support_ = np.isin(np.arange(table.shape[1]), self.order_)
        (progress or silent)(1.0, "Selecting features")
        return self

    def _steps(
        self, trials: Trials, labels: np.ndarray, folds: list[Fold], progress: Progress
    ) -> Iterator[tuple[int, float]]:
        """Yield the index of the best feature to add at each step, and its held-out error."""
        count = self.n_features_in_
        most = count if self.max_features is None else self.max_features
        check_scalar(most, "max_features", Integral, min_val=1)
        weights = [_balance(labels[test]) if self.balanced else None for _, test in folds]
        stops = np.cumsum([len(test) for _, test in folds])[:-1]
        chosen = np.zeros(count, bool)
        for step in range(min(most, count)):

            def report(done: float, step: int = step) -> None:
                progress(1 - _PROGRESS_LEFT ** (step + done), f"Selecting feature {step + 1}")

            # Averaging scores, not errors, rounds as scikit-learn does, so ties break alike.
            scores = np.subtract(1, trials(chosen, report), dtype=float, order="C")
            parts = zip(np.split(scores, stops, axis=1), weights, strict=True)
            fold_means = [np.average(part, axis=1, weights=weight) for part, weight in parts]
            means = np.stack(fold_means, axis=1).mean(axis=1)
            column = int(np.flatnonzero(~chosen)[means.argmax()])
            chosen[column] = True
            yield column, 1 - float(means.max())


def _balance(labels: np.ndarray) -> np.ndarray:
    """Return a weight for each sample, so that the weights of every class sum to 1."""
    return 1 / np.bincount(labels)[labels]


def _trials_for(
    estimator: Any,
    table: np.ndarray,
    classes: np.ndarray,
    labels: np.ndarray,
    folds: list[Fold],
    brier: bool,
) -> Trials:
    """Return the quickest function that cross-validates this estimator with each added feature."""
    if _is_plain_neighbours(estimator):
        return NeighbourTrials(table, labels, folds, estimator.n_neighbors, brier)
    if type(estimator) is RippleDownRulesClassifier:
        induction = estimator.induction(table, labels)

        def losses(columns: np.ndarray, fold: Fold) -> np.ndarray:
            _, held_out = fold
            _, _, answers = induction.run(columns, fold)
            return _hard_losses(answers, labels[held_out], brier)

        return partial(_try_each, thread_map, losses, folds)
    refit = partial(_refit, estimator, table, classes[labels], brier)
    return partial(_try_each, map_for(estimator), refit, folds)


def _is_plain_neighbours(estimator: Any) -> bool:
    """Tell whether an estimator is k-nearest neighbours, Euclidean and with uniform weights."""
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
    report: Callable[[float], None],
) -> np.ndarray:
    """Cross-validate the `chosen` features with each other feature added in turn.

    Return the losses as (other features, held-out samples of one fold after another).
    """

    def attempt(candidate: int) -> np.ndarray:
        columns = np.union1d(np.flatnonzero(chosen), candidate)
        return np.concatenate([losses(columns, fold) for fold in folds])

    candidates = np.flatnonzero(~chosen)
    results: list[np.ndarray] = []
    for result in run_all(attempt, candidates.tolist()):
        report(len(results) / len(candidates))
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
    """Fit a copy of the estimator on some features of a fold. Return the held-out losses."""
    train, test = fold
    one_class = (target[train] == target[train[0]]).all()  # which many learners refuse
    model = DummyClassifier() if one_class else clone(estimator)
    model.fit(table[np.ix_(train, columns)], target[train])
    held_out = table[np.ix_(test, columns)]
    if not (brier and hasattr(model, "predict_proba")):
        return _hard_losses(model.predict(held_out), target[test], brier)
    truth = target[test, None] == model.classes_
    losses = ((model.predict_proba(held_out) - truth) ** 2).sum(axis=1)
    losses[~truth.any(axis=1)] += 1  # a class that training never saw has the probability 0
    return losses


def _hard_losses(answers: np.ndarray, truth: np.ndarray, brier: bool) -> np.ndarray:
    """Return each sample's loss for predicted classes without probabilities: 0 if right, else 1.

    Such an answer counts as certain, so with `brier` a wrong one has the loss 2.
    """
    return np.where(answers != truth, 2.0 if brier else 1.0, 0.0)
