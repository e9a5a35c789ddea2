"""Opening image files for the viewer, and making their layers, with pixel sizes and colours."""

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
"""What napari's readers return for a layer: its data, its keyword arguments and its type."""

_WIDEST_SINGLE_SCALE = 4096  # pixels; a wider image that is read lazily is shown as a pyramid
_COLOURS = list(CHANNEL_COLOURS)
_WHOLE = View()
_DECODED = ArrayCache(512 << 20)  # bytes


class _SmallFile:
    """An array-like for a file that is read whole, and read again if the cache drops it."""

    def __init__(self, path: Path, axes: str | None, view: View, data: np.ndarray) -> None:
        self._path = path
        self._axes = axes
        self._view = view
        self._key = object()
        self.shape = data.shape
        self.dtype = data.dtype
        _DECODED[self._key] = data

    def __getitem__(self, index: Any) -> np.ndarray:
        data = _DECODED.get(self._key)
        if data is None:
            data = _read(self._path, self._axes, self._view).data
            if data.shape != self.shape:
                raise InputError(f"{self._path} has changed. Save the project, and open it again.")
            _DECODED[self._key] = data
        return data[index]


def open_file(path: Path, axes: str | None = None, view: View = _WHOLE) -> Image:
    """Open an image file or a folder, at the resolution and on the channels of `view`.

    A large image stays lazy. A small one is read into a cache of limited size.
    """
    image = open_view(path, view, axes)
    if is_zarr(path) or math.prod(image.data.shape) > DENSE_PIXELS:
        return image
    if not isinstance(image.data, np.ndarray):
        image = _read(path, axes, view)
    return replace(image, data=_SmallFile(path, axes, view, image.data))


def _read(path: Path, axes: str | None, view: View) -> Image:
    """Read an image file into memory, at the resolution and on the channels of `view`."""
    if view == _WHOLE:
        return read_image(path, axes=axes)
    image = open_view(path, view, axes)
    return replace(image, data=np.asarray(image.data[(slice(None),) * len(image.axes)]))


def image_layers(
    image: Image, name: str, path: Path | None = None, view: View = _WHOLE
) -> list[LayerData]:
    """Return napari's layer data tuples for an image: one if grey or RGB, else one per channel."""
    levels = pyramid(image, path, view=view) if path else [image.data]
    axes = image.label_axes
    count = image.size("C")
    noted = {"path": str(path), "file_axes": image.axes, "name": name} if path else {}
    options = {"axis_labels": tuple(axes), **geometry.placing(image, axes)}
    if "C" not in image.axes or (image.axes.endswith("C") and count == 3):
        options |= {"name": name, "rgb": count == 3, "metadata": {KEY: noted | {"name": None}}}
        return [(levels if len(levels) > 1 else levels[0], options, "image")]
    before = (slice(None),) * image.axes.index("C")
    layers = []
    titles = image.channel_names or [f"ch{n + 1}" for n in range(count)]
    for number, title in enumerate(titles):
        channel = [level[(*before, number)] for level in levels]
        display = {
            "name": f"{name} {title}",
            "rgb": False,
            "colormap": _COLOURS[number % len(_COLOURS)],
            "blending": "additive" if number else "translucent_no_depth",
            "visible": number < len(_COLOURS),
            "metadata": {KEY: noted | {"channel": number}},
        }
        layers.append((channel if len(channel) > 1 else channel[0], options | display, "image"))
    return layers


def pyramid(image: Image, path: Path, is_labels: bool = False, view: View = _WHOLE) -> list[Any]:
    """List the arrays that show an image: only the image, or all pyramid levels of a wide one."""
    if isinstance(image.data, _SmallFile | np.ndarray):
        return [image.data[...]]
    if max(image.volume[1:]) <= _WIDEST_SINGLE_SCALE:
        return [as_dask(image.data)]
    if view == _WHOLE:
        return [level.data for level in read_pyramid(path, image.axes, is_labels)]
    levels = read_pyramid(path, image.axes)
    numbers = [n for n, level in enumerate(levels) if level.size("X") < image.size("X")]
    coarser = (open_view(path, View(n, None, view.channels), image.axes) for n in numbers)
    return [as_dask(level.data) for level in (image, *coarser)]


def can_show(layer: Layer, shown: LayerData) -> bool:
    """Tell whether a layer can be reused for another image: dtype, axes and units must match."""
    data, options, _ = shown
    is_plain = isinstance(data, np.ndarray) and not layer.multiscale
    units = tuple(standard_unit(str(unit)) or str(unit) for unit in layer.units)
    kind = layer.rgb, tuple(layer.axis_labels), units, layer.dtype
    is_unturned = np.allclose(layer.affine.affine_matrix, np.eye(layer.ndim + 1))
    is_unturned &= np.allclose(layer.rotate, np.eye(layer.ndim)) and not np.any(layer.shear)
    wanted = options["rgb"], options["axis_labels"], options["units"]
    return is_plain and is_unturned and kind == (*wanted, data.dtype)


def show_in(layer: Layer, shown: LayerData) -> None:
    """Replace a layer's image with another, with that image's name, scale and contrast."""
    data, options, _ = shown
    layer.data = data
    usual = {"colormap": "gray", "blending": "translucent", "visible": True, "gamma": 1}
    for name in ("name", "metadata", "scale", "translate", *usual):
        now = getattr(layer, name)
        value = (usual | options)[name]
        if name == "metadata" or not np.array_equal(getattr(now, "name", now), value):
            setattr(layer, name, value)
    layer.reset_contrast_limits_range("data")
    layer.reset_contrast_limits("data")


def name_of(path: Path) -> str:
    """Return the name for a file's layers: the file's name, without the ending ".dcm"."""
    return path.name.removesuffix(".dcm")


def look_of(layer: Layer) -> ChannelDisplay:
    """Return an image layer's contrast limits, colormap and gamma, for saving in a project."""
    low, high = np.nan_to_num(layer.contrast_limits).tolist()
    return ChannelDisplay(
        contrast_limits=(low, high), colormap=layer.colormap.name, gamma=layer.gamma
    )


def apply_looks(layers: Sequence[Layer], looks: Sequence[ChannelDisplay]) -> None:
    """Restore each layer's saved contrast limits, colormap and gamma, if there is one per layer."""
    if len(layers) != len(looks):
        return
    for layer, look in zip(layers, looks, strict=True):
        with suppress(KeyError, ValueError):  # The colormap was a plugin's that is not installed.
            layer.gamma = look.gamma
            layer.contrast_limits = look.contrast_limits
            layer.colormap = look.colormap
