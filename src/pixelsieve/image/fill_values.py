"""Fill: extreme values, such as -9999, that mean "no measurement" but are not declared so."""

import sys
from typing import NamedTuple

import numpy as np

SENTINELS = (-9_999, -32_767, -32_768, -99_999, -999_999, 1 - 2**31, -(2**31))
"""The usual fill values. None is positive: 9999, 32767 and 65535 may be saturated pixels."""

_HUGE = 1e20  # Values of this size are left out when the range of real values is estimated.
_MOST_FILL_VALUES = 3  # distinct values at each end of a sample that may be fill

# Fill lies at least so many times further from 0 than the real values, and beyond a fixed limit.
_TIMES_BELOW = 1e3
_TIMES_ABOVE = 1e6
_TIMES_FOR_SENTINELS = 4
_LEAST_BELOW = 998.0
_LEAST_ABOVE = 2.0**24


class FillValues(NamedTuple):
    """The limits beyond which a channel's value is fill: a no-data marker, such as -9999.

    Parameters
    ----------
    below
        Any lower value is fill.
    above
        Any higher floating-point value is fill. Integers never are, as they may be saturated.
    sentinels_below
        The common markers in `SENTINELS` are fill if they are lower than this.
    """

    below: float
    above: float
    sentinels_below: float

    @classmethod
    def of(cls, sample: np.ndarray) -> "FillValues":
        """Find the limits that tell no-data markers, such as -9999, from a channel's real values.

        `sample` has some of the channel's values, and may include such markers.
        """
        values = np.unique(sample[np.isfinite(sample)])
        ordinary = values[~np.isin(values, SENTINELS) & (np.abs(values) < _HUGE)]
        if len(ordinary) > 1:
            values = ordinary
        if not len(values):
            return cls._around(0.0, 0.0)
        skipped = min(_MOST_FILL_VALUES, max(len(values) - 2, 0) // 2)
        fill = cls._around(values[skipped], values[-1 - skipped]).where(values)
        if fill is not None:
            values = values[~fill]
        return cls._around(values[0], values[-1])

    @classmethod
    def _around(cls, low: float, high: float) -> "FillValues":
        """Return limits for no-data markers, far outside the real values from `low` to `high`.

        No change of an image's brightness or contrast moves a real value that far.
        """
        size = min(float(max(abs(low), abs(high))), sys.float_info.max / 1e7)  # no overflow below
        lowest = max(min(float(low), 0.0), -size)
        return cls(
            below=-max(_TIMES_BELOW * size, _LEAST_BELOW),
            above=max(_TIMES_ABOVE * size, _LEAST_ABOVE),
            sentinels_below=_TIMES_FOR_SENTINELS * lowest,
        )

    @property
    def _sentinels(self) -> list[int]:
        return [value for value in SENTINELS if value < self.sentinels_below]

    def spares(self, low: float, high: float) -> bool:
        """Return whether the range `low` to `high` is free of no-data markers. False for NaN."""
        return max([self.below, *self._sentinels]) < low and high <= self.above

    def where(self, values: np.ndarray) -> np.ndarray | None:
        """Return a mask of the no-data markers, such as -9999, in `values`, or None if none."""
        if values.dtype.kind not in "if":
            return None
        fill = (values < np.float64(self.below)) | np.isin(values, self._sentinels)
        if values.dtype.kind == "f":
            fill |= values > np.float64(self.above)
        return fill if fill.any() else None
