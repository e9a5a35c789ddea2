"""The transparent parts of a picture, such as the area of a slide that was not scanned."""

import itertools
import math
from dataclasses import replace

import numpy as np

from pixelsieve.io.lazy_arrays import LARGEST_COVER
from pixelsieve.io.missing import missing_chunks
from pixelsieve.io.raw_image import RawImage


def opaque_part(raw: RawImage) -> RawImage:
    """Drop alpha, and mark a blank, fully transparent area as no-data.

    A picture that shows anything under its transparency uses alpha for something else.
    """
    if not raw.alpha or "S" not in raw.axes:
        return raw
    place = raw.axes.index("S")
    shape = raw.data.shape
    if math.prod(shape) > LARGEST_COVER * shape[place]:
        ends = [[slice(None)] if axis == "S" else [0, -1] for axis in raw.axes]
        is_blank = any(not np.asarray(raw.data[at]).any() for at in itertools.product(*ends))
        return replace(raw, padding=(0, 0) if is_blank else raw.padding).without_alpha()
    samples = np.moveaxis(np.asarray(raw.data), place, -1)
    is_opaque = samples[..., -1] != 0
    hidden = samples[~is_opaque]
    if len(hidden) and is_opaque.any() and (hidden == hidden[0]).all():
        boxes = missing_chunks(is_opaque, (1,) * is_opaque.ndim, is_opaque.shape)
        assert boxes is not None
        raw = raw.without(dict(zip(raw.axes.replace("S", ""), boxes.swapaxes(0, 1), strict=True)))
    return raw.without_alpha()
