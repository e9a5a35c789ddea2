"""An array with named axes and a pixel size. All of the package takes images in this form."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.image.boxes import Box, Triple
from pixelsieve.image.file_backed import unwrapped
from pixelsieve.image.no_data import NoData
from pixelsieve.image.placement import Placement, corner_along_axes

AXES = "TCZYX"
MICROMETRES = {"pm": 1e-6, "Å": 1e-4, "nm": 1e-3, "µm": 1.0, "mm": 1e3, "cm": 1e4, "m": 1e6}
"""The units of length that an image may have, each with its size in micrometres."""

_SAMPLE_STEP = 61  # Comparing every so many pixels first shows quickly that an image is in colour.


@dataclass(frozen=True, eq=False)
class Image:
    """An array of pixels with its axes, its pixel size and its other metadata.

    Parameters
    ----------
    data
        A numpy, dask, zarr or other array that can be sliced. It is read only where needed.
    axes
        One letter of ``TCZYX`` for each axis of `data`, in any order. Y and X are required.
    spacing
        The pixel size along the spatial axes, in the order in which they stand in `axes`, or
        None if unknown. The entry for Z alone may be None.
    units
        The unit of `spacing`: a key of `MICROMETRES`, or None if unknown.
    name
        What messages call this image.
    channel_names
        A name for each channel, or None if they have none. A model matches channels by name.
    origin
        The position of the first pixel's centre along the spatial axes, in `units`, or None.
    time_step
        The seconds between time points, or None if unknown.
    no_data
        The pixels that hold no measurement, or None if all do.
    placement
        The orientation of the image's file, and what else a result needs to lie on that file in
        other programs.
    value_unit
        The physical unit of the values, such as ``"HU"``, if the file states one.

    Examples
    --------
    >>> image = Image(np.zeros((5, 2, 30, 40)), "ZCYX", spacing=(2.0, 0.5, 0.5), units="µm")
    >>> image.size("C"), image.volume, image.label_axes
    (2, (5, 30, 40), 'ZYX')
    """

    data: Any
    axes: str
    spacing: tuple[float | None, ...] | None = None
    units: str | None = None
    name: str = "the image"
    channel_names: tuple[str, ...] | None = None
    origin: tuple[float, ...] | None = None
    time_step: float | None = None
    no_data: NoData | None = None
    placement: Placement = field(default=Placement(), repr=False)
    value_unit: str | None = None

    def __post_init__(self) -> None:
        axes = self.axes
        shape = tuple(self.data.shape)
        if len(set(axes)) != len(axes) or not {"Y", "X"} <= set(axes) <= set(AXES):
            raise InputError(
                f"The axes {axes!r} of {self.name} are not valid. "
                "Use each of T, C, Z, Y and X at most once, with Y and X among them."
            )
        if len(axes) != len(shape):
            raise InputError(
                f"The axes {axes!r} do not fit {self.name}, whose shape is {shape}. "
                "Give one letter for each axis."
            )
        if 0 in shape or np.dtype(self.data.dtype).kind not in "buif":
            raise InputError(
                f"There are no real numbers in {self.name} "
                f"(shape {shape}, type {self.data.dtype}). Give an image of intensities."
            )
        if self.units is not None and self.units not in MICROMETRES:
            raise InputError(f"Unknown unit {self.units!r}. Use one of {', '.join(MICROMETRES)}.")
        if self.spacing is not None:
            object.__setattr__(self, "spacing", self._checked_spacing(tuple(self.spacing)))
        self._set_tuple("channel_names", str, self.size("C"), "channel")
        self._set_tuple("origin", float, len(self.spatial_axes), "spatial axis")
        if self.time_step is not None and not 0 < self.time_step < math.inf:
            raise InputError(f"The time step of {self.name} is {self.time_step}. Give seconds.")

    def _set_tuple(self, name: str, kind: type, count: int, part: str) -> None:
        """Check that the field `name` has `count` entries, and store it as a tuple of `kind`."""
        values = getattr(self, name)
        if values is None:
            return
        if isinstance(values, str) or len(values) != count:
            raise InputError(
                f"{name}={values!r} does not fit {self.name} (axes {self.axes}, shape "
                f"{tuple(self.data.shape)}). Give one entry for each {part}."
            )
        object.__setattr__(self, name, tuple(map(kind, values)))

    def _checked_spacing(self, spacing: tuple[float | None, ...]) -> tuple[float | None, ...]:
        """Return the spacing as floats. Refuse it unless each spatial axis has a valid size."""
        if len(spacing) != len(self.spatial_axes) or not all(
            axis == "Z" if size is None else 0 < size < math.inf
            for axis, size in zip(self.spatial_axes, spacing, strict=True)
        ):
            raise InputError(
                f"The spacing {spacing} does not fit {self.name}. "
                f"Give one positive number for each of {', '.join(self.spatial_axes)}."
            )
        return tuple(None if size is None else float(size) for size in spacing)

    @property
    def spatial_axes(self) -> str:
        """The letters Z, Y and X among the image's axes, in the order of `axes`."""
        return "".join(axis for axis in self.axes if axis in "ZYX")

    @property
    def label_axes(self) -> str:
        """The image's axes without C. Its strokes and its results have these axes."""
        return self.axes.replace("C", "")

    @property
    def label_shape(self) -> tuple[int, ...]:
        """The image's shape without the channel axis. Strokes and results have this shape."""
        return tuple(self.size(axis) for axis in self.label_axes)

    @property
    def volume(self) -> Triple:
        """The number of pixels along Z, Y and X."""
        return self.size("Z"), self.size("Y"), self.size("X")

    def size(self, axis: str) -> int:
        """Return the number of entries along an axis.

        Parameters
        ----------
        axis
            One letter of ``TCZYX``.

        Returns
        -------
        int
            It is 1 for an axis that the image lacks.
        """
        return int(self.data.shape[self.axes.index(axis)]) if axis in self.axes else 1

    def pixel_size(self, axis: str) -> float | None:
        """Return the pixel size along an axis, in `units`.

        Parameters
        ----------
        axis
            One letter of ``TCZYX``.

        Returns
        -------
        float or None
            None if the image lacks that axis, or the spacing is unknown.
        """
        if self.spacing is None or axis not in self.spatial_axes:
            return None
        return self.spacing[self.spatial_axes.index(axis)]

    def start(self, axis: str) -> float:
        """Return the position of the first pixel's centre along an axis.

        Parameters
        ----------
        axis
            One letter of ``ZYX``. One plane of a volume has a position along Z too.

        Returns
        -------
        float
            In `units`. It is 0 if unknown.
        """
        if self.origin is not None and axis in self.spatial_axes:
            return self.origin[self.spatial_axes.index(axis)]
        if self.placement.affine is None:
            return 0.0
        corner = corner_along_axes(np.array(self.placement.affine))
        return float(corner["XYZ".index(axis)]) * length_factor(self.placement.units, self.units)

    def squeezed(self) -> "Image":
        """Return the image without those of its T, C and Z axes that have a length of 1.

        Returns
        -------
        Image
            A view of the same pixels.
        """
        kept = "".join(axis for axis in self.axes if axis in "YX" or self.size(axis) > 1)
        if kept == self.axes:
            return self
        data = self.data[tuple(slice(None) if axis in kept else 0 for axis in self.axes)]
        return self.rearranged(data, kept)

    def rearranged(self, data: Any, axes: str) -> "Image":
        """Return this image with its axes in another order, or with some axes left out.

        Parameters
        ----------
        data
            The pixels in their new arrangement.
        axes
            The axes of `data`.

        Returns
        -------
        Image
            Its spacing and origin follow the new axes.
        """
        spacing = self.spacing and tuple(self.pixel_size(axis) for axis in axes if axis in "ZYX")
        origin = self.origin and tuple(self.start(axis) for axis in axes if axis in "ZYX")
        channels = dict(zip(axes, data.shape, strict=False)).get("C", 1)
        names = self.channel_names if channels == self.size("C") else None
        return replace(
            self, data=data, axes=axes, spacing=spacing, origin=origin, channel_names=names
        )

    def like(self, data: Any) -> "Image":
        """Make an `Image` of labels or strokes, with this image's pixel size and position.

        Parameters
        ----------
        data
            An array of the shape `label_shape`.

        Returns
        -------
        Image
            It has the axes `label_axes`.
        """
        return replace(
            self, data=data, axes=self.label_axes, channel_names=None, no_data=None, value_unit=None
        )

    def index(self, time: int, box: Box) -> tuple[slice, ...]:
        """Return the slices of `data` that select all channels of a box at one time point.

        Parameters
        ----------
        time
            The time point.
        box
            Spans along Z, Y and X.

        Returns
        -------
        tuple of slice
            One for each axis.
        """
        spans = dict(zip(AXES, ((time, time + 1), (0, self.size("C")), *box), strict=True))
        return tuple(slice(*spans[axis]) for axis in self.axes)

    def read(self, time: int, box: Box) -> np.ndarray:
        """Read the pixels of a box at one time point into memory.

        Parameters
        ----------
        time
            The time point.
        box
            Spans along Z, Y and X.

        Returns
        -------
        ndarray
            All channels, with the axes CZYX.
        """
        return to_czyx(np.asarray(unwrapped(self.data)[self.index(time, box)]), self.axes)


