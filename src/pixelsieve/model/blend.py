"""From the stages' votes to class scores, and from those to labels and probabilities.

A class's score is ``bias + sum(weight * blur(margin, sigma))``, over the stages and the sigmas.
A probe on pretrained features counts as the last stage.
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
        """Plans hold addresses of compiled code, so they stay in their process."""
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
        """Make the blend of a model that has no stages."""
        return cls((), np.zeros((0, 0, classes), np.float32), np.zeros(classes, np.float32))

    def combined(self, maps: np.ndarray) -> np.ndarray:
        """The (classes, pixels) scores of (stages, sigmas, classes, pixels) blurred margins.

        Of more sigmas than its own, it reads the last. With `vote_weights` the scores are close
        to, but not quite, those of a prediction.
        """
        bias = self.bias if self.vote_weights is None else np.log(self.vote_weights) / 2
        return np.einsum("esc,escn->cn", self.weights, maps[:, -len(self.sigmas) :]) + bias[:, None]

    def for_classes(self, before: list[int], now: list[int]) -> "Blend":
        """The same for other class ids. A new class gets the others' mean weights and no bias."""
        if before == now:
            return self  # with its plans
        weights = for_classes(self.weights, before, now, self.weights.mean(axis=2))
        votes = (
            None if self.vote_weights is None else for_classes(self.vote_weights, before, now, 1)
        )
        bias = for_classes(self.bias, before, now, 0)
        return replace(self, weights=weights, bias=bias, vote_weights=votes)

    @property
    def shares(self) -> np.ndarray:
        """How much of each class's score comes from each stage and sigma, shaped as `weights`."""
        return np.abs(self.weights) / np.abs(self.weights).sum(axis=(0, 1))

    def plan(self, pixel: PixelSize, levels: tuple[Triple, ...]) -> Plan:
        """What computes the scores from `StageMaps`, given the grid that each stage votes on."""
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
            for z_sigma, own in by_z_sigma.items():
                terms.append((weighted_sum(own).blurred_along_z(z_sigma), 1.0))
            return smoothed(weighted_sum(terms, bias), self.extra_smoothing, self.widest_z_sigma)

        labels, bias = range(classes), self.bias.tolist()
        if self.vote_weights is not None:
            return Plan(
                graph, [score(i, self.weights[..., i] * np.exp(bias[i]), 0) for i in labels]
            )
        if classes == 2 and (both := self.weights.sum(axis=2)).any(axis=1).all():
            lead = score(1, both, bias[1] - bias[0])  # one class's margins mirror the other's
            return Plan(graph, [lead * 0, lead])
        return Plan(graph, [score(i, self.weights[..., i], bias[i]) for i in labels])

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """From (classes, ...) scores to shares of 1."""
        return softmax(scores) if self.vote_weights is None else scores / sum(scores)


def smoothed(node: Node, sigma: float, widest_z_sigma: float) -> Node:
    """Blur a node in the plane, and along Z by the same length or by `widest_z_sigma` if less."""
    return node.blurred(sigma).blurred_along_z(min(sigma, widest_z_sigma))


def softmax(scores: np.ndarray) -> np.ndarray:
    """From (classes, ...) log odds to shares of 1."""
    odds = np.exp(scores - scores.max(axis=0))
    return odds / sum(odds)  # ndarray.sum's order would depend on the shape


def for_classes(values: np.ndarray, before: list[int], now: list[int], new: Any) -> np.ndarray:
    """Rearrange a last axis of classes for other class ids, with `new` for those that it lacks.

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
    """The inputs of a blend's plan: each stage's votes, and the blend's `vote_weights`."""

    pieces: Sequence[Sequence[Piece]]
    volume: Triple
    vote_weights: np.ndarray | None = None

    @classmethod
    def of(cls, votes: Sequence[np.ndarray], volume: Triple) -> "StageMaps":
        """The margins of each stage's (classes, Z, Y, X) votes on a whole volume."""
        return cls([[Piece(whole(own.shape[1:]), own)] for own in votes], volume)

    def fill(self, key: int | str, raw: bool, box: Box, out: np.ndarray) -> None:
        """Write a box of one stage's (classes, Z, Y, X) margins or shares."""
        assemble(self.pieces[int(key)], box, out)
        if self.vote_weights is None:
            _margins(out)
        else:
            _normalise(out, self.vote_weights)


@dataclass(frozen=True, kw_only=True)
class _Maps(Input):
    classes: int

    @property
    def outputs(self) -> int:
        return self.classes


def map_node(graph: Graph, stage: int, label: int, level: Triple) -> Node:
    """One class's map from a stage that votes on the grid `level`. Classes count as channels."""
    return graph.add(_Maps(stage, classes=graph.channels), level=level)[label]


def stage_boxes(plan: Plan, box: Box, volume: Triple) -> list[Box]:
    """Where on its grid each stage has to vote, for a plan's results in a box."""
    return [own for _, own in sorted(plan.input_boxes(box, volume).items())]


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
    _margins(values.reshape(len(values), 1, 1, -1))
    return values


@kernel("void(f4[:, :, :, :])")
def _margins(values: np.ndarray) -> None:
    classes, depth, height, width = values.shape
    for z in range(depth):
        for y in range(height):
            for x in range(0, width, LANES):
                total, best, second = splat(0), splat(0), splat(0)
                for label in range(classes):
                    own = load(values, (label, z, y, x))
                    total, second = total + own, maximum(second, minimum(best, own))
                    best = maximum(best, own)
                for label in range(classes):
                    own = load(values, (label, z, y, x))
                    other = maximum(second, best * less(own, best))
                    lead = own - other
                    margin = lead / ((own + other + total * 0.06) * 1.45 - absolute(lead))
                    store_first(values, (label, z, y, x), margin, width - x)


@kernel("void(f4[:, :, :, :], f4[:])")
def _normalise(shares: np.ndarray, weights: np.ndarray) -> None:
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
