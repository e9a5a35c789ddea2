"""Turn what a file states about its pixels into the fields of an `Image`, and into our own note."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pixelsieve.image.image import Image
from pixelsieve.image.no_data import NoData
from pixelsieve.io.raw_image import RawImage
from pixelsieve.io.units import Length, origin_of, seconds, spacing_of

_PLACEHOLDER = re.compile(
    r"((channel|chan|ch|c|band|w)?[\s_:#-]*\d{1,2}([:_/]\d+)*)?|channel|none|default|unknown", re.I
)


@dataclass(frozen=True, eq=False)
class PlacedImage(Image):
    """An image with the rest of its file's geometry, which results inherit through `Image.like`.

    Only the writers look at it.

    Parameters
    ----------
    orientation
        A 3 x 3 matrix whose columns are the directions of X, Y and Z in DICOM's patient space
        (left, posterior, superior). It takes the origin, as X, Y and Z, into that space.
    depth
        The origin along Z of an image that has no Z axis.
    time_axis
        The first time point, the step and their unit, as an OME-Zarr spells them.
    """

    orientation: np.ndarray | None = None
    depth: float = 0.0
    time_axis: tuple[float, float, str | None] | None = None


class EqualColours(Image):
    """A grey image that its file stores as RGB. It may be a blank tile among colour images."""

    def in_colour(self) -> Image:
        """The same pixels in three channels."""
        data = np.broadcast_to(self.data[..., None], (*self.data.shape, 3))
        return self.rearranged(data, self.axes + "C")


def to_image(raw: RawImage, axes: str, name: str) -> Image:
    """The `Image` of a file's pixels, once each of its axes has a letter of ``TCZYX``."""
    spacing, units = spacing_of(axes, raw.sizes, raw.calibrated)
    channels = raw.data.shape[axes.index("C")] if "C" in axes else 1
    fields: dict[str, Any] = {
        "channel_names": None if "S" in raw.axes else real_names(raw.channel_names, channels),
        "origin": origin_of(axes, raw.origin, raw.sizes, spacing is not None, units),
        "time_step": seconds(raw.sizes.get("T")) if "T" in axes else None,
        "no_data": _no_data(raw, axes),
    }
    if "T" in axes and "T" in raw.origin:
        fields["time_axis"] = (raw.origin["T"].size, *raw.sizes["T"])
    if raw.orientation is not None:
        fields["orientation"] = raw.orientation
        fields["depth"] = raw.origin["Z"].size if "Z" in raw.origin else 0.0
    kind = EqualColours if raw.was_colour and "C" not in axes else Image
    kind = PlacedImage if fields.keys() & {"time_axis", "orientation"} else kind
    return kind(raw.data, axes, spacing, units, name, **fields)


def real_names(names: Sequence[Any], count: int) -> tuple[str, ...] | None:
    """The names of `count` channels, unless they only number them or do not tell them apart.

    >>> real_names(["DAPI", None], 2), real_names(["Channel:0:0", "C1"], 2)
    (('DAPI', 'Channel 2'), None)
    """
    given = [str(name or "").strip() for name in names]
    if len(given) != count or all(map(_PLACEHOLDER.fullmatch, given)):
        return None
    filled = tuple(name or f"Channel {number}" for number, name in enumerate(given, start=1))
    is_rgb = [name.casefold() for name in filled] in (["red", "green", "blue"], ["r", "g", "b"])
    return filled if len(set(filled)) == count and not is_rgb else None


def _no_data(raw: RawImage, axes: str) -> NoData | None:
    if raw.missing is None:
        return raw.padding and NoData(raw.padding)
    single = np.broadcast_to([0, 1], (len(raw.missing), 2))
    spans = [raw.missing[:, axes.index(axis)] if axis in axes else single for axis in "TZYX"]
    return NoData(raw.padding, np.unique(np.stack(spans, axis=1), axis=0))


def no_data_id(image: Image) -> int | None:
    """The one whole value that marks no-data in an image, if it states one."""
    low, high = (image.no_data and image.no_data.values) or (math.nan, math.nan)
    return int(low) if low == high and float(low).is_integer() else None


def note_of(image: Image, colours: Mapping[int, str] | None) -> dict[str, Any]:
    """What the formats have no field for, as JSON. Each writer stores it, for `with_note`."""
    note: dict[str, Any] = {}
    if colours is not None:
        note["colours"] = {str(int(class_id)): colour for class_id, colour in colours.items()}
    if image.no_data and image.no_data.values:
        note["no_data"] = list(map(float, image.no_data.values))
    if image.no_data and len(image.no_data.boxes):
        note["no_data_boxes"] = image.no_data.boxes.tolist()
    return note


def with_note(raw: RawImage, note: Mapping[str, Any]) -> RawImage:
    """Add what `note_of` wrote."""
    if "colours" in note:
        colours = {int(i): bytes.fromhex(colour[1:]) for i, colour in note["colours"].items()}
        raw = replace(raw, colours=(raw.colours or {}) | colours)
    if "no_data" in note:
        low, high = (int(v) if float(v).is_integer() else v for v in note["no_data"])
        raw = replace(raw, padding=(low, high))
    for box in note.get("no_data_boxes", ()):
        raw = raw.without(dict(zip("TZYX", box, strict=True)))
    return raw


def lengths(axes: str, values: Iterable[Any], unit: str | None) -> dict[str, Length]:
    """A length for each of the axes whose value is not None."""
    pairs = zip(axes, values, strict=False)
    return {axis: Length(float(value), unit) for axis, value in pairs if value is not None}
