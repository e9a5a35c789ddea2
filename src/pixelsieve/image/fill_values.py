"""Huge values that stand for "no measurement", although the file does not declare them."""

import sys
from typing import NamedTuple

import numpy as np

SENTINELS = (-9_999, -32_767, -32_768, -99_999, -999_999, 1 - 2**31, -(2**31))
"""The usual marks. None is positive: 9999, 32767 and 65535 may be saturated pixels."""


class FillValues(NamedTuple):
    """Which values of one channel are fill. The rule looks at one pixel at a time.

    Parameters
    ----------
    below
        Any lower value is fill.
    above
        Any higher floating-point value is fill. Integers never are, as they may be saturated.
    sentinels_below
        Those of `SENTINELS` that are lower are fill.
    """

    below: float
    above: float
    sentinels_below: float

    @classmethod
    def of(cls, sample: np.ndarray) -> "FillValues":
        """Fit the rule to a sample of a channel's values, which may itself hold fill."""
        values = np.unique(sample[np.isfinite(sample)])
        ordinary = values[~np.isin(values, SENTINELS) & (np.abs(values) < 1e20)]
        values = ordinary if len(ordinary) > 1 else values
        if not len(values):
            return cls._around(0.0, 0.0)
        ends = min(3, max(len(values) - 2, 0) // 2)  # fill takes only a few distinct values
        if (fill := cls._around(values[ends], values[-1 - ends]).where(values)) is not None:
            values = values[~fill]
        return cls._around(values[0], values[-1])

    @classmethod
    def _around(cls, low: float, high: float) -> "FillValues":
        """Limits for real values from `low` to `high`, which no change of exposure reaches."""
        size = min(float(max(abs(low), abs(high))), sys.float_info.max / 1e7)
        lowest = max(min(float(low), 0.0), -size)
        return cls(-max(1e3 * size, 998.0), max(1e6 * size, 2.0**24), 4 * lowest)

    @property
    def _sentinels(self) -> list[int]:
        return [value for value in SENTINELS if value < self.sentinels_below]

    def spares(self, low: float, high: float) -> bool:
        """Whether all values from `low` to `high` are real. False if either is NaN."""
        return max([self.below, *self._sentinels]) < low and high <= self.above

    def where(self, values: np.ndarray) -> np.ndarray | None:
        """Return a boolean array of the fill among `values`, or None if there is none."""
        if values.dtype.kind not in "if":
            return None
        fill = (values < np.float64(self.below)) | np.isin(values, self._sentinels)
        if values.dtype.kind == "f":
            fill |= values > np.float64(self.above)
        return fill if fill.any() else None
