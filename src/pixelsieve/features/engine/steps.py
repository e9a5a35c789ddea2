"""The steps of a feature graph: what each needs of its inputs, what it costs, and how it runs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from pixelsieve._compiled.step_abi import StepKernel
from pixelsieve.features.engine import kernels
from pixelsieve.image.boxes import Box, Triple

TAP_COST = 0.04
PASS_COST = 0.3
"""Costs are rough nanoseconds per pixel. They only rank features, and are never measured live."""


class Pixels(Protocol):
    """Where a graph's inputs come from: one time point of an image, and its extras."""

    @property
    def volume(self) -> Triple:
        """The whole image's lengths along Z, Y and X."""

    def fill(self, key: int | str, raw: bool, box: Box, out: np.ndarray) -> None:
        """Write a box of one channel or extra image to `out`."""


class Reach(NamedTuple):
    """Output pixel i reads from ``(i * factor + first) >> shift`` to the same with `last`."""

    factor: int = 1
    first: int = 0
    last: int = 0
    shift: int = 0


class Step:
    """One operation on float32 ZYX arrays. Subclasses are frozen dataclasses."""

    @property
    def outputs(self) -> int:
        """How many images it gives."""
        return 1

    @property
    def cost(self) -> float:
        """The work for one output pixel."""
        return PASS_COST

    @property
    def reaches(self) -> Sequence[Reach]:
        """What it needs of its inputs along Z, Y and X."""
        return (Reach(),) * 3

    @property
    def is_flat(self) -> bool:
        """Whether each plane depends on the same plane of the inputs alone."""
        return self.reaches[0] == Reach()

    @property
    def is_pointwise(self) -> bool:
        """Whether it works alike at every place of a plane, and reads no neighbours there."""
        return False


class Call(NamedTuple):
    """A step's kernel, and the constants that it gets."""

    kernel: StepKernel
    numbers: Sequence[int] = ()
    weights: Any = ()


class CompiledStep(Step):
    """A step with a kernel, of up to 8 inputs and outputs. It may write whole wide vectors."""

    @property
    def call(self) -> Call:
        """What computes it."""
        raise NotImplementedError


class PythonStep(Step):
    """A step each of whose pixels depends on the same pixel of the inputs."""

    def fill(self, out: np.ndarray, inputs: list[np.ndarray], box: Box, source: Pixels) -> None:
        """Compute `out`, which covers `box`. Several outputs lie along one more axis in front."""
        raise NotImplementedError


@dataclass(frozen=True)
class Taps:
    """Weights along one axis, of which `before` lie ahead of the pixel."""

    weights: tuple[float, ...]
    before: int = 0
    stride: int = 1


IDENTITY = Taps((1.0,))


@dataclass(frozen=True)
class Input(PythonStep):
    """A channel, or an extra image."""

    key: int | str
    raw: bool = False
    depth: bool = False

    def fill(self, out: np.ndarray, inputs: list[np.ndarray], box: Box, source: Pixels) -> None:
        source.fill(self.key, self.raw, box, out)


@dataclass(frozen=True)
class Coordinate(PythonStep):
    """A pixel's place along an axis, as a fraction of the image."""

    axis: int

    def fill(self, out: np.ndarray, inputs: list[np.ndarray], box: Box, source: Pixels) -> None:
        places = (np.arange(*box[self.axis]) + 0.5) / source.volume[self.axis]
        out[...] = places.reshape([-1 if axis == self.axis else 1 for axis in range(3)])


@dataclass(frozen=True)
class Ufunc(PythonStep):
    """Any of numpy's ufuncs. The inputs take the places of the Nones among `operands`."""

    function: Callable[..., Any]
    operands: tuple[float | None, ...]
    is_pointwise = True

    def fill(self, out: np.ndarray, inputs: list[np.ndarray], box: Box, source: Pixels) -> None:
        arrays = iter(inputs)
        self.function(*(next(arrays) if x is None else x for x in self.operands), out=out)


@dataclass(frozen=True)
class Arithmetic(CompiledStep):
    """One of `kernels.OPERATIONS` on two inputs, or on one and `constant`."""

    function: Callable[..., Any]
    constant: float | None
    is_pointwise = True

    @property
    def call(self) -> Call:
        numbers = kernels.OPERATIONS.index(self.function), self.constant is not None
        return Call(kernels.arithmetic, numbers, [self.constant or 0])


@dataclass(frozen=True)
class Separable(CompiledStep):
    """A weighted sum, minimum or maximum, either within the plane or along Z alone."""

    MODES: ClassVar = {"sum": kernels.SUM, "min": kernels.LEAST, "max": kernels.GREATEST}

    taps: tuple[Taps, Taps, Taps]
    mode: str

    @property
    def is_pointwise(self) -> bool:
        return self.taps[1] is self.taps[2] is IDENTITY

    @property
    def cost(self) -> float:
        return (PASS_COST + TAP_COST * sum(len(t.weights) for t in self.taps)) * self.taps[2].stride

    @property
    def reaches(self) -> Sequence[Reach]:
        return [Reach(t.stride, -t.before, len(t.weights) - 1 - t.before) for t in self.taps]

    @property
    def call(self) -> Call:
        axis = int(self.taps[0] is IDENTITY)
        down, across = self.taps[axis], self.taps[2]
        windows = (n for t in (down, across) for n in (len(t.weights), t.before, t.stride))
        numbers = self.MODES[self.mode], axis, *windows
        return Call(kernels.separable, numbers, down.weights + across.weights)


@dataclass(frozen=True)
class Enlarge(CompiledStep):
    """Linear interpolation onto a grid that is ``2 ** shifts`` times finer."""

    shifts: Triple

    @property
    def cost(self) -> float:
        return 2 * PASS_COST

    @property
    def reaches(self) -> Sequence[Reach]:
        return [Reach(2, 1 - 2**n, 1 + 2**n, n + 1) if n else Reach() for n in self.shifts]

    @property
    def call(self) -> Call:
        return Call(kernels.enlarge, self.shifts)


@dataclass(frozen=True)
class InPlaneWindow(CompiledStep):
    """The base of steps that look at so many rows and columns on either side of a pixel."""

    radii: tuple[int, int]

    @property
    def reaches(self) -> Sequence[Reach]:
        return [Reach(1, -radius, radius) for radius in (0, *self.radii)]
