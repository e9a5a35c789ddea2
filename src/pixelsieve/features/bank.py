"""Banks of Gabor filters, and computing any features on a whole image."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pixelsieve.axes import as_array, as_image
from pixelsieve.errors import InputError
from pixelsieve.features.base import Channel, Feature, plan_for
from pixelsieve.features.gabor import Gabor
from pixelsieve.image import Image, split, to_czyx, whole
from pixelsieve.parallel import thread_map
from pixelsieve.progress import Progress, silent
from pixelsieve.scene import Region, Scene

MAX_BYTES = 8 << 30

BANKS: dict[int, tuple[tuple[float, ...], int]] = {
    8: ((0.177, 0.088), 4),
    16: ((0.35, 0.177, 0.088, 0.044), 4),
    32: ((0.35, 0.177, 0.088, 0.044), 8),
    64: ((0.35, 0.25, 0.177, 0.125, 0.088, 0.0625, 0.044, 0.031), 8),
}
"""The standard banks by their number of filters: frequencies, and the number of orientations."""

_TILE = (1, 256, 1024)


def gabor_filters(
    frequencies: Sequence[float],
    n_orientations: int,
    bandwidth: float = 1.0,
    smoothing: float = 0.0,
    channel: Channel = None,
) -> list[Gabor]:
    """A bank's filters, frequency by frequency, with theta from 0 up to but not including 180."""
    if n_orientations < 1 or not len(frequencies):
        raise InputError("A Gabor bank needs at least one frequency and one orientation.")
    return [
        Gabor(float(frequency), 180 * turn / n_orientations, bandwidth, smoothing, channel=channel)
        for frequency in frequencies
        for turn in range(n_orientations)
    ]


def gabor_bank(
    array: Any,
    frequencies: Sequence[float],
    n_orientations: int,
    bandwidth: float = 1.0,
    smoothing: float = 0.0,
) -> np.ndarray:
    """The amplitudes of ``skimage.filters.gabor`` for a bank of filters.

    Parameters
    ----------
    array
        A grey image. A stack is filtered plane by plane.
    frequencies
        In cycles per pixel, up to 0.5.
    n_orientations
        How many directions share the half circle, starting along X.
    bandwidth
        In octaves.
    smoothing
        The sigma of a Gaussian that is applied to each amplitude, in pixels.

    Returns
    -------
    A float32 array with the filter axis first, frequency by frequency.

    Examples
    --------
    >>> stripes = np.tile(np.cos(np.arange(64) * np.pi / 2), (64, 1))
    >>> int(gabor_bank(stripes, [0.1, 0.25], 4).mean(axis=(1, 2)).argmax())
    4
    """
    if not isinstance(array, Image):
        array = as_array(array)
        array = as_image(array, "TZYX"[-max(len(array.shape), 2) :])
    return responses(array, gabor_filters(frequencies, n_orientations, bandwidth, smoothing))


def responses(
    image: Image | Scene, features: Sequence[Feature], progress: Progress = silent
) -> np.ndarray:
    """Compute features on all of an image: float32, with the feature axis first."""
    scene = image if isinstance(image, Scene) else Scene.of(image)
    image = scene.image
    shape = (image.size("T"), len(features), *image.volume)
    if (size := 4 * np.prod(shape, dtype=float)) > MAX_BYTES:
        raise InputError(
            f"{len(features)} features of {image.name} would take {size / 2**30:.0f} GB, and the "
            f"limit is {MAX_BYTES >> 30} GB. Crop the image, or choose fewer features."
        )
    plan = plan_for(tuple(features), scene.channels, scene.pixel)
    out = np.empty((len(features), *image.label_shape), np.float32)
    stacked = Image(out, "C" + image.label_axes)

    def fill(region: Region) -> None:
        part = to_czyx(out[stacked.index(*region)], stacked.axes)
        plan.values(scene.read_for(plan, region), region.box, part)

    tile = (32, 128, 256) if any(feature.depth for feature in features) else _TILE
    regions = [Region(t, box) for t in range(shape[0]) for box in split(whole(image.volume), tile)]
    for done, _ in enumerate(thread_map(fill, regions), 1):
        progress(done / len(regions), "Computing features")
    return out
