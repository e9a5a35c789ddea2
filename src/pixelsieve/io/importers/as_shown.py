"""Between an image and the way in which Fiji and QuPath show its file.

Each sorts a DICOM series in its own way, and both show MRC and DeltaVision from the last row.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pixelsieve.image.image import Image


def shown_order(image: Image, axis: str, program: str) -> Sequence[int]:
    """Return, for each entry along Z or T, its index in ``"fiji"`` or ``"qupath"``.

    A series' order counts along either axis, as a user may have renamed Z to T.
    """
    planes = image.placement.shown_planes.get(program, ())
    return planes if len(planes) == image.size(axis) else range(image.size(axis))


def from_shown(strokes: Image, program: str) -> Image:
    """Move strokes that were drawn in a program to the image's own planes and rows."""
    data = strokes.data
    if strokes.placement.flipped_height:
        data = np.flip(data, strokes.axes.index("Y"))
    if program in strokes.placement.shown_planes:
        for axis in set("TZ") & set(strokes.axes):
            data = data.take(shown_order(strokes, axis, program), strokes.axes.index(axis))
    return replace(strokes, data=data)
