"""The training table that selections and learners work on."""

import math
from dataclasses import dataclass, replace

import numpy as np

from pixelsieve.dataset.samples import Samples
from pixelsieve.features.base import Feature
from pixelsieve.features.intensity import Position

_LEAST_ROWS = 3  # so that a class can win a vote of three neighbours


@dataclass(frozen=True, eq=False)
class Table:
    """The training table: uint8 feature values (`bins`) as (features, rows), and the rows' pixels.

    Elsewhere a feature is called a *column* of the table, although it is a row of `bins`.
    """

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
        """For each feature, a rough measure of the time that it takes to compute for one pixel."""
        return np.array([feature.cost for feature in self.features])

    @property
    def positions(self) -> np.ndarray:
        """The indices of the features that are a pixel's coordinates."""
        return np.flatnonzero([isinstance(feature, Position) for feature in self.features])

    def rows(self, rows: np.ndarray) -> "Table":
        """Return a table with only these rows (labelled pixels)."""
        return Table(self.bins[:, rows], self.samples.subset(rows), self.features)

    def columns(self, columns: np.ndarray) -> "Table":
        """Return a table with only these features, given by their indices or by a boolean array."""
        return Table(
            self.bins[columns],
            self.samples,
            tuple(self.features[i] for i in np.arange(len(self.bins))[columns]),
        )

    def against_rest(self, label: int) -> "Table":
        """Return the table with two classes: 1 for the class index `label`, 0 for all others."""
        binary = (self.labels == label).astype(np.int64)
        return replace(self, samples=replace(self.samples, labels=binary))

    def drawn(self, size: int, seed: int) -> "Table":
        """Draw at most about `size` random rows. Classes keep their proportions, and a row each."""
        counts = np.ceil(np.bincount(self.labels) * size / len(self.labels))
        return self._sampled(counts, seed, repeat=False)

    def balanced(self, size: int, seed: int) -> "Table":
        """Draw about `size` random rows, equally many of each class. A small class repeats rows."""
        largest_class = max(np.bincount(self.labels).max(), _LEAST_ROWS)
        each = min(math.ceil(size / self.n_classes), largest_class)
        return self._sampled(np.full(self.n_classes, each), seed, repeat=True)

    def _sampled(self, counts: np.ndarray, seed: int, repeat: bool) -> "Table":
        """Draw `counts` rows of each class. With `repeat`, a class with too few repeats them."""
        order = np.random.default_rng(seed).permutation(len(self.labels))
        parts = [order[self.labels[order] == label] for label in range(self.n_classes)]
        sizes = counts if repeat else np.minimum(counts, [len(part) for part in parts])
        return self.rows(
            np.concatenate([np.resize(p, int(n)) for p, n in zip(parts, sizes, strict=True)])
        )
