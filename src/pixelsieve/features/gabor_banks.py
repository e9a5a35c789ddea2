"""Banks of Gabor filters."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.features.base import Channel
from pixelsieve.features.compute import responses
from pixelsieve.features.gabor import Gabor
from pixelsieve.image.axes import as_array, as_image
from pixelsieve.image.image import Image

BANKS: dict[int, tuple[tuple[float, ...], int]] = {
    8: ((0.177, 0.088), 4),
    16: ((0.35, 0.177, 0.088, 0.044), 4),
    32: ((0.35, 0.177, 0.088, 0.044), 8),
    64: ((0.35, 0.25, 0.177, 0.125, 0.088, 0.0625, 0.044, 0.031), 8),
}
"""The standard banks by their number of filters: frequencies, and the number of orientations."""


def gabor_filters(
    frequencies: Sequence[float],
    n_orientations: int,
    bandwidth: float = 1.0,
    smoothing: float = 0.0,
    channel: Channel = None,
) -> list[Gabor]:
    """List a Gabor bank's filters.

    Parameters
    ----------
    frequencies
        In cycles per pixel, up to 0.5.
    n_orientations
        How many directions share the half circle, starting along X.
    bandwidth
        In octaves.
    smoothing
        The sigma of a Gaussian that is applied to each amplitude, in pixels.
    channel
        See `Feature`.

    Returns
    -------
    list of Gabor
        Frequency by frequency, with theta from 0 up to but not including 180.
    """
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
    """Filter an image with a bank of Gabor filters, and return their amplitudes.

    They are the amplitudes of ``skimage.filters.gabor``.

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
    ndarray of float32
        One entry for each filter, in the order of `gabor_filters`, then the image's axes.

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
