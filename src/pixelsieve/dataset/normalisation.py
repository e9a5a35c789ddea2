"""Takes small, even samples of images' intensities, and finds normalisations from such samples.

A *normalisation* is the offset and the scale that give a channel a median of 0 and a standard
deviation of about 1. The values that result are called *standardised*.
"""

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

_SAMPLE = 1 << 14  # about so many pixels are sampled around the strokes
_FRAME_SAMPLE = 4 * _SAMPLE  # and at least so many in each sampled plane of a whole time point
_FRAME_PLANES = 8
_TAIL = 200  # one in so many values, at either end of the range, counts as an outlier
_RANGE_IN_DEVIATIONS = 4.0


def intensity_sample(regions: Sequence[tuple[FeatureInput, Region]]) -> IntensitySample:
    """Sample each channel and extra image in some regions, without masked and no-data pixels."""
    parts: dict[int | str, list[np.ndarray]] = {}
    for source, region in regions:
        loaded = source.read(region)
        gaps = loaded.missing(region.box)
        for key, array in loaded.arrays.items():
            if loaded.exposures:
                array = _without_exposure(loaded, key)
            values = array.ravel() if gaps is None else array[~gaps]
            step = (len(values) * len(regions) // _SAMPLE) | 1  # made odd
            parts.setdefault(key, []).append(values[::step])
    return {key: np.concatenate(values, dtype=np.float64) for key, values in parts.items()}


def _without_exposure(loaded: LoadedRegion, key: int | str) -> np.ndarray:
    """Return a region's channel or extra image, with each plane's gain and offset undone."""
    # Grey that is stored as colour has one exposure, and has to stay grey.
    is_grey = len(next(iter(loaded.exposures.values()))) == 1
    channel = 0 if is_grey and isinstance(key, int) else key
    planes = (loaded.exposures.get(z, {}) for z in range(*loaded.box[0]))
    offsets, gains = np.array([plane.get(channel, (0, 1)) for plane in planes]).T
    return (loaded.arrays[key] - offsets[:, None, None]) / gains[:, None, None]


def frame_sample(source: FeatureInput, time: int) -> IntensitySample:
    """Sample each channel on a grid all over one time point. No-data and masked pixels are NaN."""
    depth, height, width = source.image.volume
    step = math.isqrt(height * width // _FRAME_SAMPLE) | 1
    steps = math.ceil(depth / _FRAME_PLANES), step, step
    image = _strided(source.image, time, steps)
    mask = source.mask and _strided(source.mask, time, steps)
    channels = source.channels if source.picked else image.size("C")
    small = replace(source, image=image, extras={}, mask=mask, channels=channels)
    loaded = small.read(Region(0, whole(image.volume)))
    sample = {key: array.astype(np.float64).ravel() for key, array in loaded.arrays.items()}
    for key, values in sample.items():
        alone = replace(loaded, arrays={key: loaded.arrays[key]})
        gaps = alone.missing(loaded.box)
        if gaps is not None:
            values[gaps.ravel()] = np.nan
    return sample


def _strided(image: Image, time: int, steps: tuple[int, int, int]) -> Image:
    """Read one time point as a smaller image, in these steps along Z, Y and X."""
    along = dict(zip("ZYX", steps, strict=True))
    cuts = zip(image.axes, image.index(time, whole(image.volume)), strict=True)
    index = tuple(slice(cut.start, cut.stop, along.get(axis)) for axis, cut in cuts)
    no_data = image.no_data
    if no_data is not None:
        boxes = no_data.boxes - np.array([time, 0, 0, 0])[:, None]
        no_data = NoData(no_data.values, -(-boxes // np.array([1, *steps])[:, None]))
    return replace(image, data=np.asarray(image.data[index]), no_data=no_data)


def normalisation_of(values: np.ndarray) -> Normalisation:
    """Find the offset and the scale that standardise some intensities.

    The offset is the median. The scale is a quarter of the range without its outliers, which is
    about one standard deviation.
    """
    values = np.sort(values[np.isfinite(values)].astype(np.float64))
    if not values.size:
        return Normalisation(0.0, 1.0)
    tail = len(values) // _TAIL
    inner_range = values[-1 - tail] - values[tail]
    full_range = values[-1] - values[0]
    scale = (inner_range or full_range or _RANGE_IN_DEVIATIONS) / _RANGE_IN_DEVIATIONS
    return Normalisation(float(values[len(values) // 2]), float(scale))
