"""Running a feature graph on a box of an image, with each step computed only where it is needed.

Every pixel goes through the same arithmetic wherever the box lies, so tiles agree bit for bit
with the whole image.
"""

import math
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from pixelsieve.features.graph import FULL, Graph, Node
from pixelsieve.features.steps import Job, Source
from pixelsieve.image import Box, Span, Triple
from pixelsieve.simd import LANES

_FAR = 1 << 24
_KEPT_FLOATS = 1 << 25

_Demand = tuple[int, int, int, list[slice], slice]
"""Along one axis: a step's length and start, its inputs' start, the slices that cut those from the
inputs' arrays, and the slice that cuts a result from its own."""


class _Buffers(threading.local):
    """Each thread reuses its buffers: fresh pages would cost more than most steps do."""

    def __init__(self) -> None:
        self.spare: dict[int, list[Any]] = defaultdict(list)

    def trim(self) -> None:
        """Let go of them all if they take more than a tile in the plane ever needs."""
        if sum(size * len(kept) for size, kept in self.spare.items()) > _KEPT_FLOATS:
            self.spare.clear()


_buffers = _Buffers()


def _aligned(size: int) -> np.ndarray:
    """Zeros that start on a cache line."""
    floats = np.zeros(size + LANES, np.float32)
    return floats[-(floats.ctypes.data // 4) % LANES :][:size]


class Plan:
    """Computes some nodes of a graph on one grid, by default the image's own."""

    def __init__(self, graph: Graph, nodes: Sequence[Node], level: Triple = FULL) -> None:
        results = [node.sampled(level) for node in nodes]
        self._steps = list(graph.steps)
        self._results: dict[int, list[tuple[int, int]]] = defaultdict(list)
        for position, node in enumerate(results):
            self._results[node.index].append((position, node.output))
        self._order = self._depth_first([node.index for node in results])
        last_use = {index: index for index in self._order}
        for index in self._order:
            last_use.update((node.index, index) for node in self._steps[index][1])
        finished = defaultdict(list)
        for index, user in last_use.items():
            finished[user].append(index)
        self._program = [
            (
                index,
                self._steps[index][0],
                list(enumerate((node.index, node.output) for node in self._steps[index][1])),
                self._results.get(index, []),
                finished[index],
            )
            for index in self._order
        ]
        self._sources = [place for place, entry in enumerate(self._program) if not entry[2]]
        self._spans = lru_cache(maxsize=96)(self._demand)

    def _depth_first(self, indices: list[int]) -> list[int]:
        """An order in which each result follows what it needs at once, while that is in cache."""
        order: dict[int, None] = {}

        def visit(index: int) -> None:
            if index not in order:
                for node in self._steps[index][1]:
                    visit(node.index)
                order[index] = None

        for index in indices:
            visit(index)
        return list(order)

    @property
    def cost(self) -> float:
        """The rough work per pixel of the image."""
        return sum(self._steps[i][0].cost / 2 ** sum(self._steps[i][2]) for i in self._order)

    @property
    def reach(self) -> Triple:
        """How many pixels away along Z, Y and X a change can still alter a result."""
        period = 2 ** max(max(self._steps[index][2]) for index in self._order)
        first, last = Span(_FAR, _FAR + 1), Span(_FAR - 1, _FAR)
        ahead, behind = (self.input_box((span,) * 3, (2 * _FAR,) * 3) for span in (first, last))
        z, y, x = (
            max(_FAR - a.start, a.stop - 1 - _FAR, _FAR - 1 - b.start, b.stop - _FAR)
            for a, b in zip(ahead, behind, strict=True)
        )
        slack = period - 1  # a pixel's place within a coarse cell shifts its window
        return z + slack * bool(z), y + slack * bool(y), x + slack * bool(x)

    def input_box(self, box: Box, volume: Triple) -> Box:
        """The part of the inputs on which the results in `box` depend."""
        hull = []
        for axis, span in enumerate(box):
            demands = self._spans(axis, span, volume[axis])
            read = [demands[place][:2] for place in self._sources]
            hull.append(Span(min(at for _, at in read), max(at + length for length, at in read)))
        return tuple(hull)

    def _demand(self, axis: int, span: Span, size: int) -> list[_Demand]:
        """What each step, in order, has to cover along one axis."""
        own: dict[int, tuple[int, int]] = dict.fromkeys(self._results, span)
        needed = {}
        for index in reversed(self._order):
            step, inputs, _ = self._steps[index]
            start, stop = step.needs(axis, *own[index])
            if inputs:
                start, stop = max(start, 0), min(stop, -(-size >> inputs[0].level[axis]))
            needed[index] = start, stop
            for node in inputs:
                first, last = own.get(node.index, (start, stop))
                own[node.index] = min(first, start), max(last, stop)
        demands = []
        for index in self._order:
            (first, last), (start, stop) = own[index], needed[index]
            origins = [own[node.index][0] for node in self._steps[index][1]]
            cuts = [slice(start - origin, stop - origin) for origin in origins]
            demands.append(
                (last - first, first, start, cuts, slice(span[0] - first, span[1] - first))
            )
        return demands

    def run(self, source: Source, box: Box) -> Iterator[tuple[int, np.ndarray]]:
        """Yield each node's position in the list and its ZYX values, valid until the next."""
        demands = [self._spans(axis, box[axis], source.volume[axis]) for axis in range(3)]
        arrays: dict[int, np.ndarray] = {}
        buffers: dict[int, np.ndarray] = {}
        spare = _buffers.spare
        for (index, step, inputs, results, finished), z, y, x in zip(
            self._program, *demands, strict=True
        ):
            # Rows take an odd number of cache lines, or a column would fall into one cache set.
            shape = step.outputs, z[0], y[0], (-(-x[0] // LANES) | 1) * LANES
            capacity = 1 << (math.prod(shape) + LANES).bit_length()
            buffers[index] = spare[capacity].pop() if spare[capacity] else _aligned(capacity)
            arrays[index] = out = np.ndarray(shape, np.float32, buffers[index])[..., : x[0]]
            views = [
                arrays[node][output, z[3][i], y[3][i], x[3][i]] for i, (node, output) in inputs
            ]
            step.run(Job(views, (z[2], y[2], x[2]), (z[1], y[1], x[1]), out, source))
            for position, output in results:
                yield position, out[output, z[4], y[4], x[4]]
            for done in finished:
                spare[len(buffers[done])].append(buffers[done])
        _buffers.trim()
