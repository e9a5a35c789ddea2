"""The training table that selections and learners work on."""

from dataclasses import dataclass, replace

import numpy as np

from pixelsieve.dataset.samples import Samples
from pixelsieve.features.base import Feature
from pixelsieve.features.intensity import Position

_LEAST_ROWS = 3  # so that a class can win a vote of three neighbours


@dataclass(frozen=True, eq=False)
class Table:
    """Binned feature values as (features, rows), with each row's origin."""

    bins: np.ndarray
    samples: Samples
    features: tuple[Feature, ...]

    @property
    def labels(self) -> np.ndarray:
        """Each row's class index. Every class has at least one row."""
        return self.samples.labels

    @property
    def n_classes(self) -> int:
        """The number of classes."""
        return int(self.labels.max()) + 1

    @property
    def costs(self) -> np.ndarray:
        """Each feature's rough work per pixel."""
        return np.array([feature.cost for feature in self.features])

    @property
    def positions(self) -> np.ndarray:
        """The columns that hold a pixel's place."""
        return np.flatnonzero([isinstance(feature, Position) for feature in self.features])

    def rows(self, rows: np.ndarray) -> "Table":
        """Some of the rows."""
        return Table(self.bins[:, rows], self.samples.subset(rows), self.features)

    def columns(self, columns: np.ndarray) -> "Table":
        """Some of the features."""
        return Table(
            self.bins[columns],
            self.samples,
            tuple(self.features[i] for i in np.arange(len(self.bins))[columns]),
        )

    def against_rest(self, label: int) -> "Table":
        """The table in which one class is 1 and all others are 0."""
        binary = (self.labels == label).astype(np.int64)
        return replace(self, samples=replace(self.samples, labels=binary))

    def drawn(self, size: int, seed: int) -> "Table":
        """About `size` rows at most, in the classes' own proportions, and none left out."""
        return self._sampled(
            np.ceil(np.bincount(self.labels) * size / len(self.labels)), seed, False
        )

    def balanced(self, size: int, seed: int) -> "Table":
        """About `size` rows, the same number of each class. Those of a small class are repeated."""
        each = min(-(-size // self.n_classes), max(np.bincount(self.labels).max(), _LEAST_ROWS))
        return self._sampled(np.full(self.n_classes, each), seed, True)

    def _sampled(self, counts: np.ndarray, seed: int, repeat: bool) -> "Table":
        order = np.random.default_rng(seed).permutation(len(self.labels))
        parts = [order[self.labels[order] == label] for label in range(self.n_classes)]
        sizes = counts if repeat else np.minimum(counts, [len(part) for part in parts])
        return self.rows(
            np.concatenate([np.resize(p, int(n)) for p, n in zip(parts, sizes, strict=True)])
        )
