"""Running a feature graph on a box of an image, with each step computed only where it is needed.

Every pixel goes through the same arithmetic wherever the box lies, so tiles agree bit for bit
with the whole image.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property

import numpy as np

from pixelsieve._compiled.simd import padded
from pixelsieve.features.engine import kernels
from pixelsieve.features.engine.program import Coverage, Line, Program, Sink
from pixelsieve.features.engine.steps import Input, Pixels, Separable
from pixelsieve.features.graph import FULL, Graph, Node
from pixelsieve.image.boxes import Box, Span, Triple, extent

_FAR = 1 << 24  # a position that is far from every edge, and starts a pixel on every pyramid level
_HALF = (0, 1, 1)  # the pyramid level of every second row and column


class Plan:
    """The filter steps that compute some feature images, ready to run on any box of an image.

    `nodes` names those images, the plan's results, in the computation `graph`. They are all halved
    `level` times along Z, Y and X.
    """

    def __init__(self, graph: Graph, nodes: Sequence[Node], level: Triple = FULL) -> None:
        self._graph = graph
        self._results = dict(enumerate(_on_level(graph, nodes, level)))
        self._count = len(nodes)
        self._lines = _lines(graph, self._results)
        self._coverage = Coverage(self._lines)

    @property
    def cost(self) -> float:
        """The rough time to compute all the features, in nanoseconds for each image pixel."""
        return sum(line.step.cost / 2 ** sum(line.level) for line in self._lines)

    @property
    def inputs(self) -> set[int | str]:
        """The indices of the channels, and the names of the extra images, that the plan reads."""
        return {key for key, _ in self._inputs}

    @property
    def reach(self) -> Triple:
        """The radii along Z, Y and X, in pixels, of the area that a feature value depends on."""
        coarsest_pixel = 2 ** max(max(line.level) for line in self._lines)
        slack = coarsest_pixel - 1  # a pixel's place within a coarse pixel shifts its window
        distances = [0, 0, 0]
        for position in (_FAR, _FAR - 1):  # the first pixel of a coarse pixel, and the last
            box = self.input_box((Span(position, position + 1),) * 3, (2 * _FAR,) * 3)
            for axis, span in enumerate(box):
                distance = max(position - span.start, span.stop - 1 - position)
                distances[axis] = max(distances[axis], distance)
        z, y, x = (distance + slack if distance else 0 for distance in distances)
        return z, y, x

    def input_box(self, box: Box, volume: Triple) -> Box:
        """Return `box` plus the margin that the filters read, within the image shape `volume`."""
        return self._coverage.input_box(box, volume)

    def input_boxes(self, box: Box, volume: Triple) -> dict[int | str, Box]:
        """Return the box to read of each channel or extra image, to compute features in `box`.

        Each box is in the pixels of that input's pyramid level.
        """
        spans = self._coverage.spans(box, volume)[:, 0]
        return {key: tuple(map(Span, *spans[place].T.tolist())) for key, place in self._inputs}

    def run(self, source: Pixels, box: Box, sink: Sink) -> np.ndarray:
        """Compute the features in a box, and return the array to which `sink` wrote them."""
        for program in self._programs:
            program.run(source, box, sink)
        return sink.out

    def values(self, source: Pixels, box: Box, out: np.ndarray | None = None) -> np.ndarray:
        """Compute the features in a box, and return them as float32 (features, Z, Y, X).

        They are written to `out`, or else to a new array from `simd.padded`.
        """
        if out is None:
            out = padded((self._count, *extent(box)))
        elif out.strides[-1] != out.itemsize:  # the sink can only write contiguous rows
            out[...] = self.values(source, box)
            return out
        return self.run(source, box, Sink(kernels.copy, out))

    def values_at(self, source: Pixels, box: Box, index: Sequence[np.ndarray]) -> np.ndarray:
        """Compute the features in a box, and return them at some pixels, as (features, pixels).

        `index` holds the pixels' Z, Y and X, counted from the box's corner.
        """
        points = np.append(len(index[0]), np.column_stack(index)).astype(np.int64)
        out = np.empty((self._count, 1, 1, len(index[0])), np.float32)
        return self.run(source, box, Sink(kernels.pick, out, points))[:, 0, 0]

    @cached_property
    def _inputs(self) -> list[tuple[int | str, int]]:
        """Each channel index or extra image's name, with the index of the step that reads it."""
        steps = enumerate(line.step for line in self._lines)
        return [(step.key, place) for place, step in steps if isinstance(step, Input)]

    @cached_property
    def _programs(self) -> list[Program]:
        """The compiled loops that run the filter steps: one for 2D features, and one for 3D.

        The first can run on a few planes at a time. A loop without features is left out.
        """
        is_flat: list[bool] = []
        for line in self._lines:
            is_flat.append(line.step.is_flat and all(is_flat[place] for place, _ in line.inputs))
        groups: dict[bool, dict[int, Node]] = defaultdict(dict)
        for line, is_2d in zip(self._lines, is_flat, strict=True):
            for position, _ in line.results:
                groups[is_2d][position] = self._results[position]
        if len(groups) == 1:
            return [Program(self._lines, self._coverage)]
        parts = (_lines(self._graph, results) for results in groups.values())
        return [Program(lines, Coverage(lines)) for lines in parts]


