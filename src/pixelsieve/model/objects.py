"""What a model keeps about objects: how a class is separated, and the rules that sort it.

All of it is plain data, which pydantic reads and writes as JSON.
"""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, ClassVar, Literal

import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.image.image import MICROMETRES

Size = float | Literal["auto"]

MAX_CLUMP_PIXELS = 2**24
MAX_RULES = 1000
PIXELS = "px"
"""The unit of lengths in an image whose pixel size is unknown."""


class PlainData:
    """Has pydantic refuse unknown fields and numbers that are not finite."""

    __pydantic_config__: ClassVar[Any] = {"extra": "forbid", "allow_inf_nan": False}


@dataclass(frozen=True, kw_only=True)
class Separation(PlainData):
    """How `label_objects` turns a class into objects. "auto" takes a size from the objects.

    Parameters
    ----------
    diameter
        The width of a typical object. It sets the scale of all that is "auto".
    min_size
        Objects of a smaller area or volume are specks, and are dropped. 0 keeps all.
    max_hole
        Holes up to this width are filled, unless they are gaps between objects. 0 fills none.
    neck
        Objects are parted where they narrow below this share of the smaller one's width, from 0
        (never) to 1 (at the slightest waist).
    use_image
        Whether seams in the image part objects too.
    keep_long
        Whether long and branched objects stay whole.
    drop_edge
        Whether to drop the objects that touch the image's edge.
    border
        The id of a class that was painted between objects. They share out its pixels.
    units
        The unit of the sizes, such as "µm", or "px" for pixels along X. None is the image's own.
    max_clump_pixels
        A clump whose box has more pixels stays whole. Parting takes about 75 bytes for each.
    """

    diameter: Size = "auto"
    min_size: Size = "auto"
    max_hole: Size = "auto"
    neck: float = 0.93
    use_image: bool = True
    keep_long: bool = True
    drop_edge: bool = False
    border: int | None = None
    units: str | None = None
    max_clump_pixels: int = MAX_CLUMP_PIXELS

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, np.generic):  # JSON has no place for numpy's numbers
                object.__setattr__(self, name, value.item())
        for name in ("diameter", "min_size", "max_hole"):
            size = getattr(self, name)
            is_size = isinstance(size, Real) and 0 <= float(size) < 1e30
            self._require(name, is_size or size == "auto", "'auto' or a size that is not negative")
            if is_size:
                object.__setattr__(self, name, float(size))
        self._require("diameter", self.diameter != 0, "'auto' or a size above 0")
        self._require("neck", isinstance(self.neck, Real) and 0 <= self.neck <= 1, "0 to 1")
        for name in ("use_image", "keep_long", "drop_edge"):
            self._require(name, getattr(self, name) in (True, False), "True or False")
        self._require("border", isinstance(self.border, Integral | None), "a class id or None")
        units = (None, PIXELS, *MICROMETRES)
        self._require("units", self.units in units, f"one of {', '.join(map(str, units))}")
        most = self.max_clump_pixels
        self._require(
            "max_clump_pixels", isinstance(most, Integral) and 0 < most < 2**31, "1 to 2e9"
        )

    def _require(self, name: str, is_valid: bool, wanted: str) -> None:
        if not is_valid:
            raise InputError(f"{name} is {getattr(self, name)!r}. Give {wanted}.")


@dataclass(frozen=True)
class Condition(PlainData):
    """The test ``above < value <= up_to`` on a column of a table of objects. None is no limit."""

    column: str
    above: float | None = None
    up_to: float | None = None


@dataclass(frozen=True)
class ObjectRule(PlainData):
    """An object that meets all `conditions` is of this `kind`."""

    kind: str | int
    conditions: tuple[Condition, ...]


@dataclass(frozen=True)
class ObjectRules(PlainData):
    """A fitted `ObjectClassifier`.

    Parameters
    ----------
    rules
        The first that applies to an object decides.
    default
        The kind of an object to which none applies.
    unit
        The unit of length in the conditions: such as "µm", or "px", or "" if it has no name.
    """

    rules: tuple[ObjectRule, ...]
    default: str | int
    unit: str = PIXELS

    def __post_init__(self) -> None:
        if self.unit not in ("", PIXELS, *MICROMETRES):
            raise InputError(f"The rules' unit {self.unit!r} is unknown. Sort the objects again.")
        if len(self.rules) > MAX_RULES:
            raise InputError(
                f"There are {len(self.rules)} rules, and the limit is {MAX_RULES}. "
                "Give fewer and clearer examples."
            )


@dataclass(frozen=True)
class ObjectSettings(PlainData):
    """All that a model keeps about the objects of one class.

    Parameters
    ----------
    separation
        How they are separated.
    rules
        How they are sorted: the `rules_` of an `ObjectClassifier`, or None.
    """

    separation: Separation = Separation()
    rules: ObjectRules | None = None
