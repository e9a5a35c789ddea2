"""What the file behind a layer says, beyond what the layer's reader has put on it."""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Layer

from napari_pixelsieve.layers.basics import path_of, pixels, plugin_metadata, shape_of
from pixelsieve.errors import InputError
from pixelsieve.image import Image, Span, grown
from pixelsieve.io import as_dask, open_image, read_image, split_inner
from pixelsieve.project import stored_axes


def file_behind(layer: Layer) -> Image | None:
    """The layer's file as pixelsieve opens it, if it can."""
    if path := path_of(layer):
        with suppress(InputError, OSError):  # another plugin may have read it, or from a server
            axes = plugin_metadata(layer).get("file_axes")
            return _opened(path, axes, split_inner(Path(path))[0].stat().st_mtime)
    return None


@lru_cache(maxsize=4)
def _opened(path: str, axes: str | None, modified: float) -> Image:
    return open_image(path, axes)


def pixels_as_read(layer: Layer) -> Any:
    """A layer's pixels, with the values that a batch will read from its file.

    napari's own reader leaves MONOCHROME1 uninverted, cuts 16-bit colour to 8 bits, and ignores
    palettes and calibrations. It also shows any last axis of length 4 as RGBA.
    """
    data, stored = pixels(layer), file_behind(layer)
    if layer.rgb and data.shape[-1] == 4 and not (stored and stored.size("C") == 4):
        data = (data if isinstance(data, np.ndarray) else as_dask(data))[..., :3]
    if not (stored and layer.source.reader_plugin == "napari" and isinstance(data, np.ndarray)):
        return data
    if (axes := stored_axes(shape_of(layer), stored)) is None:
        return data
    own = Image(data, axes + "C" if layer.rgb else axes)
    if _agree(own, stored) or _is_changed(layer):
        return data
    read = read_image(layer.source.path)
    colours = (read.size("C"),) if "C" in read.axes and "C" not in axes else ()
    return read.data.reshape(shape_of(layer) + colours)


def _agree(one: Image, other: Image) -> bool:
    """Whether two readings of a file have the same type, and the same values in the middle."""
    middle = tuple(Span(size // 2, size // 2 + 1) for size in one.volume)
    first, second = (
        image.read(0, grown(middle, (0, 64, 64), one.volume)) for image in (one, other)
    )
    return first.dtype.name == second.dtype.name and np.array_equal(first, second, equal_nan=True)


def _is_changed(layer: Layer) -> bool:
    """Whether the user has put other values into a layer that napari's reader made."""
    from napari_builtins.io import magic_imread

    return not np.array_equal(magic_imread(layer.source.path), layer.data, equal_nan=True)
