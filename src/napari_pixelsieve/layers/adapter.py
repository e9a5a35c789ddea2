"""From napari's layers to `Image`s: their pixels, axes and pixel size.

If a layer was read from a file, that file adds what the layer lacks, such as the names of its
channels. In the code, `stored` is the file's `Image`.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Labels, Layer

from napari_pixelsieve.layers import geometry
from napari_pixelsieve.layers.basics import path_of, pixels, plugin_metadata, role_of, shape_of
from pixelsieve.errors import InputError
from pixelsieve.image import AXES, Image, Span, grown, on_grid
from pixelsieve.io import as_dask, axis_letters, open_image, read_image, split_inner
from pixelsieve.project import stored_axes

_COMPARED_REACH = 64  # Two readings of a file are compared so many pixels around the centre.


@dataclass(frozen=True, eq=False)
class LayerImage:
    """An `Image`, together with the napari layer that shows it.

    `layer_axes` has a letter for each dimension of `layer`, so none for the colours of an RGB
    image. `is_assumed` is true if those letters were guessed from the number of dimensions. With
    `keeps_channel_axis`, labels have a leading channel axis too.
    """

    layer: Layer
    image: Image
    layer_axes: str
    is_assumed: bool
    keeps_channel_axis: bool = False

    @property
    def axes(self) -> str:
        """The axis letters of the image's strokes and results, such as "ZYX".

        A leading channel axis is left out. napari aligns layers from the right, so a channel axis
        in any other position stays, with length 1.
        """
        return self.layer_axes if self.keeps_channel_axis else self.layer_axes.lstrip("C")

    @property
    def shape(self) -> tuple[int, ...]:
        """The array shape of the image's strokes and results."""
        return self.shape_of(self.axes)

    @property
    def summary(self) -> str:
        """A line such as "ZYX, 2 channels, pixel 2 x 0.5 x 0.5 µm", for the Segment widget."""
        image = self.image
        text = image.axes
        if self.is_assumed:
            text += " (assumed)"
        if image.size("C") > 1:
            text += f", {image.size('C')} channels"
        if not image.spacing:
            return f"{text}, pixel size unknown"
        sizes = " x ".join(_three_digits(size) if size else "?" for size in image.spacing)
        return f"{text}, pixel {sizes} {image.units or ''}"

    def shape_of(self, axes: str) -> tuple[int, ...]:
        """Return the image's size along each of these axes, but 1 for the channel axis."""
        return tuple(1 if axis == "C" else self.image.size(axis) for axis in axes)

    def axes_for(self, shape: tuple[int, ...]) -> str | None:
        """Return the axis letters of a mask or labels of this shape, or None if it does not fit."""
        for axes in (self.axes, self.image.label_axes, self.layer_axes):
            if shape == self.shape_of(axes):
                return axes
        return self.layer_axes if shape == shape_of(self.layer) else None

    def for_array(self, data: Any) -> "LayerImage":
        """Return a copy whose `axes` suit an array of labels.

        The array may be a single plane, or may have a leading channel axis.
        """
        if len(data.shape) == 2:
            return replace(self, layer_axes=self.layer_axes[-2:])
        return replace(self, keeps_channel_axis=len(data.shape) > len(self.axes))

    def laid_out(self, labels: Image) -> Any:
        """Return this image's labels as an array in the axis order and shape that napari needs."""
        labels = labels.squeezed()
        order = [labels.axes.index(axis) for axis in self.axes if axis in labels.axes]
        return labels.data.transpose(order).reshape(self.shape)

    def beside(self, data: Any, name: str) -> Image:
        """Wrap the array of a mask or a similar layer as an `Image` with this image's axes.

        An array of the wrong shape raises an `InputError`, which gives the layer's `name`.
        """
        axes = self.axes_for(tuple(data.shape))
        if axes is None:
            raise InputError(
                f"The layer '{name}' has the shape {tuple(data.shape)}, but '{self.layer.name}' "
                f"({self.image.axes}) needs {self.shape}. Choose another, or correct the axes. "
                "For a file of labels, use Import strokes under Project and model."
            )
        return Image(data, axes, name=name)


