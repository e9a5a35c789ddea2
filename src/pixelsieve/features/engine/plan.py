"""Running a feature graph on a box of an image, with each step computed only where it is needed.

Every pixel goes through the same arithmetic wherever the box lies, so tiles agree bit for bit
with the whole image.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from pixelsieve._compiled.simd import padded
from pixelsieve.features.engine import kernels
from pixelsieve.features.engine.program import Coverage, Line, Program, Sink
from pixelsieve.features.engine.steps import Input, Pixels
from pixelsieve.features.engine.thinning import sampled
from pixelsieve.features.graph import FULL, Graph, Node
from pixelsieve.image.boxes import Box, Span, Triple, extent

_FAR = 1 << 24


class Plan:
    """Computes some nodes of a graph on one grid, by default the image's own."""

    def __init__(self, graph: Graph, nodes: Sequence[Node], level: Triple = FULL) -> None:
        self._graph, self._results = graph, dict(enumerate(sampled(graph, nodes, level)))
        self._count, self._lines = len(nodes), _lines(graph, self._results)
        self._coverage = Coverage(self._lines)

    @property
    def cost(self) -> float:
        """The rough work per pixel of the image."""
        return sum(line.step.cost / 2 ** sum(line.level) for line in self._lines)

    @property
    def inputs(self) -> set[int | str]:
        """The channels and extra images that it reads."""
        return {key for key, _ in self._inputs}

    @property
    def reach(self) -> Triple:
        """How many pixels away along Z, Y and X a change can still alter a result."""
        period = 2 ** max(max(line.level) for line in self._lines)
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
        return self._coverage.input_box(box, volume)

    def input_boxes(self, box: Box, volume: Triple) -> dict[int | str, Box]:
        """Like `input_box`, for each input on its own grid."""
        spans = self._coverage.spans(box, volume)[:, 0]
        return {key: tuple(map(Span, *spans[place].T.tolist())) for key, place in self._inputs}

    def run(self, source: Pixels, box: Box, sink: Sink) -> np.ndarray:
        """Compute the nodes in a box, and return the array that the sink has made of them."""
        for program in self._programs:
            program.run(source, box, sink)
        return sink.out

    def values(self, source: Pixels, box: Box, out: np.ndarray | None = None) -> np.ndarray:
        """The float32 (nodes, Z, Y, X) values in a box: in `out`, or else `padded`."""
        if out is not None and out.strides[-1] != out.itemsize:
            out[...] = self.values(source, box)
            return out
        out = padded((self._count, *extent(box))) if out is None else out
        return self.run(source, box, Sink(kernels.copy, out))

    def values_at(self, source: Pixels, box: Box, index: Sequence[np.ndarray]) -> np.ndarray:
        """The (nodes, pixels) values at a ZYX index into a box."""
        points = np.append(len(index[0]), np.column_stack(index)).astype(np.int64)
        out = np.empty((self._count, 1, 1, len(index[0])), np.float32)
        return self.run(source, box, Sink(kernels.pick, out, points))[:, 0, 0]

    @cached_property
    def _inputs(self) -> list[tuple[int | str, int]]:
        steps = enumerate(line.step for line in self._lines)
        return [(step.key, place) for place, step in steps if isinstance(step, Input)]

    @cached_property
    def _programs(self) -> list[Program]:
        """Results that stay within the plane get their own, which runs a few planes at a time."""
        is_flat: list[bool] = []
        for line in self._lines:
            is_flat.append(line.step.is_flat and all(is_flat[place] for place, _ in line.inputs))
        groups: dict[bool, dict[int, Node]] = defaultdict(dict)
        for line, kind in zip(self._lines, is_flat, strict=True):
            for position, _ in line.results:
                groups[kind][position] = self._results[position]
        if len(groups) == 1:
            return [Program(self._lines, self._coverage)]
        parts = (_lines(self._graph, results) for results in groups.values())
        return [Program(lines, Coverage(lines)) for lines in parts]


def _lines(graph: Graph, results: Mapping[int, Node]) -> list[Line]:
    """The steps that some results need. Those are given by their positions."""
    places = _depth_first(graph, [node.index for node in results.values()])
    given = defaultdict(list)
    for position, node in results.items():
        given[node.index].append((position, node.output))
    lines = []
    for index in places:
        step, inputs, level = graph.steps[index]
        links = [(places[node.index], node.output) for node in inputs]
        lines.append(Line(step, links, level, given[index]))
    return lines


def _depth_first(graph: Graph, indices: list[int]) -> dict[int, int]:
    """Places for the steps, so that each result follows what it needs while that is in cache."""
    places: dict[int, int] = {}

    def visit(index: int) -> None:
        if index not in places:
            for node in graph.steps[index][1]:
                visit(node.index)
            places[index] = len(places)

    for index in indices:
        visit(index)
    return places
