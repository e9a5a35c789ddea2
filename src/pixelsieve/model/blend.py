"""From the stages' votes to class scores, and from those to labels and probabilities.

A class's score is ``bias + sum(weight * blur(margin, sigma))``, over the stages and the sigmas.
Blurring stays within the plane.
"""

from dataclasses import dataclass, field
from functools import reduce
from operator import add

import numpy as np

from pixelsieve._compiled.jit import kernel
from pixelsieve._compiled.simd import (
    LANES,
    absolute,
    less,
    load,
    maximum,
    minimum,
    padded,
    splat,
    store,
    store_first,
)
from pixelsieve.features.engine.plan import Plan
from pixelsieve.features.engine.steps import Input
from pixelsieve.features.graph import Graph, Node, PixelSize
from pixelsieve.features.inputs import LoadedRegion
from pixelsieve.image.boxes import Box, Triple


@dataclass(frozen=True, eq=False)
class Blend:
    """The weights with which the stages' blurred votes are summed.

    Parameters
    ----------
    sigmas
        The scales, in the unit of the features' scales.
    weights
        Float32, as (stages, sigmas, classes). Each stage has one that is not 0 for each class.
    bias
        For each class, in log odds.
    vote_weights
        None if the stages' `margins` are blurred, so that scores are log odds. Otherwise shares
        of the votes are blurred, after each class's votes were multiplied by its entry here.
    extra_smoothing
        The sigma of one more blur, of the sum.
    """

    sigmas: tuple[float, ...]
    weights: np.ndarray
    bias: np.ndarray
    vote_weights: np.ndarray | None = None
    extra_smoothing: float = 0.0
    _plans: dict[tuple[int, PixelSize, Triple], Plan] = field(
        default_factory=dict, init=False, repr=False
    )

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """Plans hold addresses of compiled code, so they stay in their process."""
        return Blend, (
            self.sigmas,
            self.weights,
            self.bias,
            self.vote_weights,
            self.extra_smoothing,
        )

    def combined(self, maps: np.ndarray) -> np.ndarray:
        """The (classes, pixels) scores of (stages, sigmas, classes, pixels) blurred margins.

        With `vote_weights` they are close to, but not quite, those of a prediction.
        """
        bias = self.bias if self.vote_weights is None else np.log(self.vote_weights) / 2
        return np.einsum("esc,escn->cn", self.weights, maps) + bias[:, None]

    @property
    def shares(self) -> np.ndarray:
        """How much of each class's score comes from each stage and sigma, shaped as `weights`."""
        return np.abs(self.weights) / np.abs(self.weights).sum(axis=(0, 1))

    def plan(self, stage: int, pixel: PixelSize, level: Triple) -> Plan:
        """What computes one stage's part of the scores from its `source` on the grid `level`."""
        if (key := (stage, pixel, level)) not in self._plans:
            graph, sources = vote_graph(len(self.bias), pixel, level)
            parts = [self._part(stage, label, source) for label, source in enumerate(sources)]
            self._plans[key] = Plan(graph, parts)
        return self._plans[key]

    def _part(self, stage: int, label: int, source: Node) -> Node:
        """The widest blur comes first, so that most sums are taken on coarse grids."""
        pairs = zip(self.sigmas, self.weights[stage, :, label].tolist(), strict=True)
        terms = [source.blurred(sigma) * weight for sigma, weight in sorted(pairs)[::-1] if weight]
        if stage == 0 and self.vote_weights is None:
            terms[0] += float(self.bias[label])
        return reduce(add, terms).blurred(self.extra_smoothing)

    def source(self, votes: np.ndarray, box: Box, volume: Triple) -> LoadedRegion:
        """What a `plan` reads, given a stage's (classes, Z, Y, X) votes in a box of its grid."""
        values = margins(votes) if self.vote_weights is None else _shares(votes, self.vote_weights)
        return LoadedRegion(dict(enumerate(values)), None, box, volume, is_clean=True)

    def scores(self, parts: list[np.ndarray]) -> np.ndarray:
        """Add up the stages' parts, in the first one's memory."""
        total = parts[0]
        for part in parts[1:]:
            total += part
        if self.vote_weights is not None and self.bias.any():
            total *= np.exp(self.bias)[:, None, None, None]
        return total

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """From `scores` to shares of 1."""
        odds = np.exp(scores - scores.max(axis=0)) if self.vote_weights is None else scores
        return odds / sum(odds)  # ndarray.sum's order would depend on the shape


def vote_graph(classes: int, pixel: PixelSize, level: Triple) -> tuple[Graph, list[Node]]:
    """A graph with one input for each class, on the grid `level`."""
    graph = Graph(classes, pixel)
    return graph, [graph.add(Input(label), level=level)[0] for label in range(classes)]


def margins(votes: np.ndarray) -> np.ndarray:
    """Each class's lead over the best other class, from about -2 to 2, for (classes, ...) votes.

    For the shares p and q of those two, it is ``t / (1.45 - |t|)``, where
    ``t = (p - q) / (p + q + 0.06)``. That is close to half of their log odds, and needs no
    logarithm, whose last digit differs between processors.

    Examples
    --------
    >>> margins(np.array([[26, 13], [0, 13]])).round().tolist()
    [[2.0, 0.0], [-2.0, 0.0]]
    """
    values = padded(votes.shape)
    values[...] = votes
    _margins(values.reshape(len(values), -1))
    return values


@kernel("void(f4[:, ::1])")
def _margins(values: np.ndarray) -> None:
    classes, size = values.shape
    for start in range(0, size, LANES):
        total, best, second = splat(0), splat(0), splat(0)
        for label in range(classes):
            own = load(values, (label, start))
            total, second = total + own, maximum(second, minimum(best, own))
            best = maximum(best, own)
        for label in range(classes):
            own = load(values, (label, start))
            other = maximum(second, best * less(own, best))
            lead = own - other
            margin = lead / ((own + other + total * 0.06) * 1.45 - absolute(lead))
            store_first(values, (label, start), margin, size - start)


def _shares(votes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    shares = padded(votes.shape)
    shares[...] = votes
    _normalise(shares.reshape(len(shares), -1), weights)
    return shares


@kernel("void(f4[:, ::1], f4[:])")
def _normalise(shares: np.ndarray, weights: np.ndarray) -> None:
    classes, size = shares.shape
    for start in range(0, size, LANES):
        total = splat(0)
        for label in range(classes):
            total += load(shares, (label, start)) * weights[label]
        unit = 1 / total
        for label in range(classes):
            share = load(shares, (label, start)) * weights[label] * unit
            store_first(shares, (label, start), share, size - start)


def winners(scores: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """``ids[scores.argmax(axis=0)]`` for `padded` scores, many times sooner."""
    places = padded(scores.shape[1:], np.uint8)
    _argmax(scores.reshape(len(scores), -1), places.reshape(-1))
    is_a_run = ids[-1] - ids[0] == len(ids) - 1
    return places + ids[0] if is_a_run else ids.take(places)


@kernel("void(f4[:, ::1], u1[::1])")
def _argmax(scores: np.ndarray, out: np.ndarray) -> None:
    for start in range(0, len(out), LANES):
        best, place = load(scores, (0, start)), splat(0)
        for label in range(1, len(scores)):
            score = load(scores, (label, start))
            place, best = maximum(place, less(best, score) * label), maximum(score, best)
        store(out, (start,), place)
