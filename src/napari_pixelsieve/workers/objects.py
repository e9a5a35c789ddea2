"""Finding one class's objects for the Objects widget: separating, editing, measuring and sorting.

To *sort* is to give each object a *kind*, such as "single" or "clump", by rules. The rules are
learnt from *examples*: objects whose kind the user has marked.
"""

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

_LARGEST_RING = (32, 512, 512)  # along Z, Y and X; of a larger object only the middle is ringed
_RING_MARGIN = (0, 2, 2)  # room for the ring around the object
_SEPARATING = 0.7  # the share of the progress bar that separating gets


@dataclass(frozen=True, eq=False)
class ShownLabels:
    """A snapshot of a segmentation with its corrections, image and mask, to detect changes."""

    result: Result
    segmentation: Segmentation
    inputs: ImageInputs

    def is_like(self, other: "ShownLabels") -> bool:
        """Tell whether two snapshots have the same labels, corrections and measured area."""
        return (
            self.result is other.result
            and self.inputs is other.inputs
            and self.segmentation.adjustments.counting == other.segmentation.adjustments.counting
            and self.segmentation.is_corrected_like(other.segmentation)
        )


class ObjectRequest(NamedTuple):
    """The segmentation, settings and edits from which one class's objects are computed.

    Attributes
    ----------
    settings
        By class id, the settings of this class and of the related classes, without `rules`.
    related_edits, edits
        The splits, merges and deletions of the related classes, and of this class.
    examples, other_examples
        The objects that the user gave a category, such as "clump", on this image and on others.
    selection
        How the object classifier chooses its measurements: "wrapper" or "prism".
    rules
        The object classifier's rules, unless examples of two or more categories give new ones.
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
        """The cache key for separating the class into objects, before the user's edits."""
        return self.source, self.class_id, self.settings, self.related_edits

    @property
    def for_measuring(self) -> object:
        """The cache key for the objects' measurements, after edits and before classification."""
        return self.for_separating, self.edits, self.class_name


@dataclass(frozen=True, eq=False)
class FoundObjects:
    """The separated objects of one class of a segmentation, with measurements and categories.

    Attributes
    ----------
    separated
        The objects before the user's edits, and the specks that were too small to be objects.
    objects
        The image of object ids after the edits.
    missed
        The edits that changed nothing.
    measured
        A row of measurements for each object.
    table
        Those rows with any predicted category (``kind``) and the user's (``marked_as``).
    examples
        The user's training examples, each with the measurements of the object that now lies there.
    rules_text
        The object classifier's rules in words, or why there are none.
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
        """The object categories, such as "clump": the user's examples', then the classifier's."""
        kinds = [example.kind for example in (*self.request.other_examples, *self.examples)]
        if self.rules:
            kinds += [str(rule.kind) for rule in self.rules.rules]
            kinds.append(str(self.rules.default))
        return list(dict.fromkeys(kinds))

    @property
    def class_objects(self) -> ClassObjects:
        """The image of object ids and their table, in the form that `Segmentation.write` takes."""
        specks = self.separated.specks
        return ClassObjects(self.request.class_id, self.objects, self.table, self.missed, specks)

    @property
    def is_tracked(self) -> bool:
        """Whether the objects keep their ids over time."""
        return "divided_from" in self.measured

    def id_at(self, place: ImagePoint) -> int:
        """Return the id of the object at a pixel, or 0 if there is none."""
        return id_at(self.objects, place.time, place.pixel)

    def id_of(self, example: Example) -> int:
        """Return the id of the object at the pixel of a training example, or 0 if there is none."""
        return id_at(self.objects, example.time, example.point)

    def row_of(self, object_id: int, time: int | None = None) -> int | None:
        """Return an object's row index in the table, or None. Tracked objects have one per time."""
        is_match = self.measured["id"] == object_id
        if time is not None:
            is_match &= self.measured["time"] == time
        rows = np.flatnonzero(is_match)
        return int(rows[0]) if len(rows) else None

    def region_of(self, row: int) -> Region:
        """Return the padded bounding box of a table row's object, or a very large box's middle."""
        values = self.measured.iloc[row]
        box = []
        for axis, largest in zip("zyx", _LARGEST_RING, strict=True):
            start = int(values.get(f"start_{axis}", 0))
            stop = int(values.get(f"stop_{axis}", 1))
            excess = max(stop - start - largest, 0) // 2
            box.append(Span(start + excess, stop - excess))
        return Region(int(values["time"]), grown(tuple(box), _RING_MARGIN, self.objects.volume))


def find_objects(
    request: ObjectRequest, earlier: FoundObjects | None, progress: Progress
) -> FoundObjects:
    """Separate, edit, measure and classify a class's objects. Unchanged steps reuse `earlier`."""
    if earlier and earlier.request.for_measuring == request.for_measuring:
        return _sorted(replace(earlier, request=request))
    class_id = request.class_id
    shown = request.source.segmentation
    edits = request.related_edits | {class_id: request.edits}
    shown = replace(
        shown,
        names={**shown.names, class_id: request.class_name},
        adjustments=replace(shown.adjustments, objects=request.settings),
    ).with_marks(Marks(objects={i: ObjectMarks(edits=edits[i]) for i in edits}))
    is_same = earlier and earlier.request.for_separating == request.for_separating
    if earlier and is_same and isinstance(earlier.separated.ids, np.ndarray):
        separated = earlier.separated
    else:
        separated = shown.separate(class_id, progress=portion(progress, 0, _SEPARATING))
    edited = shown.find_objects(class_id, separated, portion(progress, _SEPARATING, 1))
    table = edited.table
    return _sorted(FoundObjects(request, separated, edited.ids, edited.missed, table, table))


def _sorted(found: FoundObjects) -> FoundObjects:
    """Train a classifier on the user's example objects, and return all objects with categories."""
    from pixelsieve.objects import ObjectClassifier

    request = found.request
    table = found.measured
    rows = [found.row_of(found.id_of(example), example.time) for example in request.examples]
    latest = dict(zip(rows, request.examples, strict=True))  # after a merge, the later mark counts
    examples = tuple(
        _with_values(example, table, row if latest[row] is example else None)
        for row, example in zip(rows, request.examples, strict=True)
    )
    rules = request.rules
    try:
        rules = _learn_rules([*request.other_examples, *examples], request.selection) or rules
        table = with_kinds(table, rules)
        text = ObjectClassifier.from_rules(rules).rules_text() if rules else ""
    except InputError as error:
        text = str(error)
    table = with_examples(table, found.objects, request.examples)
    return replace(found, table=table, examples=examples, rules=rules, rules_text=text)


def _with_values(example: Example, table: "pd.DataFrame", row: int | None) -> Example:
    """Return an example object with the measurements in a table's `row`, or with none."""
    if row is None:
        return example.model_copy(update={"values": {}})
    numbers = table.iloc[[row]].select_dtypes(["number", "bool"]).astype(float).iloc[0]
    values = {name: value if math.isfinite(value) else None for name, value in numbers.items()}
    return example.model_copy(update={"values": values, "unit": table["unit"].iloc[row]})


def _learn_rules(examples: list[Example], selection: str) -> ObjectRules | None:
    """Learn rules that classify objects by their measurements. None without two categories."""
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
