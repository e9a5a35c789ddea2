"""The steps of a feature graph: what each needs of its inputs, what it costs, and how it runs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from pixelsieve.features import kernels
from pixelsieve.image import Box, Span, Triple
from pixelsieve.simd import LANES

TAP_COST = 0.04
PASS_COST = 0.3
"""Costs are rough nanoseconds per pixel. They only rank features, and are never measured live."""


class Source(Protocol):
    """Where a graph's inputs come from: one time point of an image, and its extras."""

    @property
    def volume(self) -> Triple:
        """The whole image's lengths along Z, Y and X."""

    def fill(self, key: int | str, raw: bool, box: Box, out: np.ndarray) -> None:
        """Write a box of one channel or extra image to `out`."""


class Job(NamedTuple):
    """One run of a step. The inputs begin at `origin`, and `out` at `start`, each on its grid."""

    inputs: list[np.ndarray]
    origin: Triple
    start: Triple
    out: np.ndarray
    source: Source

    @property
    def box(self) -> Box:
        """What `out` covers."""
        sides = zip(self.start, self.out.shape[1:], strict=True)
        return tuple(Span(start, start + length) for start, length in sides)

    def offset(self, axis: int, before: int, stride: int = 1) -> int:
        """Where in the inputs a window that starts `before` the first output pixel begins."""
        return self.start[axis] * stride - before - self.origin[axis]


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

    def needs(self, axis: int, start: int, stop: int) -> tuple[int, int]:
        """The span of the inputs on which a span of the output depends."""
        return start, stop

    def run(self, job: Job) -> None:
        """Fill ``job.out``, which has one ZYX array for each output."""
        raise NotImplementedError


@dataclass(frozen=True)
class Taps:
    """Weights along one axis, of which `before` lie ahead of the pixel."""

    weights: tuple[float, ...]
    before: int = 0
    stride: int = 1

    @cached_property
    def array(self) -> np.ndarray:
        """The weights as the kernels take them."""
        return np.array(self.weights, np.float32)


IDENTITY = Taps((1.0,))


@dataclass(frozen=True)
class Input(Step):
    """A channel, or an extra image."""

    key: int | str
    raw: bool = False
    depth: bool = False

    def run(self, job: Job) -> None:
        job.source.fill(self.key, self.raw, job.box, job.out[0])


@dataclass(frozen=True)
class Coordinate(Step):
    """A pixel's place along an axis, as a fraction of the image."""

    axis: int

    def run(self, job: Job) -> None:
        places = (np.arange(*job.box[self.axis]) + 0.5) / job.source.volume[self.axis]
        job.out[0] = places.reshape([-1 if axis == self.axis else 1 for axis in range(3)])


@dataclass(frozen=True)
class Elementwise(Step):
    """A ufunc. The inputs take the places of the Nones among `operands`."""

    function: Callable[..., Any]
    operands: tuple[float | None, ...]

    def run(self, job: Job) -> None:
        inputs = iter(job.inputs)
        operands = [next(inputs) if x is None else x for x in self.operands]
        with np.errstate():
            np.setbufsize(
                LANES
            )  # or numpy copies the rows, which have gaps between them, to a buffer
            self.function(*operands, out=job.out[0])


@dataclass(frozen=True)
class Separable(Step):
    """A weighted sum, minimum or maximum, either within the plane or along Z alone."""

    MODES: ClassVar = {"sum": kernels.SUM, "min": kernels.LEAST, "max": kernels.GREATEST}

    taps: tuple[Taps, Taps, Taps]
    mode: str

    @property
    def cost(self) -> float:
        return (PASS_COST + TAP_COST * sum(len(t.weights) for t in self.taps)) * self.taps[2].stride

    def needs(self, axis: int, start: int, stop: int) -> tuple[int, int]:
        taps = self.taps[axis]
        last = (stop - 1) * taps.stride - taps.before
        return start * taps.stride - taps.before, last + len(taps.weights)

    def run(self, job: Job) -> None:
        source, out, axis = job.inputs[0], job.out[0], 1
        if self.taps[0] is not IDENTITY:
            source, out, axis = source.swapaxes(0, 1), out.swapaxes(0, 1), 0
        down, across = self.taps[axis], self.taps[2]
        kernels.separable(
            source,
            down.array,
            across.array,
            job.offset(axis, down.before, down.stride),
            job.offset(2, across.before, across.stride),
            down.stride,
            across.stride,
            self.MODES[self.mode],
            out,
        )


@dataclass(frozen=True)
class Enlarge(Step):
    """Linear interpolation onto a grid that is ``2 ** shifts`` times finer."""

    shifts: Triple

    @property
    def cost(self) -> float:
        return 2 * PASS_COST

    def needs(self, axis: int, start: int, stop: int) -> tuple[int, int]:
        shift = self.shifts[axis]
        if not shift:
            return start, stop
        first, last = ((2 * i + 1 - (1 << shift)) >> (shift + 1) for i in (start, stop - 1))
        return first, last + 2

    def run(self, job: Job) -> None:
        kernels.enlarge(job.inputs[0], job.origin, job.start, self.shifts, job.out[0])


@dataclass(frozen=True)
class InPlaneWindow(Step):
    """The base of steps that look at so many rows and columns on either side of a pixel."""

    radii: tuple[int, int]

    def needs(self, axis: int, start: int, stop: int) -> tuple[int, int]:
        radius = self.radii[axis - 1] if axis else 0
        return start - radius, stop + radius

    def corner(self, job: Job) -> tuple[int, int]:
        """Where in the inputs the first output pixel's window begins."""
        return job.offset(1, self.radii[0]), job.offset(2, self.radii[1])
