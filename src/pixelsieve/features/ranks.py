"""The median and the entropy of a window in the plane."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from pixelsieve._compiled.arrays import empty, zeros
from pixelsieve._compiled.median_network import median
from pixelsieve._compiled.simd import LANES, load, store
from pixelsieve._compiled.step_abi import Pointer, StepKernel, corner, step_kernel, view
from pixelsieve.features.base import Quantity
from pixelsieve.features.engine.kernels import mirror_ends, mirrored
from pixelsieve.features.engine.steps import Call, InPlaneWindow
from pixelsieve.features.graph import Graph, Node
from pixelsieve.features.morphology import Windowed

_BINS, _BINS_PER_DEVIATION = 64, 8
_FIXED_POINT = 1 << 30


@dataclass(frozen=True)
class Median(Windowed):
    """The window's median, which smooths without blurring edges.

    Parameters
    ----------
    radius
        How many pixels the square window reaches to each side: from 1 to 256.
    channel
        See `Feature`. There is no 3D form, so `depth` must be False.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_plane()

    @property
    def quantity(self) -> Quantity:
        return "intensity"

    @property
    def title(self) -> str:
        return f"median r={self.radius:g}"

    def build(self, graph: Graph) -> Node:
        signal, (_, rows, columns) = self.window(graph)
        return graph.add(_MedianStep((rows, columns)), signal)[0]


@dataclass(frozen=True)
class Entropy(Windowed):
    """The window's entropy in bits, over 64 grey levels that span 8 training deviations.

    Parameters
    ----------
    radius
        How many pixels the square window reaches to each side: from 1 to 256.
    channel
        See `Feature`. There is no 3D form, so `depth` must be False.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_plane()

    @property
    def quantity(self) -> Quantity:
        return "number"

    @property
    def title(self) -> str:
        return f"local entropy r={self.radius:g}"

    def build(self, graph: Graph) -> Node:
        signal, (_, rows, columns) = self.window(graph)
        return graph.add(_EntropyStep((rows, columns)), signal)[0]


class _MedianStep(InPlaneWindow):
    @property
    def cost(self) -> float:
        return 0.015 * math.prod(2 * radius + 1 for radius in self.radii) ** 2

    @property
    def call(self) -> Call:
        return Call(median_kernel(*self.radii))


class _EntropyStep(InPlaneWindow):
    @property
    def cost(self) -> float:
        return 3.0 * (2 * self.radii[0] + 1)

    @property
    def call(self) -> Call:
        return Call(_entropy, self.radii)


@cache
def median_kernel(tall: int, wide: int) -> StepKernel:
    """Each size of window is compiled on its own, so that its values stay in registers."""
    side, span = 2 * tall + 1, 2 * wide + 1

    @step_kernel
    def kernel(outs: Pointer, ins: Pointer, numbers: Pointer, weights: Pointer) -> None:
        source, out = view(ins, 0), view(outs, 0)
        (depth, height, width), size = out.shape, source.shape[2]
        left = corner(outs, ins, 2, wide, 1)
        rows = mirrored(corner(outs, ins, 1, tall, 1), height + 2 * tall, source.shape[1])
        columns, lead = mirrored(left, width + 2 * wide, size), max(-left, 0)
        lines = zeros((side, len(columns) + size + LANES), np.float32)
        for z in range(depth):
            for y in range(len(rows)):
                line = y % side
                for x in range(0, size, LANES):
                    store(lines, (line, lead + x), load(source, (z, rows[y], x)))
                mirror_ends(lines, line, lead, size, columns)
                for x in range(0, width if y >= 2 * tall else 0, LANES):
                    store(out, (z, y - 2 * tall, x), median(lines, x, side, span))

    return kernel


@step_kernel
def _entropy(outs: Pointer, ins: Pointer, radii: Pointer, weights: Pointer) -> None:
    """Slide a histogram along each row. Its sum is an integer, so no rounding builds up."""
    source, out, tall, wide = view(ins, 0), view(outs, 0), radii[0], radii[1]
    depth, height, width = out.shape
    rows = mirrored(corner(outs, ins, 1, tall, 1), height + 2 * tall, source.shape[1])
    columns = mirrored(corner(outs, ins, 2, wide, 1), width + 2 * wide, source.shape[2])
    side, span = 2 * tall + 1, 2 * wide + 1
    terms = zeros(side * span + 1, np.int64)
    for count in range(1, len(terms)):
        share = count / (side * span)
        terms[count] = round(-share * math.log2(share) * _FIXED_POINT)
    levels = empty((side, len(columns)), np.uint8)
    counts = empty(_BINS, np.uint32)
    for z in range(depth):
        for y in range(-2 * tall, height):
            for x in range(len(columns)):
                level = source[z, rows[y + 2 * tall], columns[x]] * _BINS_PER_DEVIATION + _BINS / 2
                levels[y % side, x] = min(level, _BINS - 1) if level > 0 else 0
            counts[:], entropy = 0, 0
            for x in range(len(columns) if y >= 0 else 0):
                for row in range(side):
                    for column, change in ((x - span, -1), (x, 1)):
                        if column >= 0:
                            before = counts[levels[row, column]]
                            counts[levels[row, column]] = before + change
                            entropy += terms[before + change] - terms[before]
                if x >= 2 * wide:
                    out[z, y, x - 2 * wide] = entropy / _FIXED_POINT
