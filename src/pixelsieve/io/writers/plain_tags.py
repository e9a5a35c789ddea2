"""The TIFF tags that repeat the OME-XML for ImageJ, ITK and other programs that ignore it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pixelsieve.image.image import Image, length_factor, no_data_id
from pixelsieve.io.writers.palettes import palette

_DESCRIPTION = "ImageDescription"  # tifffile writes a tag twice only if it is given by name
_COLOR_MAP = 320
_LARGEST_RATIONAL = 2**32 - 1
_IMAGEJ_COUNTS = {"T": "frames", "Z": "slices", "C": "channels"}  # from the slowest to the fastest


def plain_options(image: Image, outer: str, colours: Mapping[int, str] | None) -> dict[str, Any]:
    """Return tifffile options that store pixel size, axes and colours for readers without OME.

    Parameters
    ----------
    image
        The image that is written.
    outer
        The axes along which the pages follow each other, from the slowest.
    colours
        The colour of each id, if the image holds labels.
    """
    resolution = _resolution(image)
    tags = [*_imagej_tags(image, outer, bool(resolution)), *_colour_tags(image, colours)]
    return resolution | {"extratags": tags}


def _resolution(image: Image) -> dict[str, Any]:
    """Return tifffile's options for the pixel size, in centimetres, which all readers know."""
    if image.spacing is None:
        return {}
    to_centimetres = length_factor(image.units, "cm")
    per_unit = [1 / (to_centimetres * (image.pixel_size(axis) or 1)) for axis in "XY"]
    if not all(1 / _LARGEST_RATIONAL < count < _LARGEST_RATIONAL for count in per_unit):
        return {}
    return {"resolution": per_unit, "resolutionunit": "centimeter" if image.units else "none"}


def _imagej_tags(image: Image, outer: str, has_resolution: bool) -> list[tuple[Any, ...]]:
    """Return a tag with ImageJ's description of a stack's axes, plane spacing and time step.

    It follows the OME-XML, as in Micro-Manager's files. ImageJ reads only the last description.
    """
    stacked = [axis for axis in outer if image.size(axis) > 1]
    if not stacked:
        return []
    entries: dict[str, Any] = {"ImageJ": "1.11a"}
    if stacked == [axis for axis in _IMAGEJ_COUNTS if axis in stacked]:
        entries |= {_IMAGEJ_COUNTS[axis]: image.size(axis) for axis in stacked}
        entries |= {"hyperstack": "true", "mode": "grayscale"}
    if has_resolution and image.units and (step := image.pixel_size("Z")):
        entries |= {"unit": "cm", "spacing": step * length_factor(image.units, "cm")}
    if image.time_step:
        entries["finterval"] = image.time_step
    text = "".join(f"{key}={value}\n" for key, value in entries.items())
    return [(_DESCRIPTION, "s", 0, text, True)]


def _colour_tags(image: Image, colours: Mapping[int, str] | None) -> list[tuple[Any, ...]]:
    """Return a tag with the class colours as a look-up table for ImageJ, if the image is labels.

    The image is not marked as a palette image, because ITK and OpenCV would then read colours.
    """
    if colours is None or image.data.dtype != np.uint8 or image.size("C") > 1:
        return []
    table = palette(colours, 256, no_data_id(image)).T.astype(np.uint16) * 257  # to 16 bits
    is_written_once = False  # ImageJ stacks only pages of one kind.
    return [(_COLOR_MAP, "H", table.size, table.ravel(), is_written_once)]
