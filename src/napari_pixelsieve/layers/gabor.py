"""Layers of Gabor-filtered images. Each notes its filters, so a model can compute them again."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from napari.layers import Layer

from napari_pixelsieve.layers import derived
from napari_pixelsieve.layers.adapter import LayerImage
from napari_pixelsieve.layers.basics import plugin_metadata
from pixelsieve.errors import InputError
from pixelsieve.features import Gabor, feature_to_json, gabor_filters

MAX_FILTERS = 256
_THUMBNAIL = 96  # the side of one kernel's picture, in pixels
_SAMPLED_PIXELS = 50_000  # about so many values set a layer's contrast limits
_BRIGHTEST_QUANTILE = 0.998  # the value that gets the brightest colour


def bank(
    frequencies: str, orientations: int, bandwidth: float, smoothing: float, channel: int
) -> list[Gabor]:
    """Make a Gabor filter per typed frequency and orientation. Channel 0 is the channels' mean."""
    # 0 is no valid frequency, so "0,1" means 0.1, and not a list of 0 and 1.
    text = re.sub(r"(?<![\d.])0,(?=\d)", "0.", frequencies)
    try:
        values = [float(word) for word in text.replace(",", " ").split()]
    except ValueError:
        raise InputError(
            f"Cannot read the frequencies '{frequencies}'. Type numbers such as 0.25, 0.1."
        ) from None
    if len(values) * orientations > MAX_FILTERS:
        raise InputError(f"A bank can have {MAX_FILTERS} filters at most. Use fewer frequencies.")
    return gabor_filters(
        values, orientations, bandwidth, smoothing, channel - 1 if channel else None
    )


def kernel_picture(filters: Sequence[Gabor], orientations: int) -> np.ndarray:
    """Draw the real parts of the kernels as one uint8 picture, with a row for each frequency."""
    reach = 2 * max(gabor.sigma for gabor in filters)
    y, x = np.meshgrid(*[np.linspace(-reach, reach, _THUMBNAIL)] * 2, indexing="ij")
    kernels = [
        np.exp(-(x**2 + y**2) / (2 * gabor.sigma**2))
        * np.cos(math.tau * gabor.frequency * (gabor.direction[1] * y + gabor.direction[2] * x))
        for gabor in filters
    ]
    kernels = [np.pad(kernel, 2, constant_values=-1) for kernel in kernels]
    rows = [kernels[start : start + orientations] for start in range(0, len(kernels), orientations)]
    return (127.5 + 127 * np.block(rows)).astype(np.uint8)


def response_layers(
    parent: LayerImage, filters: Sequence[Gabor], values: np.ndarray, separate: bool
) -> Iterator[Layer]:
    """Make layers of the filtered images `values`: one layer with a filter axis by default.

    With `separate`, each filter gets a layer, and only the last one is visible.
    """
    parent = parent if separate else replace(parent, keeps_channel_axis=True)
    values = values.reshape(len(filters), *parent.shape)
    if separate:
        for gabor, response in zip(filters, values, strict=True):
            yield _layer(parent, [gabor], response, gabor.name, visible=gabor is filters[-1])
    else:
        yield _layer(parent, filters, values, f"{parent.layer.name} Gabor bank", visible=True)


def recipe_for(layer: Layer, channels: Sequence[Layer]) -> list[dict[str, Any]] | None:
    """Return a Gabor layer's filters as JSON, for the image that consists of the `channels`.

    The result is None if the layer is no Gabor layer, or was computed from another image.
    """
    recipe = plugin_metadata(layer).get("features")
    if not recipe or (len(channels) == 1 and derived.lies_on(layer, channels[0])):
        return recipe
    for number, channel in enumerate(channels):
        if derived.lies_on(layer, channel) and not any(other.rgb for other in channels):
            return [entry | {"channel": number} for entry in recipe]
    return None


def _layer(
    parent: LayerImage, filters: Sequence[Gabor], values: np.ndarray, name: str, visible: bool
) -> Layer:
    """Make one layer of filtered images, and note its filters in its metadata."""
    sample = values.ravel()[:: values.size // _SAMPLED_PIXELS | 1]  # an odd step
    limits = 0, float(np.quantile(sample, _BRIGHTEST_QUANTILE)) or 1
    options = {"name": name, "visible": visible, "contrast_limits": limits, "colormap": "magma"}
    layer = derived.new_image(parent, "gabor", derived.Patch(values), **options)
    plugin_metadata(layer)["features"] = [feature_to_json(gabor) for gabor in filters]
    return layer
