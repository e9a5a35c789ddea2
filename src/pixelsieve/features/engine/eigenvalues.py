"""The eigenvalues of a symmetric 2 x 2 or 3 x 3 matrix at every pixel."""

from dataclasses import dataclass

from pixelsieve._compiled.simd import LANES, load, maximum, minimum, sqrt, store
from pixelsieve._compiled.step_abi import Pointer, step_kernel, view
from pixelsieve.features.engine.steps import Call, CompiledStep


@dataclass(frozen=True)
class Eigenvalues(CompiledStep):
    """The filter step that gives the eigenvalues, largest first, of each pixel's symmetric matrix.

    The matrix has `order` rows. The inputs are the images of its upper triangle, row by row.
    """

    order: int
    is_pointwise = True

    @property
    def outputs(self) -> int:
        return self.order

    @property
    def cost(self) -> float:
        return 0.6 if self.order == 2 else 3.0

    @property
    def call(self) -> Call:
        return Call(_of_two if self.order == 2 else _of_three)


@step_kernel
def _of_two(outs: Pointer, ins: Pointer, numbers: Pointer, weights: Pointer) -> None:
    """Write the greater and the lesser eigenvalue of each pixel's symmetric 2 x 2 matrix."""
    yy, yx, xx = view(ins, 0), view(ins, 1), view(ins, 2)
    greater, lesser = view(outs, 0), view(outs, 1)
    depth, height, width = yy.shape
    for z in range(depth):
        for y in range(height):
            for x in range(0, width, LANES):
                a = load(yy, (z, y, x))
                b = load(yx, (z, y, x))
                c = load(xx, (z, y, x))
                middle = (a + c) * 0.5
                half_difference = (a - c) * 0.5
                radius = sqrt(half_difference * half_difference + b * b)
                store(greater, (z, y, x), middle + radius)
                store(lesser, (z, y, x), middle - radius)


@step_kernel
def _of_three(outs: Pointer, ins: Pointer, numbers: Pointer, weights: Pointer) -> None:
    """Write the three eigenvalues, largest first, of each pixel's symmetric 3 x 3 matrix.

    The matrix is shifted to a trace of 0 and scaled. Its cubic equation then has a trigonometric
    solution, in which a polynomial stands in for cos and arccos.
    """
    zz, zy, zx = view(ins, 0), view(ins, 1), view(ins, 2)
    yy, yx, xx = view(ins, 3), view(ins, 4), view(ins, 5)
    depth, height, width = zz.shape
    for z in range(depth):
        for y in range(height):
            for x in range(0, width, LANES):
                at = (z, y, x)
                a, b, c = load(zz, at), load(yy, at), load(xx, at)
                d, e, f = load(zy, at), load(zx, at), load(yx, at)
                mean = (a + b + c) * (1 / 3)
                a, b, c = a - mean, b - mean, c - mean
                spread = sqrt((a * a + b * b + c * c + 2 * (d * d + e * e + f * f)) * (1 / 6))
                unit = 1 / maximum(spread, 1e-18)
                a = a * unit
                b = b * unit
                c = c * unit
                d = d * unit
                e = e * unit
                f = f * unit
                half_determinant = (
                    a * (b * c - f * f) - d * (d * c - f * e) + e * (d * f - b * e)
                ) * 0.5
                half_determinant = minimum(maximum(half_determinant, -1), 1)
                rest = mean * 3
                for side in range(2):  # the greatest eigenvalue, then the least
                    sign = 1 - 2 * side
                    t = sqrt(
                        1 + half_determinant * sign
                    )  # 2 cos(arccos(t * t - 1) / 3) is smooth in t
                    curve = ((0.0015412 * t - 0.0098472) * t + 0.0340293) * t - 0.1100649
                    root = curve * t + 0.8163941
                    value = mean + spread * sign * (root * t + 1)
                    store(view(outs, 2 * side), at, value)
                    rest -= value
                store(view(outs, 1), at, rest)  # the three add up to the trace
