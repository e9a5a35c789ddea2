"""The eigenvalues of a symmetric 2 x 2 or 3 x 3 matrix at every pixel."""

from dataclasses import dataclass

import numpy as np

from pixelsieve.features.steps import Job, Step
from pixelsieve.parallel import kernel
from pixelsieve.simd import LANES, load, maximum, minimum, sqrt, store_first


@dataclass(frozen=True)
class Eigenvalues(Step):
    """From the upper triangle, row by row, to the eigenvalues, largest first."""

    order: int

    @property
    def outputs(self) -> int:
        return self.order

    @property
    def cost(self) -> float:
        return 0.6 if self.order == 2 else 3.0

    def run(self, job: Job) -> None:
        (_of_two if self.order == 2 else _of_three)(*job.inputs, job.out)


@kernel(f"void({'f4[:, :, :], ' * 3}f4[:, :, :, :])")
def _of_two(yy: np.ndarray, yx: np.ndarray, xx: np.ndarray, out: np.ndarray) -> None:
    depth, height, width = yy.shape
    for z in range(depth):
        for y in range(height):
            for x in range(0, width, LANES):
                a, b, c = load(yy, (z, y, x)), load(yx, (z, y, x)), load(xx, (z, y, x))
                middle, half = (a + c) * 0.5, (a - c) * 0.5
                radius = sqrt(half * half + b * b)
                store_first(out, (0, z, y, x), middle + radius, width - x)
                store_first(out, (1, z, y, x), middle - radius, width - x)


@kernel(f"void({'f4[:, :, :], ' * 6}f4[:, :, :, :])")
def _of_three(
    zz: np.ndarray,
    zy: np.ndarray,
    zx: np.ndarray,
    yy: np.ndarray,
    yx: np.ndarray,
    xx: np.ndarray,
    out: np.ndarray,
) -> None:
    """The trigonometric solution of the cubic, with a polynomial in place of cos and arccos."""
    depth, height, width = zz.shape
    for z in range(depth):
        for y in range(height):
            for x in range(0, width, LANES):
                at = (z, y, x)
                a, b, c = load(zz, at), load(yy, at), load(xx, at)
                d, e, f = load(zy, at), load(zx, at), load(yx, at)
                middle = (a + b + c) * (1 / 3)
                a, b, c = a - middle, b - middle, c - middle
                size = sqrt((a * a + b * b + c * c + 2 * (d * d + e * e + f * f)) * (1 / 6))
                unit = 1 / maximum(size, 1e-18)
                a, b, c, d, e, f = a * unit, b * unit, c * unit, d * unit, e * unit, f * unit
                half = (a * (b * c - f * f) - d * (d * c - f * e) + e * (d * f - b * e)) * 0.5
                half = minimum(maximum(half, -1), 1)
                rest = middle * 3
                for side in range(2):
                    sign = 1 - 2 * side
                    t = sqrt(1 + half * sign)  # 2 cos(arccos(t * t - 1) / 3) is smooth in t
                    root = (
                        ((0.0015412 * t - 0.0098472) * t + 0.0340293) * t - 0.1100649
                    ) * t + 0.8163941
                    value = middle + size * sign * (root * t + 1)
                    store_first(out, (2 * side, z, y, x), value, width - x)
                    rest -= value
                store_first(out, (1, z, y, x), rest, width - x)
