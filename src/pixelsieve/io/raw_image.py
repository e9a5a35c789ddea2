"""What a format's reader finds in a file, before it is interpreted."""

import json
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.io.lazy_arrays import leading, looked_up
from pixelsieve.io.units import Length

CREATOR = "pixelsieve"
"""The mark on the files that this package writes."""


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
    """

    data: Any
    axes: str
    sizes: dict[str, Length] = field(default_factory=dict)
    calibrated: bool = False
    palette: np.ndarray | None = None
    alpha: bool = False

    def cut(self, counts: dict[int, int | None]) -> "RawImage":
        """Keep so many entries of the axes at these positions. None drops the axis."""
        if not counts:
            return self
        kept = tuple(counts.get(place, size) for place, size in enumerate(self.data.shape))
        axes = "".join(axis for axis, count in zip(self.axes, kept, strict=True) if count)
        return replace(self, data=leading(self.data, kept), axes=axes)

    def squeezed(self) -> "RawImage":
        """Drop the axes of length 1, other than Y and X."""
        shape = self.data.shape
        single = [i for i, axis in enumerate(self.axes) if shape[i] == 1 and axis not in "YX"]
        return self.cut(dict.fromkeys(single[: len(shape) - 2]))

    def opaque(self) -> "RawImage":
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
