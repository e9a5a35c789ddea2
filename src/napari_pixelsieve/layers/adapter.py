"""From napari's layers to `Image`s: their pixels, axes and pixel size."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
from napari.layers import Layer

from napari_pixelsieve import PLUGIN
from pixelsieve.errors import InputError, as_input_error
from pixelsieve.image.image import AXES, MICROMETRES, Image
from pixelsieve.io.paths import FORMATS
from pixelsieve.io.raw_image import RawImage, axis_letters
from pixelsieve.io.reading import open_image
from pixelsieve.io.units import standard_unit

_USUAL_AXES = {2: "YX", 3: "ZYX", 4: "TZYX", 5: "TCZYX"}


@dataclass(frozen=True, eq=False)
class LayerImage:
    """An image as the viewer shows it.

    `layer_axes` names the dimensions of `layer`, which leave out the colours of an RGB image.
    """

    layer: Layer
    image: Image
    layer_axes: str
    is_assumed: bool
    keeps_channel_axis: bool = False

    @property
    def axes(self) -> str:
        """The axes of strokes and results. napari aligns layers from the right, so a channel axis
        that does not come first stays, with length 1."""
        return self.layer_axes if self.keeps_channel_axis else self.layer_axes.lstrip("C")

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of strokes and results."""
        return self.shape_of(self.axes)

    @property
    def summary(self) -> str:
        """The axes and the pixel size, in words."""
        image = self.image
        sizes = " x ".join(f"{size:.3g}" if size else "?" for size in image.spacing or ())
        return (
            image.axes
            + (" (assumed: see Image and options)" if self.is_assumed else "")
            + (f", pixel {sizes} {image.units or ''}" if sizes else ", pixel size unknown")
        )

    def shape_of(self, axes: str) -> tuple[int, ...]:
        """The image's lengths along these axes, with one channel."""
        return tuple(1 if axis == "C" else self.image.size(axis) for axis in axes)

    def axes_for(self, shape: tuple[int, ...]) -> str | None:
        """The axes of an array that lies on the image, or None if its shape does not fit."""
        for axes in (self.axes, self.image.label_axes, self.layer_axes):
            if shape == self.shape_of(axes):
                return axes
        return self.layer_axes if shape == shape_of(self.layer) else None

    def for_array(self, data: Any) -> "LayerImage":
        """The same for a layer of labels that may have kept a leading channel axis."""
        return replace(self, keeps_channel_axis=len(data.shape) > len(self.axes))

    def laid_out(self, labels: Image) -> Any:
        """The array of labels that fit the image, along the axes of strokes."""
        labels = labels.squeezed()
        order = [labels.axes.index(axis) for axis in self.axes if axis in labels.axes]
        return labels.data.transpose(order).reshape(self.shape)

    def beside(self, data: Any, name: str) -> Image:
        """Wrap strokes, a mask or an extra image."""
        if (axes := self.axes_for(tuple(data.shape))) is None:
            raise InputError(
                f"The layer '{name}' has the shape {tuple(data.shape)}, but '{self.layer.name}' "
                f"({self.image.axes}) needs {self.shape}. Choose another, or correct the axes. "
                "For a file of labels, use Import strokes under Project and model."
            )
        return Image(data, axes, name=name)


def pixels(layer: Layer) -> Any:
    """A layer's array at full resolution, unread."""
    return layer.data[0] if layer.multiscale else layer.data


def shape_of(layer: Layer) -> tuple[int, ...]:
    """A layer's shape without the colours of an RGB image."""
    return tuple(map(int, pixels(layer).shape[: layer.ndim]))


def could_label(labels: Layer, image: Layer) -> bool:
    """Whether two layers have the same shape, but perhaps for a channel axis."""
    own, other = ([size for size in shape_of(layer) if size > 1] for layer in (labels, image))
    return own in (other, *(other[:n] + other[n + 1 :] for n in range(len(other))))


