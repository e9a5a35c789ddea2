"""The median and the entropy of a window in the plane."""

import math
from dataclasses import dataclass

import numpy as np

from pixelsieve.features.base import Quantity
from pixelsieve.features.graph import Graph, Node
from pixelsieve.features.kernels import mirrored
from pixelsieve.features.morphology import Windowed
from pixelsieve.features.steps import InPlaneWindow, Job
from pixelsieve.parallel import kernel
from pixelsieve.simd import LANES, load, maximum, minimum, store, store_first

_BINS, _BINS_PER_DEVIATION = 64, 8
_FIXED_POINT = 1 << 30


@dataclass(frozen=True)
class Median(Windowed):
    """The window's median, which smooths without blurring edges."""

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
    """The window's entropy in bits, over 64 grey levels that span 8 training deviations."""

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

    def run(self, job: Job) -> None:
        _median(job.inputs[0], *self.radii, *self.corner(job), job.out[0])


class _EntropyStep(InPlaneWindow):
    @property
    def cost(self) -> float:
        return 3.0 * (2 * self.radii[0] + 1)

    def run(self, job: Job) -> None:
        _entropy(job.inputs[0], *self.radii, *self.corner(job), job.out[0])


@kernel("void(f4[:, :, :], i8, i8, i8, i8, f4[:, :, :])")
def _median(source: np.ndarray, tall: int, wide: int, top: int, left: int, out: np.ndarray) -> None:
    """Keep the smaller half of each window in order, by insertion without branches."""
    depth, height, width = out.shape
    rows = mirrored(top, height + 2 * tall, source.shape[1])
    columns = mirrored(left, width + 2 * wide, source.shape[2])
    side, span = 2 * tall + 1, 2 * wide + 1
    half = side * span // 2
    lines = np.zeros((side, len(columns) + LANES), np.float32)
    least = np.zeros((2, half + 2, LANES), np.float32)
    for z in range(depth):
        for y in range(-2 * tall, height):
            for x in range(len(columns)):
                lines[y % side, x] = source[z, rows[y + 2 * tall], columns[x]]
            for x in range(0, width if y >= 0 else 0, LANES):
                for seen in range(side * span):
                    value = load(lines, (seen // span, x + seen % span))
                    now, was = seen & 1, 1 - seen & 1  # two lists, as LLVM masks a store in place
                    for place in range(max(0, seen - half - 1), min(seen, half + 1)):
                        other = load(least, (was, place, 0))
                        store(least, (now, place, 0), minimum(other, value))
                        value = maximum(other, value)
                    store(least, (now, min(seen, half + 1), 0), value)
                store_first(out, (z, y, x), load(least, (0, half, 0)), width - x)


@kernel("void(f4[:, :, :], i8, i8, i8, i8, f4[:, :, :])")
def _entropy(
    source: np.ndarray, tall: int, wide: int, top: int, left: int, out: np.ndarray
) -> None:
    """Slide a histogram along each row. Its sum is an integer, so no rounding builds up."""
    depth, height, width = out.shape
    rows = mirrored(top, height + 2 * tall, source.shape[1])
    columns = mirrored(left, width + 2 * wide, source.shape[2])
    side, span = 2 * tall + 1, 2 * wide + 1
    terms = np.zeros(side * span + 1, np.int64)
    for count in range(1, len(terms)):
        share = count / (side * span)
        terms[count] = round(-share * math.log2(share) * _FIXED_POINT)
    levels = np.empty((side, len(columns)), np.uint8)
    counts = np.empty(_BINS, np.uint32)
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
