"""`ClassObjects`: the objects of one class, and the columns that name their kinds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from pixelsieve.image.boxes import Span
from pixelsieve.image.image import Image
from pixelsieve.model.objects import ObjectRules, Specks
from pixelsieve.objects.edits import Edit
from pixelsieve.project.records import Example

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class ClassObjects:
    """The separated objects of one class: an image of their ids, and a table of measurements.

    Attributes
    ----------
    class_id
        Their class.
    ids
        An id for each object, and 0 outside them.
    table
        A row for each object, as `measure_objects` gives it. The column ``kind`` has any predicted
        category, and ``marked_as`` any category given by hand.
    missed
        The user's splits, merges and deletions that changed nothing.
    specks
        How many objects were dropped as too small, or None if the objects were given ready.
    """

    class_id: int
    ids: Image
    table: "pd.DataFrame"
    missed: list[Edit] = field(default_factory=list)
    specks: Specks | None = None

    @property
    def counts(self) -> list[int]:
        """The number of objects at each time point."""
        return np.bincount(self.table["time"], minlength=self.ids.size("T")).tolist()


def id_at(ids: Image, time: int, pixel: Sequence[int]) -> int:
    """Return the object id at a ZYX pixel, or 0 if there is no object or the pixel is outside."""
    places = zip((time, *pixel), (ids.size("T"), *ids.volume), strict=True)
    if not all(0 <= index < size for index, size in places):
        return 0
    return int(ids.read(time, tuple(Span(index, index + 1) for index in pixel)).item())


def with_kinds(table: "pd.DataFrame", rules: ObjectRules | None) -> "pd.DataFrame":
    """Classify the objects in a table by `rules`, and return it with the new column ``kind``.

    The column follows ``class``. Without rules, the table is returned as it is.
    """
    if rules is None:
        return table
    from pixelsieve.objects.classifier import ObjectClassifier

    kinds = ObjectClassifier.from_rules(rules).predict(table).astype(str)
    table = table.copy()
    table.insert(table.columns.get_loc("class") + 1, "kind", kinds)
    return table


def with_examples(table: "pd.DataFrame", ids: Image, examples: Sequence[Example]) -> "pd.DataFrame":
    """Return a table of objects with the column ``marked_as``: the category given by hand.

    It is empty for objects that are no example. If an object holds two examples, as after a merge,
    the later one counts.
    """
    if not examples:
        return table
    kinds = {id_at(ids, example.time, example.point): example.kind for example in examples}
    return table.assign(marked_as=[kinds.get(number, "") for number in table["id"]])


def named_numbers(table: "pd.DataFrame") -> dict[tuple[int, int], dict[str, float]]:
    """Return each object's finite measurements by column name, under the key (time, id).

    The names of lengths, areas and volumes end with their unit, as in "area µm^2".
    """
    from pixelsieve.objects.table import length_power

    numbers = table.select_dtypes(["number", "bool"]).astype(float)
    unit = table["unit"].iloc[0] if len(table) else ""
    units = {1: unit, 2: f"{unit}^2", 3: f"{unit}^3"} if unit else {}
    titles = [f"{name} {units.get(length_power(name), '')}".rstrip() for name in numbers]
    keys = zip(table["time"].tolist(), table["id"].tolist(), strict=True)
    return {
        key: {title: x for title, x in zip(titles, row, strict=True) if math.isfinite(x)}
        for key, row in zip(keys, numbers.to_numpy().tolist(), strict=True)
    }
