"""Name the axes of the arrays that users pass, and fit strokes, masks and extras to an image.

A *bare* array is one that is not an `Image`, and so has no names for its axes.
"""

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
_COLOUR_LENGTHS = (3, 4)  # RGB and RGBA
_LENGTHS_WITH_ALPHA = (2, 4)
_CORNER = 64  # the side of the corner in which a lazy array's alpha is checked


def as_array(data: Any) -> Any:
    """Convert `data` to a numpy array, unless it is an array already. A lazy array stays lazy."""
    if isinstance(data, str | os.PathLike):
        raise InputError(f"{data} is a path. Open it with read_image or read_labels first.")
    return data if hasattr(data, "shape") and hasattr(data, "dtype") else np.asarray(data)


def as_image(
    data: Any, axes: str | None, spacing: Spacing = None, name: str = "the image"
) -> Image:
    """Make an `Image` of an array, or give an `Image` other axes and another spacing.

    The axis S (the samples of RGB or RGBA) becomes C, and its alpha is dropped.
    """
    if not isinstance(data, Image):
        array, letters = _without_alpha(as_array(data), (axes or "").upper())
        return Image(array, letters, spacing, name=name)
    array, letters = _without_alpha(data.data, (axes or data.axes).upper())
    if spacing is None and all(data.pixel_size(axis) for axis in "YX"):
        spacing = tuple(data.pixel_size(axis) for axis in letters if axis in "ZYX")
    return replace(replace(data, spacing=None).rearranged(array, letters), spacing=spacing)


def _without_alpha(array: Any, axes: str) -> tuple[Any, str]:
    """Return a colour array without its alpha, and its axes with C in place of S."""
    if len(axes) != len(array.shape) or not ("S" in axes or _is_opaque_rgba(array, axes)):
        return array, axes
    axes = axes.replace("S", "C")
    count = array.shape[axes.index("C")]
    if count in _LENGTHS_WITH_ALPHA:
        count -= 1
    return array[tuple(slice(count if axis == "C" else None) for axis in axes)], axes


def _is_opaque_rgba(array: Any, axes: str) -> bool:
    """Return whether the last axis has four channels, of which the last is fully opaque alpha."""
    if not (axes.endswith("C") and array.shape[-1] == 4):
        return False
    part = slice(None) if isinstance(array, np.ndarray) else slice(_CORNER)
    alpha = np.asarray(array[(*[part] * (len(axes) - 1), 3)])
    opaque = np.iinfo(alpha.dtype).max if alpha.dtype.kind == "u" else alpha.flat[0]
    return bool(opaque in (1, 255, 65535) and (alpha == opaque).all())


def axes_from_strokes(shape: tuple[int, ...], strokes: Any, name: str) -> str:
    """Return the axis letters, such as ``"YXC"``, of an image of this shape, given its strokes.

    If the image has one axis more than the strokes, that axis holds the channels.
    """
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
    """Return the axis letters of an array of this shape, for a model trained on the axes `trained`.

    Surplus axes are taken as colour, or as Z and T. If the array has too few axes, T and Z are
    dropped from `trained`, and before them C if the model `is_grey`.
    """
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
    """Check that strokes, a mask or an extra image have one value for each pixel of `image`.

    The result is an `Image`, whatever `data` was.

    Parameters
    ----------
    data
        An array, or an `Image`, which is flipped and moved onto `image` as its header says.
    image
        The image that `data` belongs to.
    subject
        The start of the message if `data` does not fit, such as ``"The mask has"``.
    repeat
        Use a single plane for all planes and time points.
    pad
        Fill in 0 around an `Image` that covers only a part of `image`.
    """
    if isinstance(data, Image):
        any_plane = repeat and data.size("Z") == 1 < image.size("Z")
        data = on_grid(data, image, subject, any_plane, pad)
    if repeat and image.size("T") * image.size("Z") > 1:
        plane = _as_plane(data, image)
        if plane is not None:
            return _repeated(plane, image)
    if isinstance(data, Image):
        if all(data.size(axis) == image.size(axis) for axis in "TZYX") and data.size("C") == 1:
            return data
        data = data.data
    data = as_array(data)
    shape = tuple(data.shape)
    for candidate in (image, image.squeezed()):
        if shape == candidate.label_shape:
            return Image(data, candidate.label_axes, name=image.name)
    raise _mismatch(subject, shape, image.name, tuple(image.data.shape))


def _as_plane(data: Any, image: Image) -> Image | None:
    """Return `data` as an `Image` if it is one plane as high and wide as `image`, or else None."""
    if not isinstance(data, Image):
        array = as_array(data)
        if len(array.shape) != 2:
            return None
        data = Image(array, "".join(axis for axis in image.axes if axis in "YX"))
    fits = data.volume == (1, *image.volume[1:]) and data.size("T") * data.size("C") == 1
    return data if fits else None


def _repeated(plane: Image, image: Image) -> Image:
    """Repeat one plane for each plane and time point of `image`. No-data pixels become 0."""
    axes = image.label_axes
    values = from_czyx(plane.read(0, whole(plane.volume)), axes)
    if plane.no_data:
        is_no_data = plane.no_data.where(Region(0, whole(plane.volume)), to_czyx(values, axes))
        values = np.where(from_czyx(is_no_data[None], axes), 0, values)
    return Image(np.broadcast_to(values, image.label_shape), axes, name=image.name)


def _mismatch(
    subject: str, shape: tuple[int, ...], name: str, wanted: tuple[int, ...]
) -> InputError:
    return InputError(
        f"{subject} the shape {shape}, but {name} has the shape {wanted}. "
        "They must be the same, except for the image's channel axis."
    )
