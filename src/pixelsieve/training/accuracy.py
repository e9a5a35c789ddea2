"""Estimates a model's accuracy from its held-out scores, and gives the estimate a range.

On one image, held-out strokes mislead: they lie where a class is obvious, or just where it is
hardest. So a regression, learnt from simulated work together with the blend's rule, corrects the
estimate. It also reads the descriptors of the task, and the model's confidence around the strokes.
After any change to `signs`, run ``benchmarks/learn_rule.py`` again.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from pixelsieve import learnt
from pixelsieve.model.blend import Blend, softmax
from pixelsieve.model.estimate import Estimate, confusion
from pixelsieve.model.model import Model
from pixelsieve.selection.folds import NEVER, Folds
from pixelsieve.training.descriptors import ONE, Descriptors
from pixelsieve.training.evidence import Evidence

_STRATA = 4  # so many levels of confidence are weighted apart
_LEAST_ROWS = 20  # a class with fewer painted pixels, or points around them, is not weighted

TWO_STAGES, ONE_STAGE, STROKE_RECALL, IMAGE_RECALL = range(4)
"""The rows of `Calibrator.ranges`."""

_PROBE_OPTIMISM = 0.025  # in simulated work, a probe added this much more confidence than accuracy
_LEARNT_RANGE = 4  # in standard deviations; a sign beyond it is clipped

# An estimate's error shrinks towards the first accuracy, and stops growing below the second.
_ERRORLESS_ACCURACY = 1.02
_LEAST_ACCURACY = 0.6

_ODDS_RANGE = (0.2, 0.99)  # shares are clipped to it, before their log odds are taken
_FAILING_SKILL = 0.4  # on a scale from 0 (chance) to 1; held-out strokes below it have failed
_SURE_PROBABILITY = 0.9  # a model whose mean probability lies below it is unsure


def estimate_accuracy(
    scores: np.ndarray, around: np.ndarray, labels: np.ndarray, folds: Folds, classes: np.ndarray
) -> Estimate:
    """Estimate the accuracy as a confusion matrix of held-out pixels, weighted by `typicality`.

    Parameters
    ----------
    scores, around
        The (classes, pixels) held-out scores of the labelled pixels, and of points around them.
    labels, folds
        Each labelled pixel's class index, and the fold that held it out.
    classes
        The class ids.
    """
    count = len(classes)
    is_held = folds.numbers != NEVER
    scores = scores[:, is_held]
    truth = labels[is_held]
    weights = typicality(scores, around)
    counts = confusion(truth, scores.argmax(axis=0), count, weights).astype(float)
    weighted_totals = counts.sum(axis=1, keepdims=True).clip(1e-9)
    counts *= np.bincount(truth, minlength=count)[:, None] / weighted_totals
    table = tuple(map(tuple, counts.round().astype(int).tolist()))
    return Estimate(tuple(classes.tolist()), table, folds.basis, len(folds.pairs()))


def typicality(painted: np.ndarray, around: np.ndarray) -> np.ndarray:
    """Return a weight for each painted pixel, to match their difficulty to that of the image.

    Both arguments are (classes, pixels) scores: at the strokes, and around them. People paint along
    borders and into mistakes, or else only where a class is obvious. So within each predicted
    class, the pixels are binned by the model's confidence, and each bin counts by its share of the
    pixels around the strokes.
    """
    weights = np.ones(painted.shape[1])
    painted_classes, painted_leads = _leads(painted)
    around_classes, around_leads = _leads(around)
    for label in range(len(painted)):
        is_class = painted_classes == label
        leads = painted_leads[is_class]
        typical = around_leads[around_classes == label]
        if min(len(leads), len(typical)) >= _LEAST_ROWS:
            edges = np.quantile(leads, np.arange(1, _STRATA) / _STRATA) - 1e-6
            strata = np.digitize(leads, edges)
            wanted = 1 + np.bincount(np.digitize(typical, edges), minlength=_STRATA)
            wanted_rows = wanted[strata] / wanted.sum() * len(strata)
            weights[is_class] = wanted_rows / np.bincount(strata)[strata]
    return weights


def _leads(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each pixel's best class, and by how much its score exceeds the second best."""
    ranked = np.sort(scores, axis=0)
    return scores.argmax(axis=0), ranked[-1] - ranked[-2]


