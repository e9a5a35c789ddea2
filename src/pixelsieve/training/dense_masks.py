"""Tunes a blend on a full mask, whose held-out blocks do hold borders, unlike held-out strokes."""

from dataclasses import replace

import numpy as np

from pixelsieve.model.blend import Blend
from pixelsieve.model.estimate import confusion
from pixelsieve.training.evidence import Evidence

_STEPS = (0.4, 0.4, 0.2, 0.2)
_LEAST_GAIN = 1e-3
_MOST_CLASSES = 16  # with more, each has too few rows to tune its own bias on


def tuned(blend: Blend, evidence: Evidence, may_favour: bool) -> Blend:
    """The blend with the sharpness and, if `may_favour`, the biases that give the best mean IoU.

    Classes count by the root of their shares, since rows near borders are overrepresented.
    """
    labels, count = evidence.samples.labels, len(blend.bias)
    shares = 1 + np.bincount(blend.combined(evidence.around).argmax(axis=0), minlength=count)
    row_weights = (np.sqrt(shares) / np.bincount(labels))[labels]

    def mean_iou(one: Blend) -> float:
        table = confusion(
            labels, one.combined(evidence.held_out).argmax(axis=0), count, row_weights
        )
        hits = table.diagonal()
        return float(np.mean(hits / (table.sum(axis=0) + table.sum(axis=1) - hits)))

    moves = []
    for stage in range(len(blend.weights)):
        sharper = np.zeros_like(blend.weights)
        sharper[stage, 0] = 1
        moves.append((sharper, 0 * blend.bias))
    if may_favour and count <= _MOST_CLASSES:
        biases = np.eye(count, dtype=np.float32)
        moves += [(0 * blend.weights, bias) for bias in (*biases, *-biases)]
    best = mean_iou(blend)
    for step in _STEPS:
        for weights, bias in moves:
            trial = replace(
                blend, weights=blend.weights + step * weights, bias=blend.bias + step * bias
            )
            if (score := mean_iou(trial)) > best + _LEAST_GAIN:
                blend, best = trial, score
    return blend
