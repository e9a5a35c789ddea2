"""Compares a threshold with the strokes, which may move its borders or contradict it.

A painted pixel is *overruled* if the threshold gives it to another group than its painted class's.
"""

from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from pixelsieve.dataset.samples import Samples
from pixelsieve.threshold.threshold import LEAD, Threshold
from pixelsieve.threshold.windows import TrainingImages

_AROUND = np.array([*product([0], [0, -1, 1], [0, -1, 1]), (-1, 0, 0), (1, 0, 0)]).T
"""The steps from a pixel to itself, and then to its neighbours in the plane and along Z."""

_MOST_MOVED = 0.8 * LEAD  # a border stays between 10% and 90% of the way from tone to tone
_LEAST_RISE = 0.5 * LEAD  # of the scores around a pixel on a sharp border; less is a flat area
_BIAS_STEPS = 32  # so many biases up to that limit are tried
_LEAST_MOVING = 120  # painted pixels; a dab on one faint speck does not move every border
_LEAST_MEANT = 60  # painted pixels; one dab of napari's default brush has 78
_WIDE_STROKE_RIM = 0.13  # the mean `on_rim` of a stroke that is about five pixels wide
_MENDED = 0.25  # a border moves only if that mends this share of the paint on the wrong side
_MEANT = 0.6  # a stroke with this share in another class is meant; with less, it may be a slip
_MOST_OVERRULED = 0.12  # the share of a stroke, or of a class's paint, that may lie across borders


class PaintScores(NamedTuple):
    """A threshold's class scores at each painted pixel and at its 10 neighbours.

    `scores` has the shape (classes, 11, pixels), with the painted pixel first. `groups` holds each
    class's group: classes that the threshold does not tell apart share one.
    """

    samples: Samples
    groups: np.ndarray
    scores: np.ndarray

    @classmethod
    def of(cls, threshold: Threshold, images: TrainingImages, samples: Samples) -> "PaintScores":
        """Compute a threshold's scores at the painted pixels and their neighbours."""
        steps = _AROUND * [[threshold.is_deep], [1], [1]]
        scores = images.at_paint(threshold.plan, samples, steps)
        return cls(samples, np.array(threshold.groups), scores)

    @property
    def winners(self) -> np.ndarray:
        """For each painted pixel, the index of the class with the highest score."""
        return self.scores[:, 0].argmax(axis=0)

    def subset(self, rows: np.ndarray) -> "PaintScores":
        """Select the scores of some of the painted pixels."""
        return PaintScores(self.samples.subset(rows), self.groups, self.scores[..., rows])

    @property
    def is_right(self) -> np.ndarray:
        """Whether the threshold agrees with the paint at each pixel and its neighbours, (11, n)."""
        is_member = (self.groups[:, None] == self.groups[self.samples.labels])[:, None]
        return ((self.scores == self.scores.max(axis=0)) & is_member).any(axis=0)

    @property
    def is_overruled(self) -> np.ndarray:
        """For each painted pixel, whether the threshold contradicts its painted class.

        A brush may tremble, so a stroke's pixel counts only if all its neighbours are contradicted
        too. That is not asked of an area, nor of the inside of a wide stroke.
        """
        samples = self.samples
        is_wide = _per_stroke(samples, samples.on_rim - _WIDE_STROKE_RIM) < 0
        is_meant = samples.in_area | (is_wide & (samples.on_rim == 0))
        is_right = self.is_right
        return ~np.where(is_meant, is_right[0], is_right.any(axis=0))

    def biased(self, bias: np.ndarray) -> "PaintScores":
        """Add a bias to each class's scores."""
        return self._replace(scores=self.scores + bias[:, None, None])


