"""Generated specimens with known classes: cells, grains, membranes, vessels, phases and mosaics.

A specimen fixes a layout's parameters and each class's look. Its images differ as those of one
experiment do.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage
from scipy.spatial import KDTree

Random = np.random.Generator
Shape = tuple[int, ...]
Layout = Callable[[Shape, Random], tuple[np.ndarray, np.ndarray]]
"""Gives each pixel's class, from 0, and the number of its object."""


def between(rng: Random, low: float, high: float) -> float:
    """A number that is uniform on a logarithmic scale."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def field(shape: Shape, scale: float, rng: Random) -> np.ndarray:
    """Smooth noise with mean 0 and deviation 1."""
    spectrum = fft.rfftn(rng.standard_normal(shape, np.float32))
    values = fft.irfftn(ndimage.fourier_gaussian(spectrum, scale, n=shape[-1]), shape)
    return (values - values.mean()) / (values.std() + 1e-20)


def nearest_seeds(shape: Shape, spacing: float, warp: float, rng: Random):
    """The distances to the two nearest of some random points, and the nearest one's number."""
    count = max(4, round(np.prod(shape) / spacing ** len(shape)))
    places = np.stack(
        [axis + warp * spacing * field(shape, spacing / 3, rng) for axis in np.indices(shape)], -1
    )
    distances, numbers = KDTree(rng.random((count, len(shape))) * shape).query(places, 2)
    return distances[..., 0], distances[..., 1], numbers[..., 0]


def phases(rng: Random) -> Layout:
    count = rng.choice([2, 2, 3, 3, 4, 5, 8, 12])
    size = between(rng, 3, 40)
    scales = size * np.exp(rng.normal(0, 0.5, count))
    shares = 0.97 * rng.dirichlet(np.full(count, 1.2)) + 0.03 / count
    roughness = rng.uniform(0, 0.3)

    def layout(shape, rng):
        classes = np.zeros(shape, int)
        for label in range(1, count):
            values = field(shape, scales[label], rng) + roughness * field(
                shape, scales[label] / 4, rng
            )
            classes[values < np.quantile(values, shares[label] / shares[: label + 1].sum())] = label
        objects = sum(ndimage.label(classes == label)[0] * count + label for label in range(count))
        return classes, objects

    return layout


def cells(rng: Random) -> Layout:
    radius, has_core = between(rng, 4, 45), rng.random() < 0.35
    spacing, warp, gap = (
        radius * between(rng, 1.6, 5),
        rng.uniform(0, 0.08),
        rng.choice([0, 0, 2, 4]),
    )
    kinds = rng.choice([1, 1, 1, 2, 3])

    def layout(shape, rng):
        first, second, numbers = nearest_seeds(shape, spacing, warp, rng)
        count = numbers.max() + 1
        depth = first / (radius * rng.uniform(0.7, 1.3, count)[numbers])
        inside = (depth < 1) & (second - first >= gap)
        classes = inside * rng.integers(1, kinds + 1, count)[numbers]
        if has_core:
            classes[inside & (depth < 0.55)] = kinds + 1
        return classes, (numbers + 1) * inside

    return layout


def grains(rng: Random) -> Layout:
    spacing, warp = between(rng, 15, 110), rng.uniform(0, 0.1)
    width = between(rng, 1.2, 9) if rng.random() < 0.65 else 0
    kinds = rng.choice([1, 1, 1, 2, 3]) if width else rng.integers(2, 7)

    def layout(shape, rng):
        first, second, numbers = nearest_seeds(shape, spacing, warp, rng)
        classes = rng.integers(kinds, size=numbers.max() + 1)[numbers]
        is_wall = second - first < min(width, spacing / 6) * np.exp(0.35 * field(shape, 12, rng))
        return np.where(is_wall, kinds, classes), (numbers + 1) * ~is_wall

    return layout


def vessels(rng: Random) -> Layout:
    scale, width = between(rng, 10, 40), between(rng, 0.5, 4)

    def layout(shape, rng):
        objects = np.zeros(shape, int)
        for number, size in enumerate((0.6, 1.4), 1):
            values = field(shape, scale * size, rng)
            distance = np.abs(values) / np.linalg.norm(np.gradient(values), axis=0)
            objects[distance < width * size * (1 + 0.5 * field(shape, 30, rng))] = number
        return np.sign(objects), objects

    return layout


def mosaic(rng: Random) -> Layout:
    side, warp = rng.choice([2, 2, 3, 3, 4]), rng.choice([0, 0, 6, 12])

    def layout(shape, rng):
        y, x = (
            ((axis + warp * field(shape, 25, rng)) * side / size).clip(0, side - 1).astype(int)
            for axis, size in zip(np.indices(shape)[-2:], shape[-2:], strict=True)
        )
        classes = rng.permutation(side * side)[y * side + x]
        return classes, classes

    return layout


LAYOUTS = (phases, cells, grains, vessels, mosaic, phases, cells, grains)


