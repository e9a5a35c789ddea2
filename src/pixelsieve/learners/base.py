"""What a model needs of a classifier, and two classifiers that are built from others.

A column is one feature. Its values are bins: bytes from `features.quantisation`.
"""

import threading
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from pixelsieve.learners.neighbours import arbitrate

_JOBLIB = threading.Lock()  # held while an estimator that `uses_joblib` predicts
_MIDDLE_BIN = 128
_BINS_PER_UNIT = 32  # about the standard deviation of a column's bins


class PixelClassifier(Protocol):
    """A classifier that scores each pixel from that pixel's binned features alone."""

    @property
    def n_classes(self) -> int:
        """The number of classes."""

    def scores(self, bins: np.ndarray) -> np.ndarray:
        """Return (classes, height, width) scores for uint8 (features, height, width) values.

        The scores of every pixel have the same sum.
        """

    def check(self, n_columns: int) -> None:
        """Raise ValueError if the classifier is damaged, or does not fit `n_columns` features."""


@dataclass(frozen=True, eq=False)
class OneVsRest:
    """One binary pixel classifier for each class, on the features that ``support[class]`` marks."""

    parts: tuple[PixelClassifier, ...]
    support: np.ndarray

    @property
    def n_classes(self) -> int:
        return len(self.parts)

    def scores(self, bins: np.ndarray) -> np.ndarray:
        parts = zip(self.parts, self.support, strict=True)
        pairs = [part.scores(bins[is_used]) for part, is_used in parts]
        shares = np.stack([yes / np.add(no, yes, dtype=np.float32) for no, yes in pairs])
        return arbitrate(shares, np.zeros(0), np.ones(self.n_classes))

    def check(self, n_columns: int) -> None:
        if self.support.dtype != bool or self.support.shape != (self.n_classes, n_columns):
            raise ValueError("the classes' subsets have the wrong type or shape")
        for part, is_used in zip(self.parts, self.support, strict=True):
            if part.n_classes != 2:
                raise ValueError("a class's classifier is not binary")
            part.check(int(is_used.sum()))


def uses_joblib(estimator: Any) -> bool:
    """Tell whether a scikit-learn estimator uses joblib, by its having an ``n_jobs`` parameter.

    joblib swaps the warning filters of the whole process, so no two such estimators may run at
    once.
    """
    parameters = estimator.get_params() if hasattr(estimator, "get_params") else ()
    return any(name.endswith("n_jobs") for name in parameters)


def standardised(bins: np.ndarray) -> np.ndarray:
    """Turn uint8 (features, ...) values into a (pixels, features) table for scikit-learn.

    The values are float32, with a centre near 0 and a spread near 1, which suits any classifier.
    """
    return (bins.reshape(len(bins), -1).T.astype(np.float32) - _MIDDLE_BIN) / _BINS_PER_UNIT


@dataclass(frozen=True, eq=False)
class SklearnAdapter:
    """A user's scikit-learn classifier as a `PixelClassifier`.

    `estimator` was fitted on `standardised` bins, with class indices as its targets.
    """

    estimator: Any
    n_classes: int

    def scores(self, bins: np.ndarray) -> np.ndarray:
        table = standardised(bins)
        with _JOBLIB if uses_joblib(self.estimator) else nullcontext():
            if hasattr(self.estimator, "predict_proba"):
                shares = self.estimator.predict_proba(table).T
            else:
                shares = self.estimator.predict(table) == np.arange(self.n_classes)[:, None]
        return shares.astype(np.float32).reshape(self.n_classes, *bins.shape[1:])

    def check(self, n_columns: int) -> None:
        if self.estimator.n_features_in_ != n_columns:
            raise ValueError("the classifier was fitted on another number of features")
