"""One column subset and one binary classifier for each class."""

from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import metrics
from sklearn.base import ClassifierMixin, clone
from sklearn.dummy import DummyClassifier
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from pixelsieve.errors import InputError
from pixelsieve.learners._knn_search import NeighbourSearch
from pixelsieve.learners._validation import (
    Estimator,
    Fold,
    check_choice,
    cut_folds,
    map_for,
    query_table,
    training_table,
)
from pixelsieve.learners.neighbours import Neighbours, arbitrate
from pixelsieve.learners.prism import PrismClassifier

_MEASURES: dict[str, Callable[[np.ndarray, np.ndarray], float]] = {
    "accuracy": metrics.accuracy_score,
    "precision": lambda truth, claims: metrics.precision_score(truth, claims, zero_division=0),
    "recall": lambda truth, claims: metrics.recall_score(truth, claims, zero_division=0),
    "f-measure": lambda truth, claims: metrics.f1_score(truth, claims, zero_division=0),
}


class MultiTaskClassifier(ClassifierMixin, Estimator):
    """Prism selection and one binary 3-NN for each class, as in Liu and Zhao (2018).

    A classifier claims a row if it gives its class a probability above one half, and the most
    confident claimant wins. If nobody claims a row, the highest probability wins, and if those
    are all 0, the most frequent class. Remaining ties go to the first class.

    Parameters
    ----------
    selector : estimator or array of bool, optional
        Something whose `fit` gives `class_support_`, or a ready (classes, features) support.
        Prism with pure rules by default.
    estimator : classifier, optional
        A binary classifier to use in place of nearest neighbours.
    n_neighbors : int
        The number of neighbours. Rows tied at the last distance share the votes that are left.
    confidence : {"instance", "accuracy", "precision", "recall", "f-measure"}
        The claimant's probability for that row, or a measure of the claimant on held-out rows.
    cv : int, splitter or iterable of index pairs
        The folds for those measures. The subsets are chosen once, on all rows.
    scale : bool
        Whether to scale each column to the range 0 to 1 before classifying.

    Attributes
    ----------
    class_support_ : ndarray of bool, (classes, features)
        The columns of each class.
    confidence_ : ndarray
        The measure of each classifier. Empty for "instance".

    References
    ----------
    .. [1] H. Liu and H. Zhao, "Multi-task feature selection for advancing performance of image
       segmentation", 2018.
    """

    def __init__(
        self,
        selector: Any = None,
        estimator: Any = None,
        *,
        n_neighbors: int = 3,
        confidence: str = "instance",
        cv: Any = 10,
        scale: bool = True,
    ) -> None:
        self.selector = selector
        self.estimator = estimator
        self.n_neighbors = n_neighbors
        self.confidence = confidence
        self.cv = cv
        self.scale = scale

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Choose the features of each class, and fit one binary classifier for each class.

        Parameters
        ----------
        X : array-like, (rows, features)
            The table.
        y : array-like, (rows,)
            The class of each row.
        groups : array-like, (rows,), optional
            The groups that `cv` keeps together.

        Returns
        -------
        self
            The fitted estimator.
        """
        check_choice("confidence", self.confidence, ("instance", *_MEASURES))
        check_scalar(self.n_neighbors, "n_neighbors", Integral, min_val=1)
        needs_folds = self.confidence != "instance"
        min_rows = 2 if needs_folds else 1
        table, self.classes_, self._labels = training_table(self, X, y, min_rows)
        self.class_support_ = self._select(X, self._labels)
        self._scaler = MinMaxScaler().set_output(transform="default").fit(table)
        self._table = self._scaled(table)
        labels = range(len(self.classes_))
        map_all = map_for(self.estimator)
        self.estimators_ = list(map_all(partial(self._learn, rows=slice(None)), labels))
        self.confidence_ = np.zeros(0)
        if needs_folds:
            folds = cut_folds(self.cv, table, self._labels, groups)
            self.confidence_ = np.array(list(map_all(partial(self._measure, folds=folds), labels)))
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return each class's score for each row, from the votes of the binary classifiers.

        Parameters
        ----------
        X : array-like, (rows, features)
            The table.

        Returns
        -------
        ndarray, (rows, classes)
            In the order of `classes_`. Each row sums to 1.
        """
        table = self._scaled(query_table(self, X))

        def probability(label: int) -> np.ndarray:
            return _probability(self.estimators_[label], table[:, self.class_support_[label]])

        shares = list(map_for(self.estimator)(probability, range(len(self.classes_))))
        return arbitrate(np.array(shares, float), self.confidence_, np.bincount(self._labels)).T

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the class with the highest score, for each row.

        Parameters
        ----------
        X : array-like, (rows, features)
            The table.

        Returns
        -------
        ndarray, (rows,)
            Entries of `classes_`.
        """
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]

    def to_neighbours(self) -> Neighbours:
        """Convert this classifier to `Neighbours`, which classifies images of binned features.

        Returns
        -------
        Neighbours
            It predicts indices into `classes_`.
        """
        check_is_fitted(self)
        if self.estimator is not None or self._table.dtype != np.uint8:
            raise InputError(
                "to_neighbours needs a classifier that was fitted on a uint8 table, with "
                "scale=False and estimator=None. Fit it again in that way."
            )
        arrays = (self._table, self._labels, self.class_support_, self.confidence_)
        return Neighbours(*arrays, self.n_neighbors, len(self.classes_))

    def _select(self, X: ArrayLike, labels: np.ndarray) -> np.ndarray:
        """Return a boolean (classes, features) array: the features that each class uses."""
        source = PrismClassifier() if self.selector is None else self.selector
        if isinstance(source, Estimator):
            source = clone(source).fit(X, labels).class_support_
        support = np.array(source, bool)
        shape = (len(self.classes_), self.n_features_in_)
        if support.shape != shape:
            raise InputError(f"selector has the shape {support.shape}. The table needs {shape}.")
        return support

    def _scaled(self, table: np.ndarray) -> np.ndarray:
        return self._scaler.transform(table.astype(float)) if self.scale else table.copy()

    def _learn(self, label: int, rows: np.ndarray | slice) -> Any:
        """Fit the binary classifier of one class against all others, on the samples `rows`."""
        table = self._table[:, self.class_support_[label]]
        positive = self._labels == label
        table = table[rows]
        positive = positive[rows]
        if self.estimator is None:
            return NeighbourSearch(table, positive, 2, self.n_neighbors)
        learnable = table.size and positive.any() and not positive.all()
        return (clone(self.estimator) if learnable else DummyClassifier()).fit(table, positive)

    def _measure(self, label: int, folds: list[Fold]) -> float:
        """Return the cross-validated accuracy, or other `confidence` measure, of one class."""
        table = self._table[:, self.class_support_[label]]
        shares = [_probability(self._learn(label, train), table[test]) for train, test in folds]
        truth = np.concatenate([self._labels[test] == label for _, test in folds])
        return _MEASURES[self.confidence](truth, np.concatenate(shares) > 0.5)


def _probability(binary: Any, table: np.ndarray) -> np.ndarray:
    """Return the probability that a binary classifier gives its class, for each row.

    A classifier without probabilities gives 0 or 1.
    """
    if isinstance(binary, NeighbourSearch):
        return binary.shares(table.T)[1]
    if hasattr(binary, "predict_proba"):
        return binary.predict_proba(table) @ binary.classes_
    return binary.predict(table)
