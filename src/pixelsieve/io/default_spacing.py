"""A pixel size for the images that state none."""

from collections.abc import Sequence
from dataclasses import replace

from pixelsieve.image.image import Image
from pixelsieve.io.views import reduction


def with_default_spacing(
    image: Image, sizes: Sequence[float] | None, units: str | None, full: Image | None = None
) -> Image:
    """Give an image this pixel size, unless it has one with a unit.

    `sizes` are along Z, Y and X, or along Y and X, or one for all three. They are those of `full`,
    if the image is a coarser level of that.

    >>> import numpy as np
    >>> with_default_spacing(Image(np.zeros((2, 3, 4)), "ZYX"), (0.5, 0.5), "µm").spacing
    (None, 0.5, 0.5)
    """
    if not sizes or (image.spacing and image.units):
        return image
    every = [*sizes] * 3 if len(sizes) == 1 else sizes
    by_axis = dict(zip("XYZ", reversed(every), strict=False))
    spacing = tuple(
        by_axis[axis] * reduction(full or image, image, axis) if axis in by_axis else None
        for axis in image.spatial_axes
    )
    return replace(image, spacing=spacing, units=units)
