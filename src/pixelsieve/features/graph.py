"""Features as a graph of small steps, so that what two features share is computed once.

Wide filters run on a pyramid. A node's `level` says how often its grid has been halved along Z, Y
and X; pixel i of a halved grid covers pixels 2i and 2i + 1, counted from the image's origin.
"""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np

from pixelsieve.features.engine.kernels import OPERATIONS
from pixelsieve.features.engine.steps import (
    IDENTITY,
    Arithmetic,
    Enlarge,
    Input,
    Separable,
    Step,
    Taps,
    Ufunc,
)
from pixelsieve.image.boxes import Triple

FULL: Triple = (0, 0, 0)

PixelSize = tuple[float, float, float]
"""A pixel's size along Z, Y and X, in the unit in which the features' scales are given."""

_HALVE = Taps(tuple(weight / 32 for weight in (1, 5, 10, 10, 5, 1)), before=2, stride=2)
_EVEN, _ODD, _BETWEEN = (Taps(weights, stride=2) for weights in ((1.0,), (0.0, 1.0), (0.5, 0.5)))
_HALVE_VARIANCE = 1.25
_TRUNCATE = 3.0
SMOOTH, COARSE = 1.4, 0.95
"""The least sigma, in pixels of its own grid, of a Gaussian that is or is not differentiated."""


class Graph:
    """The steps that some features need, in an order in which they can run."""

    def __init__(self, channels: int = 1, pixel: PixelSize = (1.0, 1.0, 1.0)) -> None:
        self.channels = channels
        self.pixel = pixel
        self.steps: list[tuple[Step, tuple[Node, ...], Triple]] = []
        self._indices: dict[Any, int] = {}
        self._built: dict[Any, Node] = {}

    def once(self, key: Hashable, build: Callable[[], "Node"]) -> "Node":
        """What `build` gives. Equal steps are merged anyway, but many features ask for the same."""
        if key not in self._built:
            self._built[key] = build()
        return self._built[key]

    def add(self, step: Step, *inputs: "Node", level: Triple | None = None) -> list["Node"]:
        """Add a step, unless it is there already, and return its outputs."""
        level = level or (inputs[0].level if inputs else FULL)
        key = (step, *((node.index, node.output) for node in inputs))
        index = self._indices.setdefault(key, len(self.steps))
        if index == len(self.steps):
            self.steps.append((step, inputs, level))
        return [Node(self, index, output, level) for output in range(step.outputs)]

    def input(self, key: int | str, raw: bool = False, depth: bool = False) -> "Node":
        """A channel by its index, or an extra image by its name, standardised unless `raw`.

        Filters in `depth` get a copy of their own, as their halo is deep and the others' is wide.
        """
        return self.add(Input(key, raw, depth))[0]


