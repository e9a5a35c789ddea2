"""Naming the axes of what users pass, and matching strokes, masks and extras to an image."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.image.boxes import Region, whole
from pixelsieve.image.image import Image, from_czyx, to_czyx
from pixelsieve.image.regridding import on_grid

Spacing = tuple[float | None, ...] | None

_USUAL_AXES = {2: "YX", 3: "ZYX"}
_COLOUR_LENGTHS = (3, 4)


def as_array(data: Any) -> Any:
    """An array of any kind as it is, so that a lazy one stays lazy; anything else through numpy."""
    if isinstance(data, str | os.PathLike):
        raise InputError(f"{data} is a path. Open it with read_image or read_labels first.")
    return data if hasattr(data, "shape") and hasattr(data, "dtype") else np.asarray(data)


def as_image(
    data: Any, axes: str | None, spacing: Spacing = None, name: str = "the image"
) -> Image:
    """Wrap an array, or override an `Image`'s axes and spacing. S (RGB or RGBA) becomes C."""
    image = data if isinstance(data, Image) else None
    array, letters = (image.data, axes or image.axes) if image else (as_array(data), axes or "")
    letters = letters.upper()
    if len(letters) == len(array.shape) and ("S" in letters or _is_opaque_rgba(array, letters)):
        letters = letters.replace("S", "C")
        length = array.shape[letters.index("C")]
        colours = slice(length - (length in (2, 4)))
        array = array[tuple(colours if axis == "C" else slice(None) for axis in letters)]
    if image is None:
        return Image(array, letters, spacing, name=name)
    if spacing is None and image.spacing is not None:
        known = tuple(image.pixel_size(axis) for axis in letters if axis in "ZYX")
        spacing = known if all(image.pixel_size(axis) for axis in "YX") else None
    return replace(replace(image, spacing=None).rearranged(array, letters), spacing=spacing)


def _is_opaque_rgba(array: Any, axes: str) -> bool:
    """Of a lazy array, only a corner is looked at."""
    if not (axes.endswith("C") and array.shape[-1] == 4):
        return False
    part = slice(None) if isinstance(array, np.ndarray) else slice(64)
    alpha = np.asarray(array[(*[part] * (len(axes) - 1), 3)])
    opaque = np.iinfo(alpha.dtype).max if alpha.dtype.kind == "u" else alpha.flat[0]
    return bool(opaque in (1, 255, 65535) and (alpha == opaque).all())


def axes_from_strokes(shape: tuple[int, ...], strokes: Any, name: str) -> str:
    """The axes of a bare training array: the one that its strokes lack holds the channels."""
    drawn = tuple(strokes.data.shape if isinstance(strokes, Image) else as_array(strokes).shape)
    places = [i for i in range(len(shape)) if shape[:i] + shape[i + 1 :] == drawn]
    if shape != drawn and not places:
        raise _mismatch("The labels have", drawn, name, shape)
    axes = strokes.label_axes if isinstance(strokes, Image) else _USUAL_AXES.get(len(drawn))
    if axes is None or (shape != drawn and len(places) > 1):
        raise InputError(
            f"The axes of {name} (shape {shape}) are not clear from its labels (shape {drawn}). "
            "Name them with `axes`, in letters of TCZYX."
        )
    return axes if shape == drawn else axes[: places[0]] + "C" + axes[places[0] :]


def axes_from_model(shape: tuple[int, ...], trained: str, is_grey: bool) -> str:
    """The axes of a bare array for a model that was trained on `trained`."""
    surplus = len(shape) - len(trained)
    if surplus == 1 and "C" not in trained and shape[-1] in _COLOUR_LENGTHS:
        return trained + "S"
    absent = "".join(axis for axis in "TZ" if axis not in trained)
    if 0 <= surplus <= len(absent):
        return absent[len(absent) - surplus :] + trained
    optional = [axis for axis in ("CTZ" if is_grey else "TZ") if axis in trained]
    if 0 < -surplus <= len(optional):
        return "".join(axis for axis in trained if axis not in optional[:-surplus])
    raise InputError(
        f"The model was trained on the axes {trained}, which do not fit an image of shape "
        f"{shape}. Give an image with the same channels and dimensions, or name its `axes`."
    )


def matched(data: Any, image: Image, subject: str, repeat: bool = False, pad: bool = True) -> Image:
    """Strokes, a mask or an extra image, checked to have one value for each pixel of `image`.

    An `Image` is placed by its header, and with `pad` it is 0 outside the part that it covers.
    With `repeat`, one plane serves for all planes and time points.
    """
    if isinstance(data, Image):
        data = on_grid(data, image, subject, repeat and data.size("Z") == 1 < image.size("Z"), pad)
    if repeat and image.size("T") * image.size("Z") > 1 and (plane := _plane(data, image)):
        values = from_czyx(plane.read(0, whole(plane.volume)), image.label_axes)
        if plane.no_data:
            gaps = plane.no_data.where(
                Region(0, whole(plane.volume)), to_czyx(values, image.label_axes)
            )
            values = np.where(from_czyx(gaps[None], image.label_axes), 0, values)
        return Image(np.broadcast_to(values, image.label_shape), image.label_axes, name=image.name)
    if isinstance(data, Image):
        if all(data.size(axis) == image.size(axis) for axis in "TZYX") and data.size("C") == 1:
            return data
        data = data.data
    data = as_array(data)
    shape, lean = tuple(data.shape), image.squeezed()
    for candidate in (image, lean):
        if shape == candidate.label_shape:
            return Image(data, candidate.label_axes, name=image.name)
    raise _mismatch(subject, shape, image.name, tuple(image.data.shape))


def _plane(data: Any, image: Image) -> Image | None:
    """The data as an `Image`, if it is one plane of the image's size."""
    if not isinstance(data, Image):
        if len((data := as_array(data)).shape) != 2:
            return None
        data = Image(data, "".join(axis for axis in image.axes if axis in "YX"))
    fits = data.volume == (1, *image.volume[1:]) and data.size("T") * data.size("C") == 1
    return data if fits else None


def _mismatch(
    subject: str, shape: tuple[int, ...], name: str, wanted: tuple[int, ...]
) -> InputError:
    return InputError(
        f"{subject} the shape {shape}, but {name} has the shape {wanted}. "
        "They must be the same, except for the image's channel axis."
    )
