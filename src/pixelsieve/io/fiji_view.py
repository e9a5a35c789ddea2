"""Between an image and the way in which Fiji and QuPath show its file.

They sort a DICOM series by instance number, and show MRC and DeltaVision from the last row.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pixelsieve.image.image import Image


def shown_order(image: Image, axis: str) -> Sequence[int]:
    """Return, for each entry along Z or T, its index in Fiji. A user may have renamed Z to T."""
    planes = image.placement.fiji_planes
    return planes if planes and len(planes) == image.size(axis) else range(image.size(axis))


def from_fiji(strokes: Image) -> Image:
    """Move strokes that were drawn in Fiji or QuPath to the image's own planes and rows."""
    data = strokes.data
    if strokes.placement.fiji_flipped_height:
        data = np.flip(data, strokes.axes.index("Y"))
    if strokes.placement.fiji_planes:
        for axis in set("TZ") & set(strokes.axes):
            data = data.take(shown_order(strokes, axis), strokes.axes.index(axis))
    return replace(strokes, data=data)
