"""Results on every second pixel, with their last steps computed on those pixels alone.

The values are those of `Node.sampled`, bit for bit.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from pixelsieve.features.engine.steps import Separable
from pixelsieve.features.graph import FULL, Graph, Node
from pixelsieve.image.boxes import Triple

_HALF = (0, 1, 1)


def sampled(graph: Graph, nodes: Sequence[Node], level: Triple) -> list[Node]:
    """Some nodes on the grid `level`."""
    if level != _HALF:
        return [node.sampled(level) for node in nodes]
    whole = _needed_whole(graph, nodes)

    @cache
    def thinned(index: int, output: int) -> Node:
        step, inputs, own = graph.steps[index]
        if index in whole:
            return Node(graph, index, output, own).sampled(level)
        if isinstance(step, Separable) and not step.is_pointwise:
            z, y, x = step.taps
            taps = z, replace(y, stride=2), replace(x, stride=2)
            return graph.add(replace(step, taps=taps), *inputs, level=level)[output]
        return graph.add(step, *(thinned(node.index, node.output) for node in inputs))[output]

    return [thinned(node.index, node.output) for node in nodes]


def _needed_whole(graph: Graph, nodes: Sequence[Node]) -> set[int]:
    """The steps that cannot skip pixels, or all of whose pixels a later step reads."""
    wanted, whole = {node.index for node in nodes}, set()
    for index in range(max(wanted), -1, -1):
        step, inputs, level = graph.steps[index]
        if index not in wanted:
            continue
        if level != FULL or not inputs or not (step.is_pointwise or isinstance(step, Separable)):
            whole.add(index)
        wanted.update(node.index for node in inputs)
        if index in whole or not step.is_pointwise:
            whole.update(node.index for node in inputs)
    return whole
