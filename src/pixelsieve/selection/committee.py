"""A committee of small forward wrappers, each on a random part of the columns and rows."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state, check_scalar

from pixelsieve.learners._validation import training_table
from pixelsieve.progress import Progress, silent
from pixelsieve.selection._committee_search import select_columns
from pixelsieve.selection.base import Selector


class CommitteeSelector(Selector):
    """Keeps the features that any of several small forward selections (wrappers) picks.

    One wrapper on a few strokes finds a subset that fits those strokes by luck. Here each member
    sees a random part of the columns and a balanced sample of the rows, so the union is varied and
    robust. A member adds the column that most lowers the Brier score of a distance-weighted
    neighbour vote. A row votes on its own group only if its class has no other group.

    Parameters
    ----------
    n_members : int
        The number of wrappers.
    max_features : int
        The most columns to keep. Those that lowered the members' scores most come first.
    n_rows : int
        About how many rows each member classifies, and how many others vote on them.
    costs : array of float, optional
        For each column, the fraction by which its score is worsened, so that the cheaper of two
        equally good columns wins.
    handicaps : array of float, optional
        For each column, an amount that is added to its score. It decides among perfect columns.
    random_state : int, RandomState or None
        Seeds the members' columns and rows.

    Attributes
    ----------
    order_ : ndarray of int
        The kept columns, best first.
    errors_ : list of ndarray
        Each member's Brier score after each of its picks.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(300, 8))
    >>> int(CommitteeSelector().fit(X, X[:, 3] > 0).order_[0])
    3
    """

    def __init__(
        self,
        n_members: int = 6,
        *,
        max_features: int = 32,
        n_rows: int = 384,
        costs: ArrayLike | None = None,
        handicaps: ArrayLike | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_members = n_members
        self.max_features = max_features
        self.n_rows = n_rows
        self.costs = costs
        self.handicaps = handicaps
        self.random_state = random_state

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Run each of the committee's forward selections, and rank the features that they pick.

        Parameters
        ----------
        X : array-like, (rows, features)
            The table.
        y : array-like, (rows,)
            The class of each row.
        groups : array-like, (rows,) or (rows, groupings), optional
            Each row's group, such as its stroke. The members use several groupings in turn.
        progress
            Called with the share that is done, and a message.

        Returns
        -------
        self
            The fitted estimator.
        """
        for name in ("n_members", "max_features", "n_rows"):
            check_scalar(getattr(self, name), name, Integral, min_val=1)
        table, self.classes_, labels = training_table(self, X, y)
        rows, count = table.shape
        if groups is None:
            groups = np.arange(rows)
        groupings = np.reshape(groups, (rows, -1)).T
        costs = np.zeros(count) if self.costs is None else self.costs
        handicaps = np.zeros(count) if self.handicaps is None else self.handicaps
        penalties = np.array([costs, handicaps])
        random = check_random_state(self.random_state)
        sizes = self.n_members, self.n_rows
        order, self.errors_ = select_columns(
            table.T, labels, groupings, penalties, *sizes, random, progress or silent
        )
        self.order_ = order[: self.max_features]
        self.support_ = np.isin(np.arange(count), self.order_)
        return self
