"""Finds the places where another stroke would help most."""

from typing import Any

import numpy as np
from scipy import ndimage

_PATCH = 11  # the uncertainty is averaged in squares of this side
_APART = 1 / 8  # the least distance between two places, as a share of the image's longer side
_CERTAIN = 0.01  # a patch with less uncertainty needs no stroke


def where_to_paint(uncertainty: Any, strokes: Any = None, count: int = 5) -> list[tuple[int, ...]]:
    """Return the positions of up to `count` well separated uncertain places, best first.

    Every border is uncertain along a thin line, so patches that are uncertain throughout come
    first. Places that are painted already are left out.

    Parameters
    ----------
    uncertainty
        From `Segmenter.predict_uncertainty`, with Y and X last.
    strokes
        The labels so far, in the same shape.

    Examples
    --------
    >>> doubt = np.zeros((100, 100))
    >>> doubt[15:26, 65:76] = 1
    >>> where_to_paint(doubt)
    [(20, 70)]
    """
    values = np.asarray(uncertainty, np.float32)
    need = ndimage.uniform_filter(values, _PATCH, axes=(-2, -1))
    if strokes is not None:
        need[ndimage.maximum_filter(np.asarray(strokes) != 0, _PATCH, axes=(-2, -1))] = 0
    apart = max(_PATCH, round(_APART * max(need.shape[-2:])))
    places: list[tuple[int, ...]] = []
    while len(places) < count and need.max() > _CERTAIN:
        places.append(tuple(int(i) for i in np.unravel_index(need.argmax(), need.shape)))
        need[tuple(slice(max(i - apart, 0), i + apart + 1) for i in places[-1])] = 0
    return places
