"""A plan's steps as tables, and the compiled loops that lay them out in memory and run them.

A tile takes a few hundred steps. Started one by one from Python, they would keep the threads
waiting for each other.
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
from pixelsieve.features.engine.steps import Call, CompiledStep, Pixels, PythonStep, Step
from pixelsieve.image.boxes import Box, Span, Triple, extent, shares

_SLAB_PIXELS = 1 << 17
_LEAST_SIDE = 96  # in the image; a box is not halved below this to save memory
_KERNEL, _NUMBERS, _WEIGHTS, _OUTPUTS, _SLOT, _LINKS, _LINKS_END, _RESULTS, _RESULTS_END = range(9)
_OWN, _NEEDED = 0, 1
_MOST_ARRAYS = 8  # inputs, or outputs, of a compiled step

Link = tuple[int, int]
"""The place of a step in the program, and which of its outputs is meant."""


class Line(NamedTuple):
    """A step, its inputs, its grid, and for each result that it gives, its position and output."""

    step: Step
    inputs: list[Link]
    level: Triple
    results: list[tuple[int, int]]


class Sink(NamedTuple):
    """Where results go. For each, `kernel` gets its place in `out` and its row of `weights`.

    It may get a result in several parts. The record of `out` has the origin of the whole box.
    """

    kernel: StepKernel
    out: np.ndarray
    numbers: np.ndarray = np.zeros(1, np.int64)
    weights: np.ndarray | None = None


class Coverage:
    """Which part of its grid each step has to cover."""

    def __init__(self, lines: Sequence[Line]) -> None:
        self.links = np.array([link for line in lines for link in line.inputs], np.int64)
        self.links = self.links.reshape(-1, 2)
        self.bounds = np.cumsum([0, *(len(line.inputs) for line in lines)], dtype=np.int64)
        self._reaches = np.array([line.step.reaches for line in lines], np.int64)
        self._levels = np.array([line.level for line in lines], np.int64)
        self._is_result = np.array([bool(line.results) for line in lines])

    def spans(self, box: Box, volume: Triple) -> np.ndarray:
        """For results in `box`: (step, own part or that of the inputs, axis, start or stop)."""
        spans = np.empty((len(self._levels), 2, 3, 2), np.int64)
        tables = self._reaches, self._levels, self._is_result, self.bounds, self.links
        _cover(*tables, np.array(box, np.int64), np.array(volume, np.int64), spans)
        return spans

    def input_box(self, box: Box, volume: Triple) -> Box:
        """The part of the image on which the results in `box` depend."""
        read = self.spans(box, volume)[self.bounds[:-1] == self.bounds[1:], _OWN]
        return tuple(
            map(Span, read[..., 0].min(axis=0).tolist(), read[..., 1].max(axis=0).tolist())
        )


_memory = Workspace()


class Program:
    """Runs steps in order. Only a `PythonStep` interrupts the compiled loop."""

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
            _check(line)
            if isinstance(line.step, CompiledStep):
                row[:_OUTPUTS] = self._addresses(line.step.call)
            row[_OUTPUTS], row[_SLOT] = line.step.outputs, slot
            row[_RESULTS], row[_RESULTS_END] = stop - len(line.results), stop
        self._table[:, _LINKS] = coverage.bounds[:-1]
        self._table[:, _LINKS_END] = coverage.bounds[1:]

    def _addresses(self, step: Call) -> tuple[int, int, int]:
        numbers, weights = np.array(step.numbers, np.int64), np.array(step.weights, np.float32)
        self._addressed += step.kernel, numbers, weights
        return step.kernel.address, numbers.ctypes.data, weights.ctypes.data

    def run(self, source: Pixels, box: Box, sink: Sink) -> None:
        """Compute the results in a box, and hand each to the sink."""
        depth, height, width = extent(box)
        slabs = min(depth, -(-depth * height * width // _SLAB_PIXELS)) if self._is_flat else 1
        for slab in shares(box, (slabs, 1, 1)) if slabs > 1 else [box]:
            self._run_part(source, slab, box, sink)

    def _run_part(self, source: Pixels, part: Box, box: Box, sink: Sink) -> None:
        """Steps along Z hold their planes with the halo, so their part is halved until it fits."""
        spans, links = self._coverage.spans(part, source.volume), self._coverage.links
        records = np.empty((len(spans), RECORD), np.int64)
        size, (_, height, width) = _allot(self._table, spans, records), extent(part)
        if 4 * size > KEPT_BYTES and max(height, width) >= 2 * self._least_side:
            for half in shares(part, (1, 2, 1) if height >= width else (1, 1, 2)):
                self._run_part(source, half, box, sink)
            return
        floats, out = _memory.take((size,)), sink.out
        weights = np.zeros((len(out), 1), np.float32) if sink.weights is None else sink.weights
        target = (sink.kernel.address, sink.numbers.ctypes.data, out.ctypes.data, *out.strides[:3])
        boxes = np.array([span for own in (part, box) for span in own], np.int64).reshape(2, 3, 2)
        tables = self._table, links, self._results, spans, records, boxes
        base, start = floats.ctypes.data, 0
        for pause in self._pauses:
            if start < pause:
                _run(*tables, base, target, weights, start, pause)
            line, start = self._lines[pause], pause
            own = tuple(map(Span._make, spans[pause, _OWN].tolist()))
            inputs = [_array(floats, records[place], n + 1, own)[n] for place, n in line.inputs]
            step: Any = line.step
            outs = _array(floats, records[pause], step.outputs, own)
            step.fill(outs if step.outputs > 1 else outs[0], inputs, own, source)
        _run(*tables, base, target, weights, start, len(spans))


def _check(line: Line) -> None:
    """Refuse a step that would write past the tables, or leave an output unwritten."""
    name, inputs, outputs = type(line.step).__name__, len(line.inputs), line.step.outputs
    if isinstance(line.step, CompiledStep):
        if max(inputs, outputs) > _MOST_ARRAYS:
            raise InputError(
                f"The step {name} has {inputs} inputs and {outputs} outputs, and a compiled step "
                f"may have at most {_MOST_ARRAYS} of each. Split it into several steps."
            )
    elif not isinstance(line.step, PythonStep):
        raise InputError(f"The step {name} must be a CompiledStep or a PythonStep.")


def _array(floats: np.ndarray, record: np.ndarray, outputs: int, box: Box) -> np.ndarray:
    """A box of a step's first outputs."""
    address, depth, _, _, plane, row, z, y, x = record.tolist()
    (front, back), (top, bottom), (left, right) = box
    offset = address + (front - z) * plane + (top - y) * row + (left - x) * 4
    shape = outputs, back - front, bottom - top, right - left
    return np.ndarray(shape, np.float32, floats, offset, (depth * plane, plane, row, 4))


