"""Gives each frame that is not empty a common median and spread: ``match_intensity=True``."""

import math
from typing import NamedTuple

import numpy as np

from pixelsieve.dataset.normalisation import normalisation_of
from pixelsieve.features.inputs import Normalisation

_PURE_NOISE = 0.78  # the deviation of Gaussian noise, in units of its `normalisation_of`
_LEAST_NOISE = 0.02  # so that a training frame without noise is not divided by
_MORE_NOISE = 1.6  # a frame with up to this many times the training frame's noise is not empty
_LITTLE_NOISE = 0.3  # nor is one whose noise is below this share of its spread


def is_empty(values: np.ndarray, usual: Normalisation) -> bool:
    """Tell whether pixels are constant, or mostly noise with under half of the `usual` spread."""
    finite = values[np.isfinite(values)]
    scale = normalisation_of(values).scale
    if not finite.size or finite.min() == finite.max():
        return True
    return scale < usual.scale / 2 and _noise(values) > _PURE_NOISE / 2 * scale


class Background(NamedTuple):
    """The commonest value of a training frame and its noise, both after normalisation."""

    value: float
    noise: float

    @classmethod
    def of(cls, values: np.ndarray) -> "Background":
        """Measure the commonest value and the noise in a sample of one channel's pixels."""
        offset, scale = normalisation_of(values)
        ordered = np.sort(values[np.isfinite(values)])
        if not ordered.size:
            return cls(0.0, _PURE_NOISE)
        count = len(ordered) // 4
        densest = np.argmin(ordered[count:] - ordered[: len(ordered) - count]) + count // 2
        return cls(float(ordered[densest] - offset) / scale, _noise(values) / scale)

    def normalisation(self, values: np.ndarray) -> Normalisation:
        """Return the offset and scale that normalise a frame: usually its median and spread.

        Stretching a frame of mere noise would turn that noise into objects. Such a frame is mapped
        to the training frame's noise and background instead.
        """
        own = normalisation_of(values)
        noise = _noise(values)
        limit = max(math.sqrt(_PURE_NOISE * self.noise), _MORE_NOISE * self.noise, _LITTLE_NOISE)
        finite = values[np.isfinite(values)]
        if finite.size and finite.min() < finite.max() and noise <= limit * own.scale:
            return own
        scale = max(own.scale, noise / max(self.noise, _LEAST_NOISE))
        return Normalisation(own.offset - self.value * scale, scale)


def _noise(values: np.ndarray) -> float:
    """Estimate the noise's deviation from the smaller four fifths of the steps between pixels."""
    steps = np.sort(np.abs(np.diff(values[np.isfinite(values)])))
    kept = steps[: 4 * len(steps) // 5]
    return float(kept.mean()) / 0.79 if kept.size else 0.0  # 0.79 for Gaussian noise of deviation 1
