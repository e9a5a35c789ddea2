"""Pixel sizes, from the many spellings in files to the one form that `Image` holds."""

import math
from typing import NamedTuple

from pixelsieve.image.image import MICROMETRES

UNIT_NAMES = {
    "pm": "picometer",
    "Å": "angstrom",
    "nm": "nanometer",
    "µm": "micrometer",
    "mm": "millimeter",
    "cm": "centimeter",
    "m": "meter",
}
_SPELLINGS = (
    {unit.casefold(): unit for unit in UNIT_NAMES}
    | {name: unit for unit, name in UNIT_NAMES.items()}
    | {name.replace("meter", "metre"): unit for unit, name in UNIT_NAMES.items()}
    | {"um": "µm", "micron": "µm", "\\u00b5m": "µm", "\\u03bcm": "µm", "\\u00c5": "Å"}
)


class Length(NamedTuple):
    """A pixel size along one axis, with its unit as the file spells it."""

    size: float
    unit: str | None = None


def standard_unit(spelling: str | None) -> str | None:
    """The key of `MICROMETRES` that a file means, if any.

    >>> standard_unit("Microns"), standard_unit("nanometre"), standard_unit("pixel")
    ('µm', 'nm', None)
    """
    return _SPELLINGS.get((spelling or "").strip().casefold().removesuffix("s"))


def spacing_of(
    axes: str, sizes: dict[str, Length], calibrated: bool
) -> tuple[tuple[float | None, ...] | None, str | None]:
    """The spacing of an image with these axes, in the unit of X, and that unit."""
    spatial = [axis for axis in axes if axis in "ZYX"]
    valid = {a: sizes[a] for a in spatial if a in sizes and 0 < sizes[a].size < math.inf}
    placeholder = not calibrated and all(length.size == 1 for length in valid.values())
    if placeholder or not {"Y", "X"} <= valid.keys():
        return None, None
    units = standard_unit(valid["X"].unit)
    spacing = {axis: _converted(length, units) for axis, length in valid.items()}
    if spacing["Y"] is None:
        return None, None
    return tuple(spacing.get(axis) for axis in spatial), units


def _converted(length: Length, units: str | None) -> float | None:
    own = standard_unit(length.unit)
    if own == units:
        return length.size
    if own is None or units is None:
        return None
    return length.size * MICROMETRES[own] / MICROMETRES[units]
