"""Correlation-based feature subset selection, the single-task baseline."""

import heapq
from collections.abc import Callable
from functools import cache
from numbers import Integral
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar

from pixelsieve.learners._validation import training_table
from pixelsieve.progress import Progress, silent
from pixelsieve.selection.base import Selector
from pixelsieve.selection.discretise import discretise, symmetrical_uncertainty

_IMPROVEMENT = 1e-5  # a smaller rise of the merit does not count
_PROGRESS_LEFT = 0.97  # the search's length is unknown, so each column leaves this share to do

Redundancy = Callable[[int], np.ndarray]
"""A function that returns the correlation of one column with every column."""


class CFSSelector(Selector):
    """Hall's CFS: selects features that correlate with the class, and little with each other.

    Columns are discretised by minimum description length, and correlation is symmetrical
    uncertainty. A best-first search looks for the subset with the highest merit: the sum of its
    correlations with the class, over the root of the sum of its own correlation matrix. If no
    column tells anything about the class, the first is kept.

    Parameters
    ----------
    patience : int
        Stop after this many expansions in a row that find no better subset.
    locally_predictive : bool
        Afterwards add, best first, each column that correlates more with the class than with any
        column kept. Such a column may matter to a few rows only.

    Attributes
    ----------
    merit_ : float
        The merit of the subset that the search found.
    relevance_ : ndarray
        Each column's correlation with the class.

    References
    ----------
    .. [1] M. A. Hall, "Correlation-based feature selection for machine learning", PhD thesis,
       University of Waikato, 1999.
    .. [2] U. Fayyad and K. Irani, "Multi-interval discretization of continuous-valued attributes
       for classification learning", IJCAI, 1993.

    Examples
    --------
    >>> a, b, noise = np.random.default_rng(0).normal(size=(3, 400))
    >>> CFSSelector().fit(np.c_[a, a, noise, b], 2 * (a > 0) + (b > 0)).get_support(indices=True)
    array([0, 3])
    """

    def __init__(self, *, patience: int = 5, locally_predictive: bool = True) -> None:
        self.patience = patience
        self.locally_predictive = locally_predictive

    def fit(self, X: ArrayLike, y: ArrayLike, progress: Progress | None = None) -> Self:
        """Search for the features that correlate most with the class and least with each other.

        Parameters
        ----------
        X : array-like, (rows, features)
            The table.
        y : array-like, (rows,)
            The class of each row.
        progress
            Called with the share that is done, and a message.

        Returns
        -------
        self
            The fitted estimator.
        """
        check_scalar(self.patience, "patience", Integral, min_val=1)
        table, _, labels = training_table(self, X, y)
        report = progress or silent
        bins = discretise(table, labels)
        self.relevance_ = symmetrical_uncertainty(bins, labels)
        useful = np.flatnonzero(bins.any(axis=1))
        bins = bins[useful]
        relevance = self.relevance_[useful]

        @cache
        def redundancy(column: int) -> np.ndarray:
            report(1 - _PROGRESS_LEFT ** redundancy.cache_info().currsize, "Selecting features")
            return symmetrical_uncertainty(bins, bins[column])

        subset, self.merit_ = _best_first(relevance, redundancy, self.patience)
        if self.locally_predictive:
            subset = _add_locally_predictive(subset, relevance, redundancy)
        self.support_ = np.isin(np.arange(table.shape[1]), useful[subset] if subset else 0)
        report(1.0, "Selecting features")
        return self


def _merits(subset: list[int], relevance: np.ndarray, redundancy: Redundancy) -> np.ndarray:
    """Score the feature `subset` with each feature added in turn, or -inf if it is in already.

    The score, CFS's merit, rises with `relevance` to the class, and falls with `redundancy`.
    """
    overlap = sum((redundancy(column) for column in subset), np.zeros(len(relevance)))
    with_class = relevance[subset].sum() + relevance
    with_each_other = overlap[subset].sum() + 2 * overlap + 1
    merits = with_class / np.sqrt(with_each_other)
    merits[subset] = -np.inf
    return merits


def _best_first(
    relevance: np.ndarray, redundancy: Redundancy, patience: int
) -> tuple[list[int], float]:
    """Search for the feature subset with the highest CFS score (merit). Return it and its score.

    Each step takes the best subset not yet taken, and tries it with each further feature. The
    search ends after `patience` steps without a better subset.
    """
    waiting: list[tuple[float, tuple[int, ...]]] = [(0.0, ())]
    seen: set[tuple[int, ...]] = set()
    best = []
    best_merit = 0.0
    stale = 0
    while waiting and stale < patience:
        subset = list(heapq.heappop(waiting)[1])
        merits = _merits(subset, relevance, redundancy)
        stale += 1
        # The search is short, so only a subset's best few children are queued.
        ranked = np.argsort(-merits, kind="stable")[: len(merits) - len(subset)]
        for column in ranked[: patience * (len(subset) + 2)].tolist():
            child = tuple(sorted([*subset, column]))
            if child not in seen:
                seen.add(child)
                heapq.heappush(waiting, (-merits[column], child))
                if merits[column] > best_merit + _IMPROVEMENT:
                    best = list(child)
                    best_merit = float(merits[column])
                    stale = 0
    return best, best_merit


def _add_locally_predictive(
    subset: list[int], relevance: np.ndarray, redundancy: Redundancy
) -> list[int]:
    """Return `subset` plus each feature that correlates more with the class than with any kept."""
    kept = list(subset)
    for column in np.argsort(-relevance, kind="stable").tolist():
        if all(redundancy(other)[column] < relevance[column] for other in kept):
            kept.append(column)
    return kept
