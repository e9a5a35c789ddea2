"""From a classifier's votes to smoothed, weighted class scores, and from those to labels."""

from functools import lru_cache

import numpy as np

from pixelsieve._compiled.jit import kernel
from pixelsieve._compiled.simd import LANES, less, load, maximum, padded, splat, store, store_first
from pixelsieve.features.engine.plan import Plan
from pixelsieve.features.engine.steps import Input
from pixelsieve.features.graph import FULL, Graph, PixelSize
from pixelsieve.features.inputs import LoadedRegion
from pixelsieve.image.boxes import Box, Triple

WIDTHS = (0.0, 1.0, 2.0, 4.0, 8.0, 16.0)
"""The sigmas among which `fit` chooses. Smoothing stays within the plane."""

_LEAST_SAMPLES_PER_SIGMA = 2


def voting_level(sigma: float, pixel: PixelSize) -> Triple:
    """The grid to classify on. Under wide smoothing, every second or fourth pixel is enough."""
    y, x = (
        sum(sigma >= _LEAST_SAMPLES_PER_SIGMA * stride * size for stride in (2, 4))
        for size in pixel[1:]
    )
    return 0, y, x


@lru_cache(maxsize=64)
def smoothing_plan(
    classes: int, sigmas: tuple[float, ...], pixel: PixelSize, level: Triple = FULL
) -> Plan:
    """The plan that smooths each class's votes on the grid `level`, sigma by sigma."""
    graph = Graph(classes, pixel)
    votes = [graph.add(Input(label), level=level)[0] for label in range(classes)]
    return Plan(graph, [node.blurred(sigma) for sigma in sigmas for node in votes])


def weighted(votes: np.ndarray, weights: np.ndarray, box: Box, volume: Triple) -> LoadedRegion:
    """The source for a smoothing plan: each pixel's weighted votes, as shares of their sum.

    Weights come before smoothing, where they sway only doubtful pixels. After it, they would move
    every sharp border into the rarer class.
    """
    shares = padded(votes.shape)
    shares[...] = votes
    _normalise(shares.reshape(len(shares), -1), weights)
    return LoadedRegion(dict(enumerate(shares)), None, box, volume, is_clean=True)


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
