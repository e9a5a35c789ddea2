"""Save an `Image` in the format that the path's ending names."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np

from pixelsieve.colours import COLOUR_PATTERN
from pixelsieve.errors import InputError
from pixelsieve.image.image import Image
from pixelsieve.io.lazy_arrays import as_dask
from pixelsieve.io.paths import is_zarr
from pixelsieve.progress import Progress, silent
from pixelsieve.storage.atomic import replacing

WRITERS = {".tif": "ome_tiff", ".tiff": "ome_tiff", ".png": "png", ".zarr": "ome_zarr"}
"""The module of `pixelsieve.io.writers` that writes each ending."""


def write_image(
    path: str | os.PathLike[str],
    image: Image,
    colours: Mapping[int, str] | None = None,
    progress: Progress = silent,
) -> None:
    """Write an image or a result, with its axes, geometry, channels' names and no-data region.

    The file appears only when it is whole, and then replaces any file of that name. Lazy data is
    written block by block, so it may be larger than memory.

    Parameters
    ----------
    path
        Its ending chooses the format: ``.tif`` or ``.tiff`` for OME-TIFF, ``.zarr`` for OME-Zarr
        with a pyramid, or ``.png``.
    image
        Its axes are stored in the order that the format prescribes.
    colours
        ``"#rrggbb"`` for each class id. It marks the image as labels, which carry a palette.
    progress
        Cancels by raising, which leaves the old file as it was.

    Raises
    ------
    InputError
        If the format cannot hold the image, or the file cannot be written.
    """
    target = Path(path)
    _check(target, colours)
    try:
        with replacing(target) as temporary:
            write_in_place(temporary, image, colours, progress)
    except OSError as error:
        raise InputError(
            f"Cannot write {target}: {error.strerror or error}. "
            "Choose a place that you may write to and that has room."
        ) from error


def write_in_place(
    path: Path, image: Image, colours: Mapping[int, str] | None, progress: Progress = silent
) -> None:
    """The work of `write_image`, for a caller that keeps the file out of view until it is whole."""
    writer = import_module(f"pixelsieve.io.writers.{WRITERS[path.suffix.lower()]}")
    writer.write(path, _storable(image, labels=colours is not None), colours, progress)


def _check(target: Path, colours: Mapping[int, str] | None) -> None:
    if target.suffix.lower() not in WRITERS:
        raise InputError(
            f"Cannot write {target}: its ending names no format. Use .ome.tif, .ome.zarr or .png."
        )
    if target.is_dir() and not is_zarr(target) and any(target.iterdir()):
        raise InputError(f"Cannot write {target}: it is a folder of other files. Use another name.")
    for class_id, colour in (colours or {}).items():
        if not re.fullmatch(COLOUR_PATTERN, colour):
            raise InputError(
                f"The colour {colour!r} of class {class_id} is not valid. Use #rrggbb."
            )


def _storable(image: Image, labels: bool) -> Image:
    """The same values in a type that all formats and viewers know."""
    data, dtype = image.data, np.dtype(image.data.dtype)
    if labels and dtype.kind == "f":
        raise InputError(
            f"Colours were given for {image.name}, which holds {dtype} values. "
            "Give whole class ids, or no colours."
        )
    data = data if isinstance(data, np.ndarray) else as_dask(data)
    narrow = labels and dtype.itemsize > 1 and isinstance(data, np.ndarray)
    if dtype.kind in "iu" and (narrow or dtype.itemsize == 8):
        low, high = int(data.min()), int(data.max())
        dtype = np.min_scalar_type(high if low >= 0 else min(low, -high - 1))
    dtype = np.dtype({"bool": "u1", "float16": "f4"}.get(dtype.name, dtype.name))
    return image if dtype == data.dtype else replace(image, data=data.astype(dtype))
