"""Sample images with ready strokes. They are generated, or made of scikit-image's own pictures."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from skimage import data, draw

from pixelsieve.image.image import Image

_SIDE = 512
_Line = tuple[int, int, int, int]


class Sample(NamedTuple):
    """An example image with painted strokes.

    Parameters
    ----------
    image
        The pixels.
    strokes
        uint8 class ids in the image's shape without channels, and 0 where unlabelled.
    class_names
        The name of each class id.
    """

    image: Image
    strokes: np.ndarray
    class_names: dict[int, str]


def textures() -> Sample:
    """Brick, grass and gravel of equal brightness and contrast, so that only texture tells.

    Returns
    -------
    Sample
        The image, its strokes and the names of its classes.
    """
    y, x = np.indices((_SIDE, _SIDE))
    region = (x > 256 + 40 * np.sin(y / 70)).astype(int)
    region[np.hypot(y - 270, x - 250) < 125] = 2
    photos = np.array([data.brick(), data.grass(), data.gravel()], float)
    photos[2] = ndimage.zoom(photos[2, :256, :256], 2, order=1)
    photos -= photos.mean(axis=(1, 2), keepdims=True)
    photos /= photos.std(axis=(1, 2), keepdims=True)
    mosaic = (120 + 36 * np.choose(region, photos)).clip(0, 255).astype(np.uint8)
    return _sample(
        Image(mosaic, "YX", name="textures"),
        brick=[(40, 30, 90, 230), (170, 25, 330, 90), (470, 30, 430, 210), (130, 40, 150, 150)],
        grass=[
            (40, 330, 90, 480),
            (170, 400, 330, 480),
            (480, 320, 420, 480),
            (350, 390, 400, 340),
        ],
        gravel=[
            (168, 205, 170, 300),
            (225, 146, 320, 150),
            (378, 215, 355, 320),
            (290, 230, 255, 360),
        ],
    )


def tissue() -> Sample:
    """Colonic glands, stained brown for FHL2 with DAB, and counterstained with haematoxylin.

    Returns
    -------
    Sample
        The image, its strokes and the names of its classes.
    """
    return _sample(
        Image(data.immunohistochemistry(), "YXC", name="tissue"),
        gland=[(60, 30, 210, 220), (40, 350, 250, 410), (300, 80, 490, 120), (345, 290, 470, 345)],
        stroma=[
            (250, 110, 320, 190),
            (250, 290, 310, 220),
            (380, 185, 480, 235),
            (90, 485, 350, 470),
        ],
        lumen=[
            (310, 8, 385, 30),
            (420, 8, 500, 20),
            (420, 445, 485, 440),
            (118, 337, 178, 367),
            (45, 297, 95, 321),
        ],
    )


def phantom() -> Sample:
    """A CT slice of a cylinder: resin with grains and a fibre bundle of the same mean density.

    Returns
    -------
    Sample
        The image, its strokes and the names of its classes.
    """
    rng = np.random.default_rng(0)
    y, x = np.indices((_SIDE, _SIDE))
    radius = np.hypot(y - 256, x - 256)
    density = np.where(radius < 225, 0.45, 0.05)
    bundle = np.hypot((y - 330) / 80, (x - 210) / 120) < 1
    density[bundle] += 0.12 * np.sin((x + 0.6 * y + 4 * np.sin(y / 25)) * 0.8)[bundle]
    for row, column, size in ((130, 190, 34), (150, 330, 42), (270, 405, 28), (385, 375, 24)):
        density[draw.disk((row, column), size)] = 0.75
    for row, column, size in ((200, 110, 18), (215, 260, 13), (85, 270, 11)):
        density[draw.disk((row, column), size)] = 0.05
    hardened = ndimage.gaussian_filter(density, 1) * (0.85 + 0.2 * (radius / 225) ** 2)
    counts = 20_000 * (0.3 + hardened + rng.normal(0, 0.07, radius.shape))
    return _sample(
        Image(counts.clip(0).astype(np.uint16), "YX", (0.05, 0.05), "mm", "phantom"),
        air=[(20, 30, 100, 50), (440, 470, 495, 400), (192, 102, 208, 118), (490, 20, 440, 90)],
        resin=[
            (200, 160, 200, 230),
            (225, 300, 215, 440),
            (440, 200, 440, 320),
            (150, 100, 85, 160),
        ],
        grain=[(112, 175, 148, 205), (130, 305, 170, 355), (255, 395, 285, 415)],
        fibres=[(290, 140, 280, 260), (330, 110, 340, 200), (380, 170, 340, 305)],
    )


SAMPLES: dict[str, Callable[[], Sample]] = {
    "textures": textures,
    "tissue": tissue,
    "phantom": phantom,
}


def _sample(image: Image, **classes: Sequence[_Line]) -> Sample:
    strokes = np.zeros(image.label_shape, np.uint8)
    for class_id, lines in enumerate(classes.values(), 1):
        for line in lines:
            strokes[draw.line(*line)] = class_id
    return Sample(image, ndimage.grey_dilation(strokes, 4), dict(enumerate(classes, 1)))
