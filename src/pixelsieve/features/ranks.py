"""The median and the entropy of a window in the plane."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from pixelsieve._compiled.arrays import empty, zeros
from pixelsieve._compiled.median_network import median, sort_columns
from pixelsieve._compiled.simd import LANES, load, store
from pixelsieve._compiled.step_abi import Pointer, StepKernel, corner, step_kernel, view
from pixelsieve.features.base import Quantity
from pixelsieve.features.engine.kernels import mirror_ends, mirrored
from pixelsieve.features.engine.steps import Call, InPlaneWindow
from pixelsieve.features.graph import Graph, Node
from pixelsieve.features.morphology import Windowed

# The entropy's histogram, whose middle is the standardised value 0.
_BINS = 64
_BINS_PER_DEVIATION = 8
_FIXED_POINT = 1 << 30  # entropies are added up as integers, with this many to a bit

# The steps' costs, in nanoseconds for each pixel.
_MEDIAN_COST = 0.015  # times the square of the window's area
_ENTROPY_COST = 3.0  # times the window's height


@dataclass(frozen=True)
class Median(Windowed):
    """The median of a square window, which smooths without blurring edges.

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
    """The entropy of the grey values in a square window, in bits.

    The histogram has 64 bins, which span 8 standard deviations of the training pixels.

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
        return _MEDIAN_COST * math.prod(2 * radius + 1 for radius in self.radii) ** 2

    @property
    def call(self) -> Call:
        return Call(median_kernel(*self.radii))


class _EntropyStep(InPlaneWindow):
    @property
    def cost(self) -> float:
        return _ENTROPY_COST * (2 * self.radii[0] + 1)

    @property
    def call(self) -> Call:
        return Call(_entropy, self.radii)


@cache
def median_kernel(radius_y: int, radius_x: int) -> StepKernel:
    """Make the kernel of a median filter with these radii, in pixels.

    Each size of window is compiled separately, so that its values stay in the CPU's registers.
    """
    window_height = 2 * radius_y + 1
    window_width = 2 * radius_x + 1

    @step_kernel
    def kernel(outs: Pointer, ins: Pointer, numbers: Pointer, weights: Pointer) -> None:
        source, out = view(ins, 0), view(outs, 0)
        depth, height, width = out.shape
        source_width = source.shape[2]
        left = corner(outs, ins, 2, radius_x, 1)
        rows = mirrored(corner(outs, ins, 1, radius_y, 1), height + 2 * radius_y, source.shape[1])
        columns = mirrored(left, width + 2 * radius_x, source_width)
        lead = max(-left, 0)
        # The last rows, with mirrored margins. Their order does not matter to a median.
        lines = zeros((window_height, len(columns) + source_width + LANES), np.float32)
        ordered = zeros(lines.shape, np.float32)
        for z in range(depth):
            for y in range(len(rows)):
                line = y % window_height
                for x in range(0, source_width, LANES):
                    store(lines, (line, lead + x), load(source, (z, rows[y], x)))
                mirror_ends(lines, line, lead, source_width, columns)
                if y < 2 * radius_y:
                    continue
                for x in range(0, len(columns), LANES):
                    sort_columns(lines, ordered, x, window_height)
                for x in range(0, width, LANES):
                    medians = median(ordered, x, window_height, window_width)
                    store(out, (z, y - 2 * radius_y, x), medians)

    return kernel


@step_kernel
def _entropy(outs: Pointer, ins: Pointer, radii: Pointer, weights: Pointer) -> None:
    """Write the entropy of the window around each pixel, by sliding a histogram along each row.

    The entropy is kept as an integer, so that no rounding error builds up along the row.
    """
    source = view(ins, 0)
    out = view(outs, 0)
    radius_y = radii[0]
    radius_x = radii[1]
    depth, height, width = out.shape
    rows = mirrored(corner(outs, ins, 1, radius_y, 1), height + 2 * radius_y, source.shape[1])
    columns = mirrored(corner(outs, ins, 2, radius_x, 1), width + 2 * radius_x, source.shape[2])
    window_height = 2 * radius_y + 1
    window_width = 2 * radius_x + 1
    terms = zeros(window_height * window_width + 1, np.int64)  # a bin's entropy, by its count
    for count in range(1, len(terms)):
        share = count / (window_height * window_width)
        terms[count] = round(-share * math.log2(share) * _FIXED_POINT)
    bins = empty((window_height, len(columns)), np.uint8)
    counts = empty(_BINS, np.uint32)
    for z in range(depth):
        for y in range(-2 * radius_y, height):
            for x in range(len(columns)):
                pixel = source[z, rows[y + 2 * radius_y], columns[x]]
                value = pixel * _BINS_PER_DEVIATION + _BINS / 2
                bins[y % window_height, x] = min(value, _BINS - 1) if value > 0 else 0
            counts[:] = 0
            entropy = 0
            for x in range(len(columns) if y >= 0 else 0):
                for row in range(window_height):
                    for column, change in ((x - window_width, -1), (x, 1)):
                        if column >= 0:
                            before = counts[bins[row, column]]
                            counts[bins[row, column]] = before + change
                            entropy += terms[before + change] - terms[before]
                if x >= 2 * radius_x:
                    out[z, y, x - 2 * radius_x] = entropy / _FIXED_POINT
