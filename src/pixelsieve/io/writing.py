"""Save an `Image` in the format that the path's ending names."""

import os
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np

from pixelsieve.colours import COLOUR_PATTERN
from pixelsieve.errors import InputError
from pixelsieve.image.axes import as_array
from pixelsieve.image.image import Image
from pixelsieve.io.lazy.source import Source, as_dask
from pixelsieve.io.paths import ending, is_zarr
from pixelsieve.progress import Progress, silent
from pixelsieve.storage.atomic import FileInUseError, replacing

WRITERS = {".tif": "ome_tiff", ".tiff": "ome_tiff", ".png": "png", ".zarr": "ome_zarr"}
WRITERS |= {".mrc": "mrc", ".nii": "nifti", ".nii.gz": "nifti", ".nrrd": "nrrd"}
"""The module of `pixelsieve.io.writers` that writes each ending."""

ORIENTED_ENDINGS = {".nii", ".nii.gz", ".nrrd"}
"""The formats that hold a volume's orientation."""
LOST_ORIENTATION = (
    "ITK and 3D Slicer may show a result flipped or shifted, because only NIfTI and NRRD can store "
    "an image's orientation."
)

_PLAIN_TYPES = {"uint8", "uint16", "uint32", "float32"}
_WIDER_TYPES = {"bool": "uint8", "float16": "float32"}


def write_image(
    path: str | os.PathLike[str],
    image: Image | np.ndarray,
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
        with a pyramid, ``.png``, ``.nii``, ``.nii.gz``, or for one volume ``.mrc`` or ``.nrrd``.
    image
        Its axes are stored in the order that the format prescribes. A bare array must be
        one plane, and has no pixel size.
    colours
        ``"#rrggbb"`` for each class id. It marks the image as labels, which carry a palette.
    progress
        Cancels by raising, which leaves the old file as it was.

    Raises
    ------
    InputError
        If the format cannot hold the image, or the file cannot be written.

    Warns
    -----
    UserWarning
        If the image's file has an orientation, and the format has none.
    """
    target = Path(path)
    _check(target, colours)
    if not isinstance(image, Image):
        image = _plane(as_array(image), target)
    with writing_to(target) as temporary:
        write_in_place(temporary, image, colours, progress)
    if image.placement.affine is not None and ending(target) not in ORIENTED_ENDINGS:
        warnings.warn(f"{LOST_ORIENTATION} Use .nii.gz or .nrrd for {image.name}.", stacklevel=2)


@contextmanager
def writing_to(target: Path) -> Iterator[Path]:
    """Yield a temporary path to write to, which replaces `target` if the block succeeds.

    A failure to write becomes an `InputError` that names `target`.
    """
    try:
        with replacing(target) as temporary:
            yield temporary
    except FileInUseError:
        raise
    except OSError as error:
        raise InputError(
            f"Cannot write {target}: {error.strerror or error}. "
            "Choose a place that you may write to and that has room."
        ) from error


def write_in_place(
    path: Path,
    image: Image,
    colours: Mapping[int, str] | None,
    progress: Progress = silent,
    keep_type: bool = False,
) -> None:
    """Write an image straight to `path`, without the temporary file that `write_image` uses.

    With `keep_type`, integers keep their type. Otherwise labels get the smallest type that fits.
    """
    writer = import_module(f"pixelsieve.io.writers.{WRITERS[ending(path)]}")
    writer.write(path, _storable(image, colours is not None, keep_type), colours, progress)


def _check(target: Path, colours: Mapping[int, str] | None) -> None:
    """Refuse an unknown file ending, a folder that holds other files, or an invalid colour."""
    if ending(target) not in WRITERS:
        raise InputError(
            f"Cannot write {target}: its ending names no format. "
            "Use .ome.tif, .ome.zarr, .png, .mrc, .nii.gz or .nrrd."
        )
    if target.is_dir() and not is_zarr(target) and any(target.iterdir()):
        raise InputError(f"Cannot write {target}: it is a folder of other files. Use another name.")
    for class_id, colour in (colours or {}).items():
        if not re.fullmatch(COLOUR_PATTERN, colour):
            raise InputError(
                f"The colour {colour!r} of class {class_id} is not valid. Use #rrggbb."
            )


def _plane(array: np.ndarray, target: Path) -> Image:
    """Make a YX `Image` of a 2D array. Refuse any other array, as its axes are unknown."""
    if len(array.shape) != 2:
        raise InputError(
            f"Cannot write {target}: the axes of an array of the shape {tuple(array.shape)} are "
            'not known. Give image.like(labels), or Image(array, "ZYX").'
        )
    return Image(array, "YX")


def _storable(image: Image, labels: bool, keep_type: bool) -> Image:
    """Convert an image's pixels to a data type that all formats and viewers can read."""
    data = image.data
    dtype = np.dtype(data.dtype)
    if labels and dtype.kind == "f":
        raise InputError(
            f"Colours were given for {image.name}, which holds {dtype} values. "
            "Give whole class ids, or no colours."
        )
    if isinstance(data, Source) and dtype.name in _PLAIN_TYPES:
        return image
    data = data if isinstance(data, np.ndarray) else as_dask(data)
    is_integer = dtype.kind in "iu"
    has_64_bits = dtype.itemsize == 8
    are_wide_labels_in_memory = labels and dtype.itemsize > 1 and isinstance(data, np.ndarray)
    if is_integer and keep_type and has_64_bits:
        dtype = np.dtype(f"{dtype.kind}4")
    elif is_integer and not keep_type and (has_64_bits or are_wide_labels_in_memory):
        low = int(data.min())
        high = int(data.max())
        dtype = np.min_scalar_type(high if low >= 0 else min(low, -high - 1))
    dtype = np.dtype(_WIDER_TYPES.get(dtype.name, dtype.name))
    return image if dtype == data.dtype else replace(image, data=data.astype(dtype))
