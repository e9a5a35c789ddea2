"""Sample images with ready strokes. They are generated, or made of scikit-image's own pictures."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from skimage import data, draw

from pixelsieve.image.image import Image

_SIDE = 512  # of the 2D samples, in pixels
_Line = tuple[int, int, int, int]  # the row and the column of its start, and of its end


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
    """Make a mosaic of brick, grass and gravel, which differ only in texture.

    Returns
    -------
    Sample
        The image, its strokes and the names of its classes. `true_textures` is the answer.
    """
    photos = np.array([data.brick(), data.grass(), data.gravel()], float)
    photos[2] = ndimage.zoom(photos[2, :256, :256], 2, order=1)
    photos -= photos.mean(axis=(1, 2), keepdims=True)
    photos /= photos.std(axis=(1, 2), keepdims=True)
    mosaic = (120 + 36 * np.choose(true_textures() - 1, photos)).clip(0, 255).astype(np.uint8)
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


def true_textures() -> np.ndarray:
    """Return the true class of each pixel of the sample `textures`.

    Returns
    -------
    ndarray
        1 in the brick, 2 in the grass and 3 in the gravel.
    """
    y, x = np.indices((_SIDE, _SIDE))
    regions = 1 + (x > 256 + 40 * np.sin(y / 70)).astype(np.uint8)
    regions[np.hypot(y - 270, x - 250) < 125] = 3
    return regions


def tissue() -> Sample:
    """Load colonic glands, stained for FHL2 with DAB (brown) and with haematoxylin (blue).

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
    """Simulate a CT slice of a resin cylinder with grains, and with fibres as dense as resin.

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


def nuclei() -> Sample:
    """Simulate fluorescent nuclei, bright and dim, of which some touch, under uneven light.

    Returns
    -------
    Sample
        The image, its strokes and the names of its classes. `true_nuclei` is the answer.
    """
    rng = np.random.default_rng(1)
    ids = true_nuclei()
    y, x = np.indices(ids.shape)
    stain = np.append(0, rng.uniform(40, 110, ids.max()))[ids]
    chromatin = 1 + 0.15 * _smooth_noise(rng, ids.shape, 1.5)
    light = 1.2 - 0.6 * (np.hypot(y - 200, x - 220) / _SIDE) ** 2
    photons = rng.poisson(light * (25 + ndimage.gaussian_filter(stain * chromatin, 1)))
    image = Image(
        (100 + 8 * photons).astype(np.uint16), "YX", (0.5, 0.5), "µm", "nuclei", ("DAPI",)
    )
    return _sample(
        image,
        background=_lines_within(ids == 0, 8, 70, rng),
        nucleus=_lines_within(ids > 0, 8, 14, rng),
    )


def true_nuclei() -> np.ndarray:
    """Return the true nuclei of the sample `nuclei`, as a label image.

    Returns
    -------
    ndarray
        The ids 1 to 120, and 0 in the background.
    """
    rng = np.random.default_rng(0)
    ids = np.zeros((_SIDE, _SIDE), np.uint8)
    count = 0
    while count < 120:
        row, column = rng.uniform(18, _SIDE - 18, 2)
        minor, major = rng.uniform((8, 11), (12, 16))
        inside = draw.ellipse(row, column, minor, major, rotation=rng.uniform(0, np.pi))
        if (ids[inside] > 0).mean() < 0.05:
            count += 1
            ids[inside] = count
    return ids


def foci() -> Sample:
    """Simulate fluorescent nuclei with up to four bright spots each, in a second channel.

    Returns
    -------
    Sample
        The image, its strokes and the names of its classes. `true_foci` is the answer.
    """
    rng = np.random.default_rng(2)
    is_nucleus = true_nuclei() > 0
    is_spot = true_foci() > 0
    stains = np.array([80.0 * is_nucleus, 10.0 * is_nucleus + 150 * is_spot])
    photons = rng.poisson(25 + ndimage.gaussian_filter(stains, (0, 0.7, 0.7)))
    pixels = (100 + 8 * photons).astype(np.uint16)
    image = Image(pixels, "CYX", (0.5, 0.5), "µm", "foci", ("DAPI", "GFP"))
    lines = [
        _lines_within(~is_nucleus, 8, 70, rng),
        _lines_within(is_nucleus & ~is_spot, 8, 8, rng),
    ]
    strokes = _painted(is_spot.shape, lines)
    spots, _ = ndimage.label(is_spot)
    strokes[is_spot & (spots % 20 == 0)] = 3
    return Sample(image, strokes, {1: "background", 2: "nucleus", 3: "spot"})


def true_foci() -> np.ndarray:
    """Return the true spots of the sample `foci`, as a label image.

    Returns
    -------
    ndarray
        In each spot, the id of its nucleus in `true_nuclei`. A nucleus has its id modulo 5 spots.
    """
    ids = true_nuclei()
    spots = np.zeros_like(ids)
    offsets = np.array([(-4, -4), (4, 4), (-4, 4), (4, -4)])
    for number in range(1, ids.max() + 1):
        centre = np.argwhere(ids == number).mean(axis=0).round()
        for offset in offsets[: number % 5]:
            spots[draw.disk(centre + offset, 2)] = number
    return spots


def rock() -> Sample:
    """Simulate a micro-CT volume of rock whose pores thin out with depth, painted on 3 planes.

    As in a reconstruction, the corners outside the scanned cylinder are 0.

    Returns
    -------
    Sample
        The image, its strokes and the names of its classes. `true_rock` is the answer.
    """
    return _scan(true_rock(), "rock", outside=0.6)


def core() -> Sample:
    """Simulate a micro-CT volume of a rock core in air, which is as dark as the pores.

    Returns
    -------
    Sample
        The image, its strokes and the names of its classes. `true_core` is the answer.
    """
    return _scan(true_core(), "core", outside=0.2)


def true_core() -> np.ndarray:
    """Return the true phase of each voxel of the sample `core`.

    Returns
    -------
    ndarray
        Along Z, Y and X: 1 in the pores, 2 in the solid, and 0 around the core.
    """
    y, x = np.ogrid[:256, :256]
    return np.asarray(true_rock() * (np.hypot(y - 124, x - 132) < 104))


def _scan(phases: np.ndarray, name: str, outside: float) -> Sample:
    """Simulate a CT scan of a volume of phases, with strokes. `outside` is phase 0's density."""
    rng = np.random.default_rng(1)
    density = ndimage.gaussian_filter(np.array([outside, 0.2, 0.6])[phases], 0.8)
    counts = 30_000 * (0.2 + density + 0.07 * rng.standard_normal(phases.shape))
    voxels = np.where(true_rock() > 0, counts.clip(1), 0).astype(np.uint16)
    strokes = np.zeros_like(phases)
    for plane in (8, 23, 40):
        pores = _lines_within(phases[plane] == 1, 4, 12, rng)
        solid = _lines_within(phases[plane] == 2, 4, 40, rng)
        strokes[plane] = _painted(phases.shape[1:], [pores, solid])
    return Sample(Image(voxels, "ZYX", (5, 5, 5), "µm", name), strokes, {1: "pore", 2: "solid"})


