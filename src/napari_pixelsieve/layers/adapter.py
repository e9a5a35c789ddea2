"""From napari's layers to `Image`s: their pixels, axes and pixel size."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from napari.layers import Labels, Layer

from napari_pixelsieve.layers import geometry
from napari_pixelsieve.layers.basics import path_of, pixels, plugin_metadata, role_of, shape_of
from napari_pixelsieve.layers.provenance import file_behind, pixels_as_read
from pixelsieve.errors import InputError
from pixelsieve.image import AXES, Image, on_grid
from pixelsieve.io import axis_letters
from pixelsieve.project import stored_axes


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
        sizes = " x ".join(_three_digits(size) if size else "?" for size in image.spacing or ())
        return (
            image.axes
            + (" (assumed)" if self.is_assumed else "")
            + (f", {count} channels" if (count := image.size("C")) > 1 else "")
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
        """The same for labels that may have kept a leading channel axis, or are one plane."""
        if len(data.shape) == 2:
            return replace(self, layer_axes=self.layer_axes[-2:])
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


def pixels_on(layer: Layer, image: Image) -> Any:
    """Return the pixels of a mask, a truth or an extra image, placed as its file's header says."""
    stored = None if role_of(layer) else file_behind(layer)
    if stored is None or stored.label_shape != shape_of(layer) or stored.size("C") > 1:
        return pixels(layer)
    own = stored.like(pixels(layer))
    is_plane = own.size("Z") == 1 < image.size("Z")
    placed = on_grid(
        own, image, f"The layer '{layer.name}' has", is_plane, isinstance(layer, Labels)
    )
    if placed is own:
        return pixels(layer)
    order = [placed.axes.index(axis) for axis in image.label_axes if axis in placed.axes]
    return placed.data.transpose(order)


def _has_other_grid(labels: Layer, image: Layer) -> bool:
    stored = file_behind(image)
    try:
        return stored is not None and pixels_on(labels, stored) is not pixels(labels)
    except InputError:
        return True


def could_label(labels: Layer, image: Layer) -> bool:
    """Whether two layers have the same voxels, but perhaps for a channel axis."""
    own, other = ([size for size in shape_of(layer) if size > 1] for layer in (labels, image))
    fitting = (other, *(other[:n] + other[n + 1 :] for n in range(len(other))))
    return own in fitting and not _has_other_grid(labels, image)


def layer_image_of(
    layer: Layer, axes: str | None = None, channels: Sequence[Layer] = ()
) -> LayerImage:
    """A layer among its channels. Given axes win, then the layer's, then its file's."""
    stored = file_behind(layer)
    in_file = stored and stored_axes(shape_of(layer), stored)
    known = axes or _labelled_axes(layer) or in_file
    if not known and layer.ndim > len(AXES) - layer.rgb:
        raise InputError(f"'{layer.name}' has too many axes. Choose a layer with five or fewer.")
    letters = known or geometry.usual_axes(layer)
    letters = letters.removesuffix("C") if layer.rgb else letters
    layers = with_channels(layer, channels)
    images = [_image(one, letters) for one in layers]
    image = _stacked(images[layers.index(layer)], images) if len(layers) > 1 else images[0]
    if stored and in_file:
        image = _described(image, stored, layers)
    image = geometry.as_placed(image, layer, letters)
    return LayerImage(layer, image, letters, not known and layer.ndim > 2)


def with_channels(layer: Layer, channels: Sequence[Layer]) -> list[Layer]:
    """All the layers of an image, in order. Its own comes first unless it is among the channels."""
    return list(channels) if layer in channels else [layer, *channels]


def _three_digits(size: float) -> str:
    return np.format_float_positional(size, 3, fractional=False, trim="-")


def _image(layer: Layer, axes: str) -> Image:
    data = pixels_as_read(layer)
    return Image(data, axes + "C" if len(data.shape) > layer.ndim else axes, name=f"'{layer.name}'")


def _described(image: Image, stored: Image, layers: Sequence[Layer]) -> Image:
    """An image with all that its file says of it, also if the user has swapped Z and T."""
    names, no_data = stored.channel_names, stored.no_data
    if len(layers) > 1 or image.size("C") != stored.size("C"):
        numbers = [plugin_metadata(layer).get("channel", -1) for layer in layers]
        is_own = all(path_of(layer) == path_of(layers[0]) for layer in layers)
        is_numbered = is_own and set(numbers) <= set(range(stored.size("C")))
        is_named = names and is_numbered and len(numbers) == image.size("C")
        names = tuple(names[number] for number in numbers) if names and is_named else None
    if no_data and (image.size("T"), image.size("Z")) != (stored.size("T"), stored.size("Z")):
        no_data = replace(no_data, boxes=no_data.boxes[:, [1, 0, 2, 3]])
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
    letters = axis_letters(list(layer.axis_labels))
    return letters if "?" not in letters and len(set(letters)) == len(letters) else None


def _stacked(first: Image, images: list[Image]) -> Image:
    for other in images:
        if other.label_shape != first.label_shape:
            raise InputError(
                f"The channel {other.name} has the shape {other.label_shape}, but {first.name} has "
                f"{first.label_shape}. Choose layers of one shape."
            )
    return replace(first, data=_StackedChannels(images), axes="C" + first.label_axes)


class _StackedChannels:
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
