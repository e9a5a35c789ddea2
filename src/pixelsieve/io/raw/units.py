"""Convert the pixel sizes, origins and time steps in files to the form that `Image` holds."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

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
_SECONDS = {
    spelling: factor
    for factor, spellings in {
        1e-9: "ns nanosecond",
        1e-6: "us μs usec microsecond",
        1e-3: "ms msec millisecond",
        1.0: "s sec second",
        60.0: "min minute",
        3600.0: "h hr hour",
        86400.0: "d day",
    }.items()
    for spelling in spellings.split()
}


class Length(NamedTuple):
    """A pixel size, a position or a time step, with its unit as the file spells it."""

    size: float
    unit: str | None = None


def standard_unit(spelling: str | None) -> str | None:
    """Return the standard symbol for a file's unit of length, or None if it is no such unit.

    >>> standard_unit("Microns"), standard_unit("nanometre"), standard_unit("pixel")
    ('µm', 'nm', None)
    """
    return _SPELLINGS.get((spelling or "").strip().casefold().removesuffix("s"))


def spacing_of(
    axes: str, sizes: dict[str, Length], calibrated: bool
) -> tuple[tuple[float | None, ...] | None, str | None]:
    """Return the pixel size along an image's spatial axes, and its unit, which is that of X.

    Both are None if the file states no valid size for Y and X. Sizes that are all 1 are taken as a
    default, and so as unknown, unless `calibrated` is set.
    """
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


def origin_of(
    axes: str,
    origin: dict[str, Length],
    sizes: dict[str, Length],
    has_spacing: bool,
    units: str | None,
) -> tuple[float, ...] | None:
    """Return the position of the first pixel along an image's spatial axes, in `units`.

    For an image without spacing it is in pixels. It is None if it is unknown, or 0 along all axes.
    """
    stated = [origin.get(axis, Length(0, units)) for axis in axes if axis in "ZYX"]
    if has_spacing:
        places = [_converted(length, units) or 0.0 for length in stated]
    elif all(axis in sizes and sizes[axis].size == 1 for axis in "YX"):
        places = [length.size for length in stated]
    else:
        return None
    return tuple(places) if any(places) and all(map(math.isfinite, places)) else None


def seconds(step: Length | None) -> float | None:
    """Convert a time step to seconds. Return None if it is not valid or its unit is unknown.

    >>> seconds(Length(250, "ms")), seconds(Length(2, "Minutes")), seconds(Length(1))
    (0.25, 120.0, None)
    """
    if step is None or not 0 < step.size < math.inf:
        return None
    unit = (step.unit or "").strip().casefold()
    factor = _SECONDS.get(unit) or _SECONDS.get(unit.removesuffix("s"))
    return None if factor is None else step.size * factor


def even_step(ticks: ArrayLike, tolerance: float = 0.01) -> float:
    """Return the step between evenly spaced positions, or 0 if they are not evenly spaced.

    The steps may differ by the share `tolerance` of their mean.

    >>> even_step([5, 3, 1]), even_step([0, 1, 3]), even_step([1])
    (2.0, 0.0, 0.0)
    """
    steps = np.diff(np.asarray(ticks, float))
    if len(steps) and np.ptp(steps) < tolerance * abs(steps.mean()):
        return float(f"{abs(steps.mean()):.7g}")
    return 0.0


def _converted(length: Length, units: str | None) -> float | None:
    """Return a length in other units, or None if only one of the two units is known."""
    given = standard_unit(length.unit)
    if given == units:
        return length.size
    if given is None or units is None:
        return None
    return length.size * MICROMETRES[given] / MICROMETRES[units]


def shifted(place: Length | None, by: Length) -> Length:
    """Return the position `place` plus the length `by`, in the unit of `by`. None counts as 0."""
    start = place and _converted(place, standard_unit(by.unit))
    return Length((start or 0) + by.size, by.unit)


def lengths(axes: str, values: Iterable[Any], unit: str | None) -> dict[str, Length]:
    """Return a `Length` in this unit for each axis letter whose value is not None."""
    pairs = zip(axes, values, strict=False)
    return {axis: Length(float(value), unit) for axis, value in pairs if value is not None}
