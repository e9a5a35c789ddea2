"""Image files as `Image`s that hold no pixels for long, and as calibrated composite layers."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Layer

from napari_pixelsieve.layers import geometry
from napari_pixelsieve.layers.basics import KEY
from napari_pixelsieve.layers.strokes import DENSE_PIXELS
from pixelsieve.errors import InputError
from pixelsieve.image import Image, View
from pixelsieve.io import as_dask, is_zarr, open_view, read_image, read_pyramid, standard_unit
from pixelsieve.model import ArrayCache
from pixelsieve.project import ChannelDisplay
from pixelsieve.report import CHANNEL_COLOURS

LayerData = tuple[Any, ...]

_WIDEST_SINGLE_SCALE = 4096
_COLOURS = list(CHANNEL_COLOURS)
_WHOLE = View()
_DECODED = ArrayCache(512 << 20)


class _SmallFile:
    """The pixels of a file that is read whole. All such files share one bounded cache."""

    def __init__(self, path: Path, axes: str | None, view: View, data: np.ndarray) -> None:
        self._path, self._axes, self._view, self._key = path, axes, view, object()
        self.shape, self.dtype = data.shape, data.dtype
        _DECODED[self._key] = data

    def __getitem__(self, index: Any) -> np.ndarray:
        if (data := _DECODED.get(self._key)) is None:
            data = _read(self._path, self._axes, self._view).data
            if data.shape != self.shape:
                raise InputError(f"{self._path} has changed. Save the project, and open it again.")
            _DECODED[self._key] = data
        return data[index]


def open_file(path: Path, axes: str | None = None, view: View = _WHOLE) -> Image:
    """An image file or a folder, with the values that `read_image` gives."""
    image = open_view(path, view, axes)
    if is_zarr(path) or math.prod(image.data.shape) > DENSE_PIXELS:
        return image
    if not isinstance(image.data, np.ndarray):
        image = _read(path, axes, view)
    return replace(image, data=_SmallFile(path, axes, view, image.data))


def _read(path: Path, axes: str | None, view: View) -> Image:
    if view == _WHOLE:
        return read_image(path, axes=axes)
    image = open_view(path, view, axes)
    return replace(image, data=np.asarray(image.data[(slice(None),) * len(image.axes)]))


def image_layers(
    image: Image, name: str, path: Path | None = None, view: View = _WHOLE
) -> list[LayerData]:
    """An image as napari's readers give it: one layer, or an additive one for each channel."""
    levels = pyramid(image, path, view=view) if path else [image.data]
    axes, count = image.label_axes, image.size("C")
    noted = {"path": str(path), "file_axes": image.axes, "name": name} if path else {}
    options = {"axis_labels": tuple(axes), **geometry.placing(image, axes)}
    if "C" not in image.axes or (image.axes.endswith("C") and count == 3):
        options |= {"name": name, "rgb": count == 3, "metadata": {KEY: noted | {"name": None}}}
        return [(levels if len(levels) > 1 else levels[0], options, "image")]
    before, layers = (slice(None),) * image.axes.index("C"), []
    for number, title in enumerate(image.channel_names or [f"ch{n + 1}" for n in range(count)]):
        own = [level[(*before, number)] for level in levels]
        look = {
            "name": f"{name} {title}",
            "rgb": False,
            "colormap": _COLOURS[number % len(_COLOURS)],
            "blending": "additive" if number else "translucent_no_depth",
            "visible": number < len(_COLOURS),
            "metadata": {KEY: noted | {"channel": number}},
        }
        layers.append((own if len(own) > 1 else own[0], options | look, "image"))
    return layers


def pyramid(image: Image, path: Path, is_labels: bool = False, view: View = _WHOLE) -> list[Any]:
    """The arrays that show a file: one, or all levels of a wide pyramid."""
    if isinstance(image.data, _SmallFile | np.ndarray):
        return [image.data[...]]
    if max(image.volume[1:]) <= _WIDEST_SINGLE_SCALE:
        return [as_dask(image.data)]
    if view == _WHOLE:
        return [level.data for level in read_pyramid(path, image.axes, is_labels)]
    numbers = [
        n
        for n, level in enumerate(read_pyramid(path, image.axes))
        if level.size("X") < image.size("X")
    ]
    coarser = (open_view(path, View(n, None, view.channels), image.axes) for n in numbers)
    return [as_dask(level.data) for level in (image, *coarser)]


def can_show(layer: Layer, shown: LayerData) -> bool:
    """Whether `show_in` can put another image into a layer."""
    data, options, _ = shown
    is_plain = isinstance(data, np.ndarray) and not layer.multiscale
    units = tuple(standard_unit(str(unit)) or str(unit) for unit in layer.units)
    kind = layer.rgb, tuple(layer.axis_labels), units, layer.dtype
    is_unturned = np.allclose(layer.affine.affine_matrix, np.eye(layer.ndim + 1))
    is_unturned &= np.allclose(layer.rotate, np.eye(layer.ndim)) and not np.any(layer.shear)
    wanted = options["rgb"], options["axis_labels"], options["units"]
    return is_plain and is_unturned and kind == (*wanted, data.dtype)


def show_in(layer: Layer, shown: LayerData) -> None:
    """Put another image into a layer, with its own geometry and contrast."""
    layer.data, options, _ = shown
    usual = {"colormap": "gray", "blending": "translucent", "visible": True, "gamma": 1}
    for name in ("name", "metadata", "scale", "translate", *usual):
        now, value = getattr(layer, name), (usual | options)[name]
        if name == "metadata" or not np.array_equal(getattr(now, "name", now), value):
            setattr(layer, name, value)
    layer.reset_contrast_limits_range("data")
    layer.reset_contrast_limits("data")


def name_of(path: Path) -> str:
    """What the layers of a file are called."""
    return path.name.removesuffix(".dcm")


def look_of(layer: Layer) -> ChannelDisplay:
    """An image layer's contrast and colour."""
    low, high = np.nan_to_num(layer.contrast_limits).tolist()
    return ChannelDisplay(
        contrast_limits=(low, high), colormap=layer.colormap.name, gamma=layer.gamma
    )


def apply_looks(layers: Sequence[Layer], looks: Sequence[ChannelDisplay]) -> None:
    """Show channels as they were shown before, if there are as many."""
    for layer, look in zip(layers, looks, strict=True) if len(layers) == len(looks) else ():
        with suppress(KeyError, ValueError):  # a colormap of another plugin's, which is gone
            layer.gamma, layer.contrast_limits = look.gamma, look.contrast_limits
            layer.colormap = look.colormap
