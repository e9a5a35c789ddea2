"""Features as a graph of small steps, so that what two features share is computed once.

A node is an image that one step gives. Wide filters run on a pyramid of smaller images. A node's
`level` is how often its grid of pixels has been halved along Z, Y and X. Pixel i of a halved grid
covers pixels 2i and 2i + 1, counted from the image's origin. Taps are a filter's weights along one
axis.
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
"""The pyramid level of the image itself."""

PixelSize = tuple[float, float, float]
"""A pixel's size along Z, Y and X, in the unit in which the features' scales are given."""

# A binomial filter that halves an axis, and the variance of the blur that it adds, in pixels².
_HALVE = Taps(tuple(weight / 32 for weight in (1, 5, 10, 10, 5, 1)), before=2, stride=2)
_HALVE_VARIANCE = 1.25

# These halve an axis without blur: they take the first of two pixels, the second, or their mean.
_EVEN = Taps((1.0,), stride=2)
_ODD = Taps((0.0, 1.0), stride=2)
_BETWEEN = Taps((0.5, 0.5), stride=2)

_TRUNCATE = 3.0  # where a Gaussian ends, in sigmas

LEAST_SIGMA = 0.95
"""A Gaussian runs on the coarsest grid on which its sigma still spans this many pixels."""
LEAST_SIGMA_FOR_DERIVATIVES = 1.4
"""The limit for a Gaussian whose result is differentiated, by this feature or by another."""


class Graph:
    """The computation graph of some features: their filter steps, in an order that can run."""

    def __init__(self, channels: int = 1, pixel: PixelSize = (1.0, 1.0, 1.0)) -> None:
        self.channels = channels
        self.pixel = pixel
        self.steps: list[tuple[Step, tuple[Node, ...], Triple]] = []
        self._indices: dict[Any, int] = {}
        self._built: dict[Any, Node] = {}

    def once(self, key: Hashable, build: Callable[[], "Node"]) -> "Node":
        """Return the graph node that is cached under `key`. The first time, call `build` for it.

        This only saves time: `add` would merge the equal steps anyway.
        """
        if key not in self._built:
            self._built[key] = build()
        return self._built[key]

    def add(self, step: Step, *inputs: "Node", level: Triple | None = None) -> list["Node"]:
        """Add a filter step on input images unless it is there already. Return its output nodes."""
        if level is None:
            level = inputs[0].level if inputs else FULL
        key = (step, *((node.index, node.output) for node in inputs))
        index = self._indices.setdefault(key, len(self.steps))
        if index == len(self.steps):
            self.steps.append((step, inputs, level))
        return [Node(self, index, output, level) for output in range(step.outputs)]

    def input(self, key: int | str, raw: bool = False, depth: bool = False) -> "Node":
        """Return the node of a channel (by its index) or of an extra image (by its name).

        The values are standardised unless `raw`. 3D filters pass `depth`, and get a separate node:
        they need many planes around a tile, and 2D filters need many rows and columns.
        """
        return self.add(Input(key, raw, depth))[0]


@dataclass(frozen=True, eq=False)
class Node:
    """An image that a computation graph will produce. Arithmetic on nodes adds steps to it."""

    graph: Graph
    index: int
    output: int
    level: Triple

    def pitch(self, axis: int) -> float:
        """Return this image's pixel spacing along an axis, in pixels of the training image."""
        return self.graph.pixel[axis] * 2 ** self.level[axis]

    def enlarged(self, level: Triple) -> "Node":
        """Return this image, interpolated linearly onto the finer pyramid level `level`."""
        if level == self.level:
            return self
        z, y, x = (present - wanted for present, wanted in zip(self.level, level, strict=True))
        return self.graph.add(Enlarge((z, y, x)), self, level=level)[0]

    def sampled(self, level: Triple) -> "Node":
        """Return this image resampled to any pyramid level, within half a pixel of each centre.

        Coarse images are smooth, and are interpolated. Of a full-size one, single pixels are taken,
        as a mean would not be distributed like the values that a classifier has learnt.
        """
        z, y, x = map(min, self.level, level)
        node = self.enlarged((z, y, x))
        while node.level != level:
            node = node.filtered(list(map(_sampling_taps, self.level, node.level, level)))
        return node

    def filtered(self, taps: list[Taps], mode: str = "sum") -> "Node":
        """Return this image after a separable filter, given its weights along Z, Y and X.

        With the `mode` "min" or "max", the filter takes the window's extreme in place of its sum.
        """
        node = self
        in_plane = (IDENTITY, taps[1], taps[2])
        along_z = (taps[0], IDENTITY, IDENTITY)
        for part in (in_plane, along_z):
            if any(axis is not IDENTITY for axis in part):
                z, y, x = (node.level[axis] + part[axis].stride - 1 for axis in range(3))
                (node,) = self.graph.add(Separable(part, mode), node, level=(z, y, x))
        return node

    def halved(self, times: list[int]) -> "Node":
        """Return this image, smoothed and halved in size so many times along Z, Y and X."""
        node = self
        for remaining in range(max(times), 0, -1):
            node = node.filtered([_HALVE if count >= remaining else IDENTITY for count in times])
        return node

    def halvings(self, length: float, least: float, depth: bool) -> list[int]:
        """Count how often Z, Y and X can be halved while a filter's `length` keeps `least` pixels.

        Z is halved only with `depth`.
        """
        ratios = [length / (least * self.pitch(axis)) for axis in range(3)]
        counts = [math.floor(math.log2(max(ratio, 1)) + 1e-9) for ratio in ratios]
        return [counts[0] if depth else 0, *counts[1:]]

    def blurred(self, sigma: float, depth: bool = False, least: float = LEAST_SIGMA) -> "Node":
        """Return this image after a Gaussian blur: within each plane, or in 3D with `depth`.

        The result lies on the coarsest grid on which `sigma` still spans `least` pixels.
        """
        if not sigma:
            return self
        key = self.index, self.output, sigma, depth, least
        return self.graph.once(key, partial(self._blurred, sigma, depth, least))

    def _blurred(self, sigma: float, depth: bool, least: float) -> "Node":
        times = self.halvings(sigma, least, depth)
        taps = []
        for axis, count in enumerate(times):
            # The halvings have done a part of the blur already.
            variance = (sigma / self.pitch(axis)) ** 2 - _HALVE_VARIANCE * (4**count - 1) / 3
            taps.append(_gaussian(math.sqrt(variance) / 2**count) if axis or depth else IDENTITY)
        return self.halved(times).filtered(taps)

    def blurred_along_z(self, sigma: float) -> "Node":
        """Return this image after a Gaussian blur along Z only."""
        return self.filtered([_gaussian(sigma / self.pitch(0)), IDENTITY, IDENTITY])

    def derivative(self, *axes: int) -> "Node":
        """Return this image's derivative along one axis, or its second derivative along two.

        The axes 0, 1 and 2 are Z, Y and X. It uses central differences.
        """
        taps = [IDENTITY] * 3
        for axis in set(axes):
            pitch = self.pitch(axis)
            first = (-0.5 / pitch, 0.0, 0.5 / pitch)
            second = (pitch**-2, -2 / pitch**2, pitch**-2)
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
    """Return the graph node of a ufunc of images and numbers, at the finest image's resolution."""
    nodes = [operand for operand in operands if isinstance(operand, Node)]
    z, y, x = (min(node.level[axis] for node in nodes) for axis in range(3))
    constants = tuple(None if isinstance(operand, Node) else operand for operand in operands)
    inputs = (node.enlarged((z, y, x)) for node in nodes)
    step: Step = Ufunc(function, constants)
    if function in OPERATIONS and constants[0] is None:
        step = Arithmetic(function, constants[1] if len(constants) == 2 else 0)
    return nodes[0].graph.add(step, *inputs)[0]


