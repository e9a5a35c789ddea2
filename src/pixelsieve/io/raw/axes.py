"""Give each axis of a file one of the letters TCZYX."""

import json

from pixelsieve.errors import InputError

FEW = 4  # So short an axis holds channels as often as planes.


NARROW = 16  # So short a last axis is unlikely to be the image's width.


def axis_letters(names: list[str | None]) -> str:
    """Translate the names that a file gives to its axes.

    >>> axis_letters(["time", "Channel", "angle", "y", "X"])
    'TC?YX'
    """
    known = {"time": "T", "channel": "C", "channels": "C"} | {a.lower(): a for a in "TCZYX"}
    return "".join(known.get(str(name).lower(), "?") for name in names)


def tagged_axes(axistags: str | bytes) -> str:
    """The axes in the JSON that ilastik stores as ``axistags``."""
    return axis_letters([axis["key"] for axis in json.loads(axistags)["axes"]])


def resolve_axes(axes: str, shape: tuple[int, ...], name: str) -> str:
    """Name every axis with one of ``TCZYX``, or refuse if there is more than one sensible way.

    >>> resolve_axes("IYXS", (3, 40, 50, 3), "a.tif"), resolve_axes("???", (40, 50, 3), "a.h5")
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
    if len(shape) == 3 and shape[0] > FEW and (shape[-1] <= FEW or not has_narrow_end(shape)):
        return "YXC" if shape[-1] <= FEW else "ZYX"
    return "?" * len(shape)
