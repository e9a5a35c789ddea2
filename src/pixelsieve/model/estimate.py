"""How good a model is, as far as held-out labels can tell."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Estimate:
    """Results on labelled pixels that neither the selection nor the learner had seen.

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
        How many times.
    """

    classes: tuple[int, ...]
    confusion: tuple[tuple[int, ...], ...]
    basis: str
    folds: int

    @property
    def recall(self) -> dict[int, float | None]:
        """For each class id, the share of its pixels that were found; None if unknown."""
        return self._shares(np.sum(self.confusion, axis=1))

    @property
    def precision(self) -> dict[int, float | None]:
        """For each class id, the share of the painted pixels given to it that were its own."""
        return self._shares(np.sum(self.confusion, axis=0) * np.any(self.confusion, axis=1))

    @property
    def accuracy(self) -> float | None:
        """The mean recall of the classes whose recall is known; None unless there are two."""
        known = [recall for recall in self.recall.values() if recall is not None]
        return float(np.mean(known)) if len(known) >= 2 else None

    @property
    def summary(self) -> str:
        """One sentence that gives the accuracy and what it was measured on."""
        if self.accuracy is None:
            return "Accuracy unknown: paint two or more separate strokes for each class."
        unknown = sum(recall is None for recall in self.recall.values())
        without = f", without {unknown} of the classes, which could not be held out"
        return (
            f"Balanced accuracy {self.accuracy:.0%} on held-out {self.basis} ({self.folds} folds)"
            f"{without if unknown else ''}."
        )

    def for_classes(self, classes: list[int]) -> "Estimate":
        """The estimate of a model with these class ids: unknown unless they are the same."""
        if tuple(classes) == self.classes:
            return self
        return Estimate(tuple(classes), ((0,) * len(classes),) * len(classes), self.basis, 0)

    def _shares(self, totals: np.ndarray) -> dict[int, float | None]:
        rows = zip(self.classes, np.diag(self.confusion), totals, strict=True)
        return {label: float(hits / total) if total else None for label, hits, total in rows}


def confusion(
    truth: np.ndarray, predicted: np.ndarray, classes: int, weights: np.ndarray | None = None
) -> np.ndarray:
    """Count pairs of class indices."""
    return np.bincount(truth * classes + predicted, weights, classes**2).reshape(classes, classes)
