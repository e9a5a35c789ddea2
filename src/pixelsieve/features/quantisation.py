"""Turning each feature value into one byte, its bin. The learners see only bins."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pixelsieve._compiled.jit import inlined, kernel
from pixelsieve._compiled.simd import LANES, absolute, load, maximum, minimum, padded, store_first
from pixelsieve._compiled.step_abi import Pointer, byte_view, step_kernel, view
from pixelsieve.features.engine.kernels import part_start
from pixelsieve.features.engine.program import Sink

_WIDTH = 2.5  # a feature's `width`, in mean absolute deviations of its training values
_LEAST_WIDTH = 1e-6  # below this, on a standardised image, a feature holds only rounding noise


@dataclass(frozen=True, eq=False)
class Quantiser:
    """The map from each feature's values to bins from 0 to 255.

    A value's bin is ``floor(128 + 128 d / (|d| + width))``, where ``d = value - centre``. The map
    is monotone, nearly linear over the training values and never cuts off. So thresholds turn back
    into real values, and outliers do not dominate distances.
    """

    centres: np.ndarray
    widths: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray) -> "Quantiser":
        """Fit the 256 bins to (features, training pixels) values, centred on each median."""
        centres = np.sort(values, axis=1)[:, values.shape[1] // 2]
        widths = _WIDTH * np.abs(values - centres[:, None]).mean(axis=1, dtype=np.float64)
        return cls(centres, np.maximum(widths, _LEAST_WIDTH).astype(np.float32))

    def subset(self, columns: np.ndarray) -> "Quantiser":
        """Return the quantiser of only the features with these indices."""
        return Quantiser(self.centres[columns], self.widths[columns])

    def sink(self, out: np.ndarray) -> Sink:
        """Return the `Sink` that bins features as they are computed, into uint8 `out`.

        `out` is (features, Z, Y, X).
        """
        return Sink(_encode, out, weights=np.column_stack([self.centres, self.widths]))

    def table(self, values: np.ndarray) -> np.ndarray:
        """Return the uint8 bin of each value in a (features, pixels) table."""
        padded_values = padded(values.shape)
        bins = np.empty(values.shape, np.uint8)
        padded_values[:] = values
        _encode_table(padded_values, self.centres, self.widths, bins)
        return bins

    def boundary(self, column: int, threshold: float) -> float:
        """Return the feature value at the border between bin `threshold` and the next bin."""
        share = np.clip((np.floor(threshold) + 1) / 128 - 1, -0.999, 0.999)
        return float(self.centres[column] + self.widths[column] * share / (1 - abs(share)))


@inlined
def _bin(value: Any, centre: float, width: float) -> Any:
    """Map a SIMD vector of feature values to bins from 0 to 255, not yet rounded down."""
    distance = value - centre
    return minimum(maximum(distance / (absolute(distance) + width) * 128 + 128, 0), 255)


@step_kernel
def _encode(outs: Pointer, ins: Pointer, numbers: Pointer, weights: Pointer) -> None:
    """Write a feature image as uint8 bins. `weights` holds the bins' centre and their width."""
    values = view(ins, 0)
    out = byte_view(outs, 0)
    centre = weights[0]
    width = weights[1]
    depth, height, length = values.shape
    front, top, left = part_start(outs, ins)
    for z in range(depth):
        for y in range(height):
            for x in range(0, length, LANES):
                bins = _bin(load(values, (z, y, x)), centre, width)
                store_first(out, (front + z, top + y, left + x), bins, length - x)


@kernel("void(f4[:, ::1], f4[:], f4[:], u1[:, ::1])")
def _encode_table(
    values: np.ndarray, centres: np.ndarray, widths: np.ndarray, out: np.ndarray
) -> None:
    """Write the uint8 bin of each value in a (features, pixels) table to `out`."""
    columns, rows = values.shape
    for column in range(columns):
        for row in range(0, rows, LANES):
            bins = _bin(load(values, (column, row)), centres[column], widths[column])
            store_first(out, (column, row), bins, rows - row)
