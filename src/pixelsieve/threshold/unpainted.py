"""Finds parts of an image that show no painted class, such as a black frame or a data bar.

They would pull the nearest class's tone towards theirs. Their values form a peak of their own,
beyond all paint. Objects that are only brighter than the painted ones have no valley before them.
"""

import numpy as np
from scipy import ndimage

_BINS = 32  # across the painted values; the histogram goes on for `_REACH` times as far
_REACH = 4
_RISE = 10  # a peak is so many times as high as the valley before it
_FLOOR = 1e-4  # a valley counts as holding at least this share of the pixels
_RIM = 5  # the side of a square that covers the blurred border of such a part


def unpainted_parts(values: list[np.ndarray], painted: np.ndarray) -> list[np.ndarray]:
    """Mark the pixels of image patches that show no painted class. If none do, return no masks.

    `values` holds each patch's (colour axes, Z, Y, X) values, with NaN where it has none, and
    `painted` the (colour axes, pixels) values under the strokes.
    """
    seen = np.hstack([patch.reshape(len(patch), -1) for patch in values])
    width = np.ptp(painted, axis=1).max() / _BINS
    lows = [-_limit(-own, -paint.min(), width) for own, paint in zip(seen, painted, strict=True)]
    highs = [_limit(own, paint.max(), width) for own, paint in zip(seen, painted, strict=True)]
    low, high = np.reshape([lows, highs], (2, -1, 1, 1, 1))
    masks = [((patch < low) | (patch > high)).any(axis=0) for patch in values]
    if not any(mask.any() for mask in masks):
        return []
    return [ndimage.maximum_filter(mask, (1, _RIM, _RIM)) for mask in masks]


def _limit(values: np.ndarray, painted: float, width: float) -> float:
    """Return the valley before the first peak of `values` above the `painted` ones, or infinity.

    `width` is that of the histogram's bins.
    """
    beyond = values[values > painted] - painted
    bins = np.digitize(beyond, width * np.arange(1, _REACH * _BINS))
    counts = np.bincount(bins) + _FLOOR * len(values)
    (peaks,) = np.nonzero(counts > _RISE * np.minimum.accumulate(counts))
    return painted + width * (counts[: peaks[0]].argmin() + 0.5) if len(peaks) else np.inf
