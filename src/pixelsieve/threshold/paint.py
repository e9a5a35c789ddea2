"""What the paint says of a threshold: where it moves a border, and where it contradicts it."""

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
_BIAS_STEPS = 32
_LEAST_MOVING = 120  # painted pixels; a dab on one faint speck does not move every border
_LEAST_MEANT = 60  # painted pixels; one dab of napari's default brush has 78
_MENDED = 0.25  # a border moves only if that mends this share of the paint on the wrong side
_MEANT = 0.6  # a stroke with this share in another class is meant; with less, the brush slipped
_MOST_OVERRULED = 0.12  # the share of a stroke, or of a class's paint, that may lie across borders


class PaintScores(NamedTuple):
    """A threshold's (classes, 11, rows) scores at the painted pixels and around them."""

    samples: Samples
    groups: np.ndarray
    scores: np.ndarray

    @classmethod
    def of(cls, threshold: Threshold, images: TrainingImages, samples: Samples) -> "PaintScores":
        """Run a threshold around the paint."""
        steps = _AROUND * [[threshold.is_deep], [1], [1]]
        scores = images.at_paint(threshold.plan, samples, steps)
        return cls(samples, np.array(threshold.groups), scores)

    @property
    def winners(self) -> np.ndarray:
        """The class that each painted pixel is given."""
        return self.scores[:, 0].argmax(axis=0)

    def subset(self, rows: np.ndarray) -> "PaintScores":
        """Take some of the rows."""
        return PaintScores(self.samples.subset(rows), self.groups, self.scores[..., rows])

    @property
    def is_own(self) -> np.ndarray:
        """As (11, rows): whether the pixel, and each neighbour, goes to the paint's group."""
        is_member = (self.groups[:, None] == self.groups[self.samples.labels])[:, None]
        return ((self.scores == self.scores.max(axis=0)) & is_member).any(axis=0)

    @property
    def is_overruled(self) -> np.ndarray:
        """Which rows go to another group. A brush may tremble by a pixel, but a mask may not."""
        is_own = self.is_own
        return ~np.where(self.samples.in_area, is_own[0], is_own.any(axis=0))

    def biased(self, bias: np.ndarray) -> "PaintScores":
        """Add a bias to each class's scores."""
        return self._replace(scores=self.scores + bias[:, None, None])


def moved_by_paint(threshold: Threshold, paint: PaintScores) -> tuple[Threshold, PaintScores]:
    """Move the borders of each class whose paint covers more of the blurred rim than its half.

    A trembling brush leaves less paint outside a border than in the first layer inside it. Paint
    that is meant leaves more. Strokes that run on into another class's plateau have no say.
    """
    samples = paint.samples
    bias = np.zeros(len(paint.groups), np.float32)
    for group in np.unique(paint.groups):
        members = paint.groups == group
        is_painted = members[samples.labels]
        is_own = paint.is_own
        leads = paint.scores[members, 0].max(axis=0) - paint.scores[~members, 0].max(axis=0)
        is_beyond = ~is_own[0] & (np.abs(leads) > _MOST_MOVED)
        is_on_rim = ~is_own[0] & ~is_beyond
        has_say = _per_stroke(samples, is_beyond) <= _per_stroke(samples, is_on_rim)
        outside = np.sum(is_painted & is_on_rim & has_say)
        inside = np.sum(is_painted & is_own[0] & ~is_own.all(axis=0) & ~samples.in_area)
        if outside > max(inside, _LEAST_MOVING):
            change = members * _least_wrong_bias(leads[has_say], is_painted[has_say])
            bias += change
            paint = paint.biased(change)
    return replace(threshold, bias=tuple(bias.tolist())), paint


def contradicted_pairs(paint: PaintScores) -> np.ndarray:
    """Return, for each two classes, whether much of the first's paint lies in the second's tone.

    That has to hold for most of its strokes too, or one slip of the brush would be enough.
    """
    samples, is_overruled = paint.samples, paint.is_overruled
    sizes = _per_stroke(samples, np.ones(len(is_overruled)))
    is_in_doubtful_stroke = _per_stroke(samples, is_overruled) > _MOST_OVERRULED * sizes
    pairs = np.zeros((len(paint.groups),) * 2, bool)
    for label in range(len(pairs)):
        own = samples.labels == label
        strokes = np.unique(samples.strokes[own])
        doubtful = np.unique(samples.strokes[own & is_in_doubtful_stroke])
        if is_overruled[own].mean() > _MOST_OVERRULED and 2 * len(doubtful) > len(strokes):
            pairs[label, np.bincount(paint.winners[own & is_overruled]).argmax()] = True
    return pairs


def has_exceptions(paint: PaintScores) -> bool:
    """Whether whole strokes lie in another class's tone, as on dirt or on a dim object."""
    samples, is_overruled = paint.samples, paint.is_overruled
    sizes = _per_stroke(samples, np.ones(len(is_overruled)))
    is_meant = _per_stroke(samples, is_overruled) > _MEANT * sizes
    return bool(np.sum(is_overruled & is_meant) >= _LEAST_MEANT)


def _least_wrong_bias(leads: np.ndarray, is_painted: np.ndarray) -> np.float32:
    """Find the least bias that leaves the fewest rows on the wrong side, if that is worth it."""
    trials = np.linspace(0, _MOST_MOVED, _BIAS_STEPS + 1, dtype=np.float32)
    wrong = np.sum((leads + trials[:, None] > 0) != is_painted, axis=1)
    return trials[wrong.argmin() if wrong.min() < (1 - _MENDED) * wrong[0] else 0]


def _per_stroke(samples: Samples, values: np.ndarray) -> np.ndarray:
    """Give each row the sum of `values` over its stroke."""
    strokes = np.unique(samples.strokes, return_inverse=True)[1]
    return np.bincount(strokes, values)[strokes]
