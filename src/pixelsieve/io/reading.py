"""Open any supported file as an `Image`."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from pixelsieve.errors import InputError, as_input_error
from pixelsieve.image.axes import matched
from pixelsieve.image.image import Image, has_equal_channels
from pixelsieve.io import paths
from pixelsieve.io.formats import read_raw
from pixelsieve.io.lazy_arrays import as_dask
from pixelsieve.io.raw_image import RawImage, resolve_axes
from pixelsieve.io.units import spacing_of

MAX_ID = 2**32 - 1


def read_image(path: str | os.PathLike[str], lazy: bool = False, axes: str | None = None) -> Image:
    """Read an image with its axes and its pixel size.

    Parameters
    ----------
    path
        A TIFF, PNG, JPEG, DICOM, CZI, ND2 or LIF file, an OME-Zarr folder, a folder of slices,
        or a dataset in an HDF5 file, as ``file.h5/dataset``.
    lazy
        Give a dask array, which reads only the parts of the file that are asked for.
    axes
        Axes in place of the file's, such as ``"TYX"``. Those of length 1 may be left out.

    Returns
    -------
    Image
        Its axes are in the file's order, without those of length 1. Colour is the axis C,
        alpha is dropped, and grey that was stored as colour is grey again.

    Raises
    ------
    InputError
        If the file is missing or damaged, or if its axes are ambiguous.
    """
    return _loaded(_read(Path(path), lazy, axes, indices=False), lazy)


def open_image(path: str | os.PathLike[str], axes: str | None = None) -> Image:
    """Like ``read_image(lazy=True)`` without dask: slicing the data reads just that window.

    For code that walks over a large image by itself. The data has a shape, a dtype and chunks,
    takes integers and slices, and can be pickled and shared between threads.
    """
    return _read(Path(path), True, axes, indices=False)


def read_labels(path: str | os.PathLike[str], lazy: bool = False, axes: str | None = None) -> Image:
    """Read strokes, a mask or a result, as class ids without a channel axis.

    A palette image gives its indices, and whole floats become integers. The parameters are those
    of `read_image`. Lazy values are checked when they are read.
    """
    if Path(path).suffix.lower() in paths.IMPORTERS:
        raise InputError(f"{path} holds another tool's strokes. Open it with import_strokes.")
    if Path(path).suffix.lower() in {".jpg", ".jpeg"}:
        raise InputError(
            f"The labels {path} are a JPEG, whose compression changes the ids. "
            "Save them as PNG or TIFF."
        )
    image = _loaded(_read(Path(path), lazy, axes, indices=True), lazy)
    channel = image.axes.index("C") if "C" in image.axes else None
    dtype = {"f": np.uint32, "b": np.uint8}.get(image.data.dtype.kind, image.data.dtype)
    to_ids = partial(_ids, channel=channel, dtype=np.dtype(dtype), name=image.name)
    if not lazy:
        return image.like(to_ids(image.data))
    if channel is None and image.data.dtype.kind == "u":
        return image
    meta = np.empty((0,) * len(image.label_axes), dtype)
    return image.like(image.data.map_blocks(to_ids, drop_axis=channel, meta=meta))


def read_beside(
    image: Image, read: Callable[[str | None], Image], name: str, axes_first: bool = False
) -> Image:
    """Call ``read(axes)`` for a file with one value per pixel of `image`.

    The image's axes serve where the file's own do not, or before those with `axes_first`.
    """
    refusals = []
    for axes in (image.label_axes, None) if axes_first else (None, image.label_axes):
        try:
            return matched(read(axes), image, f"{name} has")
        except InputError as error:
            refusals.append((axes is not None, str(error)))
    raise InputError(min(refusals)[1])


def _ids(block: np.ndarray, channel: int | None, dtype: np.dtype, name: str) -> np.ndarray:
    if channel is not None:
        if not has_equal_channels(block, channel):
            raise InputError(
                f"The labels {name} have {block.shape[channel]} different channels. Save them with "
                "one class id per pixel, or give their axes if those channels are planes."
            )
        block = block.take(0, axis=channel)
    if block.dtype.kind in "if" and block.size:
        whole = block.dtype.kind == "i" or (block == np.floor(block)).all()
        if not (whole and block.min() >= 0 and float(block.max()) <= MAX_ID):
            raise InputError(
                f"The labels {name} hold negative, fractional or huge values. "
                "Give whole class ids, with 0 for unlabelled pixels."
            )
    return block.astype(dtype, copy=False)


def _read(path: Path, lazy: bool, axes: str | None, indices: bool) -> Image:
    with as_input_error(path):
        outer, inner = paths.split_inner(path)
        outer = outer.resolve() if outer.name in {"", ".."} else outer.absolute()
        name = f"{outer.name}/{inner}" if inner else outer.name
        raw = _simplified(
            read_raw(outer, inner, lazy, indices), axes and axes.upper(), indices, name
        )
        named = resolve_axes(raw.axes, raw.data.shape, name)
        spacing, units = spacing_of(named, raw.sizes, raw.calibrated)
        return Image(raw.data, named, spacing, units, name)


def _loaded(image: Image, lazy: bool) -> Image:
    with as_input_error(image.name):
        return replace(image, data=as_dask(image.data) if lazy else np.asarray(image.data))


def _simplified(raw: RawImage, axes: str | None, indices: bool, name: str) -> RawImage:
    """Drop alpha and axes of length 1. The user's axes apply as soon as their number fits."""
    colour = RawImage.without_alpha if indices else lambda raw: raw.shown().without_alpha()
    for step in (RawImage.squeezed, colour, RawImage.as_grey, RawImage.squeezed):
        if axes and len(axes) == len(raw.axes):
            raw, axes = raw.with_axes(axes, name), None
        raw = step(raw)
    return raw.with_axes(axes, name) if axes else raw
