"""Giving an image a pixel size: one typed for that image, or the project's default."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace

from napari.components import ViewerModel

from napari_pixelsieve.layers import geometry, viewport
from napari_pixelsieve.layers.adapter import could_label
from napari_pixelsieve.state.image_entry import ImageEntry
from napari_pixelsieve.state.viewer_layers import users_labels
from pixelsieve.errors import InputError
from pixelsieve.image import Image, View
from pixelsieve.io import open_image, with_default_spacing
from pixelsieve.project import Study


def with_typed_size(image: Image, sizes: Sequence[float], units: str | None) -> Image:
    """Return an image with the pixel size that the user typed, one number for each spatial axis.

    With fewer numbers, the last one serves for Y and X, and a number before it for Z.
    """
    axes = image.spatial_axes
    spacing: tuple[float | None, ...] = tuple(sizes)
    if 0 < len(sizes) < len(axes):
        depth = sizes[0] if len(sizes) > 1 else None
        spacing = tuple(depth if axis == "Z" else sizes[-1] for axis in axes)
    return replace(image, spacing=spacing, units=units)


def default_spacing(sizes: Sequence[float]) -> tuple[float, ...] | None:
    """Return a typed default pixel size as (Y, X) or (Z, Y, X), or None if nothing was typed.

    One number serves for both Y and X.
    """
    if len(sizes) > 3 or not all(0 < size < math.inf for size in sizes):
        raise InputError("Give one, two or three positive numbers as the pixel size.")
    if len(set(sizes)) == len(sizes) == 2:
        raise InputError(
            "Two numbers could mean Y and X, or Z and X. Type three, for Z, Y and X. "
            "An image with one plane ignores the first."
        )
    if len(sizes) == 1:
        return sizes[0], sizes[0]
    return tuple(sizes) or None


def with_study_size(entry: ImageEntry, study: Study, view: View) -> Image | None:
    """Return an entry's open image with the project's default pixel size.

    Return None if the image states its own pixel size, or has the default already.
    """
    image = entry.pixels
    if image.spacing and image.units and not entry.work.has_study_spacing:
        return None
    if not (study.spacing or entry.work.has_study_spacing):
        return None
    path = entry.origin.path
    full_resolution = open_image(path, entry.origin.axes) if path and view.level else None
    unsized = replace(image, spacing=None, units=None)
    sized = with_default_spacing(unsized, study.spacing, study.units, full_resolution)
    return None if (sized.spacing, sized.units) == (image.spacing, image.units) else sized


def scale_layers(
    viewer: ViewerModel,
    entry: ImageEntry,
    image: Image,
    others: Sequence[ImageEntry],
    overwrite: bool,
    keep_view: bool,
) -> None:
    """Give an image's layers, and the user's Labels layers that fit, the pixel size of `image`.

    The strokes and masks of the `others`, the other images, are left alone. A layer that has a
    pixel size keeps it, but `overwrite` replaces a size that equals the image layer's. With
    `keep_view`, the same pixels stay on the screen.
    """
    taken = [layer for other in others for layer in (other.strokes, other.layers.mask)]
    labels = [x for x in users_labels(viewer) if x not in taken and could_label(x, entry.image)]
    with viewport.steady(viewer, entry.layer_image) if keep_view else nullcontext():
        axes = entry.layer_image.layer_axes
        old_steps = geometry.steps_of(entry.image)
        for layer in [*entry.image_layers, *entry.layers.extras, *labels]:
            is_aligned = geometry.steps_of(layer)[-2:] == old_steps[-2:]
            is_due = (overwrite and is_aligned) or not geometry.is_calibrated(layer)
            if is_due and layer.ndim <= len(axes):
                geometry.calibrate(layer, image, axes[-layer.ndim :])
                if not layer.translate.any():
                    layer.translate = entry.image.translate[-layer.ndim :]
