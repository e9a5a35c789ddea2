"""Finds the parts of strokes where the brush slipped into an object of another class.

A few such pixels do much harm: they are often the only paint near a border, so the classifier
believes them. They differ from a correction in that most of their stroke, and of their class, has
one clear tone, which they left for another class's. A stroke that lies mostly in that tone shows
that it is meant, and then all paint of that class and tone is kept.
"""

import numpy as np

from pixelsieve.dataset.samples import Samples, feature_values
from pixelsieve.dataset.training_set import TrainingSet
from pixelsieve.features.intensity import Gaussian
from pixelsieve.progress import silent

NO_SLIP = -1

# In units of the distance between two classes' median tones:
_CLEAR = 0.08  # the most that half of a class may stray from its median
_CORE = 0.7  # how far towards the other class the core of a slip has gone
_RIM = 0.2  # the same for its blurred rim
_ASIDE = 0.25  # how far its colour may be from the line through both

_LEAST_ROWS, _LEAST_CORE = 12, 0.25  # a slip's core, in rows and as a share of the slip
_MOST_OF_STROKE = 0.7


def find_slips(data: TrainingSet) -> np.ndarray:
    """For each row, the index of the class that it slipped into, or `NO_SLIP`."""
    samples, classes = data.samples, range(len(data.classes))
    channels = range(data.calibration.channels) if data.calibration.channels > 1 else [None]
    features = tuple(Gaussian(1, channel=channel) for channel in channels)
    tones = feature_values(data.scenes, samples, features, silent, data.caches)
    centres = np.array([np.median(tones[:, samples.labels == label], axis=1) for label in classes])
    slips = np.full(len(samples.labels), NO_SLIP)
    for label in classes:
        rows = np.flatnonzero((samples.labels == label) & ~samples.in_area)
        if len(rows) < 2 * _LEAST_ROWS:
            continue
        offsets, steps = tones[:, rows] - centres[label, :, None], centres - centres[label]
        distances, gaps = np.linalg.norm(offsets, axis=0), np.linalg.norm(steps, axis=1)
        for other in np.argsort(-gaps):  # the nearest class has the last word
            if np.median(distances) < _CLEAR * gaps[other]:
                along = (steps[other, :, None] * offsets).sum(axis=0) / gaps[other] ** 2
                is_in_line = (distances / gaps[other]) ** 2 - along**2 < (
                    _ASIDE * along.clip(1)
                ) ** 2
                slipped = _slipped(samples.subset(rows), np.where(is_in_line, along, 0))
                slips[rows[slipped]] = other
    return slips


def _slipped(samples: Samples, along: np.ndarray) -> np.ndarray:
    """Which of one class's rows are slips, given how far each has gone towards another class."""
    strokes = np.unique(samples.strokes, return_inverse=True)[1]
    sizes, cores, whole = (np.bincount(strokes, w) for w in (None, along > _CORE, along > _RIM))
    is_meant = (whole > _MOST_OF_STROKE * sizes) & (cores > 0)
    has_slipped = cores >= np.maximum(_LEAST_ROWS, _LEAST_CORE * whole)
    return (along > _RIM) & has_slipped[strokes] & ~is_meant.any()
