"""Turns the stages' votes into class scores, and scores into labels and probabilities.

A class's *margin* is its lead in one stage's votes over the best other class. Its score is ``bias +
sum(weight * blur(margin, sigma))``, over the stages and the sigmas. A probe on pretrained features
counts as the last stage.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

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
from pixelsieve.features.engine.weighted_sum import weighted_sum
from pixelsieve.features.graph import Graph, Node, PixelSize
from pixelsieve.image.boxes import Box, Triple, whole
from pixelsieve.model.tiling import Piece, assemble


@dataclass(frozen=True, eq=False)
class Blend:
    """The weights with which the classifiers' blurred votes are summed to class scores.

    Parameters
    ----------
    sigmas
        The sigmas of the blurs, in pixels of the training image.
    weights
        Float32, as (classifiers, sigmas, classes). Each classifier has one that is not 0 for each
        class.
    bias
        For each class, in log odds.
    vote_weights
        None if the classes' leads (`margins`) are blurred, so that scores are log odds. Otherwise
        shares of the votes are blurred, after each class's votes were multiplied by its entry here.
    extra_smoothing
        The sigma of one more blur, of the sum.
    widest_z_sigma
        Each blur also extends along Z, by its own sigma but at most by this. 0 keeps it in the
        plane.
    """

    sigmas: tuple[float, ...]
    weights: np.ndarray
    bias: np.ndarray
    vote_weights: np.ndarray | None = None
    extra_smoothing: float = 0.0
    widest_z_sigma: float = 0.0
    _plans: dict[tuple[PixelSize, tuple[Triple, ...]], Plan] = field(
        default_factory=dict, init=False, repr=False
    )

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """Pickle without the cached filter steps, which hold addresses of compiled code."""
        return Blend, (
            self.sigmas,
            self.weights,
            self.bias,
            self.vote_weights,
            self.extra_smoothing,
            self.widest_z_sigma,
        )

    @classmethod
    def empty(cls, classes: int) -> "Blend":
        """Make an empty set of classifier weights, for a model that has only a threshold."""
        return cls((), np.zeros((0, 0, classes), np.float32), np.zeros(classes, np.float32))

    def combined(self, maps: np.ndarray) -> np.ndarray:
        """Sum blurred (classifiers, sigmas, classes, pixels) outputs to (classes, pixels) scores.

        If `maps` has more sigmas than the weights, the last ones are read. With `vote_weights` the
        scores are close to, but not quite, those of a prediction.
        """
        bias = self.bias if self.vote_weights is None else np.log(self.vote_weights) / 2
        return np.einsum("esc,escn->cn", self.weights, maps[:, -len(self.sigmas) :]) + bias[:, None]

    def for_classes(self, before: list[int], now: list[int]) -> "Blend":
        """Adapt the weights from the class ids `before` to `now`. A new class gets their mean."""
        if before == now:
            return self  # with its plans
        weights = for_classes(self.weights, before, now, self.weights.mean(axis=2))
        bias = for_classes(self.bias, before, now, 0)
        vote_weights = self.vote_weights
        if vote_weights is not None:
            vote_weights = for_classes(vote_weights, before, now, 1)
        return replace(self, weights=weights, bias=bias, vote_weights=vote_weights)

    @property
    def shares(self) -> np.ndarray:
        """The share of each class's score from each classifier and blur, shaped as `weights`."""
        return np.abs(self.weights) / np.abs(self.weights).sum(axis=(0, 1))

    def plan(self, pixel: PixelSize, levels: tuple[Triple, ...]) -> Plan:
        """Return the filter steps that blur the classifiers' votes and sum them to class scores.

        `levels` holds how often each classifier's map is halved along Z, Y and X.
        """
        if (pixel, levels) not in self._plans:
            self._plans[pixel, levels] = self._new_plan(pixel, levels)
        return self._plans[pixel, levels]

    def _new_plan(self, pixel: PixelSize, levels: tuple[Triple, ...]) -> Plan:
        classes = len(self.bias)
        graph = Graph(classes, pixel)

        def score(label: int, weights: np.ndarray, bias: float) -> Node:
            by_z_sigma = defaultdict(list)  # terms that share a blur along Z are summed first
            for stage, level in enumerate(levels):
                margin = map_node(graph, stage, label, level)
                for sigma, weight in zip(self.sigmas, weights[stage].tolist(), strict=True):
                    if weight:
                        z_sigma = min(sigma, self.widest_z_sigma)
                        by_z_sigma[z_sigma].append((margin.blurred(sigma), weight))
            terms = by_z_sigma.pop(0, [])
            for z_sigma, in_plane in by_z_sigma.items():
                terms.append((weighted_sum(in_plane).blurred_along_z(z_sigma), 1.0))
            return smoothed(weighted_sum(terms, bias), self.extra_smoothing, self.widest_z_sigma)

        labels = range(classes)
        bias = self.bias.tolist()
        if self.vote_weights is not None:
            scores = [score(i, self.weights[..., i] * np.exp(bias[i]), 0) for i in labels]
            return Plan(graph, scores)
        both = self.weights.sum(axis=2)
        if classes == 2 and both.any(axis=1).all():
            lead = score(1, both, bias[1] - bias[0])  # one class's margins mirror the other's
            return Plan(graph, [lead * 0, lead])
        return Plan(graph, [score(i, self.weights[..., i], bias[i]) for i in labels])

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """Convert (classes, ...) scores to probabilities, which sum to 1 at each pixel."""
        return softmax(scores) if self.vote_weights is None else scores / sum(scores)


