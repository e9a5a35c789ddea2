"""Numbers as a reader wants them: three significant digits, in a unit that suits their size."""

import math
import re

from pixelsieve.errors import InputError
from pixelsieve.image import MICROMETRES

POWERS = {1: "", 2: "²", 3: "³"}

_USUAL_UNITS = ("nm", "µm", "mm", "m")
_EASIEST = 30  # numbers of about this size are read most easily


def three_digits(value: float) -> str:
    """Round a number to three significant digits.

    >>> [three_digits(x) for x in (1234567.0, 99.96, 0.012345, 0.0, 1e-9, float("nan"))]
    ['1,230,000', '100', '0.0123', '0', '1e-09', '']
    """
    if math.isnan(value):
        return ""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if 1000 <= abs(rounded) < 1e12 else f"{rounded:g}"


def percent(share: float) -> str:
    """Show a share, with three significant digits.

    >>> percent(0.131), percent(0.00042)
    ('13.1%', '0.042%')
    """
    return f"{three_digits(100 * share)}%"


def suitable_unit(size: float, unit: str, power: int = 1) -> tuple[str, float]:
    """Choose the unit of length for a size. Return it, and how many of it make the given one.

    >>> suitable_unit(2.5e7, "µm", 2), suitable_unit(400, "µm", 2), suitable_unit(5e6, "px")
    (('mm', 0.001), ('µm', 1.0), ('px', 1.0))
    """
    if unit not in MICROMETRES or not 0 < size < math.inf:
        return unit, 1.0
    factors = {other: MICROMETRES[unit] / MICROMETRES[other] for other in (unit, *_USUAL_UNITS)}
    return min(factors.items(), key=lambda x: abs(math.log(size * x[1] ** power / _EASIEST)))


def sizes_in(text: str) -> list[float]:
    """Read the numbers that the user typed.

    >>> sizes_in("2 x 0,5 x 0,5"), sizes_in("2, 0.5, 0.5"), sizes_in(" ")
    ([2.0, 0.5, 0.5], [2.0, 0.5, 0.5], [])
    """
    words = re.split(
        r"[\sxX\N{MULTIPLICATION SIGN};]+", text.replace(", ", " ").replace(",", ".").strip()
    )
    try:
        return [float(word) for word in words if word]
    except ValueError:
        raise InputError(
            f"Cannot read the pixel size '{text}'. Type numbers such as 2 0.5 0.5."
        ) from None
