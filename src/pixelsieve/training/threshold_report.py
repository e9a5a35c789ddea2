"""Reports on a threshold: its accuracy, the channels that each class needs, and histograms.

A histogram runs along the brightness, or along the line between two classes' colours.
"""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree

from pixelsieve.dataset.calibration import Calibration
from pixelsieve.dataset.samples import Samples
from pixelsieve.model.estimate import Estimate, confusion
from pixelsieve.model.explanation import Explanation, Histogram
from pixelsieve.model.model import Model
from pixelsieve.selection.folds import NEVER, Folds
from pixelsieve.threshold.first_guess import class_means
from pixelsieve.threshold.paint import PaintScores, moved_by_paint
from pixelsieve.threshold.search import FittedThreshold
from pixelsieve.threshold.threshold import LEAD, Threshold
from pixelsieve.threshold.tones import as_tuples, measure_tones, stride_of
from pixelsieve.threshold.windows import TrainingImages
from pixelsieve.training.accuracy import with_plain_range
from pixelsieve.training.disputes import NO_RIVAL, disputed_strokes
from pixelsieve.training.importance import in_image_units, relied_on

_SHARPEST_EDGE = 0.3  # the sigma with which a pixel's own width blurs a border
_MOST_ERROR = 2.0  # in simulated work, the true error was at most this multiple of the expected one
_UNSEEN_ERROR = 0.015  # for what a sample of the image cannot show

_BINS = 64  # of a histogram
_OUTLIERS = 0.002  # the share of the paint that may lie beyond either end
_MARGIN = 0.1  # of the paint's range, on either side
_MOST_COLOUR_PAIRS = 4  # a colour image gets at most so many histograms


def threshold_estimate(
    fitted: FittedThreshold, images: TrainingImages, samples: Samples, folds: Folds
) -> Estimate:
    """Estimate a threshold's accuracy: learn it without each fold, and score that fold's pixels."""
    classes = images.data.classes
    values = images.painted_values(fitted.threshold, samples)
    winners = np.zeros(len(samples.labels), int)
    is_overruled = np.zeros(len(samples.labels), bool)
    for rest, held in folds.pairs():
        tones = class_means(values[:, rest], samples.labels[rest])
        paint = _relearnt(fitted, tones, images, samples, rest).subset(held)
        winners[held] = paint.winners
        is_overruled[held] = paint.is_overruled
    is_held = folds.numbers != NEVER
    counts = confusion(samples.labels[is_held], winners[is_held], len(classes))
    table = tuple(map(tuple, counts.tolist()))
    estimate = Estimate(tuple(classes.tolist()), table, folds.basis, len(folds.pairs()))
    if estimate.accuracy is None or not fitted.is_plain:
        return with_plain_range(estimate)
    labels = samples.labels[is_held]
    overruled = np.mean([is_overruled[is_held][labels == one].mean() for one in np.unique(labels)])
    error = _border_error(fitted)
    low = 1 - _MOST_ERROR * error - overruled - _UNSEEN_ERROR
    best = 1 - error - overruled / 2
    low, best = np.clip([low, best], 0, 1).round(4).tolist()
    return replace(estimate, calibrated=best, interval=(low, 1.0))


def _relearnt(
    fitted: FittedThreshold,
    tones: np.ndarray,
    images: TrainingImages,
    samples: Samples,
    rows: np.ndarray,
) -> PaintScores:
    """Learn a threshold again from the training pixels `rows` only, and score all of them.

    `tones` holds each class's mean brightness or colour at those pixels.
    """
    threshold = replace(fitted.threshold, tones=as_tuples(tones), bias=(0.0,) * len(tones))
    if fitted.is_plain:
        windows = images.windows(fitted.threshold)
        threshold = measure_tones(threshold, windows, images.data.calibration.pixel).threshold
    paint = PaintScores.of(threshold, images, samples)
    if any(fitted.threshold.bias):
        threshold, _ = moved_by_paint(threshold, paint.subset(rows))
    return paint.biased(np.array(threshold.bias, np.float32))


def _border_error(fitted: FittedThreshold) -> float:
    """Estimate the mean share of a class that noise puts on the wrong side of its borders.

    Noise moves a border by its own size over the border's slope. That loses a class about
    ``edge / contrast`` of its outermost layer of pixels.
    """
    pixels = fitted.measured.pixels
    is_outermost = pixels.depths == 1
    outermost = [is_outermost[pixels.labels == one].mean() for one in np.unique(pixels.labels)]
    edge = max(fitted.threshold.edge, _SHARPEST_EDGE) / stride_of(fitted.measured.threshold)
    return float(np.mean(outermost)) * edge / fitted.measured.contrast


