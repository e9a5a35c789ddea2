"""Finds the parts of strokes where the brush slipped into an object of another class.

A few such pixels do much harm: they are often the only paint near a border, so the classifier
believes them. They differ from a correction in that most of their stroke, and of their class, has
one clear tone, which they left for another class's. A stroke that lies mostly in that tone may be
meant, so then all paint of that class and tone is kept.
"""

from typing import NamedTuple

import numpy as np

from pixelsieve.dataset.samples import feature_values
from pixelsieve.dataset.training_set import TrainingSet
from pixelsieve.features.intensity import Gaussian
from pixelsieve.progress import silent

NO_RIVAL = -1

_SIGMAS = (1, 4)  # a slip's core has the other tone at both, unlike a speck or an object's halo

# In units of the distance between two classes' median tones:
_CLEAR, _OTHER_CLEAR = 0.14, 0.35  # the most that half of either class may stray from its median
_CORE = (0.55, 0.75)  # how far a slip's core has gone: the further, the less the other class varies
_RIM = 0.2  # the same for its blurred rim
_ASIDE = 0.25  # how far its colour may be from the line through both

_LEAST_ROWS, _LEAST_CORE = 40, 0.25  # a slip's core, in rows and as a share of the slip
_MOST_OF_STROKE = 0.8


class Slips(NamedTuple):
    """For each row, the index of the class whose tone it has or `NO_RIVAL`, and whether it slipped.

    A lone stroke that lies in another class's tone has a rival, but has not slipped.
    """

    rivals: np.ndarray
    has_slipped: np.ndarray


def find_slips(data: TrainingSet) -> Slips:
    """Compare each class's strokes with the tones of the other classes."""
    samples, classes = data.samples, range(len(data.classes))
    channels = range(data.calibration.channels) if data.calibration.channels > 1 else [None]
    features = tuple(Gaussian(sigma, channel=own) for sigma in _SIGMAS for own in channels)
    tones = feature_values(data.sources, samples, features, silent, data.caches)
    tones = tones.reshape(len(_SIGMAS), len(channels), -1)
    centres = np.array([np.median(tones[0][:, samples.labels == i], axis=1) for i in classes])
    offsets = tones - centres.T[:, samples.labels]
    strays = np.linalg.norm(offsets[0], axis=0)
    spreads = np.array([np.median(strays[samples.labels == label]) for label in classes])
    slips = Slips(np.full(len(strays), NO_RIVAL), np.zeros(len(strays), bool))
    for label in classes:
        rows = np.flatnonzero((samples.labels == label) & ~samples.in_area)
        strokes = np.unique(samples.strokes[rows], return_inverse=True)[1]
        gaps = np.linalg.norm(steps := centres - centres[label], axis=1)
        is_clear = np.maximum(spreads[label] / _CLEAR, spreads / _OTHER_CLEAR) < gaps
        for other in np.flatnonzero(is_clear) if len(rows) else ():
            along = (steps[other, :, None] * offsets[..., rows]).sum(axis=1) / gaps[other] ** 2
            aside = (strays[rows] / gaps[other]) ** 2 - along[0] ** 2
            is_off = (along[0] > _RIM) & (aside < (_ASIDE * along[0].clip(1)) ** 2)
            core = np.clip(1 - 2.5 * spreads[other] / gaps[other], *_CORE)
            disputed, has_slipped = _judged(strokes, is_off, is_off & (along > core).all(axis=0))
            slips.rivals[rows[disputed]] = other
            slips.has_slipped[rows[disputed]] |= has_slipped
    # Two classes that each have the other's tone are not told apart by tone.
    pairs = np.zeros((len(classes) + 1,) * 2, bool)
    pairs[samples.labels, slips.rivals] = True
    is_mutual = pairs[slips.rivals, samples.labels]
    return Slips(np.where(is_mutual, NO_RIVAL, slips.rivals), slips.has_slipped & ~is_mutual)


def _judged(
    strokes: np.ndarray, is_off: np.ndarray, is_core: np.ndarray
) -> tuple[np.ndarray, bool]:
    """Which of one class's rows contradict the rest, and whether they are slips."""
    sizes, off, cores = (np.bincount(strokes, weights) for weights in (None, is_off, is_core))
    has_core = cores >= np.maximum(_LEAST_ROWS, _LEAST_CORE * off)
    is_meant = has_core & (off > _MOST_OF_STROKE * sizes)
    is_repeated = is_meant.any() and has_core.sum() > 1
    return is_off & has_core[strokes] & (not is_repeated), not is_meant.any()
