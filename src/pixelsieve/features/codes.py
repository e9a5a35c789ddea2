"""Binning feature values to one byte each."""

from dataclasses import dataclass

import numpy as np

from pixelsieve.parallel import kernel
from pixelsieve.simd import LANES, absolute, load, maximum, minimum, padded, store_first

_WIDTH = 2.5  # in mean absolute deviations
_LEAST_WIDTH = 1e-6  # below this, on a standardised image, a feature holds only rounding noise


@dataclass(frozen=True, eq=False)
class Coder:
    """Maps each feature's values v to ``floor(128 + 128 d / (|d| + width))``, d = v - centre.

    The map is monotone, nearly linear over the training values and never cuts off, so thresholds
    turn back into real values and outliers do not dominate distances.
    """

    centres: np.ndarray
    widths: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray) -> "Coder":
        """Fit to a (features, rows) table."""
        centres = np.sort(values, axis=1)[:, values.shape[1] // 2]
        widths = _WIDTH * np.abs(values - centres[:, None]).mean(axis=1, dtype=np.float64)
        return cls(centres, np.maximum(widths, _LEAST_WIDTH).astype(np.float32))

    def subset(self, columns: np.ndarray) -> "Coder":
        """The coder of some of the features."""
        return Coder(self.centres[columns], self.widths[columns])

    def encode(self, column: int, values: np.ndarray, out: np.ndarray) -> None:
        """Write the codes of one feature's ZYX values, as a plan yields them."""
        _encode(values, self.centres[column], self.widths[column], out)

    def table(self, values: np.ndarray) -> np.ndarray:
        """The codes of a (features, rows) table."""
        safe, codes = padded(values.shape), np.empty(values.shape, np.uint8)
        safe[:] = values
        for column in range(len(values)):
            self.encode(column, safe[None, None, column], codes[None, None, column])
        return codes

    def boundary(self, column: int, threshold: float) -> float:
        """The value that parts codes up to `threshold` from higher ones."""
        share = np.clip((np.floor(threshold) + 1) / 128 - 1, -0.999, 0.999)
        return float(self.centres[column] + self.widths[column] * share / (1 - abs(share)))


@kernel("void(f4[:, :, :], f4, f4, u1[:, :, :])")
def _encode(values: np.ndarray, centre: float, width: float, out: np.ndarray) -> None:
    depth, height, length = values.shape
    for z in range(depth):
        for y in range(height):
            for x in range(0, length, LANES):
                distance = load(values, (z, y, x)) - centre
                code = distance / (absolute(distance) + width) * 128 + 128
                store_first(out, (z, y, x), minimum(maximum(code, 0), 255), length - x)
