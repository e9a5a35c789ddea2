"""From a classifier's votes to smoothed, weighted class scores, and from those to labels."""

from functools import lru_cache

import numpy as np

from pixelsieve.features.graph import FULL, Graph, PixelSize
from pixelsieve.features.plan import Plan
from pixelsieve.features.steps import Input
from pixelsieve.image import Box, Triple, extent
from pixelsieve.parallel import kernel
from pixelsieve.scene import Window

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


def weighted(votes: np.ndarray, weights: np.ndarray, box: Box, volume: Triple) -> Window:
    """The source for a smoothing plan: each pixel's weighted votes, as shares of their sum.

    Weights come before smoothing, where they sway only doubtful pixels. After it, they would move
    every sharp border into the rarer class.
    """
    shares = np.multiply(votes, weights[:, None, None, None], dtype=np.float32)
    shares *= 1 / sum(shares)  # unlike ndarray.sum, this adds in one order for any shape
    return Window(dict(enumerate(shares)), None, box, volume, is_clean=True)


def smoothed(plan: Plan, shares: Window, box: Box) -> np.ndarray:
    """The float32 (classes, Z, Y, X) scores of a box."""
    scores = np.empty((len(shares.arrays), *extent(box)), np.float32)
    for label, values in plan.run(shares, box):
        scores[label] = values
    return scores


def winners(scores: np.ndarray) -> np.ndarray:
    """``scores.argmax(axis=0)`` as uint8, several times sooner."""
    result = np.zeros(scores.shape[1:], np.uint8)
    _argmax(scores.reshape(len(scores), -1), result.reshape(-1))
    return result


@kernel("void(f4[:, ::1], u1[::1])")
def _argmax(scores: np.ndarray, out: np.ndarray) -> None:
    best = np.empty(2048, np.float32)
    for start in range(0, len(out), len(best)):
        part = out[start : start + len(best)]
        for label in range(len(scores)):
            values = scores[label, start : start + len(best)]
            for i in range(len(part)):
                better = (label == 0) | (values[i] > best[i])
                best[i] = values[i] if better else best[i]
                part[i] = np.uint8(label) if better else part[i]
