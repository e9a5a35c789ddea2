"""From a classifier's votes to smoothed, weighted class scores, and from those to labels."""

from functools import lru_cache

import numpy as np

from pixelsieve.features.graph import FULL, Graph, PixelSize
from pixelsieve.features.plan import Plan
from pixelsieve.features.steps import Input
from pixelsieve.image import Box, Triple
from pixelsieve.parallel import kernel
from pixelsieve.scene import Window

WIDTHS = (0.0, 1.0, 2.0, 4.0, 8.0, 16.0)
"""The sigmas among which `fit` chooses. Smoothing stays within the plane."""

_LEAST_SAMPLES_PER_SIGMA = 2
_RUN = 1024  # pixels at a time, whose scores stay in the cache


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


def weighted(votes: np.ndarray, weights: np.ndarray, box: Box, volume: Triple) -> Window:
    """The source for a smoothing plan: each pixel's weighted votes, as shares of their sum.

    Weights come before smoothing, where they sway only doubtful pixels. After it, they would move
    every sharp border into the rarer class.
    """
    shares = votes.astype(np.float32, order="C")
    _normalise(shares.reshape(len(shares), -1), weights)
    return Window(dict(enumerate(shares)), None, box, volume, is_clean=True)


@kernel("void(f4[:, ::1], f4[:])")
def _normalise(shares: np.ndarray, weights: np.ndarray) -> None:
    totals = np.empty(_RUN, np.float32)
    for start in range(0, shares.shape[1], _RUN):
        for label in range(len(shares)):
            part, weight = shares[label, start : start + _RUN], weights[label]
            for i in range(len(part)):
                part[i] *= weight
                totals[i] = totals[i] + part[i] if label else part[i]
        for i in range(_RUN):
            totals[i] = np.float32(1) / totals[i]
        for label in range(len(shares)):
            part = shares[label, start : start + _RUN]
            for i in range(len(part)):
                part[i] *= totals[i]


def winners(scores: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """``ids[scores.argmax(axis=0)]`` as uint32, many times sooner."""
    result = np.zeros(scores.shape[1:], np.uint32)
    _argmax(scores.reshape(len(scores), -1), ids.astype(np.uint32), result.reshape(-1))
    return result


@kernel("void(f4[:, ::1], u4[::1], u4[::1])")
def _argmax(scores: np.ndarray, ids: np.ndarray, out: np.ndarray) -> None:
    best = np.empty(_RUN, np.float32)
    for start in range(0, len(out), _RUN):
        part = out[start : start + _RUN]
        for label in range(len(scores)):
            values, own = scores[label, start : start + _RUN], ids[label]
            for i in range(len(part)):
                # Masks in place of a choice, which LLVM would turn into a slow masked store.
                better = np.uint32(-np.int32((label == 0) | (values[i] > best[i])))
                best[i] = max(values[i], best[i]) if label else values[i]
                part[i] = part[i] & ~better | own & better
