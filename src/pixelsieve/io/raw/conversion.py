"""Convert a `RawImage` to an `Image`, and leave out the metadata that is only a default."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pixelsieve.image.image import Image
from pixelsieve.image.no_data import NoData
from pixelsieve.image.placement import Placement
from pixelsieve.io.raw.raw_image import RawImage
from pixelsieve.io.raw.units import origin_of, seconds, spacing_of

_PLACEHOLDER = re.compile(
    r"((channel|chan|ch|c|band|w)?[\s_:#-]*\d{1,2}([:_/]\d+)*)?|channel|none|default|unknown", re.I
)
_NO_UNIT = re.compile(
    r"|1|us|none|null|unknown|unspecified|a\.? ?u\.?|arb.*|adu|dn|cou?nts?|cps|intensity"
    r"|gr[ae]y[ _]?(value|level)s?",
    re.I,
)


class EqualColours(Image):
    """A grey image that its file stores as RGB. It may be a blank tile among colour images."""

    def in_colour(self) -> Image:
        """Return the grey image as an RGB image with three equal channels."""
        data = np.broadcast_to(self.data[..., None], (*self.data.shape, 3))
        return self.rearranged(data, self.axes + "C")


def to_image(raw: RawImage, axes: str, name: str) -> Image:
    """Convert a file's `RawImage` to an `Image` with these axes, which are letters of ``TCZYX``."""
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
    """Return a file's `Placement` (orientation in space), with its ZYX size and time axis added."""
    placement = raw.placement
    if placement.affine is not None and placement.volume is None:
        counts = dict(zip(axes, raw.data.shape, strict=True))
        placement = replace(placement, volume=tuple(counts.get(axis, 1) for axis in "ZYX"))
    if "T" in axes and "T" in raw.origin:
        placement = replace(placement, time_axis=(raw.origin["T"].size, *raw.sizes["T"]))
    return placement


def physical_unit(spelling: str | None) -> str | None:
    """Return the unit of an image's values, or None if it is no physical unit, as "counts" is not.

    >>> physical_unit("HU"), physical_unit("Gray Value"), physical_unit("a.u.")
    ('HU', None, None)
    """
    unit = (spelling or "").strip()
    return None if _NO_UNIT.fullmatch(unit) else unit


def real_names(names: Sequence[Any], count: int) -> tuple[str, ...] | None:
    """Return the names of `count` channels, or None if they are placeholders, RGB or repeated.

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
    """Return a file's no-data values and unstored areas as one `NoData`, or None if it has none."""
    if raw.missing is None:
        return NoData(raw.padding) if raw.padding else None
    single = np.broadcast_to([0, 1], (len(raw.missing), 2))
    spans = [raw.missing[:, axes.index(axis)] if axis in axes else single for axis in "TZYX"]
    return NoData(raw.padding, np.unique(np.stack(spans, axis=1), axis=0))
