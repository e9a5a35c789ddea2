"""Giving an image a pixel size: its own, or the one of the whole project."""

import math
from collections.abc import Sequence
from dataclasses import replace

from napari.layers import Layer

from napari_pixelsieve.layers import geometry
from napari_pixelsieve.state.image_entry import ImageEntry
from pixelsieve.errors import InputError
from pixelsieve.image import Image, View
from pixelsieve.io import open_image, with_default_spacing
from pixelsieve.project import Study


def with_typed_size(image: Image, sizes: Sequence[float], units: str | None) -> Image:
    """Return an image with the sizes that the user typed. One number serves for Y and X."""
    axes = image.spatial_axes
    spacing: tuple[float | None, ...] = tuple(sizes)
    if 0 < len(sizes) < len(axes):
        depth = sizes[0] if len(sizes) > 1 else None
        spacing = tuple(depth if axis == "Z" else sizes[-1] for axis in axes)
    return replace(image, spacing=spacing, units=units)


def default_spacing(sizes: Sequence[float]) -> tuple[float, ...] | None:
    """Return typed sizes as `with_default_spacing` takes them.

    One number serves for Y and X. Two are along Y and X, and three along Z, Y and X.
    """
    if len(sizes) > 3 or not all(0 < size < math.inf for size in sizes):
        raise InputError("Give one, two or three positive numbers as the pixel size.")
    return (sizes[0], sizes[0]) if len(sizes) == 1 else tuple(sizes) or None


def with_study_size(entry: ImageEntry, study: Study, view: View) -> Image | None:
    """Return an open image with the project's pixel size, or None if it needs no change."""
    image = entry.pixels
    if image.spacing and image.units and not entry.work.has_study_spacing:
        return None
    if not (study.spacing or entry.work.has_study_spacing):
        return None
    path = entry.origin.path
    full = open_image(path, entry.origin.axes) if path and view.level else None
    bare = replace(image, spacing=None, units=None)
    sized = with_default_spacing(bare, study.spacing, study.units, full)
    return None if (sized.spacing, sized.units) == (image.spacing, image.units) else sized


def calibrate(entry: ImageEntry, image: Image, labels: Sequence[Layer], is_forced: bool) -> None:
    """Put an image's pixel size on its layers, and on some `labels` that lie on them.

    A layer that has a pixel size keeps it, unless that is the image's and the change `is_forced`.
    """
    axes = entry.layer_image.layer_axes
    steps = geometry.steps_of(entry.image)
    for layer in [*entry.image_layers, *entry.layers.extras, *labels]:
        is_aligned = geometry.steps_of(layer)[-2:] == steps[-2:]
        is_due = (is_forced and is_aligned) or not geometry.is_calibrated(layer)
        if is_due and layer.ndim <= len(axes):
            geometry.calibrate(layer, image, axes[-layer.ndim :])
            if not layer.translate.any():
                layer.translate = entry.image.translate[-layer.ndim :]
