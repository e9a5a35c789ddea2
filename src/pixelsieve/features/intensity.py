"""Features of the intensity and its local statistics."""

from dataclasses import dataclass

import numpy as np

from pixelsieve.features.base import MAX_SCALE, Axis, Feature, Quantity, ScaledFeature
from pixelsieve.features.engine.steps import Coordinate
from pixelsieve.features.graph import LEAST_SIGMA_FOR_DERIVATIVES, Graph, Node, apply

CONTRAST_FLOOR = 0.05
"""Added to a local deviation before dividing by it, in deviations of the training pixels."""


def deviation(signal: Node, sigma: float, depth: bool) -> Node:
    """Return the node of an image's local standard deviation, in a Gaussian window of `sigma`."""
    average = signal.blurred(sigma, depth)
    variance = (signal * signal).blurred(sigma, depth) - average * average
    return apply(np.sqrt, apply(np.maximum, variance, 0.0))


@dataclass(frozen=True)
class Intensity(Feature):
    """The value of the pixel itself, without any filter.

    Parameters
    ----------
    channel, depth
        See `Feature`.
    """

    @property
    def quantity(self) -> Quantity:
        return "intensity"

    @property
    def title(self) -> str:
        return "intensity"

    def build(self, graph: Graph) -> Node:
        return self.signal(graph)


@dataclass(frozen=True)
class Gaussian(ScaledFeature):
    """The intensity after a Gaussian blur.

    Parameters
    ----------
    sigma
        The Gaussian's standard deviation, in pixels: from 0.3 to 256.
    channel, depth
        See `Feature`.
    """

    @property
    def quantity(self) -> Quantity:
        return "intensity"

    @property
    def title(self) -> str:
        return f"Gaussian σ={self.sigma:g}"

    @property
    def finest(self) -> float:
        return float("inf")

    def build(self, graph: Graph) -> Node:
        return self.signal(graph).blurred(self.sigma, self.depth, LEAST_SIGMA_FOR_DERIVATIVES)


@dataclass(frozen=True)
class DifferenceOfGaussians(ScaledFeature):
    """A Gaussian blur minus a wider one, the `background`. That removes uneven lighting.

    Parameters
    ----------
    sigma
        The Gaussian's standard deviation, in pixels: from 0.3 to 256.
    background
        The wider standard deviation, from `sigma` to 256.
    channel, depth
        See `Feature`.

    References
    ----------
    .. [1] D. Marr and E. Hildreth, "Theory of edge detection", Proceedings of the Royal Society of
       London B 207, 1980.
    """

    background: float

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require(self.sigma, MAX_SCALE, background=self.background)

    @property
    def title(self) -> str:
        return f"difference of Gaussians σ={self.sigma:g}, {self.background:g}"

    @property
    def finest(self) -> float:
        return self.background

    def build(self, graph: Graph) -> Node:
        signal = self.signal(graph)
        background = signal.blurred(self.background, self.depth, LEAST_SIGMA_FOR_DERIVATIVES)
        return signal.blurred(self.sigma, self.depth, LEAST_SIGMA_FOR_DERIVATIVES) - background


@dataclass(frozen=True)
class LocalContrast(DifferenceOfGaussians):
    """The difference of Gaussians, divided by the local standard deviation.

    That removes uneven contrast as well as uneven lighting.

    Parameters
    ----------
    sigma
        The Gaussian's standard deviation, in pixels: from 0.3 to 256.
    background
        The wider standard deviation, from `sigma` to 256.
    channel, depth
        See `Feature`.
    """

    @property
    def quantity(self) -> Quantity:
        return "number"

    @property
    def title(self) -> str:
        return f"local contrast σ={self.sigma:g}, {self.background:g}"

    def build(self, graph: Graph) -> Node:
        spread = deviation(self.signal(graph), self.background, self.depth)
        return super().build(graph) / (spread + CONTRAST_FLOOR)


@dataclass(frozen=True)
class Deviation(ScaledFeature):
    """The standard deviation in a Gaussian window.

    Parameters
    ----------
    sigma
        The Gaussian's standard deviation, in pixels: from 0.3 to 256.
    channel, depth
        See `Feature`.
    """

    @property
    def title(self) -> str:
        return f"local deviation σ={self.sigma:g}"

    def build(self, graph: Graph) -> Node:
        return deviation(self.signal(graph), self.sigma, self.depth)


@dataclass(frozen=True)
class Position(Feature):
    """The pixel's position along an axis, from 0 to 1.

    It helps only if the specimen lies at the same place in every image.

    Parameters
    ----------
    axis
        "Z", "Y" or "X".
    from_centre
        Whether to give the distance from the middle, which is the same on both sides.
    channel, depth
        Not used, and refused if set.
    """

    axis: Axis
    from_centre: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_plane()
        self._refuse(self.channel is not None, "reads no channel. Leave it out")

    @property
    def quantity(self) -> Quantity:
        return "number"

    @property
    def title(self) -> str:
        kind = {"Z": "plane", "Y": "row", "X": "column"}[self.axis]
        return kind + (" distance from the centre" if self.from_centre else " position")

    def build(self, graph: Graph) -> Node:
        (place,) = graph.add(Coordinate("ZYX".index(self.axis)))
        return apply(np.absolute, place - 0.5) if self.from_centre else place


@dataclass(frozen=True)
class Extra(Feature):
    """The pixel's value in another image that the user supplies, such as a distance map.

    Parameters
    ----------
    key
        Its name in `extras`.
    channel, depth
        Not used, and refused if set.
    """

    key: str

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_plane()
        self._refuse(self.channel is not None, "reads no channel. Leave it out")

    @property
    def quantity(self) -> Quantity:
        return "intensity"

    @property
    def title(self) -> str:
        return self.key

    def build(self, graph: Graph) -> Node:
        return graph.input(self.key)
