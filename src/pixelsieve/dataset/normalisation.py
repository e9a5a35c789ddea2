"""Small, even samples of images' values, from which their intensity levels are judged."""

import math
from collections.abc import Sequence

import numpy as np

from pixelsieve.features.inputs import FeatureInput, Normalisation
from pixelsieve.image.boxes import Region, whole
from pixelsieve.image.image import Image, to_czyx

Survey = dict[int | str, np.ndarray]
"""The same finite pixels of each channel and extra image, as float64."""

_SAMPLE = 1 << 14


def survey(regions: Sequence[tuple[FeatureInput, Region]]) -> Survey:
    """Sample some regions of scenes that have the same channels and extras."""
    parts: dict[int | str, list[np.ndarray]] = {}
    for scene, region in regions:
        window = scene.read(region)
        gaps = window.missing(region.box)
        for key, array in window.arrays.items():
            values = array.ravel() if gaps is None else array[~gaps]
            parts.setdefault(key, []).append(values[:: len(values) * len(regions) // _SAMPLE | 1])
    return {key: np.concatenate(values, dtype=np.float64) for key, values in parts.items()}


def frame_sample(image: Image, time: int) -> np.ndarray:
    """Sample all of one time point, as (channels, pixels)."""
    depth, height, width = image.volume
    step = math.isqrt(height * width // (4 * _SAMPLE)) | 1
    steps = {"Z": math.ceil(depth / 8), "Y": step, "X": step}
    cuts = zip(image.axes, image.index(time, whole(image.volume)), strict=True)
    index = tuple(slice(cut.start, cut.stop, steps.get(axis)) for axis, cut in cuts)
    return to_czyx(np.asarray(image.data[index]), image.axes).reshape(image.size("C"), -1)


def normalisation_of(values: np.ndarray) -> Normalisation:
    """The median, and a quarter of the range without its outliers: about one deviation."""
    values = np.sort(values[np.isfinite(values)].astype(np.float64))
    if not values.size:
        return Normalisation(0.0, 1.0)
    tail = len(values) // 200
    spread = (values[-1 - tail] - values[tail]) or (values[-1] - values[0]) or 4.0
    return Normalisation(float(values[len(values) // 2]), float(spread / 4))