def smoothed(node: Node, sigma: float, widest_z_sigma: float) -> Node:
    """Blur a lazy map by `sigma` in the plane, and along Z by at most `widest_z_sigma`."""
    return node.blurred(sigma).blurred_along_z(min(sigma, widest_z_sigma))


def softmax(scores: np.ndarray) -> np.ndarray:
    """Convert (classes, ...) log odds to probabilities, which sum to 1 at each pixel."""
    odds = np.exp(scores - scores.max(axis=0))
    return odds / sum(odds)  # ndarray.sum's order would depend on the shape


def for_classes(values: np.ndarray, before: list[int], now: list[int], new: Any) -> np.ndarray:
    """Reorder a last axis from the class ids `before` to `now`. Other classes get `new`.

    Examples
    --------
    >>> for_classes(np.array([10, 20]), [1, 2], [2, 3], 0).tolist()
    [20, 0]
    """
    result = np.empty((*values.shape[:-1], len(now)), values.dtype)
    for place, label in enumerate(now):
        result[..., place] = values[..., before.index(label)] if label in before else new
    return result


class StageMaps(NamedTuple):
    """Each classifier's votes in tiles, as the input of the filters that blur and sum them."""

    pieces: Sequence[Sequence[Piece]]
    volume: Triple
    vote_weights: np.ndarray | None = None

    @classmethod
    def of(cls, votes: Sequence[np.ndarray], volume: Triple) -> "StageMaps":
        """Wrap each classifier's whole (classes, Z, Y, X) votes as input for blurring them."""
        return cls([[Piece(whole(array.shape[1:]), array)] for array in votes], volume)

    def fill(self, key: int | str, raw: bool, box: Box, out: np.ndarray) -> None:
        """Write a box of classifier `key`'s class leads, or its weighted vote shares, to `out`."""
        assemble(self.pieces[int(key)], box, out)
        if self.vote_weights is None:
            _margins(out)
        else:
            _normalise(out, self.vote_weights)


@dataclass(frozen=True, kw_only=True)
class _Maps(Input):
    """An input of a filter graph, which gives one map for each class from a classifier's votes."""

    classes: int

    @property
    def outputs(self) -> int:
        return self.classes


def map_node(graph: Graph, stage: int, label: int, level: Triple) -> Node:
    """Add to a filter graph an input: one classifier's map of one class, halved `level` times.

    The graph's `channels` must be the number of classes.
    """
    return graph.add(_Maps(stage, classes=graph.channels), level=level)[label]


def stage_boxes(plan: Plan, box: Box, volume: Triple) -> list[Box]:
    """Return, for each classifier, the box of its votes that is needed to score `box`."""
    return [needed for _, needed in sorted(plan.input_boxes(box, volume).items())]


def margins(votes: np.ndarray) -> np.ndarray:
    """Turn (classes, ...) votes into each class's lead over the best other, from about -2 to 2.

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
    _margins(values.reshape(len(values), 1, 1, -1))
    return values


@kernel("void(f4[:, :, :, :])")
def _margins(values: np.ndarray) -> None:
    """Replace (classes, Z, Y, X) votes by each class's lead, with the formula of `margins`."""
    classes, depth, height, width = values.shape
    for z in range(depth):
        for y in range(height):
            for x in range(0, width, LANES):
                total = splat(0)
                best = splat(0)
                second = splat(0)
                for label in range(classes):
                    count = load(values, (label, z, y, x))
                    total = total + count
                    second = maximum(second, minimum(best, count))
                    best = maximum(best, count)
                for label in range(classes):
                    count = load(values, (label, z, y, x))
                    other = maximum(second, best * less(count, best))
                    lead = count - other
                    margin = lead / ((count + other + total * 0.06) * 1.45 - absolute(lead))
                    store_first(values, (label, z, y, x), margin, width - x)


@kernel("void(f4[:, :, :, :], f4[:])")
def _normalise(shares: np.ndarray, weights: np.ndarray) -> None:
    """Multiply each class's votes by its weight, and scale them to sum to 1, in place."""
    classes, depth, height, width = shares.shape
    for z in range(depth):
        for y in range(height):
            for x in range(0, width, LANES):
                total = splat(0)
                for label in range(classes):
                    total += load(shares, (label, z, y, x)) * weights[label]
                unit = 1 / total
                for label in range(classes):
                    share = load(shares, (label, z, y, x)) * weights[label] * unit
                    store_first(shares, (label, z, y, x), share, width - x)


def winners(scores: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """Return the id of each pixel's best class, like ``ids[scores.argmax(axis=0)]`` but faster.

    `scores` has to be allocated by `padded`.
    """
    places = padded(scores.shape[1:], np.uint8)
    _argmax(scores.reshape(len(scores), -1), places.reshape(-1))
    is_a_run = ids[-1] - ids[0] == len(ids) - 1
    return places + ids[0] if is_a_run else ids.take(places)


@kernel("void(f4[:, ::1], u1[::1])")
def _argmax(scores: np.ndarray, out: np.ndarray) -> None:
    """Write the index of the highest of each pixel's (classes, pixels) scores to `out`."""
    for start in range(0, len(out), LANES):
        best = load(scores, (0, start))
        place = splat(0)
        for label in range(1, len(scores)):
            score = load(scores, (label, start))
            place = maximum(place, less(best, score) * label)
            best = maximum(score, best)
        store(out, (start,), place)