@dataclass(frozen=True, eq=False)
class Node:
    """An image that a graph will compute. Arithmetic on nodes adds steps to the graph."""

    graph: Graph
    index: int
    output: int
    level: Triple

    def pitch(self, axis: int) -> float:
        """The distance between this node's pixels along an axis."""
        return self.graph.pixel[axis] * 2 ** self.level[axis]

    def enlarged(self, level: Triple) -> "Node":
        """This image on a finer grid."""
        if level == self.level:
            return self
        z, y, x = (own - wanted for own, wanted in zip(self.level, level, strict=True))
        return self.graph.add(Enlarge((z, y, x)), self, level=level)[0]

    def sampled(self, level: Triple) -> "Node":
        """This image on any grid, within half a pixel of each cell's centre.

        Coarse images are smooth, and are interpolated. Of a fine one, single pixels are taken, as
        a mean would not be distributed like the values that a classifier has learnt.
        """
        z, y, x = map(min, self.level, level)
        node = self.enlarged((z, y, x))
        while node.level != level:
            taps = [
                IDENTITY if now == wanted else _BETWEEN if own else _ODD if now else _EVEN
                for own, now, wanted in zip(self.level, node.level, level, strict=True)
            ]
            node = node.filtered(taps)
        return node

    def filtered(self, taps: list[Taps], mode: str = "sum") -> "Node":
        """Apply one set of taps along each of Z, Y and X."""
        node = self
        for part in ((IDENTITY, taps[1], taps[2]), (taps[0], IDENTITY, IDENTITY)):
            if any(axis is not IDENTITY for axis in part):
                z, y, x = (own + t.stride - 1 for own, t in zip(node.level, part, strict=True))
                (node,) = self.graph.add(Separable(part, mode), node, level=(z, y, x))
        return node

    def halved(self, times: list[int]) -> "Node":
        """Go down the pyramid, so many times along each axis."""
        node = self
        for left in range(max(times), 0, -1):
            node = node.filtered([_HALVE if count >= left else IDENTITY for count in times])
        return node

    def halvings(self, length: float, least: float, depth: bool) -> list[int]:
        """How often each axis can be halved while `length` still spans `least` pixels."""
        ratios = [length / (least * self.pitch(axis)) for axis in range(3)]
        counts = [math.floor(math.log2(max(ratio, 1)) + 1e-9) for ratio in ratios]
        return [counts[0] * depth, *counts[1:]]

    def blurred(self, sigma: float, depth: bool = False, least: float = COARSE) -> "Node":
        """Smooth with a Gaussian, in the plane or in `depth` too, on a grid as coarse as it may."""
        if not sigma:
            return self
        key = self.index, self.output, sigma, depth, least
        return self.graph.once(key, partial(self._blurred, sigma, depth, least))

    def _blurred(self, sigma: float, depth: bool, least: float) -> "Node":
        times = self.halvings(sigma, least, depth)
        taps = []
        for axis, count in enumerate(times):
            variance = (sigma / self.pitch(axis)) ** 2 - _HALVE_VARIANCE * (4**count - 1) / 3
            taps.append(_gaussian(math.sqrt(variance) / 2**count) if axis or depth else IDENTITY)
        return self.halved(times).filtered(taps)

    def blurred_along_z(self, sigma: float) -> "Node":
        """Smooth with a Gaussian across the planes only."""
        return self.filtered([_gaussian(sigma / self.pitch(0)), IDENTITY, IDENTITY])

    def derivative(self, *axes: int) -> "Node":
        """The first or second derivative along the given axes, by central differences."""
        taps = [IDENTITY] * 3
        for axis in set(axes):
            pitch = self.pitch(axis)
            first, second = (-0.5 / pitch, 0.0, 0.5 / pitch), (pitch**-2, -2 / pitch**2, pitch**-2)
            taps[axis] = Taps(first if axes.count(axis) == 1 else second, before=1)
        return self.filtered(taps)

    def __add__(self, other: "Node | float") -> "Node":
        return apply(np.add, self, other)

    def __sub__(self, other: "Node | float") -> "Node":
        return apply(np.subtract, self, other)

    def __mul__(self, other: "Node | float") -> "Node":
        return apply(np.multiply, self, other)

    def __truediv__(self, other: "Node | float") -> "Node":
        return apply(np.divide, self, other)


def apply(function: Callable[..., Any], *operands: Node | float) -> Node:
    """Apply a ufunc to nodes and numbers, on the finest of the nodes' grids."""
    nodes = [operand for operand in operands if isinstance(operand, Node)]
    z, y, x = (min(node.level[axis] for node in nodes) for axis in range(3))
    constants = tuple(None if isinstance(operand, Node) else operand for operand in operands)
    inputs = (node.enlarged((z, y, x)) for node in nodes)
    step: Step = Ufunc(function, constants)
    if function in OPERATIONS and constants[0] is None:
        step = Arithmetic(function, constants[1] if len(constants) == 2 else 0)
    return nodes[0].graph.add(step, *inputs)[0]


def fold(function: Callable[..., Any], nodes: list[Node]) -> Node:
    """Combine several nodes with a binary ufunc."""
    return nodes[0] if len(nodes) == 1 else apply(function, fold(function, nodes[:-1]), nodes[-1])


def mean(nodes: list[Node]) -> Node:
    """The mean of several nodes."""
    return nodes[0] if len(nodes) == 1 else fold(np.add, nodes) * (1 / len(nodes))


@lru_cache(maxsize=256)
def _gaussian(sigma: float) -> Taps:
    if not (radius := int(_TRUNCATE * sigma + 0.5)):
        return IDENTITY
    weights = [math.exp(-0.5 * (x / sigma) ** 2) for x in range(-radius, radius + 1)]
    total = math.fsum(weights)
    return Taps(tuple(weight / total for weight in weights), before=radius)