def true_rock() -> np.ndarray:
    """Return the true phase of each voxel of the sample `rock`.

    Returns
    -------
    ndarray
        Along Z, Y and X: 1 in the pores, 2 in the solid, and 0 outside the cylinder.
    """
    shape = (48, 256, 256)
    z, y, x = np.indices(shape, sparse=True)
    is_pore = _smooth_noise(np.random.default_rng(0), shape, 5) > 0.6 + z / 80
    return (np.where(is_pore, 1, 2) * (np.hypot(y - 127.5, x - 127.5) < 128)).astype(np.uint8)


SAMPLES: dict[str, Callable[[], Sample]] = {
    "textures": textures,
    "tissue": tissue,
    "phantom": phantom,
    "nuclei": nuclei,
    "foci": foci,
    "rock": rock,
    "core": core,
}


def _sample(image: Image, **classes: Sequence[_Line]) -> Sample:
    """Make an example `Sample` from an image, and from the lines to paint for each named class."""
    return Sample(image, _painted(image.label_shape, classes.values()), dict(enumerate(classes, 1)))


def _painted(shape: tuple[int, ...], classes: Iterable[Sequence[_Line]]) -> np.ndarray:
    """Draw each class's lines into a label image, with a brush of 4 pixels and ids from 1."""
    strokes = np.zeros(shape, np.uint8)
    for class_id, lines in enumerate(classes, 1):
        for line in lines:
            strokes[draw.line(*line)] = class_id
    return np.asarray(ndimage.grey_dilation(strokes, 4))


def _lines_within(
    area: np.ndarray, count: int, length: int, rng: np.random.Generator
) -> list[_Line]:
    """Choose random lines, apart from each other, on which the brush stays inside `area`."""
    free = ndimage.binary_erosion(area, np.ones((5, 5)))
    lines: list[_Line] = []
    starts = np.argwhere(free)
    while len(lines) < count:
        start = rng.choice(starts)
        turn = rng.uniform(0, 2 * np.pi)
        stop = (start + length * np.array([np.sin(turn), np.cos(turn)])).astype(int)
        if 0 <= stop.min() <= stop.max() < len(area) and free[draw.line(*start, *stop)].all():
            lines.append((*start, *stop))
            free[draw.disk((start + stop) / 2, length / 2 + 12, shape=area.shape)] = False
    return lines


def _smooth_noise(rng: np.random.Generator, shape: tuple[int, ...], sigma: float) -> np.ndarray:
    """Make blurred Gaussian noise with a standard deviation of 1."""
    noise = ndimage.gaussian_filter(rng.standard_normal(shape), sigma, mode="wrap")
    return np.asarray(noise / noise.std())
