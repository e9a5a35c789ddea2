"""Finds parts of an image that show no painted class, such as a black frame or dense inclusions.

They would pull the nearest class's tone towards theirs. Their values lie far beyond all paint, or
form a peak of their own there. Objects that are just a little brighter than the painted ones do
neither.
"""

import numpy as np
from scipy import ndimage

_BINS = 32  # of the histogram beyond the paint, which is as wide as the painted values
_RISE = 10  # a peak is so many times as high as the valley before it
_FLOOR = 1e-4  # each bin counts as holding so much more, as a share of the pixels
_RIM = 5  # the side of a cube that covers the blurred border of such a part


def unpainted_parts(values: list[np.ndarray], painted: np.ndarray) -> list[np.ndarray]:
    """Mark the pixels of image patches that show no painted class. If none do, return no masks.

    `values` holds each patch's (colour axes, Z, Y, X) values, with NaN where it has none, and
    `painted` the (colour axes, pixels) values under the strokes.
    """
    seen = np.hstack([patch.reshape(len(patch), -1) for patch in values])
    span = np.ptp(painted, axis=1).max()
    lows = [-_limit(-own, -paint.min(), span) for own, paint in zip(seen, painted, strict=True)]
    highs = [_limit(own, paint.max(), span) for own, paint in zip(seen, painted, strict=True)]
    low, high = np.reshape([lows, highs], (2, -1, 1, 1, 1))
    masks = [((patch < low) | (patch > high)).any(axis=0) for patch in values]
    if not any(mask.any() for mask in masks):
        return []
    return [ndimage.maximum_filter(mask, _RIM) for mask in masks]


def _limit(values: np.ndarray, painted: float, span: float) -> float:
    """Return the value above which `values` show something else than the `painted` value does.

    That is the valley before their first peak above the paint, and at most `span` above it.
    """
    edges = np.linspace(painted, painted + span, _BINS + 1)[1:]
    counts = np.bincount(np.digitize(values[values > painted], edges)) + _FLOOR * len(values)
    (peaks,) = np.nonzero(counts > _RISE * np.minimum.accumulate(counts))
    return edges[counts[: peaks[0]].argmin() if len(peaks) else -1]
