"""What the file behind a layer says, beyond what its reader has put on the layer."""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from napari.layers import Layer

from napari_pixelsieve import PLUGIN
from pixelsieve.errors import InputError, as_input_error
from pixelsieve.image.image import Image
from pixelsieve.io.paths import FORMATS
from pixelsieve.io.reading import open_image


def source_of(layer: Layer) -> Image | None:
    """What a layer's file says about itself. Our own reader has put that on the layer."""
    if layer.source.path and layer.source.reader_plugin != PLUGIN:
        with suppress(InputError, OSError):  # another plugin may have read it, or from a server
            return _stored(layer.source.path, Path(layer.source.path).stat().st_mtime)
    return None


@lru_cache(maxsize=16)
def _stored(path: str, modified: float) -> Image:
    image = open_image(path)
    return replace(image, data=np.broadcast_to(0, image.data.shape))


def stored_axes(shape: tuple[int, ...], stored: Image) -> str | None:
    """The file's axes on a layer that may have split off the channels, or kept axes of length 1."""
    for axes in (stored.axes, stored.label_axes):
        if [size for size in shape if size > 1] == [stored.size(axis) for axis in axes]:
            spare = [axis for axis in "TZC" if axis not in axes]
            if shape.count(1) <= len(spare):
                named = iter(axes)
                return "".join(next(named) if size > 1 else spare.pop(0) for size in shape)
    return None


def palette_of(layer: Layer) -> np.ndarray | None:
    """napari's own reader gives a palette TIFF's indices, where `read_image` gives its colours."""
    path = Path(layer.source.path or "")
    is_tiff = layer.source.reader_plugin == "napari" and FORMATS.get(path.suffix.lower()) == "tiff"
    if is_tiff and isinstance(layer.data, np.ndarray) and layer.data.dtype == np.uint8:
        from pixelsieve.io.formats import tiff

        with suppress(InputError), as_input_error(path):
            return tiff.read(path, "", lazy=True).palette
    return None
