"""A plan's steps as tables, and the compiled loops that lay them out in memory and run them.

A tile takes a few hundred steps. Started one by one from Python, they would keep the threads
waiting for each other.

A step's place is its index in the program. A link names one input of a step. A slot is a piece of
memory that steps use one after another; it has the number of the first of them. A record describes
an array to a kernel (see `_compiled/step_abi.py`).
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pixelsieve._compiled.arrays import empty
from pixelsieve._compiled.jit import inlined, kernel
from pixelsieve._compiled.simd import LANES, WIDE
from pixelsieve._compiled.step_abi import (
    ADDRESS,
    ORIGIN,
    RECORD,
    SHAPE,
    STRIDES,
    StepKernel,
    call,
)
from pixelsieve._compiled.workspace import KEPT_BYTES, Workspace
from pixelsieve.errors import InputError
from pixelsieve.features.engine.steps import (
    MOST_ARRAYS,
    Call,
    CompiledStep,
    Pixels,
    PythonStep,
    Step,
)
from pixelsieve.image.boxes import Box, Span, Triple, extent, shares

_SLAB_PIXELS = 1 << 17  # 2D filters run on as many planes at a time as hold about this many pixels
_LEAST_SIDE = 96  # in pixels of the image; a box is not halved below this to save memory

# The columns of a program's table, which has a row for each step. The first three are addresses.
# The last four are the step's ranges of rows in the tables of links and of results.
_KERNEL, _NUMBERS, _WEIGHTS, _OUTPUTS, _SLOT, _LINKS, _LINKS_END, _RESULTS, _RESULTS_END = range(9)

# The two boxes of a step: the one that it writes, and the one that it reads of its inputs.
_WRITTEN, _READ = range(2)

Link = tuple[int, int]
"""The place of a step in the program, and which of its outputs is meant."""


class Line(NamedTuple):
    """One filter step in a list of steps to run, with its inputs and its outputs' pyramid level.

    `results` has a pair for each finished feature image that the step gives: the index of the
    feature, and the index of the step's output.
    """

    step: Step
    inputs: list[Link]
    level: Triple
    results: list[tuple[int, int]]


class Sink(NamedTuple):
    """The destination of computed feature images: an array `out`, and a kernel that writes to it.

    For feature i, the compiled kernel gets ``out[i]``, `numbers` and ``weights[i]``. It may get a
    feature in several parts. The record of ``out[i]`` has the origin of the whole box.
    """

    kernel: StepKernel
    out: np.ndarray
    numbers: np.ndarray = np.zeros(1, np.int64)
    weights: np.ndarray | None = None


class Coverage:
    """Works out which box of pixels each filter step must compute, to give features in a box.

    `links` lists the inputs of all steps. Those of step i run from ``bounds[i]`` to ``bounds[i +
    1]``.
    """

    def __init__(self, lines: Sequence[Line]) -> None:
        self.links = np.array([link for line in lines for link in line.inputs], np.int64)
        self.links = self.links.reshape(-1, 2)
        self.bounds = np.cumsum([0, *(len(line.inputs) for line in lines)], dtype=np.int64)
        self._reaches = np.array([line.step.reaches for line in lines], np.int64)
        self._levels = np.array([line.level for line in lines], np.int64)
        self._is_result = np.array([bool(line.results) for line in lines])

    def spans(self, box: Box, volume: Triple) -> np.ndarray:
        """Return the boxes of pixels that each filter step writes and reads, for output in `box`.

        The array's axes are (step, written or read, ZYX, start or stop).
        """
        spans = np.empty((len(self._levels), 2, 3, 2), np.int64)
        tables = self._reaches, self._levels, self._is_result, self.bounds, self.links
        _cover(*tables, np.array(box, np.int64), np.array(volume, np.int64), spans)
        return spans

    def input_box(self, box: Box, volume: Triple) -> Box:
        """Return `box` plus the margin that the filters read, within the image shape `volume`."""
        has_no_inputs = self.bounds[:-1] == self.bounds[1:]
        spans = self.spans(box, volume)[has_no_inputs, _WRITTEN]
        starts = spans[..., 0].min(axis=0).tolist()
        stops = spans[..., 1].max(axis=0).tolist()
        return tuple(map(Span, starts, stops))


_memory = Workspace()


class Program:
    """A list of filter steps that run in one compiled loop, which pauses for a `PythonStep`."""

    def __init__(self, lines: Sequence[Line], coverage: Coverage) -> None:
        self._lines, self._coverage = lines, coverage
        self._is_flat = all(line.step.is_flat for line in lines)
        self._least_side = _LEAST_SIDE >> max(line.level[2] for line in lines if line.results)
        self._pauses = [n for n, line in enumerate(lines) if isinstance(line.step, PythonStep)]
        self._results = np.array([pair for line in lines for pair in line.results], np.int64)
        stops = np.cumsum([len(line.results) for line in lines]).tolist()
        self._table = np.zeros((len(lines), _RESULTS_END + 1), np.int64)
        self._addressed: list[Any] = []  # keeps alive what the table points to
        for row, line, slot, stop in zip(self._table, lines, _slots(lines), stops, strict=True):
            _check_step(line)
            if isinstance(line.step, CompiledStep):
                row[:_OUTPUTS] = self._addresses(line.step.call)
            row[_OUTPUTS] = line.step.outputs
            row[_SLOT] = slot
            row[_RESULTS] = stop - len(line.results)
            row[_RESULTS_END] = stop
        self._table[:, _LINKS] = coverage.bounds[:-1]
        self._table[:, _LINKS_END] = coverage.bounds[1:]

    def _addresses(self, step: Call) -> tuple[int, int, int]:
        """Return the memory addresses of a filter step's compiled code, integers and weights."""
        numbers = np.array(step.numbers, np.int64)
        weights = np.array(step.weights, np.float32)
        self._addressed += step.kernel, numbers, weights
        return step.kernel.address, numbers.ctypes.data, weights.ctypes.data

    def run(self, source: Pixels, box: Box, sink: Sink) -> None:
        """Compute the feature images in a box, and let `sink` write each to its output array."""
        depth, height, width = extent(box)
        count = min(depth, -(-depth * height * width // _SLAB_PIXELS)) if self._is_flat else 1
        slabs = shares(box, (count, 1, 1)) if count > 1 else [box]
        for slab in slabs:
            self._run_part(source, slab, box, sink)

    def _run_part(self, source: Pixels, part: Box, box: Box, sink: Sink) -> None:
        """Compute the feature images in `part` of `box`, and let `sink` write each to its array.

        3D filters hold many planes at once. If a part needs more memory than a thread keeps, it is
        halved along Y or X.
        """
        spans = self._coverage.spans(part, source.volume)
        links = self._coverage.links
        records = np.empty((len(spans), RECORD), np.int64)
        n_floats = _allocate(self._table, spans, records)
        _, height, width = extent(part)
        if 4 * n_floats > KEPT_BYTES and max(height, width) >= 2 * self._least_side:
            along_longer_side = (1, 2, 1) if height >= width else (1, 1, 2)
            for half in shares(part, along_longer_side):
                self._run_part(source, half, box, sink)
            return
        floats = _memory.take((n_floats,))
        out = sink.out
        weights = np.zeros((len(out), 1), np.float32) if sink.weights is None else sink.weights
        target = (sink.kernel.address, sink.numbers.ctypes.data, out.ctypes.data, *out.strides[:3])
        boxes = np.array([*part, *box], np.int64).reshape(2, 3, 2)
        tables = self._table, links, self._results, spans, records, boxes
        base = floats.ctypes.data
        start = 0
        for pause in self._pauses:
            if start < pause:
                _run(*tables, base, target, weights, start, pause)
            line = self._lines[pause]
            start = pause
            written = tuple(map(Span._make, spans[pause, _WRITTEN].tolist()))
            inputs = [_array(floats, records[place], n + 1, written)[n] for place, n in line.inputs]
            step: Any = line.step
            outs = _array(floats, records[pause], step.outputs, written)
            step.fill(outs if step.outputs > 1 else outs[0], inputs, written, source)
        _run(*tables, base, target, weights, start, len(spans))


def _check_step(line: Line) -> None:
    """Raise `InputError` if a filter step's kind is unknown, or it has too many arrays."""
    name = type(line.step).__name__
    inputs = len(line.inputs)
    outputs = line.step.outputs
    if isinstance(line.step, CompiledStep):
        if max(inputs, outputs) > MOST_ARRAYS:
            raise InputError(
                f"The step {name} has {inputs} inputs and {outputs} outputs, and a compiled step "
                f"may have at most {MOST_ARRAYS} of each. Split it into several steps."
            )
    elif not isinstance(line.step, PythonStep):
        raise InputError(f"The step {name} must be a CompiledStep or a PythonStep.")


def _array(floats: np.ndarray, record: np.ndarray, outputs: int, box: Box) -> np.ndarray:
    """View a box of a filter step's first `outputs` images, as (outputs, Z, Y, X).

    `record` tells where the images lie in the buffer `floats`.
    """
    address, depth, _, _, plane, row, z, y, x = record.tolist()
    (front, back), (top, bottom), (left, right) = box
    offset = address + (front - z) * plane + (top - y) * row + (left - x) * 4
    shape = outputs, back - front, bottom - top, right - left
    return np.ndarray(shape, np.float32, floats, offset, (depth * plane, plane, row, 4))


def _slots(lines: Sequence[Line]) -> list[int]:
    """Assign a reusable buffer to each filter step's output, and return the buffers' numbers.

    A step takes the buffer of its size that was freed last, as that is still in the CPU's cache.
    """
    last_use = {place: place for place in range(len(lines))}
    last_use.update((link[0], place) for place, line in enumerate(lines) for link in line.inputs)
    slots: list[int] = []
    free: dict[Any, list[int]] = defaultdict(list)
    kinds = [(line.level, line.step.outputs) for line in lines]
    for place, line in enumerate(lines):
        unused = free[kinds[place]]
        slots.append(unused.pop() if unused else place)
        for done in {place, *(link[0] for link in line.inputs)}:
            if last_use[done] == place:
                free[kinds[done]].append(slots[done])
    return slots


@kernel(
    "void(i8[:, :, ::1], i8[:, ::1], b1[::1], i8[::1], i8[:, ::1], i8[:, ::1], i8[::1],"
    " i8[:, :, :, ::1])"
)
def _cover(
    reaches: np.ndarray,
    levels: np.ndarray,
    is_result: np.ndarray,
    bounds: np.ndarray,
    links: np.ndarray,
    box: np.ndarray,
    volume: np.ndarray,
    spans: np.ndarray,
) -> None:
    """Fill `spans` with the boxes that each filter step writes and reads, for output in `box`.

    It works backwards from the last step. A box that is read ends at the image's edge.
    """
    for axis in range(3):
        for place in range(len(spans)):
            spans[place, _WRITTEN, axis, 0] = box[axis, 0] if is_result[place] else 1 << 62
            spans[place, _WRITTEN, axis, 1] = box[axis, 1] if is_result[place] else 0
        for place in range(len(spans) - 1, -1, -1):
            factor = reaches[place, axis, 0]
            shift = reaches[place, axis, 3]
            first = spans[place, _WRITTEN, axis, 0] * factor + reaches[place, axis, 1] >> shift
            last = (spans[place, _WRITTEN, axis, 1] - 1) * factor + reaches[place, axis, 2] >> shift
            for link in range(bounds[place], bounds[place + 1]):
                source = links[link, 0]
                start = max(first, 0)
                stop = min(last + 1, -(-volume[axis] >> levels[source, axis]))
                spans[place, _READ, axis, 0], spans[place, _READ, axis, 1] = start, stop
                spans[source, _WRITTEN, axis, 0] = min(spans[source, _WRITTEN, axis, 0], start)
                spans[source, _WRITTEN, axis, 1] = max(spans[source, _WRITTEN, axis, 1], stop)


@kernel("i8(i8[:, ::1], i8[:, :, :, ::1], i8[:, ::1])")
def _allocate(table: np.ndarray, spans: np.ndarray, records: np.ndarray) -> int:
    """Lay out the filter steps' output images in one buffer, and return its size in floats.

    `records` gets each output's address (counted from 0), shape, strides and origin. An image row
    is padded to whole SIMD vectors. It takes an odd number of cache lines, or all pixels of a
    column would compete for one set of the CPU's cache.
    """
    for place in range(len(table)):
        record = records[place]
        for axis in range(3):
            record[ORIGIN + axis] = spans[place, _WRITTEN, axis, 0]
            record[SHAPE + axis] = spans[place, _WRITTEN, axis, 1] - record[ORIGIN + axis]
        record[STRIDES + 1] = 4 * ((record[SHAPE + 2] + WIDE - 1) // WIDE * WIDE + LANES)
        record[STRIDES] = record[SHAPE + 1] * record[STRIDES + 1]
        record[ADDRESS] = 0
        size = table[place, _OUTPUTS] * record[SHAPE] * record[STRIDES]
        slot = table[place, _SLOT]
        records[slot, ADDRESS] = max(records[slot, ADDRESS], size)
    end = 0  # so far, each slot's address holds its size
    for place in range(len(table)):
        size = records[place, ADDRESS]
        slot = table[place, _SLOT]
        records[place, ADDRESS] = end if slot == place else records[slot, ADDRESS]
        end += size
    return end // 4 + 2 * WIDE


@inlined
def _write_record(
    record: np.ndarray, output: int, part: np.ndarray, base: int, out: np.ndarray
) -> None:
    """Write the address, shape, strides and origin of the box `part` of a step's output to `out`.

    `record` describes the step's whole first output, with an address that counts from `base`.
    """
    plane, row = record[STRIDES], record[STRIDES + 1]
    z = part[0, 0] - record[ORIGIN]
    y = part[1, 0] - record[ORIGIN + 1]
    x = part[2, 0]
    out[ADDRESS] = base + record[ADDRESS] + (output * record[SHAPE] + z) * plane + y * row
    out[ADDRESS] += 4 * (x - record[ORIGIN + 2])
    out[STRIDES], out[STRIDES + 1] = plane, row
    for axis in range(3):
        out[ORIGIN + axis], out[SHAPE + axis] = part[axis, 0], part[axis, 1] - part[axis, 0]


@kernel(
    "void(i8[:, ::1], i8[:, ::1], i8[:, ::1], i8[:, :, :, ::1], i8[:, ::1], i8[:, :, ::1], i8,"
    " UniTuple(i8, 6), f4[:, ::1], i8, i8)"
)
def _run(
    table: np.ndarray,
    links: np.ndarray,
    results: np.ndarray,
    spans: np.ndarray,
    records: np.ndarray,
    boxes: np.ndarray,
    base: int,
    target: tuple[int, ...],
    weights: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Run the filter steps from `start` to `stop`, and write finished features to the output.

    A `PythonStep` is not run: its output must be in memory already. `boxes` holds the part that is
    computed, and the whole box. `target` holds the addresses of the `Sink`'s kernel, numbers and
    array, and then the array's first three strides.
    """
    sink, numbers, address, result_stride, plane_stride, row_stride = target
    outs = empty((MOST_ARRAYS, RECORD), np.int64)
    ins = empty((MOST_ARRAYS, RECORD), np.int64)
    arrays = outs.ctypes.data, ins.ctypes.data
    for place in range(start, stop):
        line = table[place]
        record = records[place]
        if line[_KERNEL]:
            for output in range(line[_OUTPUTS]):
                _write_record(record, output, spans[place, _WRITTEN], base, outs[output])
            for link in range(line[_LINKS], line[_LINKS_END]):
                part = spans[place, _READ]
                _write_record(
                    records[links[link, 0]], links[link, 1], part, base, ins[link - line[_LINKS]]
                )
            call(line[_KERNEL], *arrays, line[_NUMBERS], line[_WEIGHTS])
        for result in range(line[_RESULTS], line[_RESULTS_END]):
            position = results[result, 0]
            _write_record(record, results[result, 1], boxes[0], base, ins[0])
            _write_record(record, results[result, 1], boxes[1], base, outs[0])
            outs[0, ADDRESS] = address + position * result_stride
            outs[0, STRIDES], outs[0, STRIDES + 1] = plane_stride, row_stride
            call(sink, *arrays, numbers, weights[position].ctypes.data)
