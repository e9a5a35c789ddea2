"""The objects of one class of a segmentation, and how their table gets its kinds."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from pixelsieve.image.boxes import Span
from pixelsieve.image.image import Image
from pixelsieve.model.objects import ObjectRules
from pixelsieve.objects.edits import Edit
from pixelsieve.project.records import Example

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class ClassObjects:
    """The separated objects of one class.

    Attributes
    ----------
    class_id
        Their class.
    ids
        An id for each object, and 0 outside them.
    table
        A row for each object, as `measure_objects` gives it. With rules it has the column ``kind``,
        and with examples the column ``marked_as``.
    missed
        The splits and merges that changed nothing.
    """

    class_id: int
    ids: Image
    table: "pd.DataFrame"
    missed: list[Edit] = field(default_factory=list)

    @property
    def counts(self) -> list[int]:
        """The number of objects at each time point."""
        return np.bincount(self.table["time"], minlength=self.ids.size("T")).tolist()


def id_at(ids: Image, time: int, pixel: Sequence[int]) -> int:
    """Return the object at a pixel along Z, Y and X, or 0 if there is none."""
    places = zip((time, *pixel), (ids.size("T"), *ids.volume), strict=True)
    if not all(0 <= index < size for index, size in places):
        return 0
    return int(ids.read(time, tuple(Span(index, index + 1) for index in pixel)).item())


def with_kinds(table: "pd.DataFrame", rules: ObjectRules | None) -> "pd.DataFrame":
    """Return the table with the kind that the rules give each object, after its class."""
    if rules is None:
        return table
    from pixelsieve.objects.classifier import ObjectClassifier

    kinds = ObjectClassifier.from_rules(rules).predict(table).astype(str)
    table = table.copy()
    table.insert(table.columns.get_loc("class") + 1, "kind", kinds)
    return table


def with_examples(table: "pd.DataFrame", ids: Image, examples: Sequence[Example]) -> "pd.DataFrame":
    """Return the table with the kinds that the analyst gave. After a merge the later one counts."""
    if not examples:
        return table
    kinds = {id_at(ids, example.time, example.point): example.kind for example in examples}
    return table.assign(marked_as=[kinds.get(number, "") for number in table["id"]])
