"""Turn a caller's labels and image into `Image`s that match, and read boxes of them."""

from dataclasses import replace
from typing import Any

import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.image.axes import Spacing, as_array, as_image, axes_from_strokes, matched
from pixelsieve.image.boxes import Box, Region
from pixelsieve.image.image import Image

_USUAL_AXES = {2: "YX", 3: "ZYX", 4: "TZYX"}


def paired(
    labels: Any, image: Any, axes: str | None, spacing: Spacing, repeat: bool = False
) -> tuple[Image, Any]:
    """Return labels and their image as `Image`s with matching axes. `image` may be None.

    The labels keep their pixel size, unless they have none or `spacing` is given. Then they take
    the image's. With `repeat`, one plane of labels serves all time points of a 2D movie.
    """
    if image is None:
        return as_labels(labels, axes, spacing), None
    if not isinstance(image, Image) and not axes:
        shape = tuple(as_array(image).shape)
        axes = axes_from_strokes(shape, as_labels(labels), "the image")
    name = labels.name if isinstance(labels, Image) else "the image"
    image = as_image(image, axes, spacing, name)
    labels = matched(labels, image, "The labels have", repeat and image.size("Z") == 1)
    geometry = labels if labels.spacing and not spacing else image
    sizes = geometry.spacing and tuple(geometry.pixel_size(axis) for axis in labels.spatial_axes)
    return replace(labels, spacing=sizes, units=geometry.units), image


def as_labels(labels: Any, axes: str | None = None, spacing: Spacing = None) -> Image:
    """Return labels as an `Image` of one channel. A bare array is taken as YX, ZYX or TZYX."""
    if not isinstance(labels, Image) and not axes:
        shape = tuple(as_array(labels).shape)
        axes = _USUAL_AXES.get(len(shape))
        if axes is None:
            raise InputError(f"The labels have the shape {shape}. Name their `axes`.")
    named = as_image(labels, axes, spacing, "the labels")
    if named.size("C") > 1:
        raise InputError(
            f"There are {named.size('C')} channels in {named.name}. Give one id for each pixel."
        )
    return named


def read_ids(labels: Image, time: int, box: Box) -> np.ndarray:
    """Return the ZYX class ids in a box, with -1 where the labels' `no_data` boxes lie."""
    ids = labels.read(time, box)
    if labels.no_data and len(labels.no_data.boxes):
        ids = np.where(labels.no_data.where(Region(time, box), ids), np.int8(-1), ids)
    return np.asarray(ids[0])


def read_objects(objects: Image, time: int, box: Box) -> np.ndarray:
    """Return the ZYX object ids in a box. Raise `InputError` if any is not a whole number."""
    ids = objects.read(time, box)[0]
    if ids.dtype.kind != "f":
        return np.asarray(ids)
    if not (np.isfinite(ids) & (ids == np.rint(ids))).all():
        raise InputError(
            f"There are values in {objects.name} that are not whole numbers. "
            "Give the ids from label_objects first, and the image second."
        )
    return np.asarray(ids, np.int64)


def values_inside(image: Image, region: Region, is_inside: np.ndarray) -> np.ndarray:
    """Return the values under a ZYX mask as (channels, pixels), with NaN where there is no data."""
    pixels = image.read(*region)
    values = np.array([channel[is_inside] for channel in pixels], np.float64)
    values[np.isinf(values)] = np.nan
    if image.no_data:
        values[:, image.no_data.where(region, pixels)[is_inside]] = np.nan
    return values