class Look(NamedTuple):
    """A class's colour, how much that varies between and within objects, and its texture."""

    colour: np.ndarray
    between_objects: float
    shading: float
    shading_scale: float
    contrast: float
    frequency: float
    direction: float
    alignment: float

    def texture(self, shape: Shape, rng: Random) -> np.ndarray:
        """Noise in one band of frequencies, with more or less of one direction."""
        y, x = np.meshgrid(fft.fftfreq(shape[-2]), fft.rfftfreq(shape[-1]), indexing="ij")
        band = np.exp(-2 * np.log(np.hypot(y, x) / self.frequency + 1e-9) ** 2)
        band *= np.exp(self.alignment * np.cos(2 * (np.arctan2(y, x) - self.direction)))
        values = fft.irfft2(fft.rfft2(rng.standard_normal(shape)) * band, shape[-2:])
        return self.contrast * values / values.std()


def specimen(rng: Random, shape: Shape) -> Callable[[], tuple[np.ndarray, np.ndarray]]:
    """What draws images of one random specimen, each with its class ids from 1."""
    kind = LAYOUTS[rng.integers(len(LAYOUTS))]
    layout, channels = kind(rng), rng.choice([1, 1, 3]) if len(shape) == 2 else 1
    is_textured = kind is mosaic or (kind is not vessels and rng.random() < 0.3)
    tone = between(rng, 0.02, 0.4) if is_textured else 1.0
    variation, texture = between(rng, 0.03, 0.6), 1.0 if is_textured else between(rng, 0.05, 0.7)
    looks = [
        Look(
            tone * (rng.normal() + 0.4 * rng.normal(size=channels)),
            variation * between(rng, 0.2, 1.5),
            variation * between(rng, 0.2, 1.5),
            between(rng, 3, 30),
            texture * between(rng, 0.5, 1.5),
            between(rng, 0.04, 0.35),
            rng.uniform(0, np.pi),
            rng.choice([0, 0, 0.5, 2]) if is_textured else 0,
        )
        for _ in range(16)
    ]
    if not is_textured:  # at least the first two classes differ in brightness
        looks[1] = looks[1]._replace(
            colour=looks[0].colour + rng.choice([-1, 1]) * (1 + 0.4 * rng.normal(size=channels))
        )
    blur, noise, lighting = between(rng, 0.3, 2.5), between(rng, 0.02, 1.2), between(rng, 0.02, 0.6)
    rim = rng.choice([0, 0, 0, 1]) * rng.normal(0, 2)
    decoys, looseness = rng.choice([0, 0, 0.5, 1]), rng.choice([0, 0, 0.7, 1.5])
    exposure = between(rng, 0.01, 0.25)

    def draw() -> tuple[np.ndarray, np.ndarray]:
        classes, objects = layout(shape, rng)
        image, own = np.zeros((*shape, channels)), rng.normal(size=objects.max() + 1)[objects]
        for label in np.unique(classes):
            look, where = looks[label], classes == label
            grey = look.between_objects * own + look.texture(shape, rng)
            grey += look.shading * field(shape, look.shading_scale, rng)
            image[where] = look.colour + grey[where][:, None]
        # Specks in the first class that look like the second, and a bright or dark rim.
        is_decoy = (field(shape, rng.uniform(1.5, 6), rng) > 1.7) & (classes == 0)
        image[is_decoy] += decoys * (looks[1].colour - looks[0].colour)
        image += (
            rim * ndimage.gaussian_gradient_magnitude(np.float32(classes > 0), 1.5)[..., None] * 2
        )
        image = ndimage.gaussian_filter(image, 0.5 if is_textured else blur, axes=range(len(shape)))
        image += lighting * field(shape, 80, rng)[..., None] + rng.normal(0, noise, image.shape)
        image = (image + rng.normal(0, exposure)) * np.exp(rng.normal(0, exposure))
        drawn = [axis + looseness * field(shape, 6, rng) for axis in np.indices(shape)]
        truth = 1 + ndimage.map_coordinates(classes, drawn, order=0, mode="nearest")
        return np.float32(image if channels > 1 else image[..., 0]), truth.astype(np.uint8)

    return draw


def bands(rng: Random) -> Layout:
    """Two or three bands, as of layers."""
    count, slope = rng.choice([2, 2, 3]), rng.normal(0, 0.2)

    def layout(shape, rng):
        y, x = np.indices(shape)
        classes = ((x + slope * (y - shape[0] / 2)) * count // shape[1]).clip(0, count - 1)
        return (classes.astype(int),) * 2

    return layout


def plain_specimen(rng: Random, shape: Shape) -> Callable[[], tuple[np.ndarray, np.ndarray]]:
    """Like `specimen`, with a flat tone for each class."""
    layout = (phases, cells, cells, grains, bands)[rng.integers(5)](rng)
    tones = np.append(rng.permutation(4), np.arange(4, 16))
    sign, blur, noise = rng.choice([-1, 1]), between(rng, 0.3, 1.5), between(rng, 0.02, 0.4)

    def draw() -> tuple[np.ndarray, np.ndarray]:
        classes, _ = layout(shape, rng)
        image = rng.normal(ndimage.gaussian_filter(np.float32(sign * tones[classes]), blur), noise)
        return np.float32(image), np.uint8(1 + classes)

    return draw
