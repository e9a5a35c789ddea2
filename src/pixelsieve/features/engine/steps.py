"""The steps of a feature graph: what each needs of its inputs, what it costs, and how it runs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from pixelsieve._compiled.step_abi import StepKernel
from pixelsieve.features.engine import kernels
from pixelsieve.image.boxes import Box, Triple

# Costs are rough nanoseconds for each pixel. They only rank features, and are never measured live.
TAP_COST = 0.04  # for each weight of a filter
PASS_COST = 0.3  # for reading and writing the image once

MOST_ARRAYS = 8
"""A compiled step may have this many inputs, and this many outputs."""


class Pixels(Protocol):
    """What filters read from: one time point of an image, and of extra images beside it."""

    @property
    def volume(self) -> Triple:
        """The whole image's lengths along Z, Y and X."""

    def fill(self, key: int | str, raw: bool, box: Box, out: np.ndarray) -> None:
        """Write a box of a channel or extra image to `out`, standardised unless `raw`."""


class Reach(NamedTuple):
    """The input pixels that a step reads along one axis, for each output pixel.

    Output pixel i reads from ``(i * factor + first) >> shift`` to ``(i * factor + last) >> shift``.
    """

    factor: int = 1
    first: int = 0
    last: int = 0
    shift: int = 0


class Step:
    """One operation on float32 ZYX images, such as a blur. Subclasses are frozen dataclasses."""

    @property
    def outputs(self) -> int:
        """The number of images that the step gives."""
        return 1

    @property
    def cost(self) -> float:
        """The step's rough time for one output pixel, in nanoseconds."""
        return PASS_COST

    @property
    def reaches(self) -> Sequence[Reach]:
        """The input pixels that the step reads for an output pixel, along Z, Y and X."""
        return (Reach(),) * 3

    @property
    def is_flat(self) -> bool:
        """Whether the step is 2D: each output plane depends only on the same input plane."""
        return self.reaches[0] == Reach()

    @property
    def is_pointwise(self) -> bool:
        """Whether the step reads no neighbours along Y or X, and ignores a pixel's position."""
        return False


class Call(NamedTuple):
    """A filter step's compiled function, with the integers and float weights passed to it."""

    kernel: StepKernel
    numbers: Sequence[int] = ()
    weights: Any = ()


class CompiledStep(Step):
    """A filter step that runs as compiled code, with up to `MOST_ARRAYS` inputs and outputs.

    Its outputs' rows are padded to whole SIMD vectors, so the code may write past a row's end.
    """

    @property
    def call(self) -> Call:
        """The compiled function that computes this step, with its constant arguments."""
        raise NotImplementedError


class PythonStep(Step):
    """A filter step that runs as Python code. An output pixel reads only the same input pixel."""

    def fill(self, out: np.ndarray, inputs: list[np.ndarray], box: Box, source: Pixels) -> None:
        """Compute the step's ZYX output in `box`, and write it to `out`.

        If the step has several outputs, `out` has one more axis in front.
        """
        raise NotImplementedError


@dataclass(frozen=True)
class Taps:
    """A filter's weights along one axis.

    The weight at the index `before` lies on the pixel itself. A `stride` of 2 keeps every second
    pixel.
    """

    weights: tuple[float, ...]
    before: int = 0
    stride: int = 1


IDENTITY = Taps((1.0,))


@dataclass(frozen=True)
class Input(PythonStep):
    """The step that reads a channel (by its index) or an extra image (by its name)."""

    key: int | str
    raw: bool = False
    depth: bool = False

    def fill(self, out: np.ndarray, inputs: list[np.ndarray], box: Box, source: Pixels) -> None:
        source.fill(self.key, self.raw, box, out)


@dataclass(frozen=True)
class Coordinate(PythonStep):
    """The step that gives each pixel's position along an axis, from 0 to 1."""

    axis: int

    def fill(self, out: np.ndarray, inputs: list[np.ndarray], box: Box, source: Pixels) -> None:
        places = (np.arange(*box[self.axis]) + 0.5) / source.volume[self.axis]
        out[...] = places.reshape([-1 if axis == self.axis else 1 for axis in range(3)])


@dataclass(frozen=True)
class Ufunc(PythonStep):
    """The step that applies any numpy ufunc. The input images replace the Nones in `operands`."""

    function: Callable[..., Any]
    operands: tuple[float | None, ...]
    is_pointwise = True

    def fill(self, out: np.ndarray, inputs: list[np.ndarray], box: Box, source: Pixels) -> None:
        arrays = iter(inputs)
        self.function(*(next(arrays) if x is None else x for x in self.operands), out=out)


@dataclass(frozen=True)
class Arithmetic(CompiledStep):
    """The step that applies one of `kernels.OPERATIONS` to two images, or to one and a number."""

    function: Callable[..., Any]
    constant: float | None
    is_pointwise = True

    @property
    def call(self) -> Call:
        numbers = kernels.OPERATIONS.index(self.function), self.constant is not None
        return Call(kernels.arithmetic, numbers, [self.constant or 0])


@dataclass(frozen=True)
class Separable(CompiledStep):
    """The step of a separable filter, either within each plane or along Z alone.

    By `mode`, it takes the weighted sum, the minimum or the maximum of a window.
    """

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
        axis = 1 if self.taps[0] is IDENTITY else 0
        down, across = self.taps[axis], self.taps[2]
        numbers = [self.MODES[self.mode], axis]
        for taps in (down, across):
            numbers += len(taps.weights), taps.before, taps.stride
        return Call(kernels.separable, numbers, down.weights + across.weights)


@dataclass(frozen=True)
class Enlarge(CompiledStep):
    """The step that enlarges an image ``2 ** shifts`` times along Z, Y and X, linearly."""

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
    """The base of steps that read `radii` rows and columns on either side of a pixel."""

    radii: tuple[int, int]

    @property
    def reaches(self) -> Sequence[Reach]:
        return [Reach(1, -radius, radius) for radius in (0, *self.radii)]
