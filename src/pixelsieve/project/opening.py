"""Open a project's image with the axes and pixel size that it had, and tell if it has changed."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.image.boxes import Span, grown
from pixelsieve.image.image import Image, length_factor
from pixelsieve.io.raw.units import Length, seconds, standard_unit
from pixelsieve.project.layout import stored_axes
from pixelsieve.project.records import Setup

# Two images differ nearly everywhere, so a few large patches, which are quick to read, are enough.
_PATCHES = 3
_PATCH_MARGINS = (0, 256, 256)  # pixels around a patch's centre, along Z, Y and X


def pixel_digest(image: Image) -> str:
    """Return a hash of three patches of an image, to recognise it in any format or axis order."""
    digest = hashlib.sha256()
    for share in np.arange(1, _PATCHES + 1) / (_PATCHES + 1):
        centre = tuple(Span(int(share * size), int(share * size) + 1) for size in image.volume)
        box = grown(centre, _PATCH_MARGINS, image.volume)
        patch = image.read(int(share * image.size("T")), box)
        digest.update(np.ascontiguousarray(patch, "<f8").data)
    return digest.hexdigest()[:16]


def is_replaced(setup: Setup, image: Image) -> bool:
    """Return whether an image's pixels differ from those that the project was saved with."""
    return bool(setup.digest) and setup.digest != pixel_digest(image)


def opened_as(setup: Setup, open_with: Callable[[str | None], Image]) -> tuple[Image, str | None]:
    """Open an image with the axes that it had in the project.

    `open_with` opens the file with given axes, or with its own axes if it gets None. Return the
    image, and the axes that had to be given, or None if the file's own were right.
    """
    wanted = setup.file_axes or setup.axes
    if wanted:
        with suppress(InputError):
            image = open_with(None)
            if wanted in (image.axes, image.label_axes):
                return image, None
    return open_with(wanted), wanted


def as_worked_on(setup: Setup, image: Image) -> Image:
    """Give an image the pixel size that it had in the project, or refuse one of another shape."""
    reference = setup.image
    if reference.shape is None:  # it was never opened
        return image
    axes = stored_axes(reference.shape, image)
    channels = setup.channel_count or len(setup.channels) or image.size("C")
    if axes is None or channels != image.size("C"):
        raise InputError(
            f"{reference.name} had the shape {reference.shape} and {channels} channel(s) in the "
            f"project, but its file has the shape {tuple(image.data.shape)} ({image.axes}). "
            "Put the old file back, or remove the image from the project and add it again."
        )
    is_scaled = len(reference.scale) == len(reference.units) == len(axes) and all(reference.scale)
    if not is_scaled:
        return image
    steps = dict(zip(axes, map(Length, map(abs, reference.scale), reference.units), strict=True))
    image = replace(image, time_step=seconds(steps.get("T")) or image.time_step)
    return image if setup.has_study_spacing else _with_steps(image, steps)


def _with_steps(image: Image, steps: dict[str, Length]) -> Image:
    """Give an image the pixel size of its layer. `steps` has the scale and unit of each axis."""
    sizes = [steps[axis] for axis in image.spatial_axes]
    unit = standard_unit(steps["X"].unit)
    if unit is None or standard_unit(steps["Y"].unit) is None:
        if all(size.size == 1 for size in sizes):
            return image
        return replace(image, spacing=tuple(size.size for size in sizes), units=None)

    def converted(size: Length) -> float | None:
        given = standard_unit(size.unit)
        return size.size * length_factor(given, unit) if given else None

    factor = length_factor(image.units, unit)
    origin = image.origin and tuple(start * factor for start in image.origin)
    return replace(image, spacing=tuple(map(converted, sizes)), units=unit, origin=origin)
