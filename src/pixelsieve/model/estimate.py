"""How good a model is, as far as held-out labels can tell."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Estimate:
    """A model's accuracy on labelled pixels that neither the selection nor the learner saw.

    Parameters
    ----------
    classes
        The class ids.
    confusion
        Weighted pixel counts: a row for each painted class, and a column for each predicted one.
        The row of a class that could not be held out (one stroke, or one image) is all zeros.
    basis
        What was held out: "images", "strokes" or "blocks".
    folds
        The number of folds of the cross-validation.
    calibrated
        The balanced accuracy that fits like this one had on the whole painted image, in simulated
        work. None where only the held-out recall is known, as with images or blocks held out.
    interval
        The range, from 0 to 1, in which the true accuracy lay in about 85% of such work. None if
        the accuracy is unknown, or the model is from release 0.1.0.
    """

    classes: tuple[int, ...]
    confusion: tuple[tuple[int, ...], ...]
    basis: str
    folds: int
    calibrated: float | None = None
    interval: tuple[float, float] | None = None

    @property
    def recall(self) -> dict[int, float | None]:
        """For each class id, the share of its pixels that were found; None if unknown."""
        return self._shares(np.sum(self.confusion, axis=1))

    @property
    def precision(self) -> dict[int, float | None]:
        """For each class id, the share of the pixels given to it that were painted as it."""
        return self._shares(np.sum(self.confusion, axis=0) * np.any(self.confusion, axis=1))

    @property
    def accuracy(self) -> float | None:
        """The balanced accuracy from 0 to 1: `calibrated`, or else the mean held-out recall.

        It is None unless two classes could be held out.
        """
        if self.calibrated is not None:
            return self.calibrated
        known = [recall for recall in self.recall.values() if recall is not None]
        return float(np.mean(known)) if len(known) >= 2 else None

    @property
    def summary(self) -> str:
        """One sentence that gives the accuracy's range, what it covers, and what it rests on."""
        if self.accuracy is None:
            return "Accuracy unknown: paint two or more separate strokes for each class."
        unknown = sum(recall is None for recall in self.recall.values())
        parts = "painted areas" if self.basis == "blocks" else self.basis
        test = f"tested on {parts} that were left out of training"
        if unknown:
            test += f", without {unknown} of the classes, which had too few {parts}"
        if self.interval is None:
            return f"Balanced accuracy {self.accuracy:.0%}, {test}."
        low, high = self.interval
        return f"Balanced accuracy {low:.0%} to {high:.0%} on {self.scope}, {test}."

    @property
    def scope(self) -> str:
        """The images that the accuracy applies to: "images like these" or "this image"."""
        return "images like these" if self.basis == "images" else "this image"

    def for_classes(self, classes: list[int]) -> "Estimate":
        """Return this estimate if the class ids are unchanged, and else one of unknown accuracy."""
        if tuple(classes) == self.classes:
            return self
        return Estimate(tuple(classes), ((0,) * len(classes),) * len(classes), self.basis, 0)

    def _shares(self, totals: np.ndarray) -> dict[int, float | None]:
        """Divide each class's correct pixels by its entry in `totals`. A total of 0 gives None."""
        rows = zip(self.classes, np.diag(self.confusion), totals, strict=True)
        return {label: float(hits / total) if total else None for label, hits, total in rows}


def confusion(
    truth: np.ndarray, predicted: np.ndarray, classes: int, weights: np.ndarray | None = None
) -> np.ndarray:
    """Count a (classes, classes) confusion matrix from true and predicted class indices."""
    return np.bincount(truth * classes + predicted, weights, classes**2).reshape(classes, classes)
