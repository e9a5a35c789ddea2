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


class _Buffers(threading.local):
    """Each thread reuses its buffers: fresh pages would cost more than most steps do."""

    def __init__(self) -> None:
        self.spare: dict[int, list[np.ndarray]] = defaultdict(list)

    def take(self, size: int) -> np.ndarray:
        capacity = 1 << (size + LANES).bit_length()
        spare = self.spare[capacity]
        return spare.pop() if spare else np.zeros(capacity, np.float32)

    def give(self, buffer: np.ndarray) -> None:
        self.spare[len(buffer)].append(buffer)


_buffers = _Buffers()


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
        self._finished: dict[int, list[int]] = defaultdict(list)
        for index, user in last_use.items():
            self._finished[user].append(index)
        self._spans = lru_cache(maxsize=256)(self._demand)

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
        inputs = [index for index in self._order if not self._steps[index][1]]
        hull = []
        for axis, span in enumerate(box):
            demand = self._spans(axis, span, volume[axis])
            starts, stops = zip(*[demand[index][0] for index in inputs], strict=True)
            hull.append(Span(min(starts), max(stops)))
        return tuple(hull)

    def _demand(self, axis: int, span: Span, size: int) -> dict[int, Any]:
        """Along one axis, for each step: its span, its inputs' span, and the slices that cut them."""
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
        demand = {}
        for index, (start, stop) in needed.items():
            origins = [own[node.index][0] for node in self._steps[index][1]]
            cuts = [slice(start - origin, stop - origin) for origin in origins]
            result = slice(span[0] - own[index][0], span[1] - own[index][0])
            demand[index] = own[index], needed[index], cuts, result
        return demand

    def run(self, source: Source, box: Box) -> Iterator[tuple[int, np.ndarray]]:
        """Yield each node's position in the list and its ZYX values, valid until the next."""
        zs, ys, xs = (self._spans(axis, box[axis], source.volume[axis]) for axis in range(3))
        arrays: dict[int, np.ndarray] = {}
        buffers: dict[int, np.ndarray] = {}
        for index in self._order:
            step, inputs, _ = self._steps[index]
            own, needed, cuts, result = zip(zs[index], ys[index], xs[index], strict=True)
            shape = (step.outputs, *[stop - start for start, stop in own])
            buffers[index] = _buffers.take(size := math.prod(shape))
            arrays[index] = out = buffers[index][:size].reshape(shape)
            views = [
                arrays[node.index][node.output, z, y, x]
                for node, z, y, x in zip(inputs, *cuts, strict=True)
            ]
            step.run(Job(views, needed, own, out, source))
            for position, output in self._results.get(index, ()):
                yield position, out[(output, *result)]
            for finished in self._finished.get(index, ()):
                _buffers.give(buffers.pop(finished))
