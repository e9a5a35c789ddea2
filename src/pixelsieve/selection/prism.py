"""Multi-task selection: each class keeps the columns that its Prism rules test."""

from typing import Self

from numpy.typing import ArrayLike

from pixelsieve.learners.prism import Prism
from pixelsieve.progress import Progress
from pixelsieve.selection.base import Selector


class PrismSelector(Selector, Prism):
    """Keeps for each class the features that its Prism rules test, as in Liu and Zhao (2018).

    `transform` keeps the columns that any class uses.

    Parameters
    ----------
    nominal, criterion, min_coverage, min_purity, max_features
        See `PrismClassifier`.

    Attributes
    ----------
    class_support_ : ndarray of bool, (classes, features)
        The columns of each class, in the order of `classes_`.

    References
    ----------
    .. [1] J. Cendrowska, "PRISM: an algorithm for inducing modular rules", International Journal of
       Man-Machine Studies 27(4), 1987.
    .. [2] H. Liu and H. Zhao, "Multi-task feature selection for advancing performance of image
       segmentation", 2018.

    Examples
    --------
    >>> X, y = [[0, 0, 7], [1, 0, 7], [0, 1, 7]], ["a", "b", "c"]
    >>> PrismSelector().fit(X, y).class_support_.astype(int).tolist()
    [[1, 1, 0], [1, 0, 0], [0, 1, 0]]
    """

    def fit(self, X: ArrayLike, y: ArrayLike, progress: Progress | None = None) -> Self:
        """Learn each class's rules, and keep the features that they test.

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
        super().fit(X, y, progress)
        self.support_ = self.class_support_.sum(axis=0) > 0
        return self
