"""Features of edges, blobs and ridges, from the derivatives of the smoothed image."""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from pixelsieve.features.base import Axis, Quantity, ScaledFeature
from pixelsieve.features.engine.eigenvalues import Eigenvalues
from pixelsieve.features.graph import LEAST_SIGMA_FOR_DERIVATIVES, Graph, Node, apply, fold


@dataclass(frozen=True)
class _Differential(ScaledFeature):
    """The base of features that are made of derivatives of the Gaussian-smoothed image."""

    def _smoothed(self, graph: Graph) -> Node:
        return self.signal(graph).blurred(self.sigma, self.depth, LEAST_SIGMA_FOR_DERIVATIVES)

    def _hessian_eigenvalues(self, graph: Graph) -> list[Node]:
        smoothed = self._smoothed(graph)
        entries = [smoothed.derivative(*ij) for ij in combinations_with_replacement(self.axes, 2)]
        return graph.add(Eigenvalues(len(self.axes)), *entries)


@dataclass(frozen=True)
class GradientMagnitude(_Differential):
    """The length of the smoothed image's gradient: large on edges.

    Parameters
    ----------
    sigma
        The Gaussian's standard deviation, in pixels: from 0.3 to 256.
    channel, depth
        See `Feature`.
    """

    @property
    def title(self) -> str:
        return f"gradient magnitude σ={self.sigma:g}"

    def build(self, graph: Graph) -> Node:
        slopes = [self._smoothed(graph).derivative(axis) for axis in self.axes]
        return apply(np.sqrt, fold(np.add, [slope * slope for slope in slopes]))


@dataclass(frozen=True)
class Slope(_Differential):
    """The smoothed image's derivative along Z, Y or X. Its sign tells which side is brighter.

    Parameters
    ----------
    sigma
        The Gaussian's standard deviation, in pixels: from 0.3 to 256.
    axis
        "Y", "X" or, with `depth`, "Z".
    channel, depth
        See `Feature`.
    """

    axis: Axis

    def __post_init__(self) -> None:
        super().__post_init__()
        self._refuse(self.axis == "Z" and not self.depth, "needs depth=True along Z")

    @property
    def title(self) -> str:
        return f"slope along {self.axis} σ={self.sigma:g}"

    def build(self, graph: Graph) -> Node:
        return self._smoothed(graph).derivative("ZYX".index(self.axis))


@dataclass(frozen=True)
class Laplacian(_Differential):
    """The sum of the second derivatives: negative on bright blobs.

    Parameters
    ----------
    sigma
        The Gaussian's standard deviation, in pixels: from 0.3 to 256.
    channel, depth
        See `Feature`.

    References
    ----------
    .. [1] D. Marr and E. Hildreth, "Theory of edge detection", Proceedings of the Royal Society of
       London B 207, 1980.
    """

    @property
    def title(self) -> str:
        return f"Laplacian σ={self.sigma:g}"

    def build(self, graph: Graph) -> Node:
        return fold(np.add, [self._smoothed(graph).derivative(axis, axis) for axis in self.axes])


@dataclass(frozen=True)
class Ridge(_Differential):
    """The range of the Hessian's eigenvalues: large on lines and sheets, not on blobs.

    Parameters
    ----------
    sigma
        The Gaussian's standard deviation, in pixels: from 0.3 to 256.
    channel, depth
        See `Feature`.
    """

    @property
    def title(self) -> str:
        return f"ridge strength σ={self.sigma:g}"

    def build(self, graph: Graph) -> Node:
        eigenvalues = self._hessian_eigenvalues(graph)
        return eigenvalues[0] - eigenvalues[-1]


@dataclass(frozen=True)
class _Eigenvalue(_Differential):
    """The base of features that are one eigenvalue of a matrix. Rank 1 is the largest."""

    rank: int

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require(1, len(self.axes), rank=self.rank)


@dataclass(frozen=True)
class Hessian(_Eigenvalue):
    """An eigenvalue of the matrix of second derivatives of the smoothed image.

    Parameters
    ----------
    sigma
        The Gaussian's standard deviation, in pixels: from 0.3 to 256.
    rank
        Which eigenvalue: 1 is the largest, and 2 (with `depth`, 3) the smallest.
    channel, depth
        See `Feature`.
    """

    @property
    def title(self) -> str:
        return f"Hessian eigenvalue {self.rank} σ={self.sigma:g}"

    def build(self, graph: Graph) -> Node:
        return self._hessian_eigenvalues(graph)[self.rank - 1]


@dataclass(frozen=True)
class StructureTensor(_Eigenvalue):
    """An eigenvalue of the structure tensor: the products of the slopes, smoothed by 2 `sigma`.

    Parameters
    ----------
    sigma
        The Gaussian's standard deviation, in pixels: from 0.3 to 256.
    rank
        Which eigenvalue: 1 is the largest, and 2 (with `depth`, 3) the smallest.
    channel, depth
        See `Feature`.

    References
    ----------
    .. [1] J. Bigün and G. H. Granlund, "Optimal orientation detection of linear symmetry", ICCV,
       1987.
    """

    @property
    def quantity(self) -> Quantity:
        return "squared contrast"

    @property
    def title(self) -> str:
        return f"structure tensor eigenvalue {self.rank} σ={self.sigma:g}"

    def build(self, graph: Graph) -> Node:
        slopes = [self._smoothed(graph).derivative(axis) for axis in self.axes]
        products = (a * b for a, b in combinations_with_replacement(slopes, 2))
        entries = [product.blurred(2 * self.sigma, self.depth) for product in products]
        return graph.add(Eigenvalues(len(slopes)), *entries)[self.rank - 1]