def length_factor(given: str | None, wanted: str | None) -> float:
    """Return the factor that converts a length between two units, or 1 if either is unknown."""
    return MICROMETRES[given] / MICROMETRES[wanted] if given and wanted else 1.0


def has_equal_channels(pixels: np.ndarray, axis: int = 0) -> bool:
    """Return whether all channels along `axis` are equal, as in grey that is stored as RGB."""
    channels = np.moveaxis(pixels, axis, 0)
    is_float = pixels.dtype.kind == "f"
    for first, *others in (channels[..., ::_SAMPLE_STEP], channels):
        if not all(np.array_equal(first, other, equal_nan=is_float) for other in others):
            return False
    return True


def to_czyx(array: np.ndarray, axes: str) -> np.ndarray:
    """Return a view with the axes CZYX of an array that has `axes` and one time point."""
    padded = axes + "".join(axis for axis in AXES if axis not in axes)
    array = array.reshape(array.shape + (1,) * (len(AXES) - len(axes)))
    return array.transpose([padded.index(axis) for axis in AXES])[0]


def from_czyx(array: np.ndarray, axes: str) -> np.ndarray:
    """Return a view with the given axes of a CZYX array. This undoes `to_czyx`."""
    padded = axes + "".join(axis for axis in AXES if axis not in axes)
    array = array[None].transpose([AXES.index(axis) for axis in padded])
    return array.reshape(array.shape[: len(axes)])


def no_data_id(image: Image) -> int | None:
    """Return the one integer that marks no-data pixels in an image, or None if it has none."""
    if not (image.no_data and image.no_data.values):
        return None
    low, high = image.no_data.values
    return int(low) if low == high and float(low).is_integer() else None