class Calibrator(NamedTuple):
    """A logistic regression that predicts a model's true accuracy, and the ranges of its errors.

    Parameters
    ----------
    centres, spreads, weights, bias
        These standardise and weigh the regression's inputs, which `signs` computes.
    ranges
        The error bars below and above, in units of `spread_at`: around the regression for a model
        with two classifiers and for one with one, around the recall of held-out strokes, and around
        that of held-out images or blocks.
    """

    centres: np.ndarray
    spreads: np.ndarray
    weights: np.ndarray
    bias: np.ndarray
    ranges: np.ndarray

    def accuracy(self, signs: np.ndarray) -> np.ndarray:
        """Predict the balanced accuracy on the whole painted image, from 0 to 1."""
        standardised = ((signs - self.centres) / self.spreads).clip(-_LEARNT_RANGE, _LEARNT_RANGE)
        return expit(standardised @ self.weights + self.bias)


def spread_at(accuracy: np.ndarray | float) -> np.ndarray:
    """Return the factor that scales an estimated accuracy's error bars: more for a low accuracy."""
    return np.sqrt(_ERRORLESS_ACCURACY - np.maximum(accuracy, _LEAST_ACCURACY))


def signs(evidence: Evidence, descriptors: Descriptors, blend: Blend) -> np.ndarray:
    """Compute the vector from which a regression predicts a model's true accuracy.

    It holds recalls on held-out strokes, the confidence around the strokes, and the `descriptors`
    (statistics of each class's strokes and outputs), each as its mean or its minimum over the
    classes.
    """
    labels = evidence.samples.labels
    count = len(blend.bias)
    classes = np.arange(count)[:, None]

    held = blend.combined(evidence.held_out)
    is_class = (labels == classes) & (evidence.folds != NEVER)
    is_class = is_class[is_class.any(axis=1)]
    held_rows = is_class.sum(axis=1)
    recall = (is_class & (held.argmax(axis=0) == labels)).sum(axis=1) / held_rows
    soft_recall = (is_class * softmax(held)[labels, np.arange(len(labels))]).sum(axis=1) / held_rows

    around = blend.combined(evidence.around)
    probabilities = softmax(around)
    wins = around.argmax(axis=0) == classes
    expected_hits = (probabilities * wins).sum(axis=1)
    expected_recall = expected_hits / probabilities.sum(axis=1)
    expected_precision = expected_hits / (wins.sum(axis=1) + 1)
    is_sure = (evidence.around[:, ONE] > 1).all(axis=0)
    sure = (is_sure & wins).sum(axis=1) / (wins.sum(axis=1) + 1)

    scores = [recall, soft_recall, expected_recall, expected_precision]
    pooled = [*map(np.mean, scores), *map(np.min, scores)]
    # Only through log odds can nearly perfect work come out as nearly perfect.
    odds = logit(np.clip([recall.mean(), recall.min(), sure.mean(), sure.min()], *_ODDS_RANGE))
    means = {name: values.mean() for name, values in descriptors.items()}
    # Held-out strokes at chance count for more if there are many, and if the model is unsure too.
    skill = (recall.mean() * count - 1) / (count - 1)
    failure = max(_FAILING_SKILL - skill, 0)
    doubt = max(_SURE_PROBABILITY - expected_precision.mean(), 0)
    products = skill * means["strokes"], failure * means["strokes"], failure * doubt
    method = len(evidence.painted) == 1, blend.vote_weights is not None
    return np.array([*pooled, *products, *odds, *means.values(), *method])


def calibrated(
    estimate: Estimate, evidence: Evidence, descriptors: Descriptors, model: Model
) -> Estimate:
    """Add to a held-out estimate the accuracy to expect on the whole image, and its range.

    If images or blocks were held out, only a range is added. An unknown estimate stays unknown.
    """
    if estimate.accuracy is None or estimate.basis != "strokes":
        return with_plain_range(estimate)
    calibrator = Calibrator(**learnt.arrays("estimate"))
    accuracy = float(calibrator.accuracy(signs(evidence, descriptors, model.blend)))
    if model.probe:
        accuracy -= _PROBE_OPTIMISM
    reach = calibrator.ranges[TWO_STAGES if len(model.stages) == 2 else ONE_STAGE]
    return replace(estimate, calibrated=round(accuracy, 4), interval=_interval(accuracy, reach))


def with_plain_range(estimate: Estimate) -> Estimate:
    """Add an error range around an estimate's held-out recall, unless that recall is unknown."""
    if estimate.accuracy is None:
        return estimate
    ranges = learnt.arrays("estimate")["ranges"]
    reach = ranges[STROKE_RECALL if estimate.basis == "strokes" else IMAGE_RECALL]
    return replace(estimate, interval=_interval(estimate.accuracy, reach))


def _interval(accuracy: float, reach: np.ndarray) -> tuple[float, float]:
    """Return the lowest and highest likely accuracy, given the two unscaled error bars `reach`."""
    low, high = np.clip(accuracy + reach * spread_at(accuracy), 0, 1).round(4).tolist()
    return low, high
