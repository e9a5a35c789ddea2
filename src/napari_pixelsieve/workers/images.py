"""Drawing the thumbnail of an image."""

import numpy as np

from napari_pixelsieve.workers.prediction import middle_of
from pixelsieve.image import Image
from pixelsieve.report import in_colour

THUMBNAIL = 40


def thumbnail(image: Image) -> np.ndarray:
    """Return the middle of the middle plane as a small RGB square."""
    from skimage.transform import resize_local_mean

    plane = image.read(*middle_of(image, min(*image.volume[1:], 1024)))[:, 0]
    shape = (THUMBNAIL, THUMBNAIL)
    small = resize_local_mean(in_colour(image, plane), shape, preserve_range=True, channel_axis=2)
    return np.ascontiguousarray(small, np.uint8)
