"""Turns what a fit shows into the accuracy that such fits really had in simulated work.

On one image, held-out strokes mislead: they lie where a class is obvious, or just where it is
hardest. So a regression, learnt with the blend's rule, also reads the descriptors of the task and
the model's confidence around the strokes.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from pixelsieve.model.blend import Blend, softmax
from pixelsieve.model.estimate import Estimate
from pixelsieve.model.model import Model
from pixelsieve.selection.folds import NEVER
from pixelsieve.training import learnt
from pixelsieve.training.descriptors import ONE, Descriptors
from pixelsieve.training.evidence import Evidence

TWO_STAGES, ONE_STAGE, STROKE_RECALL, IMAGE_RECALL = range(4)
"""The rows of `Calibrator.ranges`."""

_PROBE_OPTIMISM = 0.025  # in simulated work, a probe added this much more confidence than accuracy


class Calibrator(NamedTuple):
    """A logistic regression for one image, and the ranges around an estimate.

    Parameters
    ----------
    centres, spreads, weights, bias
        Standardise the `signs` of accuracy, and weigh them.
    ranges
        How far the range reaches below and above, in units of `spread_at`: around the regression
        for a model with a narrow stage and for one without, around the recall of held-out strokes,
        and around that of held-out images or blocks.
    """

    centres: np.ndarray
    spreads: np.ndarray
    weights: np.ndarray
    bias: np.ndarray
    ranges: np.ndarray

    def accuracy(self, signs: np.ndarray) -> np.ndarray:
        """The balanced accuracy to expect on the painted image."""
        return expit(((signs - self.centres) / self.spreads).clip(-4, 4) @ self.weights + self.bias)


def spread_at(accuracy: np.ndarray | float) -> np.ndarray:
    """How the error of an estimate grows as the accuracy falls."""
    return np.sqrt(1.02 - np.maximum(accuracy, 0.6))


def signs(evidence: Evidence, descriptors: Descriptors, blend: Blend) -> np.ndarray:
    """The numbers that tell of a fit's accuracy, each pooled over its classes."""
    labels, classes = evidence.samples.labels, np.arange(len(blend.bias))[:, None]
    held, around = blend.combined(evidence.held_out), blend.combined(evidence.around)
    own = (labels == classes) & (evidence.folds != NEVER)
    own = own[own.any(axis=1)]
    shares, wins = softmax(around), around.argmax(axis=0) == classes
    recalls = [
        (own * (held.argmax(axis=0) == labels)).sum(axis=1) / own.sum(axis=1),
        (own * softmax(held)[labels, np.arange(len(labels))]).sum(axis=1) / own.sum(axis=1),
        (shares * wins).sum(axis=1) / shares.sum(axis=1),
        (shares * wins).sum(axis=1) / (wins.sum(axis=1) + 1),
    ]
    is_sure = (evidence.around[:, ONE] > 1).all(axis=0)
    sure = (is_sure & wins).sum(axis=1) / (wins.sum(axis=1) + 1)
    # Only through log odds can nearly perfect work come out as nearly perfect.
    odds = logit(np.clip([recalls[0].mean(), recalls[0].min(), sure.mean(), sure.min()], 0.2, 0.99))
    means = {name: values.mean() for name, values in descriptors.items()}
    # Held-out strokes at chance count for more if there are many, and if the model is unsure too.
    skill = (recalls[0].mean() * len(classes) - 1) / (len(classes) - 1)
    failure, strokes = max(0.4 - skill, 0), means["strokes"]
    joint = skill * strokes, failure * strokes, failure * max(0.9 - recalls[3].mean(), 0)
    method = len(evidence.painted) == 1, blend.vote_weights is not None
    pooled = [*map(np.mean, recalls), *map(np.min, recalls)]
    return np.array([*pooled, *joint, *odds, *means.values(), *method])


def calibrated(
    estimate: Estimate, evidence: Evidence, descriptors: Descriptors, model: Model
) -> Estimate:
    """Add the accuracy to expect, and its range. An unknown estimate stays unknown."""
    if estimate.accuracy is None or estimate.basis != "strokes":
        return with_plain_range(estimate)
    calibrator = Calibrator(**learnt.arrays("estimate"))
    accuracy = float(calibrator.accuracy(signs(evidence, descriptors, model.blend)))
    if model.probe:
        accuracy -= _PROBE_OPTIMISM
    reach = calibrator.ranges[TWO_STAGES if len(model.stages) == 2 else ONE_STAGE]
    return replace(estimate, calibrated=round(accuracy, 4), interval=_interval(accuracy, reach))


def with_plain_range(estimate: Estimate) -> Estimate:
    """Add the range around the held-out recall. An unknown estimate stays unknown."""
    if estimate.accuracy is None:
        return estimate
    ranges = learnt.arrays("estimate")["ranges"]
    reach = ranges[STROKE_RECALL if estimate.basis == "strokes" else IMAGE_RECALL]
    return replace(estimate, interval=_interval(estimate.accuracy, reach))


def _interval(accuracy: float, reach: np.ndarray) -> tuple[float, float]:
    low, high = np.clip(accuracy + reach * spread_at(accuracy), 0, 1).round(4).tolist()
    return low, high