def layer_image_of(
    layer: Layer, axes: str | None = None, channels: Sequence[Layer] = ()
) -> LayerImage:
    """A layer among its channels. Given axes win, then the layer's, then its file's."""
    stored = source_of(layer)
    known = axes or _labelled_axes(layer) or (stored and stored_axes(shape_of(layer), stored))
    if not known and layer.ndim > len(AXES) - layer.rgb:
        raise InputError(f"'{layer.name}' has too many axes. Choose a layer with five or fewer.")
    letters = known or _USUAL_AXES[layer.ndim]
    letters = letters.removesuffix("C") if layer.rgb else letters
    image = _image(layer, letters, bool(stored and stored.size("C") == 4))
    spacing, units = _layer_spacing(layer, letters)
    if spacing is None and stored and stored.spacing and stored_axes(shape_of(layer), stored):
        spacing, units = tuple(map(stored.pixel_size, image.spatial_axes)), stored.units
    image = replace(image, spacing=spacing, units=units)
    if channels:
        image = _stacked(
            image,
            [
                image if other is layer else _image(other, letters)
                for other in with_channels(layer, channels)
            ],
        )
    return LayerImage(layer, image, letters, not known and layer.ndim > 2)


def with_channels(layer: Layer, channels: Sequence[Layer]) -> list[Layer]:
    """All the layers of an image, in order. Its own comes first unless it is among the channels."""
    return list(channels) if layer in channels else [layer, *channels]


def _image(layer: Layer, axes: str, has_four_channels: bool = False) -> Image:
    """napari shows any last axis of length 4 as RGBA, also where the file says otherwise."""
    data = pixels(layer)
    if layer.rgb and data.shape[-1] == 4 and not has_four_channels:
        data = (data if isinstance(data, np.ndarray) else da.asarray(data))[..., :3]
    if "C" not in axes and not layer.rgb and (palette := palette_of(layer)) is not None:
        data = RawImage(data, axes, palette=palette).shown().data
    return Image(data, axes + "C" if len(data.shape) > layer.ndim else axes, name=f"'{layer.name}'")


def _labelled_axes(layer: Layer) -> str | None:
    letters = axis_letters(list(layer.axis_labels))
    return letters if "?" not in letters and len(set(letters)) == len(letters) else None


def _layer_spacing(layer: Layer, axes: str) -> tuple[tuple[float | None, ...] | None, str | None]:
    units = (standard_unit(str(unit)) or "" for unit in layer.units)
    sides = zip(axes, np.abs(layer.scale), units, strict=True)
    sides_by_axis = {axis: (size, unit) for axis, size, unit in sides if axis in "ZYX"}
    lengths = {
        axis: size * MICROMETRES[unit]
        for axis, (size, unit) in sides_by_axis.items()
        if unit in MICROMETRES
    }
    if {"Y", "X"} <= set(lengths):
        unit = sides_by_axis["X"][1]
        known = {axis: length / MICROMETRES[unit] for axis, length in lengths.items()}
        return tuple(map(known.get, sides_by_axis)), unit
    sizes = tuple(size for size, _ in sides_by_axis.values())
    return None if set(sizes) == {1} else sizes, None


def _stacked(first: Image, images: list[Image]) -> Image:
    for other in images:
        if other.label_shape != first.label_shape:
            raise InputError(
                f"The channel {other.name} has the shape {other.label_shape}, but {first.name} has "
                f"{first.label_shape}. Choose layers of one shape."
            )
    return replace(first, data=_Channels(images), axes="C" + first.label_axes)


class _Channels:
    """Images as the channels of one. It is read by slices, and copies no more than those."""

    def __init__(self, images: list[Image]) -> None:
        self._images = images
        self.shape = (sum(image.size("C") for image in images), *images[0].label_shape)
        self.dtype = np.result_type(*(image.data.dtype for image in images))

    def __getitem__(self, index: tuple[slice, ...]) -> np.ndarray:
        cuts = dict(zip(self._images[0].label_axes, index[1:], strict=True))
        parts = []
        for image in self._images:
            part = np.asarray(image.data[tuple(cuts.get(axis, slice(None)) for axis in image.axes)])
            has_channels = "C" in image.axes
            parts.append(
                np.moveaxis(part, image.axes.index("C"), 0) if has_channels else part[None]
            )
        return np.concatenate(parts)[index[0]]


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
