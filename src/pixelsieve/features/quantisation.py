"""Binning feature values to one byte each."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pixelsieve._compiled.jit import inlined, kernel
from pixelsieve._compiled.simd import LANES, absolute, load, maximum, minimum, padded, store_first
from pixelsieve._compiled.step_abi import Pointer, byte_view, step_kernel, view
from pixelsieve.features.engine.kernels import part_start
from pixelsieve.features.engine.program import Sink

_WIDTH = 2.5  # in mean absolute deviations
_LEAST_WIDTH = 1e-6  # below this, on a standardised image, a feature holds only rounding noise


@dataclass(frozen=True, eq=False)
class Quantiser:
    """Maps each feature's values v to ``floor(128 + 128 d / (|d| + width))``, d = v - centre.

    The map is monotone, nearly linear over the training values and never cuts off, so thresholds
    turn back into real values and outliers do not dominate distances.
    """

    centres: np.ndarray
    widths: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray) -> "Quantiser":
        """Fit to a (features, rows) table."""
        centres = np.sort(values, axis=1)[:, values.shape[1] // 2]
        widths = _WIDTH * np.abs(values - centres[:, None]).mean(axis=1, dtype=np.float64)
        return cls(centres, np.maximum(widths, _LEAST_WIDTH).astype(np.float32))

    def subset(self, columns: np.ndarray) -> "Quantiser":
        """The quantiser of some of the features."""
        return Quantiser(self.centres[columns], self.widths[columns])

    def sink(self, out: np.ndarray) -> Sink:
        """The sink that turns a plan's results into uint8 (features, Z, Y, X) bins in `out`."""
        return Sink(_encode, out, weights=np.column_stack([self.centres, self.widths]))

    def table(self, values: np.ndarray) -> np.ndarray:
        """The bins of a (features, rows) table."""
        safe, bins = padded(values.shape), np.empty(values.shape, np.uint8)
        safe[:] = values
        _encode_table(safe, self.centres, self.widths, bins)
        return bins

    def boundary(self, column: int, threshold: float) -> float:
        """The value that parts bins up to `threshold` from higher ones."""
        share = np.clip((np.floor(threshold) + 1) / 128 - 1, -0.999, 0.999)
        return float(self.centres[column] + self.widths[column] * share / (1 - abs(share)))


@inlined
def _code(value: Any, centre: float, width: float) -> Any:
    distance = value - centre
    return minimum(maximum(distance / (absolute(distance) + width) * 128 + 128, 0), 255)


@step_kernel
def _encode(outs: Pointer, ins: Pointer, numbers: Pointer, weights: Pointer) -> None:
    values, out, centre, width = view(ins, 0), byte_view(outs, 0), weights[0], weights[1]
    (depth, height, length), (front, top, left) = values.shape, part_start(outs, ins)
    for z in range(depth):
        for y in range(height):
            for x in range(0, length, LANES):
                code = _code(load(values, (z, y, x)), centre, width)
                store_first(out, (front + z, top + y, left + x), code, length - x)


@kernel("void(f4[:, ::1], f4[:], f4[:], u1[:, ::1])")
def _encode_table(
    values: np.ndarray, centres: np.ndarray, widths: np.ndarray, out: np.ndarray
) -> None:
    columns, rows = values.shape
    for column in range(columns):
        for row in range(0, rows, LANES):
            code = _code(load(values, (column, row)), centres[column], widths[column])
            store_first(out, (column, row), code, rows - row)