def moved_by_paint(threshold: Threshold, paint: PaintScores) -> tuple[Threshold, PaintScores]:
    """Shift a threshold in favour of each class whose strokes reach beyond the class's border.

    Return the new threshold, and its scores at the painted pixels. A trembling brush leaves less
    paint outside a border than in the first layer inside it. Deliberate paint leaves more. Strokes
    that run on deep into another class are not counted. Nor are dabs on specks.
    """
    samples = paint.samples
    bias = np.zeros(len(paint.groups), np.float32)
    for group in np.unique(paint.groups):
        members = paint.groups == group
        is_painted = members[samples.labels]
        is_right = paint.is_right
        around = paint.scores[members].max(axis=0) - paint.scores[~members].max(axis=0)
        leads = around[0]
        is_flat = np.ptp(around, axis=0) * threshold.rim < _LEAST_RISE
        is_beyond = ~is_right[0] & (is_flat | (np.abs(leads) > _MOST_MOVED))
        is_on_rim = ~is_right[0] & ~is_beyond
        is_counted = _per_stroke(samples, is_beyond) <= _per_stroke(samples, is_on_rim)
        is_counted &= ~_is_in_dab(samples)
        outside = np.sum(is_painted & is_on_rim & is_counted)
        inside = np.sum(is_painted & is_right[0] & ~is_right.all(axis=0) & ~samples.in_area)
        if outside > max(inside, _LEAST_MOVING):
            change = members * _least_wrong_bias(leads[is_counted], is_painted[is_counted])
            bias += change
            paint = paint.biased(change)
    return replace(threshold, bias=tuple(bias.tolist())), paint


def contradicted_pairs(paint: PaintScores) -> np.ndarray:
    """Find the classes whose painted pixels the threshold often gives to another class.

    The result is a boolean array of (painted class, given class). Most of a class's strokes must be
    affected, or one slip of the brush would be enough. Dabs on specks do not count.
    """
    samples = paint.samples
    is_overruled = paint.is_overruled & ~_is_in_dab(samples)
    is_in_doubtful_stroke = _per_stroke(samples, is_overruled - _MOST_OVERRULED) > 0
    pairs = np.zeros((len(paint.groups),) * 2, bool)
    for label in range(len(pairs)):
        is_of_class = samples.labels == label
        strokes = np.unique(samples.strokes[is_of_class])
        doubtful = np.unique(samples.strokes[is_of_class & is_in_doubtful_stroke])
        if is_overruled[is_of_class].mean() > _MOST_OVERRULED and 2 * len(doubtful) > len(strokes):
            pairs[label, np.bincount(paint.winners[is_of_class & is_overruled]).argmax()] = True
    return pairs


def has_exceptions(paint: PaintScores) -> bool:
    """Tell whether the user has painted against the threshold on purpose, as on a dim object.

    One stroke that lies only partly in another class may be a slip of the brush, and is ignored.
    """
    _, strokes, sizes = np.unique(paint.samples.strokes, return_inverse=True, return_counts=True)
    overruled = np.bincount(strokes, paint.is_overruled)
    is_doubtful = overruled > _MOST_OVERRULED * sizes
    is_partly = is_doubtful & (overruled <= _MEANT * sizes)
    slip = overruled[is_partly].max(initial=0)
    return bool(overruled[is_doubtful].sum() - slip >= _LEAST_MEANT)


def _least_wrong_bias(leads: np.ndarray, is_painted: np.ndarray) -> np.float32:
    """Find the least bias that leaves the fewest painted pixels on the wrong side of a border.

    `leads` holds by how much some classes' best score exceeds the others', and `is_painted` marks
    the pixels painted as those classes. The bias is 0 unless it mends a good share of the errors.
    """
    trials = np.linspace(0, _MOST_MOVED, _BIAS_STEPS + 1, dtype=np.float32)
    wrong = np.sum((leads + trials[:, None] > 0) != is_painted, axis=1)
    is_worth_it = wrong.min() < (1 - _MENDED) * wrong[0]
    return trials[wrong.argmin() if is_worth_it else 0]


def _per_stroke(samples: Samples, values: np.ndarray) -> np.ndarray:
    """Give each painted pixel the sum of `values` over its stroke."""
    strokes = np.unique(samples.strokes, return_inverse=True)[1]
    return np.bincount(strokes, values)[strokes]


def _is_in_dab(samples: Samples) -> np.ndarray:
    """Mark the pixels of very small strokes. Most lie on specks, and cover more than the speck."""
    return (_per_stroke(samples, np.ones(len(samples.labels))) < _LEAST_MEANT) & ~samples.in_area
