"""Open any supported file as an `Image`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from pixelsieve.errors import InputError, as_input_error
from pixelsieve.image.axes import matched
from pixelsieve.image.image import Image, has_equal_channels, no_data_id
from pixelsieve.io import paths
from pixelsieve.io.formats import read_raw
from pixelsieve.io.lazy.coarser import downsampled
from pixelsieve.io.lazy.source import as_dask
from pixelsieve.io.paths import CHANNEL, PathLike, split_inner
from pixelsieve.io.raw.axes import resolve_axes
from pixelsieve.io.raw.colour_masks import as_ids
from pixelsieve.io.raw.conversion import to_image
from pixelsieve.io.raw.missing import opaque_part
from pixelsieve.io.raw.raw_image import RawImage

MAX_ID = 2**32 - 1


def read_image(
    path: PathLike, lazy: bool = False, axes: str | None = None, level: int = 0
) -> Image:
    """Read an image with its axes, its geometry, its channels' names and its no-data region.

    Parameters
    ----------
    path
        An image file, an OME-Zarr folder, a folder of slices, or one of several images in a
        file, as ``file.h5/dataset`` or ``file.czi/1``.
    lazy
        Give a dask array, which reads only the parts of the file that are asked for.
    axes
        Axes in place of the file's, such as ``"TYX"``. Those of length 1 may be left out.
    level
        The level of the file's pyramid, from 0 for the full resolution. Each level beyond those
        that the file stores halves Y and X again.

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
    return _loaded(_read(Path(path), lazy, axes, False, level)[0], lazy)


def open_image(path: PathLike, axes: str | None = None, level: int = 0) -> Image:
    """Open an image without reading its pixels, and without dask. Each slice is read on demand.

    Parameters
    ----------
    path, axes, level
        As for `read_image`.

    Returns
    -------
    Image
        Its data has a shape, a dtype and chunks, and can be pickled and shared between threads.
        Indexing it with integers and slices reads just that window.
    """
    return _read(Path(path), True, axes, False, level)[0]


def read_labels(
    path: PathLike, lazy: bool = False, axes: str | None = None, level: int = 0
) -> Image:
    """Read a file of class ids: strokes, a mask or a result.

    Parameters
    ----------
    path, lazy, axes, level
        As for `read_image`. Lazy values are checked when they are read.

    Returns
    -------
    Image
        Class ids, without a channel axis. A palette image gives its indices, a colour mask an id
        for each colour, and whole floats become integers. If the file states its no-data id,
        that is both ends of ``no_data.values``.

    Raises
    ------
    InputError
        If the values cannot be ids, or have been changed by a lossy compression.
    """
    return read_coloured_labels(Path(path), lazy, axes, level)[0]


def read_pyramid(path: PathLike, axes: str | None = None, labels: bool = False) -> list[Image]:
    """Open each resolution level that a file stores, as a dask array.

    Parameters
    ----------
    path, axes
        As for `read_image`.
    labels
        Read them as `read_labels` does.

    Returns
    -------
    list of Image
        The finest first, each with its own spacing and origin. All have the same axes, so the
        list ends before a level in which an axis has shrunk to one entry.
    """
    levels: list[Image] = []
    while True:
        image, raw = _read(Path(path), True, axes, labels, len(levels))
        image = _as_labels(image, lazy=True) if labels else _loaded(image, lazy=True)
        if levels and image.axes != levels[0].axes:
            return levels
        levels.append(image)
        if len(levels) == raw.n_levels:
            return levels


def read_coloured_labels(
    path: Path, lazy: bool, axes: str | None, level: int = 0
) -> tuple[Image, dict[int, str], dict[int, str]]:
    """Read labels. Return them, the name of each id, and the ``"#rrggbb"`` colour of each id.

    Only a 3D Slicer segmentation has names. Only that and a colour mask give colours.
    """
    if path.suffix.lower() in paths.IMPORTERS:
        raise InputError(f"{path} holds another tool's strokes. Open it with import_strokes.")
    image, raw = _read(path, lazy, axes, True, level)
    colours = raw.hex_colours() if raw.by_colour or raw.class_names else {}
    return _as_labels(image, lazy), raw.class_names, colours


