"""What users are told of a threshold: its accuracy, and what each class needs."""

from dataclasses import replace

import numpy as np

from pixelsieve.dataset.samples import Samples
from pixelsieve.model.estimate import Estimate, confusion
from pixelsieve.model.explanation import Explanation
from pixelsieve.model.model import Model
from pixelsieve.selection.folds import NEVER, Folds
from pixelsieve.threshold.first_guess import class_means
from pixelsieve.threshold.paint import PaintScores, moved_by_paint
from pixelsieve.threshold.search import FittedThreshold
from pixelsieve.threshold.threshold import Threshold
from pixelsieve.threshold.tones import as_tuples, measure_tones, stride_of
from pixelsieve.threshold.windows import TrainingImages
from pixelsieve.training.calibrated_estimate import with_plain_range
from pixelsieve.training.disputes import NO_RIVAL, disputed_strokes
from pixelsieve.training.histograms import histograms
from pixelsieve.training.importance import relied_on

_SHARPEST_EDGE = 0.3  # the sigma with which a pixel's own width blurs a border
_MOST_ERROR = 2.0  # in simulated work, the true error was at most this multiple of the expected one
_UNSEEN_ERROR = 0.015  # for what a sample of the image cannot show


def threshold_estimate(
    found: FittedThreshold, images: TrainingImages, samples: Samples, folds: Folds
) -> Estimate:
    """Learn the tones again without each fold, and score the paint that it holds."""
    classes = images.data.classes
    values = images.painted_values(found.threshold, samples)
    winners = np.zeros(len(samples.labels), int)
    is_overruled = np.zeros(len(samples.labels), bool)
    for rest, held in folds.pairs():
        tones = class_means(values[:, rest], samples.labels[rest])
        paint = _relearnt(found, tones, images, samples, rest).subset(held)
        winners[held] = paint.winners
        is_overruled[held] = paint.is_overruled
    is_held = folds.numbers != NEVER
    counts = confusion(samples.labels[is_held], winners[is_held], len(classes))
    table = tuple(map(tuple, counts.tolist()))
    estimate = Estimate(tuple(classes.tolist()), table, folds.basis, len(folds.pairs()))
    if estimate.accuracy is None or not found.is_plain:
        return with_plain_range(estimate)
    labels = samples.labels[is_held]
    overruled = np.mean([is_overruled[is_held][labels == one].mean() for one in np.unique(labels)])
    error = _border_error(found)
    low = 1 - _MOST_ERROR * error - overruled - _UNSEEN_ERROR
    best = 1 - error - overruled / 2
    low, best = np.clip([low, best], 0, 1).round(4).tolist()
    return replace(estimate, calibrated=best, interval=(low, 1.0))


def _relearnt(
    found: FittedThreshold,
    tones: np.ndarray,
    images: TrainingImages,
    samples: Samples,
    rows: np.ndarray,
) -> PaintScores:
    """Score all paint with a threshold that starts from these tones, and is moved by some rows."""
    threshold = replace(found.threshold, tones=as_tuples(tones), bias=(0.0,) * len(tones))
    if found.is_plain:
        windows = images.windows(found.threshold)
        threshold = measure_tones(threshold, windows, images.data.calibration.pixel).threshold
    paint = PaintScores.of(threshold, images, samples)
    if any(found.threshold.bias):
        threshold, _ = moved_by_paint(threshold, paint.subset(rows))
    return paint.biased(np.array(threshold.bias, np.float32))


def _border_error(found: FittedThreshold) -> float:
    """Estimate the mean share of a class that noise puts on the wrong side of its borders.

    Noise moves a border by its own size over the border's slope. That loses a class about
    ``edge / contrast`` of its outermost layer of pixels.
    """
    pixels = found.measured.pixels
    is_outermost = pixels.depths == 1
    outermost = [is_outermost[pixels.labels == one].mean() for one in np.unique(pixels.labels)]
    edge = max(found.threshold.edge, _SHARPEST_EDGE) / stride_of(found.measured.threshold)
    return float(np.mean(outermost)) * edge / found.measured.contrast


def with_threshold(
    explanation: Explanation,
    model: Model,
    found: FittedThreshold,
    images: TrainingImages,
    samples: Samples,
) -> Explanation:
    """Add a threshold to the explanation of the forests, or to one that only counts the paint."""
    features = model.encoding.features
    columns = [features.index(feature) for feature in found.threshold.features]
    relevance = np.zeros((len(model.classes), len(features)))
    support = np.zeros(relevance.shape, bool)
    for label in np.flatnonzero(~model.is_by_threshold):
        known = len(explanation.relevance[label])
        relevance[label, :known] = explanation.relevance[label]
        support[label, :known] = explanation.support[label]
    signals = _signal_relevance(found.threshold)
    alone = np.ix_(model.is_by_threshold, np.array(columns))
    relevance[alone] = signals[model.is_by_threshold]
    support[:, columns] |= relied_on(signals)
    disputed = explanation.disputed
    if not model.stages:
        rivals = np.where(found.paint.is_overruled, found.paint.winners, NO_RIVAL)
        rivals[found.paint.samples.in_area] = NO_RIVAL
        disputed = disputed_strokes(found.paint.samples, rivals, model.classes)
    return replace(
        explanation,
        relevance=tuple(map(tuple, relevance.round(4).tolist())),
        support=tuple(map(tuple, support.tolist())),
        disputed=disputed,
        histograms=histograms(found, images, samples),
    )


def _signal_relevance(threshold: Threshold) -> np.ndarray:
    """Return, as (classes, signals), each signal's share in telling a class from the nearest."""
    tones = np.array(threshold.tones)
    steps = tones[threshold.distances.argmin(axis=1)] - tones
    weights = (steps @ np.array(threshold.mix)) ** 2
    return weights / weights.sum(axis=1, keepdims=True).clip(1e-12)
