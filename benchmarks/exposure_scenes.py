"""Random specimens and microscopes, and the fields of view that an experiment takes of them.

The rule that matches exposures learns from these.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from pixelsieve.exposure.candidates import Exposure

SIDE = 144
STYLES = ("blobs", "nested", "discs", "fibres")


class Layout(NamedTuple):
    """The classes' shares of a field, the size of their parts, and one of the `STYLES`."""

    shares: np.ndarray
    size: float
    style: str


class Specimen(NamedTuple):
    """What the classes look like, and how the microscope shows them. Full light is 1."""

    tones: np.ndarray  # (classes, channels)
    mottle: np.ndarray  # the strength of each class's own texture
    mottle_sizes: np.ndarray
    blur: float
    light: np.ndarray
    black_level: float
    read_noise: float
    photon_noise: float
    grain: float  # the blur of the noise
    shared_noise: float  # between the channels
    is_rounded: bool


class Scene(NamedTuple):
    """An image and its exposure in raw values, which is None if the lamp was off."""

    image: np.ndarray
    exposure: Exposure | None
    has_other_content: bool


def log_uniform(rng: np.random.Generator, low: float, high: float, count: int | None = None):
    return np.exp(rng.uniform(np.log(low), np.log(high), count))


def smooth_noise(rng: np.random.Generator, size: float) -> np.ndarray:
    step = max(int(size // 2), 1)  # wide blobs are made on a coarse grid, which is quicker
    coarse = ndimage.gaussian_filter(rng.normal(size=[SIDE // step + 2] * 2), size / step)
    field = ndimage.zoom(coarse, step, order=1)[:SIDE, :SIDE] if step > 1 else coarse[:SIDE, :SIDE]
    return (field - field.mean()) / field.std()


def random_layout(rng: np.random.Generator, classes: int) -> Layout:
    shares = rng.dirichlet([rng.choice([1.5, 6])] + [1.2] * (classes - 1))
    style = rng.choice(STYLES)
    size = log_uniform(rng, 1.8, 14) * (2 if style == "fibres" else 1)
    return Layout(0.9 * shares + 0.1 / classes, size, style)


def drawn(layout: Layout, rng: np.random.Generator) -> np.ndarray:
    """Each pixel's class index. The last class gets its share first, and the first the rest."""
    classes = np.zeros((SIDE, SIDE), int)
    common = smooth_noise(rng, layout.size)
    for label in np.flatnonzero(layout.shares[1:])[::-1] + 1:
        if layout.style == "discs":
            centres = rng.random(classes.shape) < layout.shares[label] / np.pi / layout.size**2
            centres[*rng.integers(SIDE, size=2)] = True
            field = ndimage.distance_transform_edt(~centres)
        else:
            field = common if layout.style == "nested" else smooth_noise(rng, layout.size)
            field = np.abs(field) if layout.style == "fibres" else field
        is_free = classes == 0
        if is_free.any():
            share = layout.shares[label] / layout.shares[: label + 1].sum()
            classes[is_free & (field <= np.quantile(field[is_free], share))] = label
    return classes


def random_tones(rng: np.random.Generator) -> np.ndarray:
    """Distinct tones of two to four classes: any, those of fluorescence, or those of stains."""
    shape = rng.choice([2, 3, 4], p=[0.55, 0.35, 0.1]), rng.choice([1, 2, 3], p=[0.55, 0.15, 0.3])
    style = rng.choice(["any", "fluorescence", "stains"])
    while True:
        tones = rng.uniform(0.05, 1, shape)
        if style == "fluorescence":
            tones = tones * (rng.random(shape) < 0.6) + log_uniform(rng, 0.01, 0.3)
            tones[0] = tones.min() * rng.uniform(1, 1.5, shape[1])
        if style == "stains":
            densities = rng.uniform(0, 1.6, (shape[0], 1)) * log_uniform(rng, 0.3, 1.5)
            tones = np.exp(-densities * rng.uniform(0.3, 1, shape))
            tones[0] = rng.uniform(0.85, 1, shape[1])
        gaps = np.abs(tones[:, None] - tones).max(axis=2)[np.triu_indices(shape[0], 1)]
        if gaps.min() > max(0.2 * gaps.max(), 0.05):
            return tones


def random_specimen(rng: np.random.Generator, is_natural: bool) -> Specimen:
    tones = random_tones(rng)
    count = len(tones)
    span = np.ptp(tones, axis=0).max()
    mottle = span * log_uniform(rng, 0.01, 0.3, count) * (rng.random(count) < 2 / 3)
    mottle *= rng.integers(2)
    if is_natural:
        mottle = span * log_uniform(rng, 0.03, 0.6, count)
    if rng.random() < 0.08:  # the classes differ mainly in texture
        tones = tones[0] + 0.15 * (tones - tones[0])
        mottle = tones.mean() * log_uniform(rng, 0.02, 0.3, count)
    noise = span * log_uniform(rng, 0.01, 0.35)
    photon_share = rng.choice([0, rng.random(), 1])
    y, x = np.indices((SIDE, SIDE)) / SIDE
    shade = x if rng.integers(2) else 2 * ((y - 0.5) ** 2 + (x - 0.5) ** 2)
    return Specimen(
        tones,
        mottle,
        mottle_sizes=log_uniform(rng, 0.7, 12, count),
        blur=log_uniform(rng, 0.4, 2.2),
        light=1 - shade * rng.choice([0, rng.uniform(0, 0.45)]),
        black_level=rng.choice([0, 0, rng.uniform(0, 0.3), rng.normal(0, 2)]),
        read_noise=noise * np.sqrt(1 - photon_share),
        photon_noise=noise * np.sqrt(photon_share / tones.mean()),
        grain=rng.choice([0, rng.uniform(0.3, 1.2)]),
        shared_noise=rng.choice([0, 0, 2 * rng.random()]),
        is_rounded=bool(rng.integers(2)),
    )


def imaged(specimen: Specimen, classes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A (Y, X, channels) picture of the classes."""
    image = specimen.tones[classes]
    for label in np.intersect1d(np.flatnonzero(specimen.mottle), classes):
        mottle = specimen.mottle[label] * smooth_noise(rng, specimen.mottle_sizes[label])
        hue = specimen.tones[label] / specimen.tones[label].max()
        image += (mottle * (classes == label))[..., None] * hue
    image = ndimage.gaussian_filter(image.clip(0), specimen.blur, axes=(0, 1))
    image *= np.atleast_3d(specimen.light)
    noise = rng.normal(size=image.shape) + specimen.shared_noise * rng.normal(size=(SIDE, SIDE, 1))
    noise = ndimage.gaussian_filter(noise, specimen.grain, axes=(0, 1))
    strength = np.sqrt(specimen.read_noise**2 + specimen.photon_noise**2 * image)
    image += strength * noise / noise.std() + specimen.black_level
    if specimen.is_rounded:
        image = np.round(255 * image).clip(0 if specimen.black_level >= 0 else None) / 255
    return image


def random_exposure(rng: np.random.Generator, channels: int, spread: float) -> Exposure:
    """Most often one gain. `spread` is the deviation of the image's values."""
    kinds = {"gain": 0.42, "depth": 0.12, "offset": 0.16, "both": 0.12, "cast": 0.12, "all": 0.06}
    kind = rng.choice(list(kinds), p=list(kinds.values()))
    gains, offsets = Exposure.unchanged(channels)
    if kind not in ("depth", "offset"):
        gains *= rng.lognormal(0, rng.choice([0.12, 0.5]))
    if kind in ("offset", "both", "all"):
        offsets += rng.normal(0, rng.choice([0.5, 2])) * spread
    if kind in ("cast", "all"):
        gains *= rng.lognormal(0, rng.choice([0.1, 0.4]), channels)
    if kind == "all":
        offsets += rng.normal(0, 0.4, channels) * spread
    if kind == "depth" or (kind == "both" and rng.random() < 0.4):
        gains *= rng.lognormal(0, 3)
    return Exposure(gains, offsets * gains)


def varied(specimen: Specimen, amount: float, rng: np.random.Generator) -> Specimen:
    """The specimen on another day: its tones, texture, noise and focus differ a little."""
    tones = specimen.tones.copy()
    count = len(tones)
    if rng.random() < 0.15:  # one class has another stain
        label = rng.integers(1, count)
        tones[label] += (tones[label] - tones[0]) * rng.normal(0, 0.15)
    shifts = rng.normal(0, 0.1, (count, 1)) + rng.normal(0, 0.05, tones.shape)
    read, photon, blur, shade, *mottle = rng.lognormal(0, 0.4 * amount, 4 + count)
    return specimen._replace(
        tones=(tones + amount * np.ptp(tones, axis=0).mean() * shifts).clip(0.003),
        mottle=specimen.mottle * mottle,
        blur=specimen.blur * blur,
        light=specimen.light**shade,
        read_noise=specimen.read_noise * read,
        photon_noise=specimen.photon_noise * photon,
    )


def other_layout(layout: Layout, is_alike: bool, rng: np.random.Generator) -> Layout:
    """Like shares of the classes, or any from none to all. Thin parts may then become thick."""
    count = len(layout.shares)
    if is_alike:
        shares = layout.shares * rng.lognormal(0, rng.choice([0, 0.3]), count)
        return layout._replace(shares=shares / shares.sum())
    shares = rng.dirichlet(np.full(count, rng.choice([0.15, 0.5, 1.5])))
    shares[shares < 0.005] = 0
    if rng.random() < 0.6:
        return layout._replace(shares=shares)
    return Layout(shares, log_uniform(rng, 3, 14), "blobs")


def experiment(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, Iterator[Scene]]:
    """The image to paint on, its class ids, and any number of other scenes of that specimen."""
    variation = rng.uniform(0.3, 1) if rng.random() < 0.3 else 0
    specimen = random_specimen(rng, is_natural=variation > 0)
    layout = random_layout(rng, len(specimen.tones))
    classes = drawn(layout, rng)
    painted = imaged(specimen, classes, rng)

    def scene() -> Scene:
        is_alike = rng.random() < (0.7 if variation else 0.45)
        shown = drawn(other_layout(layout, is_alike, rng), rng)
        today = varied(specimen, variation, rng)
        channels = painted.shape[2]
        if rng.random() < 0.03:
            dark = today._replace(light=np.zeros(1), read_noise=today.read_noise * rng.random())
            return Scene(imaged(dark, shown, rng), None, True)
        gains, offsets = Exposure.unchanged(channels)
        if is_alike and rng.random() < 0.06:
            gains = -gains
            offsets = offsets + painted.max() + painted.min() * rng.integers(2)
        elif rng.random() < (0.55 if is_alike else 0.25) + variation / 4:
            gains, offsets = random_exposure(rng, channels, painted.std(axis=(0, 1)).mean())
        if rng.random() < 0.35 and 0.2 < gains.min() <= gains.max() < 5:
            # Another lamp changes neither the black level nor the camera's own noise.
            image = imaged(today._replace(light=today.light[..., None] * gains), shown, rng)
            exposure = Exposure(gains, offsets + today.black_level * (1 - gains))
            return Scene(image + offsets, exposure, not is_alike)
        image = imaged(today, shown, rng) * gains + offsets
        return Scene(image, Exposure(gains, offsets), not is_alike)

    return painted, np.uint8(1 + classes), iter(scene, None)