def read_beside(
    image: Image,
    read: Callable[[str | None], Image],
    name: str,
    axes_first: bool = False,
    repeat: bool = False,
    pad: bool = True,
) -> Image:
    """Read labels, a mask or an extra image, and fit it to the `image` that it belongs to.

    Parameters
    ----------
    image
        The result has one value for each of its pixels.
    read
        Reads the file with the given axes, or with the axes that the file states if given None.
    name
        What messages call the file.
    axes_first
        Try the image's axes before those that the file states. Otherwise they are tried second.
    repeat, pad
        As for `matched`.
    """
    attempts = [image.label_axes, None] if axes_first else [None, image.label_axes]
    refusals = {}
    for axes in attempts:
        try:
            return matched(read(axes), image, f"{name} has", repeat, pad)
        except InputError as error:
            refusals[axes] = str(error)
    raise InputError(refusals[None])


def _as_labels(image: Image, lazy: bool) -> Image:
    """Convert an image to integer class ids without a channel axis. With `lazy`, use dask."""
    data = _loaded(image, lazy).data
    channel = image.axes.index("C") if "C" in image.axes else None
    dtype = {"f": np.uint32, "b": np.uint8}.get(data.dtype.kind, data.dtype)
    to_ids = partial(_ids, channel=channel, dtype=np.dtype(dtype), name=image.name)
    if not lazy:
        data = to_ids(data)
    elif channel is not None or data.dtype.kind != "u":
        meta = np.empty((0,) * len(image.label_axes), dtype)
        data = data.map_blocks(to_ids, drop_axis=channel, meta=meta)
    return replace(image.like(data), no_data=None if no_data_id(image) is None else image.no_data)


def _ids(block: np.ndarray, channel: int | None, dtype: np.dtype, name: str) -> np.ndarray:
    """Convert a block of pixels to class ids of this type. Refuse values that cannot be ids."""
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


def _read(
    path: Path, lazy: bool, axes: str | None, labels: bool, level: int
) -> tuple[Image, RawImage]:
    """Open one pyramid level of a file. Return the `Image`, and the `RawImage` behind it."""
    if level < 0:
        raise InputError(f"There is no level {level}. Give 0 for the full resolution, or more.")
    with as_input_error(path):
        outer, inner = paths.split_inner(path)
        outer = outer.resolve() if outer.name in {"", ".."} else outer.absolute()
        name = f"{outer.name}/{inner}" if inner else outer.name
        if CHANNEL in inner:
            name = inner
        raw = read_raw(outer, inner, lazy, labels, level)
        raw = _simplified(raw, axes and axes.upper(), labels, name)
        image = to_image(raw, resolve_axes(raw.axes, raw.data.shape, name), name)
        halvings = level - raw.n_levels + 1
        if halvings > 0:
            image = downsampled(image, 2**halvings, labels)
        return image, raw


def _loaded(image: Image, lazy: bool) -> Image:
    """Return an image with its pixels as a dask array if `lazy`, and otherwise in memory."""
    with as_input_error(image.name):
        return replace(image, data=as_dask(image.data) if lazy else np.asarray(image.data))


def _simplified(raw: RawImage, axes: str | None, labels: bool, name: str) -> RawImage:
    """Apply an image's palette, or turn its colours into ids. Drop alpha and axes of length 1.

    The user's `axes` are applied as soon as the image has that many axes.
    """

    def with_colours_resolved(raw: RawImage) -> RawImage:
        return as_ids(raw, name) if labels else opaque_part(raw.with_tables_applied())

    steps: list[Callable[[RawImage], RawImage]] = [
        RawImage.squeezed,
        with_colours_resolved,
        RawImage.as_grey,
        RawImage.squeezed,
        RawImage.with_one_channel_axis,
    ]
    for step in steps:
        if axes and len(axes) == len(raw.axes):
            raw = raw.with_axes(axes, name)
            axes = None
        raw = step(raw)
    return raw.with_axes(axes, name) if axes else raw


def label_colours(path: Path) -> dict[int, str] | None:
    """Read the colour that a file of labels gives to each class id.

    Parameters
    ----------
    path
        Anything that `read_labels` opens.

    Returns
    -------
    dict or None
        ``"#rrggbb"`` for each id that is neither black nor the no-data id. It is empty for labels
        without colours, and None if nothing marks the file as labels.
    """
    with as_input_error(path):
        raw = read_raw(*split_inner(path), lazy=True)
        if raw.colours is None:
            return None
        colours = as_ids(raw, path.name).hex_colours()
    return {i: c for i, c in colours.items() if c != "#000000" and (i, i) != raw.padding}
