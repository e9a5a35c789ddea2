"""The histograms that explain a threshold: along the brightness, or between two colours."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree

from pixelsieve.dataset.calibration import Calibration
from pixelsieve.dataset.samples import Samples
from pixelsieve.model.explanation import Histogram
from pixelsieve.threshold.search import FittedThreshold
from pixelsieve.threshold.threshold import LEAD, Threshold
from pixelsieve.threshold.windows import TrainingImages
from pixelsieve.training.importance import own_value

_BINS = 64
_OUTLIERS = 0.002  # the share of the paint that may lie beyond either end
_MARGIN = 0.1  # of the paint's range, on either side
_MOST_COLOUR_PAIRS = 4


class _Line(NamedTuple):
    """The classes along one histogram, and the map from a threshold's axes to its values."""

    labels: list[int]
    weights: np.ndarray
    offset: float

    def values(self, points: np.ndarray) -> np.ndarray:
        return self.weights @ points + self.offset


def histograms(
    found: FittedThreshold, images: TrainingImages, samples: Samples
) -> tuple[Histogram, ...]:
    """Count the values under each class's paint, and those of a sample of the image."""
    threshold, pixels = found.threshold, found.measured.pixels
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
    """Return one line for a grey image, and else one for each two neighbouring colours."""
    tones = np.array(threshold.tones)
    if len(threshold.channels) == 1:
        (feature,) = threshold.features
        offset = own_value(feature, 0.0, calibration)
        scale = own_value(feature, 1.0, calibration) - offset
        return [_Line(np.argsort(tones[:, 0]).tolist(), np.array([scale]), offset)]
    tree = minimum_spanning_tree(np.nan_to_num(threshold.distances, posinf=0))
    lines = []
    for first, second in np.transpose(tree.nonzero())[:_MOST_COLOUR_PAIRS].tolist():
        weights = 100 * (tones[second] - tones[first]) / threshold.distances[first, second] ** 2
        lines.append(_Line([first, second], weights, -weights @ tones[first]))
    return lines


def _span(values: np.ndarray) -> tuple[float, float]:
    low, high = np.quantile(values, [_OUTLIERS, 1 - _OUTLIERS]).tolist()
    margin = _MARGIN * (high - low or abs(high) or 1)
    return low - margin, high + margin


def _counts(values: np.ndarray, span: tuple[float, float]) -> tuple[int, ...]:
    return tuple(np.histogram(values, _BINS, span)[0].tolist())


def _cut(threshold: Threshold, line: _Line, first: int, second: int) -> float | None:
    """Return the value at which two classes' scores are equal, or None if they share a group."""
    if threshold.groups[first] == threshold.groups[second]:
        return None
    tones = np.array(threshold.tones)
    lead = LEAD * (threshold.distances[first, second] / threshold.gaps.min()) ** 2
    share = 0.5 + (threshold.bias[first] - threshold.bias[second]) / (2 * lead)
    return float(line.values(tones[first] + share * (tones[second] - tones[first])))
