"""Turn what a file states about its pixels into the fields of an `Image`, and into our own note."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pixelsieve.image.image import Image, length_factor
from pixelsieve.image.no_data import NoData
from pixelsieve.image.placement import Placement
from pixelsieve.io.raw_image import RawImage
from pixelsieve.io.units import Length, origin_of, seconds, spacing_of, standard_unit

_PLACEHOLDER = re.compile(
    r"((channel|chan|ch|c|band|w)?[\s_:#-]*\d{1,2}([:_/]\d+)*)?|channel|none|default|unknown", re.I
)
_NO_UNIT = re.compile(
    r"|1|us|none|null|unknown|unspecified|a\.? ?u\.?|arb.*|adu|dn|cou?nts?|cps|intensity"
    r"|gr[ae]y[ _]?(value|level)s?",
    re.I,
)
_NOTED_PLACEMENT = ("affine", "units", "volume", "plane_depths", "to_qform", "header", "itk_units")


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
        "placement": _placement(raw, axes),
        "value_unit": physical_unit(raw.value_unit),
    }
    kind = EqualColours if raw.was_colour and "C" not in axes else Image
    return kind(raw.data, axes, spacing, units, name, **fields)


def _placement(raw: RawImage, axes: str) -> Placement:
    placement = raw.placement
    if placement.affine is not None and placement.volume is None:
        counts = dict(zip(axes, raw.data.shape, strict=True))
        placement = replace(placement, volume=tuple(counts.get(axis, 1) for axis in "ZYX"))
    if "T" in axes and "T" in raw.origin:
        placement = replace(placement, time_axis=(raw.origin["T"].size, *raw.sizes["T"]))
    return placement


def physical_unit(spelling: str | None) -> str | None:
    """Return the unit of an image's values, unless it only says that they are a detector's counts.

    >>> physical_unit("HU"), physical_unit("Gray Value"), physical_unit("a.u.")
    ('HU', None, None)
    """
    unit = (spelling or "").strip()
    return None if _NO_UNIT.fullmatch(unit) else unit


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
    if image.value_unit:
        note["value_unit"] = image.value_unit
    if image.placement.affine is not None:
        note["placement"] = {name: getattr(image.placement, name) for name in _NOTED_PLACEMENT}
    return note


def with_note(raw: RawImage, note: Mapping[str, Any]) -> RawImage:
    """Add what `note_of` wrote."""
    if "colours" in note:
        colours = {int(i): bytes.fromhex(colour[1:]) for i, colour in note["colours"].items()}
        raw = replace(raw, colours=(raw.colours or {}) | colours)
    if "no_data" in note:
        low, high = (int(v) if float(v).is_integer() else v for v in note["no_data"])
        raw = replace(raw, padding=(low, high))
    if "value_unit" in note:
        raw = replace(raw, value_unit=str(note["value_unit"]))
    if "placement" in note:
        raw = replace(raw, placement=_with_noted(raw.placement, note["placement"]))
    for box in note.get("no_data_boxes", ()):
        raw = raw.without(dict(zip("TZYX", box, strict=True)))
    return raw


def with_volume_note(raw: RawImage, note: Mapping[str, Any]) -> RawImage:
    """Add the note of a NIfTI or NRRD file that this package wrote."""
    raw = with_note(raw, note)
    if "unknown_steps" in note:
        known = raw.sizes.keys() - set(note["unknown_steps"])
        sizes = {axis: raw.sizes[axis] for axis in known}
        return replace(raw, sizes=sizes, channel_names=note["channel_names"])
    # Earlier releases could write a wrong orientation, but always kept the image's voxel order.
    header = {**raw.placement.header, "in_image_order": True}
    return replace(raw, placement=replace(raw.placement, header=header))


def _with_noted(placement: Placement, noted: Mapping[str, Any]) -> Placement:
    """Add a noted placement. A header's own matrix wins, as other programs keep that up to date."""
    depths = noted["plane_depths"] and [float(depth) for depth in noted["plane_depths"]]
    if placement.affine is not None:
        factor = length_factor(noted["units"], placement.units)
        return replace(placement, plane_depths=depths and [factor * depth for depth in depths])
    depth, height, width = map(int, noted["volume"])
    return replace(
        placement,
        affine=_invertible(noted["affine"]),
        units=standard_unit(noted["units"]),
        volume=(depth, height, width),
        plane_depths=depths,
        to_qform=noted["to_qform"] and _invertible(noted["to_qform"]),
        header=dict(noted["header"]),
        itk_units=standard_unit(noted.get("itk_units")),
    )


def _invertible(rows: Any) -> list[list[float]]:
    matrix = np.array(rows, float).reshape(4, 4)
    if not (np.isfinite(matrix).all() and np.linalg.det(matrix)):
        raise ValueError("its orientation is not valid")
    return [row.tolist() for row in matrix]


def lengths(axes: str, values: Iterable[Any], unit: str | None) -> dict[str, Length]:
    """A length for each of the axes whose value is not None."""
    pairs = zip(axes, values, strict=False)
    return {axis: Length(float(value), unit) for axis, value in pairs if value is not None}
