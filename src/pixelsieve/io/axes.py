"""Name the axes of what a file holds: as the user says, as the file says, or not at all."""

from dataclasses import replace

from pixelsieve.errors import InputError
from pixelsieve.image.image import Image
from pixelsieve.io.raw_image import RawImage

FEW = 4  # So short an axis holds channels as often as planes.
NARROW = 16  # So short a last axis is unlikely to be the image's width.


def renamed(stored: RawImage, axes: str, name: str) -> RawImage:
    """Put the user's axes in place of the file's. Pixel sizes stay with their axis."""
    Image(stored.data, axes, name=name)  # refuses axes that are not valid or do not fit
    pairs = list(zip(stored.axes, axes, strict=True))
    moved = {new: stored.sizes[old] for old, new in pairs if old in stored.sizes}
    named = "".join("S" if (old, new) == ("S", "C") else new for old, new in pairs)
    return replace(stored, axes=named, sizes=stored.sizes | moved)


def settled(axes: str, shape: tuple[int, ...], name: str) -> str:
    """Name every axis with one of ``TCZYX``, or refuse if there is more than one sensible way.

    >>> settled("IYXS", (3, 40, 50, 3), "a.tif"), settled("???", (40, 50, 3), "a.h5")
    ('ZYXC', 'YXC')
    """
    if len(shape) < 2:
        raise InputError(f"{name} has the shape {shape}. Give an image with two or more axes.")
    named = _from_shape(shape) if set(axes) == {"?"} else axes.replace("S", "C").replace("I", "Z")
    if "?" in named or len(set(named)) < len(named):
        examples = {3: "'ZYX', 'TYX', 'CYX' or 'YXC'", 4: "'ZCYX', 'CZYX', 'TZYX' or 'TYXC'"}
        raise InputError(
            f"{name} has the shape {shape} and does not say what each axis is. "
            f"Give its axes, such as {examples.get(len(shape), repr('TCZYX'))}."
        )
    return named


def has_narrow_end(shape: tuple[int, ...]) -> bool:
    """Whether the last axis of an array is short enough to be channels."""
    return len(shape) > 2 and shape[-1] <= NARROW < min(shape[-3:-1])


def _from_shape(shape: tuple[int, ...]) -> str:
    if len(shape) == 2:
        return "YX"
    if len(shape) == 3 and shape[0] > FEW:
        if shape[-1] <= FEW:
            return "YXC"
        if not has_narrow_end(shape):
            return "ZYX"
    return "?" * len(shape)
