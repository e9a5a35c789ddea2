"""Fit masks, labels and extra images to an image that is worked on at a coarser resolution.

The *full* image is the file at its finest resolution. The *working* image is the pyramid level, or
the merged pixels, that the user chose. Often the two are the same.
"""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.image.axes import matched
from pixelsieve.image.image import Image
from pixelsieve.io.importers.regions import with_regions
from pixelsieve.io.lazy.coarser import Merging, on_coarser_grid

T = TypeVar("T")

_READ_AT_ONCE = 1 << 24  # values; a larger image stays on disk


def at_either_level(read: Callable[[Image], T], full: Image, working: Image) -> T:
    """Return ``read(full)``, or ``read(working)`` if that raises `InputError`.

    So a mask or labels may fit either the full-resolution image or its downsampled working copy.
    """
    try:
        return read(full)
    except InputError:
        if full.volume != working.volume:
            with suppress(InputError):
                return read(working)
        raise


def on_working_grid(beside: Image, working: Image, merging: Merging) -> Image:
    """Downsample a mask, labels or a feature image to the size of the image `working`."""
    if beside.volume == working.volume:
        return beside
    return loaded_if_small(on_coarser_grid(beside, working, merging))


def regions_on_working_grid(
    path: Path, full: Image, working: Image
) -> tuple[Image, Mapping[int, str]]:
    """Read a file of outlines drawn at full resolution, as a mask with one id for each region.

    Return the mask, downsampled to the size of `working`, and the name of each id.
    """
    drawn = with_regions(full, path)
    mask = drawn.mask
    assert mask is not None
    if full.volume != working.volume:
        mask = on_working_grid(matched(mask, full, "The mask has", repeat=True), working, "middle")
    return mask, drawn.region_names


def loaded(image: Image) -> Image:
    """Return the image with its pixels in memory."""
    is_in_memory = isinstance(image.data, np.ndarray)
    return image if is_in_memory else replace(image, data=np.asarray(image.data))


def loaded_if_small(image: Image) -> Image:
    """Read a small image's pixels into memory. Return a large image as it is."""
    return loaded(image) if math.prod(image.data.shape) <= _READ_AT_ONCE else image
