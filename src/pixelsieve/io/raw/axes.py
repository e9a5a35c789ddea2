"""Give each axis of a file one of the letters TCZYX."""

import json

from pixelsieve.errors import InputError

_FEW = 4  # An axis up to this length holds channels as often as planes.
_NARROW = 16  # A last axis up to this length is unlikely to be the image's width.


def axis_letters(names: list[str | None]) -> str:
    """Translate a file's names of axes into the letters TCZYX, or ? for an unknown name.

    >>> axis_letters(["time", "Channel", "angle", "y", "X"])
    'TC?YX'
    """
    known = {"time": "T", "channel": "C", "channels": "C"} | {a.lower(): a for a in "TCZYX"}
    return "".join(known.get(str(name).lower(), "?") for name in names)


def tagged_axes(axistags: str | bytes) -> str:
    """Return the axis letters, such as ``"YXC"``, from the JSON in ilastik's ``axistags``."""
    return axis_letters([axis["key"] for axis in json.loads(axistags)["axes"]])


def resolve_axes(axes: str, shape: tuple[int, ...], name: str) -> str:
    """Turn a reader's axis letters into letters of ``TCZYX``. Refuse if the axes are ambiguous.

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
    """Return whether an array's last axis is so short that it may hold channels."""
    return len(shape) > 2 and shape[-1] <= _NARROW < min(shape[-3:-1])


def _from_shape(shape: tuple[int, ...]) -> str:
    """Guess the axis letters of an array from its shape. Return only ? if that is ambiguous."""
    if len(shape) == 2:
        return "YX"
    if len(shape) == 3 and shape[0] > _FEW:
        if shape[-1] <= _FEW:
            return "YXC"
        if not has_narrow_end(shape):
            return "ZYX"
    return "?" * len(shape)
