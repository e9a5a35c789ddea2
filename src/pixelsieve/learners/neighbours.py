"""k-nearest neighbours for images: on all columns, or on a subset of them for each class."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pixelsieve.learners._knn_search import NeighbourSearch

_LEAST_CONFIDENCE = 1e-6  # so that a classifier with a confidence of 0 can still win a row


def arbitrate(shares: np.ndarray, confidence: np.ndarray, priors: np.ndarray) -> np.ndarray:
    """Combine the probabilities of one binary classifier for each class into class scores.

    `shares` and the result are (classes, ...), and the result sums to 1 over the classes. The
    scores are the probabilities, or the `priors` where all are 0. But if `confidence` has a number
    for each class, then wherever some classes are above one half, they score that number and the
    others 0.
    """
    per_class = (-1,) + (1,) * (shares.ndim - 1)
    scores = shares
    if len(confidence):
        claims = shares > 0.5
        weights = np.maximum(confidence.astype(shares.dtype), _LEAST_CONFIDENCE).reshape(per_class)
        scores = np.where(claims.any(axis=0), claims * weights, shares)
    total = sum(scores)  # unlike ndarray.sum, this adds in one order for every shape
    if not np.all(total):
        scores = np.where(total, scores, priors.astype(shares.dtype).reshape(per_class))
        total = sum(scores)
    return scores / total


@dataclass(frozen=True, eq=False)
class Neighbours:
    """A k-nearest-neighbour classifier for images of quantised features.

    Parameters
    ----------
    codes
        The quantised training rows: uint8, (rows, columns).
    labels
        Their class indices.
    support
        Boolean (classes, columns): each class has a binary vote on its own columns. If it has
        no rows, all classes share one vote on all columns.
    confidence
        For each class, the number with which `arbitrate` settles the binary votes.
    n_neighbors
        How many rows vote. Rows tied at the last distance share the votes that are left.
    n_classes
        The number of classes.
    """

    codes: np.ndarray
    labels: np.ndarray
    support: np.ndarray
    confidence: np.ndarray
    n_neighbors: int
    n_classes: int

    @classmethod
    def plain(
        cls, codes: np.ndarray, labels: np.ndarray, n_classes: int, n_neighbors: int = 3
    ) -> "Neighbours":
        """Make an ordinary k-nearest-neighbour classifier, in which all classes use all features.

        Parameters
        ----------
        codes, labels, n_classes, n_neighbors
            See the class.

        Returns
        -------
        Neighbours
            A classifier with one vote for all classes.
        """
        support = np.zeros((0, codes.shape[1]), bool)
        return cls(codes, labels, support, np.zeros(0), n_neighbors, n_classes)

    def check(self, n_columns: int) -> None:
        """Raise ValueError if the arrays are damaged, or do not fit `n_columns` features.

        Parameters
        ----------
        n_columns
            How many features the images will have.
        """
        codes = self.codes
        labels = self.labels
        support = self.support
        confidence = self.confidence
        if not (
            codes.dtype == np.uint8
            and labels.dtype.kind in "iu"
            and support.dtype == bool
            and confidence.dtype.kind == "f"
            and labels.ndim == 1
            and codes.shape == (len(labels), n_columns)
            and support.shape in [(0, n_columns), (self.n_classes, n_columns)]
            and confidence.shape in [(0,), (len(support),)]
        ):
            raise ValueError("the neighbours' arrays have the wrong types or shapes")
        if not len(labels) or labels.min() < 0 or labels.max() >= self.n_classes:
            raise ValueError("the neighbours' classes are out of range")
        numbers = [np.asarray(number) for number in (self.n_neighbors, self.n_classes)]
        if any(n.dtype.kind not in "iu" or n.ndim or n < 1 for n in numbers):
            raise ValueError("the number of neighbours or of classes is out of range")
        if not ((confidence >= 0) & (confidence <= 1)).all():
            raise ValueError("the classifiers' confidences are out of range")

    def scores(self, codes: np.ndarray) -> np.ndarray:
        """Score each class at each pixel.

        Parameters
        ----------
        codes
            The quantised features: uint8, (columns, height, width).

        Returns
        -------
        ndarray of float32, (classes, height, width)
            They sum to 1 over the classes.
        """
        if len(codes) != self.codes.shape[1]:
            raise ValueError(f"expected {self.codes.shape[1]} features, not {len(codes)}")
        pixels = codes.reshape(len(codes), -1)
        shape = (self.n_classes, *codes.shape[1:])
        if not len(self.support):
            _, search = self._searches[0]
            return search.shares(pixels).reshape(shape)
        shares = np.empty((self.n_classes, pixels.shape[1]), np.float32)
        for columns, search in self._searches:
            classes = (self.support == columns).all(axis=1)
            shares[classes] = search.shares(pixels[columns])[classes]
        sizes = np.bincount(self.labels.astype(np.int64), minlength=self.n_classes)
        return arbitrate(shares.reshape(shape), self.confidence, sizes)

    @cached_property
    def _searches(self) -> list[tuple[np.ndarray, NeighbourSearch]]:
        """A (feature mask, neighbour search) pair for each distinct feature subset of a class."""
        subsets = self.support if len(self.support) else np.ones((1, self.codes.shape[1]), bool)
        numbers = int(self.n_classes), int(self.n_neighbors)
        return [
            (is_used, NeighbourSearch(self.codes[:, is_used], self.labels, *numbers))
            for is_used in np.unique(subsets, axis=0)
        ]
