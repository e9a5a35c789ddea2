"""Grey-value morphology with a square window."""

from dataclasses import dataclass
from typing import Literal

from pixelsieve.features.base import MAX_SCALE, Feature, Quantity
from pixelsieve.features.engine.steps import IDENTITY, Taps
from pixelsieve.features.graph import Graph, Node

Operation = Literal["minimum", "maximum", "opening", "closing", "white top-hat", "black top-hat"]

_LEAST_RADIUS = 2  # the image is halved while the window's radius keeps this many pixels

_PASSES = {
    "minimum": ("min",),
    "maximum": ("max",),
    "opening": ("min", "max"),
    "closing": ("max", "min"),
    "white top-hat": ("min", "max"),
    "black top-hat": ("max", "min"),
}


@dataclass(frozen=True)
class Windowed(Feature):
    """The base of filters with a square window, which extends `radius` pixels to each side.

    From a radius of 4 on, the image is smoothed and shrunk until the radius is 2 or 3. That also
    keeps single noisy pixels out of wide minima and maxima.
    """

    radius: float

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require(1, MAX_SCALE, radius=self.radius)

    @property
    def finest(self) -> float:
        return 2 * self.radius

    def window(self, graph: Graph) -> tuple[Node, list[int]]:
        """Return the image, shrunk if `radius` is large, and the window's ZYX radii on it."""
        signal = self.signal(graph)
        signal = signal.halved(signal.halvings(self.radius, _LEAST_RADIUS, self.depth))
        radii = [int(self.radius / signal.pitch(axis) + 0.5) for axis in range(3)]
        return signal, [radii[0] if self.depth else 0, *radii[1:]]


@dataclass(frozen=True)
class Morphology(Windowed):
    """A minimum, maximum, opening, closing or top-hat filter with a square window.

    A top-hat is the small bright detail that an opening removes, or the small dark detail that a
    closing removes.

    Parameters
    ----------
    radius
        How many pixels the square window reaches to each side: from 1 to 256.
    operation
        "minimum", "maximum", "opening", "closing", "white top-hat" or "black top-hat".
    channel, depth
        See `Feature`.

    References
    ----------
    .. [1] J. Serra, "Image Analysis and Mathematical Morphology", Academic Press, 1982.
    """

    operation: Operation

    @property
    def title(self) -> str:
        return f"{self.operation} r={self.radius:g}"

    @property
    def quantity(self) -> Quantity:
        return "contrast" if "top-hat" in self.operation else "intensity"

    def build(self, graph: Graph) -> Node:
        node, radii = self.window(graph)
        taps = [Taps((1.0,) * (2 * r + 1), before=r) if r else IDENTITY for r in radii]
        for mode in _PASSES[self.operation]:
            node = node.filtered(taps, mode)
        if self.operation == "white top-hat":
            return self.signal(graph) - node
        if self.operation == "black top-hat":
            return node - self.signal(graph)
        return node
