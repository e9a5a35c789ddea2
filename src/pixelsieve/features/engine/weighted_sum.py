"""A weighted sum of several images in one pass, on the finest of their grids."""

from collections.abc import Sequence
from dataclasses import dataclass

from pixelsieve._compiled.simd import LANES, load, splat, store
from pixelsieve._compiled.step_abi import Pointer, step_kernel, view
from pixelsieve.features.engine.steps import MOST_ARRAYS, Call, CompiledStep
from pixelsieve.features.graph import Node


@dataclass(frozen=True)
class WeightedSum(CompiledStep):
    """The step that gives `constant` plus the sum of each input image times its weight."""

    weights: tuple[float, ...]
    constant: float

    @property
    def call(self) -> Call:
        return Call(_weighted_sum, [len(self.weights)], (self.constant, *self.weights))


def weighted_sum(terms: Sequence[tuple[Node, float]], constant: float = 0.0) -> Node:
    """Add a weighted sum of images to their computation graph, and return the sum's node.

    It is `constant` plus each of the (node, weight) `terms`. Images at coarser resolutions are
    summed first, so that they are enlarged only once.
    """
    finest = min(node.level for node, _ in terms)
    fine = [term for term in terms if term[0].level == finest][: MOST_ARRAYS - 1]
    rest = [term for term in terms if not any(term is other for other in fine)]
    if rest:
        fine.append((weighted_sum(rest).enlarged(finest), 1.0))
    nodes, weights = zip(*fine, strict=True)
    if weights == (1,) and not constant:
        return nodes[0]
    return nodes[0].graph.add(WeightedSum(weights, constant), *nodes)[0]


@step_kernel
def _weighted_sum(outs: Pointer, ins: Pointer, count: Pointer, weights: Pointer) -> None:
    """Write ``weights[0]`` plus the sum of ``count[0]`` images times the further weights."""
    out = view(outs, 0)
    for z in range(out.shape[0]):
        for y in range(out.shape[1]):
            for x in range(0, out.shape[2], LANES):
                store(out, (z, y, x), splat(weights[0]))
            for term in range(count[0]):
                source = view(ins, term)
                weight = weights[1 + term]
                for x in range(0, out.shape[2], LANES):
                    store(out, (z, y, x), load(out, (z, y, x)) + load(source, (z, y, x)) * weight)