def with_threshold(
    explanation: Explanation,
    model: Model,
    fitted: FittedThreshold,
    images: TrainingImages,
    samples: Samples,
) -> Explanation:
    """Add a threshold's histograms, and the channels that it reads, to a model's explanation.

    `explanation` is that of the forests. Without forests, it holds only the counts of the strokes.
    """
    features = model.encoding.features
    columns = [features.index(feature) for feature in fitted.threshold.features]
    relevance = np.zeros((len(model.classes), len(features)))
    support = np.zeros(relevance.shape, bool)
    for label in np.flatnonzero(~model.is_by_threshold):
        known = len(explanation.relevance[label])
        relevance[label, :known] = explanation.relevance[label]
        support[label, :known] = explanation.support[label]
    signals = _signal_relevance(fitted.threshold)
    alone = np.ix_(model.is_by_threshold, np.array(columns))
    relevance[alone] = signals[model.is_by_threshold]
    support[:, columns] |= relied_on(signals)
    disputed = explanation.disputed
    if not model.stages:
        rivals = np.where(fitted.paint.is_overruled, fitted.paint.winners, NO_RIVAL)
        rivals[fitted.paint.samples.in_area] = NO_RIVAL
        disputed = disputed_strokes(fitted.paint.samples, rivals, model.classes)
    return replace(
        explanation,
        relevance=tuple(map(tuple, relevance.round(4).tolist())),
        support=tuple(map(tuple, support.tolist())),
        disputed=disputed,
        histograms=_histograms(fitted, images, samples),
    )


def _signal_relevance(threshold: Threshold) -> np.ndarray:
    """Return each channel's share in telling a class from the nearest, as (classes, channels)."""
    tones = np.array(threshold.tones)
    steps = tones[threshold.distances.argmin(axis=1)] - tones
    weights = (steps @ np.array(threshold.mix)) ** 2
    return weights / weights.sum(axis=1, keepdims=True).clip(1e-12)


class _Line(NamedTuple):
    """A histogram's axis: its classes in order, and the linear map from colours onto that axis."""

    labels: list[int]
    weights: np.ndarray
    offset: float

    def values(self, points: np.ndarray) -> np.ndarray:
        """Project (components, pixels) brightness or colour values onto the histogram's axis."""
        return self.weights @ points + self.offset


def _histograms(
    fitted: FittedThreshold, images: TrainingImages, samples: Samples
) -> tuple[Histogram, ...]:
    """Make histograms of the thresholded values: under each class's strokes, and in the image."""
    threshold = fitted.threshold
    pixels = fitted.measured.pixels
    painted = images.painted_values(threshold, samples)
    result = []
    for line in _lines(threshold, images.data.calibration):
        of_paint = [line.values(painted[:, samples.labels == label]) for label in line.labels]
        of_image = line.values(pixels.values[:, np.isin(pixels.labels, line.labels)])
        span = _span(np.concatenate(of_paint))
        histogram = Histogram(
            classes=tuple(images.data.classes[line.labels].tolist()),
            span=span,
            image=_counts(of_image, span),
            paint=tuple(_counts(values, span) for values in of_paint),
            cuts=tuple(_cut(threshold, line, *pair) for pair in pairwise(line.labels)),
        )
        result.append(histogram)
    return tuple(result)


def _lines(threshold: Threshold, calibration: Calibration) -> list[_Line]:
    """Choose the histograms' axes: the brightness, or lines between similar classes' colours."""
    tones = np.array(threshold.tones)
    if len(threshold.channels) == 1:
        (feature,) = threshold.features
        offset = in_image_units(feature, 0.0, calibration)
        scale = in_image_units(feature, 1.0, calibration) - offset
        return [_Line(np.argsort(tones[:, 0]).tolist(), np.array([scale]), offset)]
    tree = minimum_spanning_tree(np.nan_to_num(threshold.distances, posinf=0))
    lines = []
    for first, second in np.transpose(tree.nonzero())[:_MOST_COLOUR_PAIRS].tolist():
        weights = 100 * (tones[second] - tones[first]) / threshold.distances[first, second] ** 2
        lines.append(_Line([first, second], weights, -weights @ tones[first]))
    return lines


def _span(values: np.ndarray) -> tuple[float, float]:
    """Choose a histogram's range: that of the values without outliers, and with a margin."""
    low, high = np.quantile(values, [_OUTLIERS, 1 - _OUTLIERS]).tolist()
    margin = _MARGIN * (high - low or abs(high) or 1)
    return low - margin, high + margin


def _counts(values: np.ndarray, span: tuple[float, float]) -> tuple[int, ...]:
    return tuple(np.histogram(values, _BINS, span)[0].tolist())


def _cut(threshold: Threshold, line: _Line, first: int, second: int) -> float | None:
    """Return the threshold between two classes on a histogram's axis, or None if it has none."""
    if threshold.groups[first] == threshold.groups[second]:
        return None
    tones = np.array(threshold.tones)
    lead = LEAD * (threshold.distances[first, second] / threshold.gaps.min()) ** 2
    share = 0.5 + (threshold.bias[first] - threshold.bias[second]) / (2 * lead)
    return float(line.values(tones[first] + share * (tones[second] - tones[first])))
