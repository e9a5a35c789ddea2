"""`Distribution`: weighted values, such as diameters, and their percentiles."""

import math
from dataclasses import dataclass

import numpy as np

PERCENTILES = (10, 50, 90)


@dataclass(frozen=True, eq=False)
class Distribution:
    """A weighted sample: each of the `values` counts as much as its entry in `weights`.

    Examples
    --------
    >>> Distribution(np.array([1.0, 2.0, 3.0]), np.array([1, 1, 8])).percentiles
    {'d10': 1.0, 'd50': 3.0, 'd90': 3.0}
    """

    values: np.ndarray
    weights: np.ndarray

    def percentile(self, percent: float) -> float:
        """Return the least value up to which `percent` of the weight lies, or NaN if empty."""
        if not self.values.size:
            return math.nan
        return float(
            np.percentile(self.values, percent, method="inverted_cdf", weights=self.weights)
        )

    @property
    def percentiles(self) -> dict[str, float]:
        """The 10th, 50th and 90th weighted percentile, under ``d10``, ``d50`` and ``d90``."""
        return {f"d{percent}": self.percentile(percent) for percent in PERCENTILES}
