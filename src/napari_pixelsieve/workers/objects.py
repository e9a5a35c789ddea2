"""What a worker thread does for the Objects widget: separate, edit, measure and sort."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from napari_pixelsieve.layers.viewport import ImagePoint
from napari_pixelsieve.state.result import Result
from pixelsieve.errors import InputError
from pixelsieve.image import Image, ImageInputs, Region, Span, grown
from pixelsieve.model import ObjectRules, ObjectSettings
from pixelsieve.objects import Edit
from pixelsieve.progress import Progress, portion
from pixelsieve.project import Example, Marks, ObjectEdit, ObjectMarks
from pixelsieve.segmentation import ClassObjects, Segmentation, id_at, with_examples, with_kinds

if TYPE_CHECKING:
    import pandas as pd

    from pixelsieve.objects import Separated

_LARGEST_SHOWN = (32, 512, 512)


@dataclass(frozen=True, eq=False)
class ShownLabels:
    """A result at one moment, and the `inputs` of its image then."""

    result: Result
    segmentation: Segmentation
    inputs: ImageInputs

    def is_like(self, other: "ShownLabels") -> bool:
        """Tell whether both have the same labels, and measure the same pixels of them."""
        one, two = self.segmentation, other.segmentation
        is_same = self.result is other.result and self.inputs is other.inputs
        is_same = is_same and one.adjustments.counting == two.adjustments.counting
        return is_same and one.is_corrected_like(two)


class ObjectRequest(NamedTuple):
    """All that decides the objects of one class.

    `settings` are those of the class and its relatives, without their rules, and `related_edits`
    are the relatives' edits. `examples` lie on this image, and `other_examples` on the rest of the
    project. The `rules` apply unless those are of two or more kinds.
    """

    source: ShownLabels
    class_id: int
    settings: dict[int, ObjectSettings]
    related_edits: dict[int, tuple[ObjectEdit, ...]]
    edits: tuple[ObjectEdit, ...]
    class_name: str
    examples: tuple[Example, ...]
    other_examples: tuple[Example, ...]
    selection: str
    rules: ObjectRules | None

    @property
    def for_separating(self) -> object:
        """The part that decides the objects before their edits."""
        return self.source, self.class_id, self.settings, self.related_edits

    @property
    def for_measuring(self) -> object:
        """The part that decides their table, before they are sorted."""
        return self.for_separating, self.edits, self.class_name


@dataclass(frozen=True, eq=False)
class FoundObjects:
    """The answer to a request.

    Attributes
    ----------
    separated, objects
        The ids with their specks before the edits, and the ids after them.
        `missed` are the edits that changed nothing.
    measured, table
        The objects' rows, and the same with the columns ``kind`` and ``marked_as`` if they apply.
    examples
        Those of the request, with the measurements of the objects that now lie there.
    rules_text
        The rules in words, or why there are none.
    """

    request: ObjectRequest
    separated: "Separated"
    objects: Image
    missed: list[Edit]
    measured: "pd.DataFrame"
    table: "pd.DataFrame"
    examples: tuple[Example, ...] = ()
    rules: ObjectRules | None = None
    rules_text: str = ""

    @property
    def kinds(self) -> list[str]:
        """The kinds of the examples and of the rules, in the order in which they came."""
        named = [x.kind for x in (*self.request.other_examples, *self.examples)]
        ruled = (
            [*(rule.kind for rule in self.rules.rules), self.rules.default] if self.rules else []
        )
        return list(dict.fromkeys(map(str, named + ruled)))

    def id_at(self, place: ImagePoint) -> int:
        """The object at a pixel, or 0."""
        return id_at(self.objects, place.time, place.pixel)

    @property
    def class_objects(self) -> ClassObjects:
        """The objects with their whole table."""
        specks = self.separated.specks
        return ClassObjects(self.request.class_id, self.objects, self.table, self.missed, specks)

    @property
    def is_tracked(self) -> bool:
        """Whether the objects keep their ids over time."""
        return "divided_from" in self.measured

    def row_of(self, object_id: int, time: int | None = None) -> int | None:
        """An object's place in the table. A tracked one has a row for each time point."""
        is_own = self.measured["id"] == object_id
        if time is not None:
            is_own &= self.measured["time"] == time
        return next(iter(np.flatnonzero(is_own).tolist()), None)

    def region_of(self, row: int) -> Region:
        """An object's box with a margin, or the middle of a very large one."""
        own, box = self.measured.iloc[row], []
        for axis, most in zip("zyx", _LARGEST_SHOWN, strict=True):
            start, stop = int(own.get(f"start_{axis}", 0)), int(own.get(f"stop_{axis}", 1))
            excess = max(stop - start - most, 0) // 2
            box.append(Span(start + excess, stop - excess))
        return Region(int(own["time"]), grown(tuple(box), (0, 2, 2), self.objects.volume))