def _lines(graph: Graph, results: Mapping[int, Node]) -> list[Line]:
    """List the filter steps that compute some feature images, in the order in which they run.

    `results` maps each feature's index in the output array to its node in the computation `graph`.
    """
    places = _depth_first(graph, [node.index for node in results.values()])
    results_of_step = defaultdict(list)
    for position, node in results.items():
        results_of_step[node.index].append((position, node.output))
    lines = []
    for index in places:
        step, inputs, level = graph.steps[index]
        links = [(places[node.index], node.output) for node in inputs]
        lines.append(Line(step, links, level, results_of_step[index]))
    return lines


def _depth_first(graph: Graph, indices: list[int]) -> dict[int, int]:
    """Order the filter steps with these indices, and all steps that they need, for running.

    Return each step's position in that order, by its index. A step comes soon after its inputs,
    while those are still in the CPU's cache.
    """
    places: dict[int, int] = {}

    def visit(index: int) -> None:
        if index not in places:
            for node in graph.steps[index][1]:
                visit(node.index)
            places[index] = len(places)

    for index in indices:
        visit(index)
    return places


def _on_level(graph: Graph, nodes: Sequence[Node], level: Triple) -> list[Node]:
    """Return graph nodes for the feature images `nodes`, resampled to the pyramid level `level`.

    The values are exactly those of ``node.sampled(level)``. But at half size, the last filter steps
    save work by computing only every second row and column.
    """
    if level != _HALF:
        return [node.sampled(level) for node in nodes]
    whole = _needed_whole(graph, nodes)

    @cache
    def thinned(index: int, output: int) -> Node:
        step, inputs, step_level = graph.steps[index]
        if index in whole:
            return Node(graph, index, output, step_level).sampled(level)
        if isinstance(step, Separable) and not step.is_pointwise:
            z, y, x = step.taps
            taps = z, replace(y, stride=2), replace(x, stride=2)
            return graph.add(replace(step, taps=taps), *inputs, level=level)[output]
        return graph.add(step, *(thinned(node.index, node.output) for node in inputs))[output]

    return [thinned(node.index, node.output) for node in nodes]


def _needed_whole(graph: Graph, nodes: Sequence[Node]) -> set[int]:
    """Return the indices of the filter steps that must run at full size, for half-size features.

    Those are the steps that cannot skip pixels, and those of which a later step reads every pixel.
    """
    wanted = {node.index for node in nodes}
    whole = set()
    for index in range(max(wanted), -1, -1):
        if index not in wanted:
            continue
        step, inputs, level = graph.steps[index]
        can_skip = step.is_pointwise or isinstance(step, Separable)
        if level != FULL or not inputs or not can_skip:
            whole.add(index)
        wanted.update(node.index for node in inputs)
        if index in whole or not step.is_pointwise:
            whole.update(node.index for node in inputs)
    return whole
