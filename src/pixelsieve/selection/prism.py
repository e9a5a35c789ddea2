"""Multi-task selection: each class keeps the columns that its Prism rules test."""

from typing import Self

from numpy.typing import ArrayLike

from pixelsieve.learners.prism import Prism
from pixelsieve.progress import Progress
from pixelsieve.selection.base import Selector


class PrismSelector(Selector, Prism):
    """One subset of the columns for each class, as in Liu and Zhao (2018).

    It takes the arguments of `PrismClassifier`. `transform` keeps the columns that any class uses.

    Attributes
    ----------
    class_support_ : ndarray of bool, (classes, features)
        The columns of each class, in the order of `classes_`.

    Examples
    --------
    >>> X, y = [[0, 0, 7], [1, 0, 7], [0, 1, 7]], ["a", "b", "c"]
    >>> PrismSelector().fit(X, y).class_support_.astype(int).tolist()
    [[1, 1, 0], [1, 0, 0], [0, 1, 0]]
    """

    def fit(self, X: ArrayLike, y: ArrayLike, progress: Progress | None = None) -> Self:
        """Induce the rules, and note their columns."""
        super().fit(X, y, progress)
        self.support_ = self.class_support_.sum(axis=0) > 0
        return self
