"""The eigenvalues of a symmetric 2 x 2 or 3 x 3 matrix at every pixel."""

from dataclasses import dataclass

from pixelsieve._compiled.simd import LANES, load, maximum, minimum, sqrt, store
from pixelsieve._compiled.step_abi import Pointer, step_kernel, view
from pixelsieve.features.engine.steps import Call, CompiledStep


@dataclass(frozen=True)
class Eigenvalues(CompiledStep):
    """From the upper triangle, row by row, to the eigenvalues, largest first."""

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
    yy, yx, xx = view(ins, 0), view(ins, 1), view(ins, 2)
    greater, lesser = view(outs, 0), view(outs, 1)
    depth, height, width = yy.shape
    for z in range(depth):
        for y in range(height):
            for x in range(0, width, LANES):
                a, b, c = load(yy, (z, y, x)), load(yx, (z, y, x)), load(xx, (z, y, x))
                middle, half = (a + c) * 0.5, (a - c) * 0.5
                radius = sqrt(half * half + b * b)
                store(greater, (z, y, x), middle + radius)
                store(lesser, (z, y, x), middle - radius)


@step_kernel
def _of_three(outs: Pointer, ins: Pointer, numbers: Pointer, weights: Pointer) -> None:
    """The trigonometric solution of the cubic, with a polynomial in place of cos and arccos."""
    zz, zy, zx = view(ins, 0), view(ins, 1), view(ins, 2)
    yy, yx, xx = view(ins, 3), view(ins, 4), view(ins, 5)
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
                    store(view(outs, 2 * side), at, value)
                    rest -= value
                store(view(outs, 1), at, rest)
