"""`RawImage`: the pixels and the metadata that a format's reader finds in a file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.image.image import Image, has_equal_channels
from pixelsieve.image.placement import Placement
from pixelsieve.io.lazy.rearranged import cropped, folded, looked_up
from pixelsieve.io.raw.units import Length, shifted


@dataclass(frozen=True, eq=False)
class RawImage:
    """The pixels and the metadata of an image as its file holds them, before it becomes an `Image`.

    Parameters
    ----------
    data
        A numpy array, or a `Source` or a dask array that is still to be read.
    axes
        Per axis, one of ``TCZYX``, or S for colour samples, I for pages and ? for anything else.
    sizes
        The pixel size that the file states for each of Z, Y and X, and the step of T.
    calibrated
        Whether the sizes are real even if all of them are 1, which is otherwise only a default.
    palette
        The RGB colour of each value, if the values are indices into a palette.
    alpha
        Whether the last sample is opacity.
    colours
        The RGB colour of each id if the file is read as labels, or None if it gives none.
    class_names
        The name of each id if the file is read as labels.
    by_colour
        Whether the file is a colour mask, whose ids were made from its colours.
    transparent
        The values or indices that are transparent.
    value_table
        The measured value for each stored value, if the file has an intensity calibration.
    value_unit
        The unit of the values as the file spells it. It may be no real unit, such as "a.u.".
    lossy
        Whether the compression has changed the values.
    channel_names
        As the file has them. They may be default names, such as "Channel 1".
    origin
        The position of the first pixel's centre along each axis for which the file states it.
    placement
        As in `Image`. Its `volume` may be left out.
    padding
        The least and the greatest value that stands for no-data.
    missing
        The boxes that hold no data, as an (n, ndim, 2) array of starts and stops.
    linked
        Other files that the pixels or their geometry come from.
    was_colour
        Whether the file stores this grey image as RGB.
    n_levels
        The number of levels in the file's pyramid.
    """

    data: Any
    axes: str
    sizes: dict[str, Length] = field(default_factory=dict)
    calibrated: bool = False
    palette: np.ndarray | None = None
    alpha: bool = False
    colours: dict[int, Any] | None = None
    class_names: dict[int, str] = field(default_factory=dict)
    by_colour: bool = False
    transparent: tuple[int, ...] = ()
    value_table: np.ndarray | None = None
    value_unit: str | None = None
    lossy: bool = False
    channel_names: Sequence[Any] = ()
    origin: dict[str, Length] = field(default_factory=dict)
    placement: Placement = field(default_factory=Placement)
    padding: tuple[float, float] | None = None
    missing: np.ndarray | None = None
    linked: tuple[Path, ...] = ()
    was_colour: bool = False
    n_levels: int = 1

    def with_no_data(self, spans: Mapping[str, Any]) -> "RawImage":
        """Return a copy in which more rectangular areas (boxes) are marked as no-data.

        `spans` has, for some axis letters, one start and stop, or an (n, 2) array of them for n
        boxes. Along the other axes, the boxes cover the whole image.
        """
        sides = zip(self.axes, self.data.shape, strict=True)
        columns = [np.atleast_2d(spans.get(axis, (0, size))) for axis, size in sides]
        boxes = np.stack(np.broadcast_arrays(*columns), axis=1)
        if self.missing is not None:
            boxes = np.concatenate([self.missing, boxes])
        return replace(self, missing=boxes)

    def with_data(self, data: Any, axes: str, outer: tuple[int, ...] = ()) -> "RawImage":
        """Return a copy with a pixel array that has more axes. No-data boxes span the new axes.

        `outer` has the lengths of the axes that were added in front. Any others were added behind.
        """
        missing = self.missing
        if missing is not None:
            missing = np.tile([(0, size) for size in data.shape], (len(missing), 1, 1))
            missing[:, len(outer) : len(outer) + len(self.axes)] = self.missing
        return replace(
            self, data=data, axes=axes, missing=missing, n_levels=1 if outer else self.n_levels
        )

    def reduced(self, factors: Sequence[float] | np.ndarray) -> "RawImage":
        """Return a copy with the pixel size and origin after binning each axis by `factors`."""
        sizes = dict(self.sizes)
        origin = dict(self.origin)
        for axis, factor in zip(self.axes, map(float, factors), strict=True):
            if axis in "ZYX" and axis in sizes:
                size, unit = sizes[axis]
                sizes[axis] = Length(size * factor, unit)
                origin[axis] = shifted(origin.get(axis), Length(size * (factor - 1) / 2, unit))
        return replace(self, sizes=sizes, origin=origin)

    def hex_colours(self) -> dict[int, str]:
        """Return the colour of each class id as ``"#rrggbb"``."""
        return {
            int(i): "#" + bytes(rgb[:3]).hex() for i, rgb in (self.colours or {}).items() if rgb
        }

    def cut(self, counts: dict[int, int | None]) -> "RawImage":
        """Return a copy cropped to `counts[i]` entries along each axis i. None drops the axis."""
        if not counts:
            return self
        kept = tuple(counts.get(place, size) for place, size in enumerate(self.data.shape))
        axes = "".join(axis for axis, count in zip(self.axes, kept, strict=True) if count)
        missing = None if self.missing is None else self.missing[:, np.array(kept, bool)]
        return replace(self, data=cropped(self.data, kept), axes=axes, missing=missing)

    def squeezed(self) -> "RawImage":
        """Return a copy without the axes of length 1, other than Y and X."""
        shape = self.data.shape
        single = [i for i, axis in enumerate(self.axes) if shape[i] == 1 and axis not in "YX"]
        return self.cut(dict.fromkeys(single[: len(shape) - 2]))

    def without_alpha(self) -> "RawImage":
        """Return a copy without the alpha sample, if the image has one."""
        if not self.alpha or "S" not in self.axes:
            return self
        place = self.axes.index("S")
        colours = self.data.shape[place] - 1
        return replace(self.cut({place: colours if colours > 1 else None}), alpha=False)

    def with_tables_applied(self) -> "RawImage":
        """Return a copy with the intensity calibration or the palette applied to the pixels."""
        if self.value_table is not None:
            return replace(self, data=looked_up(self.data, self.value_table), value_table=None)
        if self.palette is None:
            return self
        is_grey = (self.palette == self.palette[:, :1]).all()
        if is_grey:
            return replace(self, data=looked_up(self.data, self.palette[:, 0]), palette=None)
        data = looked_up(self.data, self.palette)
        return replace(self.with_data(data, self.axes + "S"), palette=None)

    def as_grey(self) -> "RawImage":
        """Drop the colour axis if the pixels are in memory, and red, green and blue are equal."""
        place = self.axes.find("S")
        data = self.data
        if place >= 0 and isinstance(data, np.ndarray) and has_equal_channels(data, place):
            return replace(self.cut({place: None}), data=data.take(0, place), was_colour=True)
        return self

    def with_one_channel_axis(self) -> "RawImage":
        """Merge two axes of channels, such as several channels that are each RGB."""
        places = [place for place, axis in enumerate(self.axes) if axis in "CS"]
        if len(places) != 2:
            return self
        outer, inner = places
        axes = self.axes[:outer] + "C" + self.axes[outer + 1 : inner] + self.axes[inner + 1 :]
        missing = None if self.missing is None else np.delete(self.missing, inner, axis=1)
        data = folded(self.data, outer, inner)
        return replace(self, data=data, axes=axes, missing=missing, channel_names=())

    def with_axes(self, axes: str, name: str) -> "RawImage":
        """Return a copy with other axis letters. A renamed spatial axis keeps its pixel size."""
        Image(self.data, axes, name=name)  # refuses axes that are not valid or do not fit
        pairs = list(zip(self.axes, axes, strict=True))
        former = {new: old for old, new in pairs if old in "ZYX" and new in "ZYX"}

        def renamed(by_axis: dict[str, Length]) -> dict[str, Length]:
            return by_axis | {new: by_axis[old] for new, old in former.items() if old in by_axis}

        placement = self.placement
        columns = ["XYZ".index(former.get(axis, axis)) for axis in "XYZ"]
        if placement.affine is not None and len(set(columns)) == len(columns):
            affine = np.array(placement.affine)[:, [*columns, 3]]
            placement = replace(placement, affine=affine.tolist())
        return replace(
            self,
            placement=placement,
            axes="".join("S" if (old, new) == ("S", "C") else new for old, new in pairs),
            sizes=renamed(self.sizes),
            origin=renamed(self.origin),
            channel_names=self.channel_names if axes.find("C") == self.axes.find("C") else (),
        )


def chosen_index(name: str, inner: str, count: int, n_candidates: int) -> int:
    """Return the index of the image to read from a file that holds `count` images.

    `inner` is the number that the user put after the file's name, if any. Without one, the first
    image is taken, but only if `n_candidates`, the number of possible main images, is 1.
    """
    if not inner and n_candidates == 1:
        return 0
    if inner.isdecimal() and int(inner) < count:
        return int(inner)
    raise InputError(
        f"There are {count} images in {name}. "
        f"Choose one by its number, from {name}/0 to {name}/{count - 1}."
    )
