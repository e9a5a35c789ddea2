"""What every estimator does first: check its arguments, encode the classes and cut folds."""

from collections.abc import Callable, Iterator
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GroupKFold, PredefinedSplit, StratifiedKFold, check_cv
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from pixelsieve._compiled.threads import thread_map
from pixelsieve.errors import InputError
from pixelsieve.learners.base import uses_joblib

Fold = tuple[np.ndarray, np.ndarray]
"""The indices of the training rows and of the held-out rows."""


class Estimator(BaseEstimator):
    """An estimator whose learnt attributes raise `NotFittedError` before `fit`."""

    def __getattr__(self, name: str) -> Any:
        """Raise the right error for a missing attribute: `NotFittedError` if `fit` would set it."""
        kind = type(self).__name__
        if _is_learnt(name) and not any(map(_is_learnt, vars(self))):
            raise NotFittedError(f"This {kind} has no {name} yet. Call fit first.")
        raise AttributeError(f"{kind!r} object has no attribute {name!r}")


def _is_learnt(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def training_table(
    estimator: BaseEstimator, X: ArrayLike, y: ArrayLike, min_rows: int = 1
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Check `X` and `y` for `fit`. Return the table, the sorted classes, and each row's class.

    A row's class is a uint32 index into the sorted classes.
    """
    table, target = validate_data(estimator, X, y, ensure_min_samples=min_rows)
    check_classification_targets(target)
    classes, labels = np.unique(target, return_inverse=True)
    return table, classes, labels.astype(np.uint32)


def query_table(estimator: BaseEstimator, X: ArrayLike) -> np.ndarray:
    """Check that an estimator is fitted and that `X` has its columns. Return `X` as an array."""
    check_is_fitted(estimator)
    return validate_data(estimator, X, reset=False)


def map_for(estimator: Any) -> Callable[..., Iterator[Any]]:
    """Return the `map` with which to call an estimator: on all cores, unless it uses joblib."""
    return map if uses_joblib(estimator) else thread_map


def by_column(table: np.ndarray) -> np.ndarray:
    """Return a (rows, columns) table as a float64 copy of the shape (columns, rows)."""
    return np.array(table.T, np.float64, order="C")


def sorted_rows(values: np.ndarray) -> np.ndarray:
    """Return the uint32 sample indices that sort each feature of a (features, samples) table."""
    return np.argsort(values, axis=1).astype(np.uint32, order="C")


def check_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    """Refuse an argument that is not one of `choices`."""
    if value not in choices:
        raise InputError(f"{name}={value!r} is unknown. Use one of: {', '.join(choices)}.")


def cut_folds(
    cv: Any, table: np.ndarray, labels: np.ndarray, groups: ArrayLike | None
) -> list[Fold]:
    """Return the indices of the training and the held-out samples of each cross-validation fold.

    `cv` is a number, a scikit-learn splitter, or pairs of indices. A number gives stratified folds,
    or folds of whole `groups` if there are any. It is lowered where the rows or the groups are too
    few. A fold with an empty side is dropped.
    """
    splitter = _splitter(int(cv), labels, groups) if isinstance(cv, Integral) else check_cv(cv)
    rows = np.arange(len(labels), dtype=np.uint32)
    pairs = splitter.split(table, labels, groups)
    folds = [(rows[train], rows[test]) for train, test in pairs if len(train) and len(test)]
    if not folds:
        raise InputError("cv gives no fold that has both training rows and held-out rows.")
    return folds


def _splitter(count: int, labels: np.ndarray, groups: ArrayLike | None) -> Any:
    """Return a scikit-learn splitter for up to `count` folds, also for very small classes."""
    if count < 2:
        raise InputError(f"cv={count} is too few folds. Use 2 or more.")
    if groups is not None:
        return GroupKFold(max(2, min(count, len(np.unique(groups)))))
    if np.bincount(labels).min() >= count:
        return StratifiedKFold(count)
    ranks = np.argsort(np.argsort(labels, kind="stable"))  # deal the rows out, class after class
    return PredefinedSplit(ranks % count)
