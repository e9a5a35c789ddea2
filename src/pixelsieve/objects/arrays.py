"""Labels together with their image, and the pixel grid on which both are read."""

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
    """Labels and their image, or None, with named axes. The labels get the geometry of both.

    With `repeat`, one plane of labels serves all time points of a 2D movie.
    """
    if image is not None:
        if not isinstance(image, Image) and not axes:
            shape = tuple(as_array(image).shape)
            axes = axes_from_strokes(shape, _named(labels, None, None), "the image")
        image = as_image(
            image, axes, spacing, labels.name if isinstance(labels, Image) else "the image"
        )
        own = matched(labels, image, "The labels have", repeat and image.size("Z") == 1)
        geometry = own if own.spacing and not spacing else image
        sizes = geometry.spacing and tuple(geometry.pixel_size(axis) for axis in own.spatial_axes)
        return replace(own, spacing=sizes, units=geometry.units), image
    return _named(labels, axes, spacing), None


def _named(labels: Any, axes: str | None, spacing: Spacing) -> Image:
    if not isinstance(labels, Image) and not axes:
        shape = tuple(as_array(labels).shape)
        if (axes := _USUAL_AXES.get(len(shape))) is None:
            raise InputError(f"The labels have the shape {shape}. Name their `axes`.")
    named = as_image(labels, axes, spacing, "the labels")
    if named.size("C") > 1:
        raise InputError(
            f"There are {named.size('C')} channels in {named.name}. Give one id for each pixel."
        )
    return named


def read_ids(labels: Image, time: int, box: Box) -> np.ndarray:
    """The ZYX ids in a box, with -1 in the boxes that hold no data."""
    ids = labels.read(time, box)
    if labels.no_data and len(labels.no_data.boxes):
        ids = np.where(labels.no_data.where(Region(time, box), ids), np.int8(-1), ids)
    return np.asarray(ids[0])


def read_objects(objects: Image, time: int, box: Box) -> np.ndarray:
    """Return the ZYX ids of objects in a box. Values that are no whole numbers are refused."""
    ids = objects.read(time, box)[0]
    if ids.dtype.kind != "f":
        return np.asarray(ids)
    if not (np.isfinite(ids) & (ids == np.rint(ids))).all():
        raise InputError(
            f"There are values in {objects.name} that are not whole numbers. "
            "Give the ids from label_objects first, and the image second."
        )
    return np.asarray(ids, np.int64)
