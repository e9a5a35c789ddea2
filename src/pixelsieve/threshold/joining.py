"""Joining a threshold's scores with those of the forests."""

from functools import reduce

import numpy as np
from scipy import ndimage

from pixelsieve.features.graph import PixelSize
from pixelsieve.image.boxes import Triple
from pixelsieve.threshold.threshold import Threshold

_BORDER_ERROR = 3.0  # how far from its place forests may put a plain border


def joining_margin(threshold: Threshold, pixel: PixelSize) -> Triple:
    """Return how many pixels around a box `joined` needs, along Z, Y and X."""
    if not threshold.has_exceptions:
        return 0, 0, 0
    z, y, x = (round(_BORDER_ERROR / size) for size in pixel)
    return z if threshold.is_deep else 0, y, x


def joined(
    threshold: Threshold, tones: np.ndarray, forests: np.ndarray, pixel: PixelSize
) -> np.ndarray:
    """Let the threshold choose the group, and the forests the class within it.

    `tones` and `forests` are their (classes, Z, Y, X) scores. `tones` is overwritten. If the
    threshold has exceptions, it overrules the forests only along borders that both see.
    """
    groups = np.array(threshold.groups, np.uint8)
    for group in np.unique(groups):
        members = np.flatnonzero(groups == group)
        if len(members) > 1:
            shift = reduce(np.maximum, [tones[label] for label in members])
            shift -= reduce(np.maximum, [forests[label] for label in members])
            for label in members:
                np.add(forests[label], shift, out=tones[label])
    if threshold.has_exceptions:
        by_tone = groups[tones.argmax(axis=0)]
        by_forests = groups[forests.argmax(axis=0)]
        margin = joining_margin(threshold, pixel)
        is_shared = _is_near(by_tone, by_forests, margin) & _is_near(by_forests, by_tone, margin)
        np.copyto(tones, forests, where=~is_shared)
    return tones


def _is_near(wanted: np.ndarray, others: np.ndarray, margin: Triple) -> np.ndarray:
    """Return where the group in `wanted` occurs in `others`, within a margin."""
    size = [2 * side + 1 for side in margin]
    is_near = np.zeros(wanted.shape, bool)
    for group in np.flatnonzero(np.bincount(wanted.ravel())):
        is_near |= (wanted == group) & ndimage.maximum_filter(others == group, size)
    return is_near
