"""Reading the middle of an image, and drawing its thumbnail."""

import numpy as np

from pixelsieve.image import Image, Region, Span, grown
from pixelsieve.report import in_colour

THUMBNAIL = 40
"""The side of a thumbnail, in screen pixels."""

_LARGEST_READ = 1024  # a thumbnail shows at most so many of the image's pixels along each side


def middle_of(image: Image, side: int) -> Region:
    """Return the region about `side` pixels square at the centre of the middle plane, at time 0."""
    centre = tuple(Span(size // 2, size // 2 + 1) for size in image.volume)
    return Region(0, grown(centre, (0, side // 2, side // 2), image.volume))


def thumbnail(image: Image) -> np.ndarray:
    """Return a small square picture of the centre of an image's middle plane, as uint8 RGB."""
    from skimage.transform import resize_local_mean

    side = min(*image.volume[1:], _LARGEST_READ)
    plane = image.read(*middle_of(image, side))[:, 0]
    shape = (THUMBNAIL, THUMBNAIL)
    small = resize_local_mean(in_colour(image, plane), shape, preserve_range=True, channel_axis=2)
    return np.ascontiguousarray(small, np.uint8)
