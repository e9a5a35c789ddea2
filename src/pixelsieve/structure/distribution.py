"""Lengths with weights: their percentiles and their histogram."""

import math
from dataclasses import dataclass

import numpy as np

PERCENTILES = (10, 50, 90)


@dataclass(frozen=True, eq=False)
class Distribution:
    """Some `values`, each of which counts as much as its entry in `weights`.

    Examples
    --------
    >>> Distribution(np.array([1.0, 2.0, 3.0]), np.array([1, 1, 8])).percentiles
    {'d10': 1.0, 'd50': 3.0, 'd90': 3.0}
    """

    values: np.ndarray
    weights: np.ndarray

    def percentile(self, percent: float) -> float:
        """Return the least value at which so many percent are reached, or NaN without values."""
        if not self.values.size:
            return math.nan
        return float(
            np.percentile(self.values, percent, method="inverted_cdf", weights=self.weights)
        )

    @property
    def percentiles(self) -> dict[str, float]:
        """D10, D50 and D90, as ``d10`` and so on."""
        return {f"d{percent}": self.percentile(percent) for percent in PERCENTILES}