def _slots(lines: Sequence[Line]) -> list[int]:
    """Which piece of memory each step writes to. One that was just freed is still in the cache."""
    last_use = {place: place for place in range(len(lines))}
    last_use.update((link[0], place) for place, line in enumerate(lines) for link in line.inputs)
    slots: list[int] = []
    free: dict[Any, list[int]] = defaultdict(list)
    kinds = [(line.level, line.step.outputs) for line in lines]
    for place, line in enumerate(lines):
        slots.append(free[kinds[place]].pop() if free[kinds[place]] else place)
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
    """Work backwards from the results. Inputs end at the image's edge."""
    for axis in range(3):
        for place in range(len(spans)):
            spans[place, _OWN, axis, 0] = box[axis, 0] if is_result[place] else 1 << 62
            spans[place, _OWN, axis, 1] = box[axis, 1] if is_result[place] else 0
        for place in range(len(spans) - 1, -1, -1):
            factor, shift = reaches[place, axis, 0], reaches[place, axis, 3]
            first = spans[place, _OWN, axis, 0] * factor + reaches[place, axis, 1] >> shift
            last = (spans[place, _OWN, axis, 1] - 1) * factor + reaches[place, axis, 2] >> shift
            for link in range(bounds[place], bounds[place + 1]):
                other = links[link, 0]
                start, stop = max(first, 0), min(last + 1, -(-volume[axis] >> levels[other, axis]))
                spans[place, _NEEDED, axis, 0], spans[place, _NEEDED, axis, 1] = start, stop
                spans[other, _OWN, axis, 0] = min(spans[other, _OWN, axis, 0], start)
                spans[other, _OWN, axis, 1] = max(spans[other, _OWN, axis, 1], stop)


@kernel("i8(i8[:, ::1], i8[:, :, :, ::1], i8[:, ::1])")
def _allot(table: np.ndarray, spans: np.ndarray, records: np.ndarray) -> int:
    """Fill each step's record, with addresses from 0, and give the number of floats in all.

    A row has room for whole wide vectors. It takes an odd number of cache lines, or a column would
    fall into one cache set.
    """
    for place in range(len(table)):
        record = records[place]
        for axis in range(3):
            record[ORIGIN + axis] = spans[place, _OWN, axis, 0]
            record[SHAPE + axis] = spans[place, _OWN, axis, 1] - record[ORIGIN + axis]
        record[STRIDES + 1] = 4 * ((record[SHAPE + 2] + WIDE - 1) // WIDE * WIDE + LANES)
        record[STRIDES], record[ADDRESS] = record[SHAPE + 1] * record[STRIDES + 1], 0
        size, slot = table[place, _OUTPUTS] * record[SHAPE] * record[STRIDES], table[place, _SLOT]
        records[slot, ADDRESS] = max(records[slot, ADDRESS], size)
    end = 0
    for place in range(len(table)):
        size, slot = records[place, ADDRESS], table[place, _SLOT]
        records[place, ADDRESS] = end if slot == place else records[slot, ADDRESS]
        end += size
    return end // 4 + 2 * WIDE


@inlined
def _cut(record: np.ndarray, output: int, part: np.ndarray, base: int, out: np.ndarray) -> None:
    """Write the record of a part of one of a step's outputs."""
    plane, row = record[STRIDES], record[STRIDES + 1]
    z, y, x = part[0, 0] - record[ORIGIN], part[1, 0] - record[ORIGIN + 1], part[2, 0]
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
    """Run some steps, and pass on their results. That of a Python step is in place already."""
    sink, numbers, address, each, plane, row = target
    outs, ins = (
        empty((_MOST_ARRAYS, RECORD), np.int64),
        empty((_MOST_ARRAYS, RECORD), np.int64),
    )
    arrays = outs.ctypes.data, ins.ctypes.data
    for place in range(start, stop):
        line, record = table[place], records[place]
        if line[_KERNEL]:
            for output in range(line[_OUTPUTS]):
                _cut(record, output, spans[place, _OWN], base, outs[output])
            for link in range(line[_LINKS], line[_LINKS_END]):
                part = spans[place, _NEEDED]
                _cut(records[links[link, 0]], links[link, 1], part, base, ins[link - line[_LINKS]])
            call(line[_KERNEL], *arrays, line[_NUMBERS], line[_WEIGHTS])
        for result in range(line[_RESULTS], line[_RESULTS_END]):
            position = results[result, 0]
            _cut(record, results[result, 1], boxes[0], base, ins[0])
            _cut(record, results[result, 1], boxes[1], base, outs[0])
            outs[0, ADDRESS] = address + position * each
            outs[0, STRIDES], outs[0, STRIDES + 1] = plane, row
            call(sink, *arrays, numbers, weights[position].ctypes.data)