def pixels_on(layer: Layer, image: Image) -> Any:
    """Return a layer's array, flipped and transposed to the orientation of an image's file.

    The layer is a mask, true labels or an extra image. A layer without a file is returned as it is.
    """
    stored = None if role_of(layer) else _file_behind(layer)
    if stored is None or stored.label_shape != shape_of(layer) or stored.size("C") > 1:
        return pixels(layer)
    in_layer = stored.like(pixels(layer))
    is_plane = in_layer.size("Z") == 1 < image.size("Z")
    placed = on_grid(
        in_layer, image, f"The layer '{layer.name}' has", is_plane, isinstance(layer, Labels)
    )
    if placed is in_layer:
        return pixels(layer)
    order = [placed.axes.index(axis) for axis in image.label_axes if axis in placed.axes]
    return placed.data.transpose(order)


def _has_other_grid(labels: Layer, image: Layer) -> bool:
    """Tell whether the files of two layers store their voxels in different orientations."""
    stored = _file_behind(image)
    try:
        return stored is not None and pixels_on(labels, stored) is not pixels(labels)
    except InputError:
        return True


def could_label(labels: Layer, image: Layer) -> bool:
    """Tell whether a Labels layer has an image layer's pixel grid, apart from a channel axis."""
    label_sizes = [size for size in shape_of(labels) if size > 1]
    image_sizes = [size for size in shape_of(image) if size > 1]
    without_one_axis = [image_sizes[:n] + image_sizes[n + 1 :] for n in range(len(image_sizes))]
    fits = label_sizes == image_sizes or label_sizes in without_one_axis
    return fits and not _has_other_grid(labels, image)


def layer_image_of(
    layer: Layer, axes: str | None = None, channels: Sequence[Layer] = ()
) -> LayerImage:
    """Convert an image layer, and any layers of its other channels, to an `Image` with axes.

    The axes are `axes` if given, or else the layer's axis labels, or else those of its file.
    Without any of these, they are guessed.
    """
    stored = _file_behind(layer)
    in_file = stored and stored_axes(shape_of(layer), stored)
    known = axes or _labelled_axes(layer) or in_file
    most_axes = len(AXES) - 1 if layer.rgb else len(AXES)
    if not known and layer.ndim > most_axes:
        raise InputError(f"'{layer.name}' has too many axes. Choose a layer with five or fewer.")
    letters = known or geometry.usual_axes(layer)
    letters = letters.removesuffix("C") if layer.rgb else letters
    layers = with_channels(layer, channels)
    images = [_image(channel, letters) for channel in layers]
    image = _stacked(images[layers.index(layer)], images) if len(layers) > 1 else images[0]
    if stored and in_file:
        image = _with_file_metadata(image, stored, layers)
    image = geometry.as_placed(image, layer, letters)
    return LayerImage(layer, image, letters, not known and layer.ndim > 2)


def with_channels(layer: Layer, channels: Sequence[Layer]) -> list[Layer]:
    """List an image's layers in channel order. `layer` is first, unless `channels` holds it."""
    return list(channels) if layer in channels else [layer, *channels]


def _file_behind(layer: Layer) -> Image | None:
    """Open the file that a layer was read from, lazily. Return None if that is not possible."""
    if path := path_of(layer):
        with suppress(InputError, OSError):  # Perhaps only another plugin can read the file.
            axes = plugin_metadata(layer).get("file_axes")
            return _opened(path, axes, split_inner(Path(path))[0].stat().st_mtime)
    return None


@lru_cache(maxsize=4)
def _opened(path: str, axes: str | None, modified: float) -> Image:
    """Open an image file, with a cache. `modified` is its time stamp, and only a cache key."""
    return open_image(path, axes)


