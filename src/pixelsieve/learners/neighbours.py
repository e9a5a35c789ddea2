"""The compact form of k-nearest neighbours, plain or with one column subset for each class."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pixelsieve._compiled.simd import LANES
from pixelsieve.learners._kd_tree import NeighbourSearch

_SIDE = math.isqrt(LANES)
_LEAST_CONFIDENCE = 1e-6


def arbitrate(shares: np.ndarray, confidence: np.ndarray, priors: np.ndarray) -> np.ndarray:
    """From the binary classifiers' probabilities, (classes, ...), to scores that sum to 1.

    A classifier claims a row with a probability above one half. If `confidence` has a number for
    each classifier, the claimants are scored by that. If it is empty, or nobody claims the row,
    the probabilities are the scores. Where those are all 0, the `priors` are.
    """
    per_class = (-1,) + (1,) * (shares.ndim - 1)
    scores = shares
    if len(confidence):
        claims = shares > 0.5
        weights = np.maximum(confidence.astype(shares.dtype), _LEAST_CONFIDENCE).reshape(per_class)
        scores = np.where(claims.any(axis=0), claims * weights, shares)
    scores = np.where(scores.any(axis=0), scores, priors.astype(shares.dtype).reshape(per_class))
    return scores / sum(scores)  # unlike ndarray.sum, this adds in one order for every shape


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
        """Multi-class k-nearest neighbours on all columns.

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
        """Raise ValueError unless the kernel can follow every index safely.

        Parameters
        ----------
        n_columns
            How many features the images will have.
        """
        codes, labels, support, confidence = self.codes, self.labels, self.support, self.confidence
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
        packets = _to_packets(codes)
        if not len(self.support):
            return _from_packets(self._searches[0].packet_shares(packets), *codes.shape[1:])
        tasks = zip(self._searches, self.support, strict=True)
        shares = np.stack([task.packet_shares(packets[:, own])[:, 1] for task, own in tasks], 1)
        sizes = np.bincount(self.labels.astype(np.int64), minlength=self.n_classes)
        return arbitrate(_from_packets(shares, *codes.shape[1:]), self.confidence, sizes)

    @cached_property
    def _searches(self) -> list[NeighbourSearch]:
        k = int(self.n_neighbors)
        if not len(self.support):
            return [NeighbourSearch(self.codes, self.labels, int(self.n_classes), k)]
        return [
            NeighbourSearch(self.codes[:, own], self.labels == label, 2, k)
            for label, own in enumerate(self.support)
        ]


def _to_packets(planes: np.ndarray) -> np.ndarray:
    """From (planes, height, width) to (squares of pixels, planes, LANES)."""
    count, height, width = planes.shape
    whole = np.pad(planes, [(0, 0), (0, -height % _SIDE), (0, -width % _SIDE)], "edge")
    down, across = whole.shape[1] // _SIDE, whole.shape[2] // _SIDE
    squares = whole.reshape(count, down, _SIDE, across, _SIDE).transpose(1, 3, 0, 2, 4)
    return squares.reshape(down * across, count, LANES)


def _from_packets(packets: np.ndarray, height: int, width: int) -> np.ndarray:
    count, down, across = packets.shape[1], -(-height // _SIDE), -(-width // _SIDE)
    squares = packets.reshape(down, across, count, _SIDE, _SIDE).transpose(2, 0, 3, 1, 4)
    whole = squares.reshape(count, down * _SIDE, across * _SIDE)
    return np.ascontiguousarray(whole[:, :height, :width])
