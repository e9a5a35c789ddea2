"""Convert between an image's own planes and rows, and those that Fiji and QuPath show.

Each program sorts a DICOM series in its own way. Both show MRC and DeltaVision upside down.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pixelsieve.image.image import Image


def shown_order(image: Image, axis: str, program: str) -> Sequence[int]:
    """Return the index at which Fiji or QuPath shows each of an image's planes along Z or T.

    The order of a DICOM series applies along either axis, because a user may have renamed Z to T.
    """
    planes = image.placement.shown_planes.get(program, ())
    return planes if len(planes) == image.size(axis) else range(image.size(axis))


def from_shown(strokes: Image, program: str) -> Image:
    """Reorder and flip strokes that were drawn in Fiji or QuPath, to fit the image's own array."""
    data = strokes.data
    if strokes.placement.flipped_height:
        data = np.flip(data, strokes.axes.index("Y"))
    if program in strokes.placement.shown_planes:
        for axis in set("TZ") & set(strokes.axes):
            data = data.take(shown_order(strokes, axis, program), strokes.axes.index(axis))
    return replace(strokes, data=data)