def _pixels_as_read(layer: Layer) -> Any:
    """Return a layer's array, with the values that a batch would read from the layer's file.

    napari's own reader leaves MONOCHROME1 uninverted, cuts 16-bit colour to 8 bits, and ignores
    palettes and calibrations. It also shows any last axis of length 4 as RGBA.
    """
    data = pixels(layer)
    stored = _file_behind(layer)
    if layer.rgb and data.shape[-1] == 4 and not (stored and stored.size("C") == 4):
        data = (data if isinstance(data, np.ndarray) else as_dask(data))[..., :3]
    if not (stored and layer.source.reader_plugin == "napari" and isinstance(data, np.ndarray)):
        return data
    axes = stored_axes(shape_of(layer), stored)
    if axes is None:
        return data
    in_layer = Image(data, axes + "C" if layer.rgb else axes)
    if _agree(in_layer, stored) or _is_changed(layer):
        return data
    read = read_image(layer.source.path)
    colours = (read.size("C"),) if "C" in read.axes and "C" not in axes else ()
    return read.data.reshape(shape_of(layer) + colours)


def _agree(one: Image, other: Image) -> bool:
    """Tell whether two readings of a file have the same type, and equal values at the centre."""
    middle = tuple(Span(size // 2, size // 2 + 1) for size in one.volume)
    first, second = (
        image.read(0, grown(middle, (0, _COMPARED_REACH, _COMPARED_REACH), one.volume))
        for image in (one, other)
    )
    return first.dtype.name == second.dtype.name and np.array_equal(first, second, equal_nan=True)


def _is_changed(layer: Layer) -> bool:
    """Tell whether the user has changed the values of a layer that napari's reader made."""
    from napari_builtins.io import magic_imread

    return not np.array_equal(magic_imread(layer.source.path), layer.data, equal_nan=True)


def _three_digits(size: float) -> str:
    return np.format_float_positional(size, 3, fractional=False, trim="-")


def _image(layer: Layer, axes: str) -> Image:
    data = _pixels_as_read(layer)
    return Image(data, axes + "C" if len(data.shape) > layer.ndim else axes, name=f"'{layer.name}'")


def _with_file_metadata(image: Image, stored: Image, layers: Sequence[Layer]) -> Image:
    """Copy a file's pixel size, origin, channel names and no-data areas to a layer's image.

    This also works if the user has swapped the axes Z and T.
    """
    names = stored.channel_names
    no_data = stored.no_data
    if len(layers) > 1 or image.size("C") != stored.size("C"):
        numbers = [plugin_metadata(layer).get("channel", -1) for layer in layers]
        is_one_file = all(path_of(layer) == path_of(layers[0]) for layer in layers)
        is_numbered = is_one_file and set(numbers) <= set(range(stored.size("C")))
        is_named = names and is_numbered and len(numbers) == image.size("C")
        names = tuple(names[number] for number in numbers) if names and is_named else None
    if no_data and (image.size("T"), image.size("Z")) != (stored.size("T"), stored.size("Z")):
        no_data = replace(no_data, boxes=no_data.boxes[:, [1, 0, 2, 3]])  # swaps T and Z
    return replace(
        image,
        spacing=stored.spacing and tuple(map(stored.pixel_size, image.spatial_axes)),
        units=stored.units,
        origin=stored.origin and tuple(map(stored.start, image.spatial_axes)),
        placement=stored.placement,
        value_unit=stored.value_unit,
        time_step=stored.time_step,
        channel_names=names,
        no_data=no_data,
    )


def _labelled_axes(layer: Layer) -> str | None:
    """Return letters such as "ZYX" for a layer's axis labels, or None if unknown or repeated."""
    letters = axis_letters(list(layer.axis_labels))
    return letters if "?" not in letters and len(set(letters)) == len(letters) else None


def _stacked(first: Image, images: list[Image]) -> Image:
    """Join images of one shape as the channels of one image, which has the metadata of `first`."""
    for other in images:
        if other.label_shape != first.label_shape:
            raise InputError(
                f"The channel {other.name} has the shape {other.label_shape}, but {first.name} has "
                f"{first.label_shape}. Choose layers of one shape."
            )
    return replace(first, data=_StackedChannels(images), axes="C" + first.label_axes)


class _StackedChannels:
    """A lazy array that joins several images along a first, channel axis. It takes only slices."""

    def __init__(self, images: list[Image]) -> None:
        self._images = images
        self.shape = (sum(image.size("C") for image in images), *images[0].label_shape)
        self.ndim = len(self.shape)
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