def fold(function: Callable[..., Any], nodes: list[Node]) -> Node:
    """Reduce images (graph nodes) pixel by pixel, from the left, with a ufunc like ``np.add``."""
    return nodes[0] if len(nodes) == 1 else apply(function, fold(function, nodes[:-1]), nodes[-1])


def mean(nodes: list[Node]) -> Node:
    """Return the graph node of the pixel-wise mean of several images."""
    return nodes[0] if len(nodes) == 1 else fold(np.add, nodes) * (1 / len(nodes))


def _sampling_taps(original: int, present: int, wanted: int) -> Taps:
    """Return the 1D filter that halves an axis without blur: it picks or averages two pixels.

    The arguments count the axis's halvings: at the start, so far, and at the end. If none is left
    to do, the filter is the identity.
    """
    if present == wanted:
        return IDENTITY
    if original:
        return _BETWEEN
    return _ODD if present else _EVEN


@lru_cache(maxsize=256)
def _gaussian(sigma: float) -> Taps:
    """Return the weights of a Gaussian along one axis. They sum to 1, and `sigma` is in pixels."""
    radius = int(_TRUNCATE * sigma + 0.5)
    if not radius:
        return IDENTITY
    weights = [math.exp(-0.5 * (x / sigma) ** 2) for x in range(-radius, radius + 1)]
    total = math.fsum(weights)
    return Taps(tuple(weight / total for weight in weights), before=radius)
