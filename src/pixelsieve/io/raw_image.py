"""What a format's reader finds in a file, and how its axes get their names."""

import json
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.image.image import Image, has_equal_channels
from pixelsieve.io.lazy_arrays import cropped, looked_up
from pixelsieve.io.units import Length

CREATOR = "pixelsieve"
"""The mark on the files that this package writes."""

FEW = 4  # So short an axis holds channels as often as planes.
NARROW = 16  # So short a last axis is unlikely to be the image's width.


@dataclass(frozen=True, eq=False)
class RawImage:
    """Pixels as a file holds them.

    Parameters
    ----------
    data
        A numpy array, or a `Source` or a dask array that is still to be read.
    axes
        Per axis, one of ``TCZYX``, or S for colour samples, I for pages and ? for anything else.
    sizes
        The pixel size that the file states for each of Z, Y and X.
    calibrated
        Whether the sizes are meant even if all of them are 1.
    palette
        The RGB colour of each value, if the values are indices into a palette.
    alpha
        Whether the last sample is opacity.
    colours
        The RGB colour of each id if the file is read as labels, or None if it gives none.
    """

    data: Any
    axes: str
    sizes: dict[str, Length] = field(default_factory=dict)
    calibrated: bool = False
    palette: np.ndarray | None = None
    alpha: bool = False
    colours: dict[int, Any] | None = None

    def cut(self, counts: dict[int, int | None]) -> "RawImage":
        """Keep the first `counts[i]` entries of axis i. None drops the axis."""
        if not counts:
            return self
        kept = tuple(counts.get(place, size) for place, size in enumerate(self.data.shape))
        axes = "".join(axis for axis, count in zip(self.axes, kept, strict=True) if count)
        return replace(self, data=cropped(self.data, kept), axes=axes)

    def squeezed(self) -> "RawImage":
        """Drop the axes of length 1, other than Y and X."""
        shape = self.data.shape
        single = [i for i, axis in enumerate(self.axes) if shape[i] == 1 and axis not in "YX"]
        return self.cut(dict.fromkeys(single[: len(shape) - 2]))

    def without_alpha(self) -> "RawImage":
        """Drop alpha."""
        if not self.alpha or "S" not in self.axes:
            return self
        place = self.axes.index("S")
        colours = self.data.shape[place] - 1
        return replace(self.cut({place: colours if colours > 1 else None}), alpha=False)

    def shown(self) -> "RawImage":
        """Replace indices by their colours, or by their grey values if the palette is grey."""
        if self.palette is None:
            return self
        if (self.palette == self.palette[:, :1]).all():
            return replace(self, data=looked_up(self.data, self.palette[:, 0]), palette=None)
        data = looked_up(self.data, self.palette)
        return replace(self, data=data, axes=self.axes + "S", palette=None)

    def as_grey(self) -> "RawImage":
        """Drop the colour axis of grey pixels in memory that were stored as RGB."""
        place, data = self.axes.find("S"), self.data
        if place >= 0 and isinstance(data, np.ndarray) and has_equal_channels(data, place):
            return replace(self, data=data.take(0, place), axes=self.axes.replace("S", "", 1))
        return self

    def with_axes(self, axes: str, name: str) -> "RawImage":
        """Put the user's axes in place of the file's. Pixel sizes stay with their axis."""
        Image(self.data, axes, name=name)  # refuses axes that are not valid or do not fit
        pairs = list(zip(self.axes, axes, strict=True))
        moved = {new: self.sizes[old] for old, new in pairs if old in self.sizes}
        named = "".join("S" if (old, new) == ("S", "C") else new for old, new in pairs)
        return replace(self, axes=named, sizes=self.sizes | moved)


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


def chosen_index(name: str, inner: str, count: int, alike: int) -> int:
    """Which of a file's `count` images is meant, when `alike` of them could be the main one."""
    if not inner and alike == 1:
        return 0
    if inner.isdecimal() and int(inner) < count:
        return int(inner)
    raise InputError(
        f"There are {count} images in {name}. "
        f"Choose one by its number, from {name}/0 to {name}/{count - 1}."
    )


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
