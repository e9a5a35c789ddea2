"""What a model needs of a classifier, and the forms that are built from other classifiers."""

import threading
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from pixelsieve.learners.neighbours import arbitrate

_JOBLIB = threading.Lock()


class PixelClassifier(Protocol):
    """Scores each pixel by its own quantised features alone."""

    @property
    def n_classes(self) -> int:
        """The number of classes."""

    def scores(self, bins: np.ndarray) -> np.ndarray:
        """From uint8 (columns, height, width) to (classes, height, width), with a constant sum."""

    def check(self, n_columns: int) -> None:
        """Raise ValueError unless it is safe to run on so many columns."""


@dataclass(frozen=True, eq=False)
class OneVsRest:
    """One binary classifier for each class, on the columns in that class's row of `support`."""

    parts: tuple[PixelClassifier, ...]
    support: np.ndarray

    @property
    def n_classes(self) -> int:
        return len(self.parts)

    def scores(self, bins: np.ndarray) -> np.ndarray:
        pairs = [part.scores(bins[own]) for part, own in zip(self.parts, self.support, strict=True)]
        shares = np.stack([yes / np.add(no, yes, dtype=np.float32) for no, yes in pairs])
        return arbitrate(shares, np.zeros(0), np.ones(self.n_classes))

    def check(self, n_columns: int) -> None:
        if self.support.dtype != bool or self.support.shape != (self.n_classes, n_columns):
            raise ValueError("the classes' subsets have the wrong type or shape")
        for part, own in zip(self.parts, self.support, strict=True):
            if part.n_classes != 2:
                raise ValueError("a class's classifier is not binary")
            part.check(int(own.sum()))


def uses_joblib(estimator: Any) -> bool:
    """Such an estimator swaps the process's warning filters, so no two may run side by side."""
    parameters = estimator.get_params() if hasattr(estimator, "get_params") else ()
    return any(name.endswith("n_jobs") for name in parameters)


def standardised(bins: np.ndarray) -> np.ndarray:
    """Bins as (rows, columns) around 0 with a spread near 1, which suits any classifier."""
    return (bins.reshape(len(bins), -1).T.astype(np.float32) - 128) / 32


@dataclass(frozen=True, eq=False)
class SklearnAdapter:
    """A user's own scikit-learn classifier, fitted on `standardised` bins and class indices."""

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
