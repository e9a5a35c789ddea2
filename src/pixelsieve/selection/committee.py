"""A committee of small forward wrappers, each on a random part of the columns and rows."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state, check_scalar

from pixelsieve.learners._validation import training_table
from pixelsieve.progress import Progress, silent
from pixelsieve.selection._committee_search import consult
from pixelsieve.selection.base import Selector


class CommitteeSelector(Selector):
    """Keeps the columns that any of several small wrappers picks.

    One wrapper on a few strokes finds a subset that fits those strokes by luck. Here each member
    sees a random part of the columns and a balanced sample of the rows, so the union is varied and
    sturdy. A member adds the column that most lowers the Brier score of a distance-weighted
    neighbour vote, in which a row votes on its own group only if its class has no other.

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
        """Run the members. `groups` has a number for each row, or several to use in turn."""
        for name in ("n_members", "max_features", "n_rows"):
            check_scalar(getattr(self, name), name, Integral, min_val=1)
        table, self.classes_, labels = training_table(self, X, y)
        rows, count = table.shape
        groupings = np.reshape(np.arange(rows) if groups is None else groups, (rows, -1)).T
        penalties = np.array(
            [np.zeros(count) if p is None else p for p in (self.costs, self.handicaps)]
        )
        random, sizes = check_random_state(self.random_state), (self.n_members, self.n_rows)
        order, self.errors_ = consult(
            table.T, labels, groupings, penalties, *sizes, random, progress or silent
        )
        self.order_ = order[: self.max_features]
        self.support_ = np.isin(np.arange(count), self.order_)
        return self
