"""Small, even samples of images' values, and the normalisations that are found from them."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pixelsieve.features.inputs import FeatureInput, LoadedRegion, Normalisation
from pixelsieve.image.boxes import Region, whole
from pixelsieve.image.image import Image
from pixelsieve.image.no_data import NoData

IntensitySample = dict[int | str, np.ndarray]
"""The values of each channel and extra image at the same pixels, as float64."""

_SAMPLE = 1 << 14


def intensity_sample(regions: Sequence[tuple[FeatureInput, Region]]) -> IntensitySample:
    """Sample the usable pixels in some regions of images with the same channels and extras."""
    parts: dict[int | str, list[np.ndarray]] = {}
    for source, region in regions:
        loaded = source.read(region)
        gaps = loaded.missing(region.box)
        for key, array in loaded.arrays.items():
            if loaded.exposures:
                array = _without_exposure(loaded, key)
            values = array.ravel() if gaps is None else array[~gaps]
            parts.setdefault(key, []).append(values[:: len(values) * len(regions) // _SAMPLE | 1])
    return {key: np.concatenate(values, dtype=np.float64) for key, values in parts.items()}


def _without_exposure(loaded: LoadedRegion, key: int | str) -> np.ndarray:
    """One array of a region, in the values that it would have at the first plane's exposure."""
    # Grey that is stored as colour has one exposure, and has to stay grey.
    is_grey = len(next(iter(loaded.exposures.values()))) == 1
    channel = 0 if is_grey and isinstance(key, int) else key
    planes = (loaded.exposures.get(z, {}) for z in range(*loaded.box[0]))
    offsets, gains = np.array([plane.get(channel, (0, 1)) for plane in planes]).T
    return (loaded.arrays[key] - offsets[:, None, None]) / gains[:, None, None]


def frame_sample(source: FeatureInput, time: int) -> IntensitySample:
    """Sample each channel all over one time point. No-data and masked pixels are NaN."""
    depth, height, width = source.image.volume
    step = math.isqrt(height * width // (4 * _SAMPLE)) | 1
    steps = math.ceil(depth / 8), step, step
    image = _strided(source.image, time, steps)
    mask = source.mask and _strided(source.mask, time, steps)
    channels = source.channels if source.picked else image.size("C")
    small = replace(source, image=image, extras={}, mask=mask, channels=channels)
    loaded = small.read(Region(0, whole(image.volume)))
    sample = {key: array.astype(np.float64).ravel() for key, array in loaded.arrays.items()}
    for key, values in sample.items():
        alone = replace(loaded, arrays={key: loaded.arrays[key]})
        if (gaps := alone.missing(loaded.box)) is not None:
            values[gaps.ravel()] = np.nan
    return sample


def _strided(image: Image, time: int, steps: tuple[int, int, int]) -> Image:
    """Read every so many pixels of one time point, along Z, Y and X."""
    along = dict(zip("ZYX", steps, strict=True))
    cuts = zip(image.axes, image.index(time, whole(image.volume)), strict=True)
    index = tuple(slice(cut.start, cut.stop, along.get(axis)) for axis, cut in cuts)
    no_data = image.no_data
    if no_data is not None:
        boxes = no_data.boxes - np.array([time, 0, 0, 0])[:, None]
        no_data = NoData(no_data.values, -(-boxes // np.array([1, *steps])[:, None]))
    return replace(image, data=np.asarray(image.data[index]), no_data=no_data)


def normalisation_of(values: np.ndarray) -> Normalisation:
    """The median, and a quarter of the range without its outliers: about one deviation."""
    values = np.sort(values[np.isfinite(values)].astype(np.float64))
    if not values.size:
        return Normalisation(0.0, 1.0)
    tail = len(values) // 200
    spread = (values[-1 - tail] - values[tail]) or (values[-1] - values[0]) or 4.0
    return Normalisation(float(values[len(values) // 2]), float(spread / 4))