def find_objects(
    request: ObjectRequest, earlier: FoundObjects | None, progress: Progress
) -> FoundObjects:
    """Answer a request, and do again only the steps in which it differs from an earlier one."""
    if earlier and earlier.request.for_measuring == request.for_measuring:
        return _sorted(replace(earlier, request=request))
    class_id = request.class_id
    shown = request.source.segmentation
    edits = request.related_edits | {class_id: request.edits}
    shown = replace(
        shown,
        names={**shown.names, class_id: request.class_name},
        adjustments=replace(shown.adjustments, objects=request.settings),
    ).with_marks(Marks(objects={i: ObjectMarks(edits=own) for i, own in edits.items()}))
    is_same = earlier and earlier.request.for_separating == request.for_separating
    if earlier and is_same and isinstance(earlier.separated.ids, np.ndarray):
        separated = earlier.separated
    else:
        separated = shown.separate(class_id, progress=portion(progress, 0, 0.7))
    found = shown.find_objects(class_id, separated, portion(progress, 0.7, 1))
    table = found.table
    return _sorted(FoundObjects(request, separated, found.ids, found.missed, table, table))


def _sorted(found: FoundObjects) -> FoundObjects:
    from pixelsieve.objects import ObjectClassifier

    request, table = found.request, found.measured
    rows = [
        found.row_of(found.id_at(ImagePoint(x.time, x.point)), x.time) for x in request.examples
    ]
    last = dict(zip(rows, request.examples, strict=True))  # after a merge, the later mark counts
    examples = tuple(
        _measured(example, table, row if last[row] is example else None)
        for row, example in zip(rows, request.examples, strict=True)
    )
    rules, text = request.rules, ""
    try:
        rules = _learnt([*request.other_examples, *examples], request.selection) or rules
        table = with_kinds(table, rules)
        text = ObjectClassifier.from_rules(rules).rules_text() if rules else ""
    except InputError as error:
        text = str(error)
    table = with_examples(table, found.objects, request.examples)
    return replace(found, table=table, examples=examples, rules=rules, rules_text=text)


def _measured(example: Example, table: "pd.DataFrame", row: int | None) -> Example:
    if row is None:
        return example.model_copy(update={"values": {}})
    numbers = table.iloc[[row]].select_dtypes(["number", "bool"]).astype(float).iloc[0]
    values = {name: value if math.isfinite(value) else None for name, value in numbers.items()}
    return example.model_copy(update={"values": values, "unit": table["unit"].iloc[row]})


def _learnt(examples: list[Example], selection: str) -> ObjectRules | None:
    """The rules from the columns that all examples have, if those are of two or more kinds."""
    import pandas as pd

    from pixelsieve.objects import ObjectClassifier

    examples = [example for example in examples if example.values]
    if len({example.kind for example in examples}) < 2:
        return None
    shared = [name for name in examples[0].values if all(name in x.values for x in examples)]
    table = pd.DataFrame([x.values for x in examples], columns=shared, dtype=float)
    table = table.assign(id=range(len(examples)), unit=[x.unit for x in examples])
    kinds = {number: example.kind for number, example in enumerate(examples)}
    return ObjectClassifier(selection).fit(table, kinds).rules_
