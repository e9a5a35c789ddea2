"""Numbers as text for the window: three significant digits, in a unit that suits their size."""

import math

from pixelsieve.image import MICROMETRES

POWERS = {1: "", 2: "²", 3: "³"}

_USUAL_UNITS = ("nm", "µm", "mm", "m")
_EASIEST = 30  # Numbers of about this size are read most easily.


def three_digits(value: float) -> str:
    """Write a number with three significant digits. NaN gives an empty text.

    >>> [three_digits(x) for x in (1234567.0, 99.96, 0.012345, 0.0, 1e-9, float("nan"))]
    ['1,230,000', '100', '0.0123', '0', '1e-09', '']
    """
    if math.isnan(value):
        return ""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if 1000 <= abs(rounded) < 1e12 else f"{rounded:g}"


def percent(share: float) -> str:
    """Write a share from 0 to 1 as a percentage with three significant digits.

    >>> percent(0.131), percent(0.00042)
    ('13.1%', '0.042%')
    """
    return f"{three_digits(100 * share)}%"


def suitable_unit(size: float, unit: str, power: int = 1) -> tuple[str, float]:
    """Choose the unit of length in which a length, area or volume is easiest to read.

    `power` is 1, 2 or 3 for these. Return the new unit, and the factor that converts a length from
    the given unit to the new one.

    >>> suitable_unit(2.5e7, "µm", 2), suitable_unit(400, "µm", 2), suitable_unit(5e6, "px")
    (('mm', 0.001), ('µm', 1.0), ('px', 1.0))
    """
    if unit not in MICROMETRES or not 0 < size < math.inf:
        return unit, 1.0
    factors = {other: MICROMETRES[unit] / MICROMETRES[other] for other in (unit, *_USUAL_UNITS)}
    best = min(factors, key=lambda name: abs(math.log(size * factors[name] ** power / _EASIEST)))
    return best, factors[best]
