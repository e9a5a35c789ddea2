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
    """The training table: uint8 feature values (`bins`) as (features, pixels), and those pixels.

    Elsewhere a training pixel is called a *row*, and a feature a *column*.
    """

    bins: np.ndarray
    samples: Samples
    features: tuple[Feature, ...]

    @property
    def labels(self) -> np.ndarray:
        """Each training pixel's class index. Every class has at least one pixel."""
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
        """Return a table with only the training pixels `rows`."""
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
        """Subsample about `size` training pixels, in the classes' proportions and one at least."""
        counts = np.ceil(np.bincount(self.labels) * size / len(self.labels))
        return self._sampled(counts, seed, repeat=False)

    def balanced(self, size: int, seed: int) -> "Table":
        """Sample about `size` training pixels, equally many per class. A small class repeats."""
        largest_class = max(np.bincount(self.labels).max(), _LEAST_ROWS)
        each = min(math.ceil(size / self.n_classes), largest_class)
        return self._sampled(np.full(self.n_classes, each), seed, repeat=True)

    def _sampled(self, counts: np.ndarray, seed: int, repeat: bool) -> "Table":
        """Sample `counts` training pixels per class. With `repeat`, a small class repeats some."""
        order = np.random.default_rng(seed).permutation(len(self.labels))
        parts = [order[self.labels[order] == label] for label in range(self.n_classes)]
        sizes = counts if repeat else np.minimum(counts, [len(part) for part in parts])
        return self.rows(
            np.concatenate([np.resize(p, int(n)) for p, n in zip(parts, sizes, strict=True)])
        )
