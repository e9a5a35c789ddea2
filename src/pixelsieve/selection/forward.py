"""The forward wrapper: add the column that most lowers a learner's held-out error."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar

from pixelsieve.learners._validation import Fold, check_choice, cut_folds, training_table
from pixelsieve.progress import Progress, silent
from pixelsieve.selection._scoring import Trials, trials_for
from pixelsieve.selection.base import Selector

_ROUNDING = 1e-12


class ForwardSelector(Selector):
    """The wrapper of Herbrich and Scheffer (1997), for any classifier and any folds.

    Each step cross-validates the learner on the columns so far plus each of the others, and takes
    the best. The search stops at the first step that does not improve on the one before.

    Ripple-down rules and `KNeighborsClassifier` (Euclidean, uniform weights) take compiled paths.
    For the latter, distances are single precision, and all rows tied at the k-th distance share
    the votes that are left. Without such ties it picks what `SequentialFeatureSelector` picks.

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
        """Run the search.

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
        trials = trials_for(
            self.estimator, table, classes, labels, folds, self.criterion == "brier"
        )
        path, errors, kept = [], [], 0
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
        """The best column and its error at each step."""
        count = self.n_features_in_
        most = count if self.max_features is None else self.max_features
        check_scalar(most, "max_features", Integral, min_val=1)
        weights = [_balance(labels[test]) if self.balanced else None for _, test in folds]
        stops = np.cumsum([len(test) for _, test in folds])[:-1]
        chosen = np.zeros(count, bool)
        for step in range(min(most, count)):

            def tick(done: float, step: int = step) -> None:
                # The number of steps is not known, so each fills a share of what is left.
                progress(1 - 0.85 ** (step + done), f"Selecting feature {step + 1}")

            # Averaging scores, not errors, rounds as scikit-learn does, so ties break alike.
            scores = np.subtract(1, trials(chosen, tick), dtype=float, order="C")
            parts = zip(np.split(scores, stops, axis=1), weights, strict=True)
            means = np.stack([np.average(part, 1, weight) for part, weight in parts], 1).mean(1)
            column = int(np.flatnonzero(~chosen)[means.argmax()])
            chosen[column] = True
            yield column, 1 - float(means.max())


def _balance(labels: np.ndarray) -> np.ndarray:
    return 1 / np.bincount(labels)[labels]
