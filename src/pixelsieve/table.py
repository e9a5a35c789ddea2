"""The training table that selections and learners work on."""

from dataclasses import dataclass, replace

import numpy as np

from pixelsieve.samples import Samples


@dataclass(frozen=True, eq=False)
class Table:
    """Binned feature values as (features, rows), each row's origin and each feature's cost."""

    codes: np.ndarray
    samples: Samples
    costs: np.ndarray

    @property
    def labels(self) -> np.ndarray:
        """Each row's class index. Every class has at least one row."""
        return self.samples.labels

    @property
    def n_classes(self) -> int:
        """The number of classes."""
        return int(self.labels.max()) + 1

    def rows(self, rows: np.ndarray) -> "Table":
        """Some of the rows."""
        return Table(self.codes[:, rows], self.samples.subset(rows), self.costs)

    def columns(self, columns: np.ndarray) -> "Table":
        """Some of the features."""
        return Table(self.codes[columns], self.samples, self.costs[columns])

    def against_rest(self, label: int) -> "Table":
        """The table in which one class is 1 and all others are 0."""
        binary = (self.labels == label).astype(np.int64)
        return replace(self, samples=replace(self.samples, labels=binary))

    def drawn(self, size: int, seed: int) -> "Table":
        """About `size` rows at most, in the classes' own proportions, with every class among them."""
        return self._sampled(
            np.ceil(np.bincount(self.labels) * size / len(self.labels)), seed, False
        )

    def balanced(self, size: int, seed: int) -> "Table":
        """About `size` rows, the same number of each class. Those of a small class are repeated."""
        each = min(-(-size // self.n_classes), np.bincount(self.labels).max())
        return self._sampled(np.full(self.n_classes, each), seed, True)

    def _sampled(self, counts: np.ndarray, seed: int, repeat: bool) -> "Table":
        order = np.random.default_rng(seed).permutation(len(self.labels))
        parts = [order[self.labels[order] == label] for label in range(self.n_classes)]
        sizes = counts if repeat else np.minimum(counts, [len(part) for part in parts])
        return self.rows(
            np.concatenate([np.resize(p, int(n)) for p, n in zip(parts, sizes, strict=True)])
        )
