"""`ObjectFinder`: the steps from a segmentation's classes to their tables of objects.

A class is separated into objects, which are then edited, tracked, measured and sorted. The objects
of one class can be the seeds, parents or children of another's, so each class's ids are kept.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pixelsieve.image.image import Image
from pixelsieve.model.objects import ObjectSettings, Specks, check_seeds
from pixelsieve.objects.arrays import paired
from pixelsieve.objects.edits import Edit, apply_edits
from pixelsieve.progress import Progress, portion, silent
from pixelsieve.project.records import Example
from pixelsieve.segmentation.class_objects import ClassObjects, with_examples, with_kinds

if TYPE_CHECKING:
    import pandas as pd

    from pixelsieve.objects.separation import Separated


class FinalIds(NamedTuple):
    """A class's image of object `ids` after edits by hand and tracking, ready to be measured.

    `missed` are the edits that changed nothing, and `specks` counts the objects that were too
    small. `divisions` gives each daughter's mother, and is None unless the objects were tracked.
    """

    ids: Image
    missed: Sequence[Edit] = ()
    specks: Specks | None = None
    divisions: Mapping[int, int] | None = None

    def with_history(self, table: "pd.DataFrame") -> "pd.DataFrame":
        """Return the objects' table with columns for mother objects and dropped small objects."""
        if self.divisions is not None:
            mothers = [self.divisions.get(number, 0) for number in table["id"]]
            table = table.assign(divided_from=np.array(mothers, np.int64))
        if self.specks is not None:
            counts = np.array(self.specks.counts)[table["time"]]
            table = table.assign(specks_dropped=counts, specks_below=self.specks.below)
        return table


@dataclass(frozen=True, eq=False)
class ObjectFinder:
    """Separates a segmentation's classes into objects, measures them, and caches their ids.

    `labels` holds the class ids, with all that lies outside the specimen as no-data. `settings`,
    `edits`, `examples`, `given_objects` and `resolved_pixels` are by class id, as `Segmentation`
    describes them.
    """

    image: Image
    labels: Image
    names: Mapping[int, str]
    settings: Mapping[int, ObjectSettings]
    edits: Mapping[int, Sequence[Edit]]
    examples: Mapping[int, Sequence[Example]]
    given_objects: Mapping[int, Image]
    resolved_pixels: Mapping[int, int]
    _found: dict[int, FinalIds] = field(default_factory=dict)

    def separate(self, class_id: int, out: Any, progress: Progress) -> "Separated":
        """Separate a class into objects, and return their ids, before any edits by hand."""
        from pixelsieve.objects.separation import separate

        check_seeds(self.settings)
        settings = self._settings_of(class_id)
        seeds = None if settings.seeds is None else self._related(settings.seeds)
        labels, image = paired(self.labels, self.image, None, None)
        class_ids = (class_id, *settings.with_classes)
        sizes = [self.resolved_pixels.get(i, 0) for i in class_ids]
        least = min(sizes) if seeds is None else 0  # a seed vouches for its object
        return separate(labels, class_ids, image, seeds, settings.separation, out, progress, least)

    def find(self, class_id: int, progress: Progress) -> ClassObjects:
        """Separate, edit, track, measure and classify a class's objects. Cached ids are reused."""
        if class_id in self._found:
            return self.measure(class_id, self._found[class_id], progress)
        final = self._final_ids(class_id, portion(progress, 0, 0.7))
        return self.measure(class_id, final, portion(progress, 0.7, 1))

    def edit_and_track(self, class_id: int, separated: "Separated") -> FinalIds:
        """Return object ids with the user's splits, merges and deletions, and tracked if wanted."""
        from pixelsieve.objects.tracking import track_objects

        ids = replace(self.labels, data=separated.ids, no_data=None)
        missed: list[Edit] = []
        edits = self.edits.get(class_id)
        if edits:
            data, missed = apply_edits(ids, edits, in_place=not isinstance(ids.data, np.ndarray))
            ids = replace(ids, data=data)
        if not (self._settings_of(class_id).track and ids.size("T") > 1):
            return FinalIds(ids, missed, separated.specks)
        data, divisions = track_objects(ids, return_divisions=True)
        return FinalIds(replace(ids, data=data), missed, separated.specks, divisions)

    def measure(self, class_id: int, final: FinalIds, progress: Progress) -> ClassObjects:
        """Measure and classify a class's objects, and link them to parent and child objects."""
        from pixelsieve.objects.table import measure_objects

        settings = self._settings_of(class_id)
        children = [child for child, other in self.settings.items() if other.parent == class_id]
        table = measure_objects(
            final.ids,
            self.image,
            labels=self.labels,
            parents=None if settings.parent is None else self._related(settings.parent),
            children={child: self._related(child) for child in sorted(children)},
            class_ids=list(self.names),
            class_name=self.names.get(class_id, f"class {class_id}"),
            max_clump_pixels=settings.separation.max_clump_pixels,
            progress=progress,
        )
        table = with_kinds(final.with_history(table), settings.rules)
        table = with_examples(table, final.ids, self.examples.get(class_id, ()))
        return ClassObjects(class_id, final.ids, table, list(final.missed), final.specks)

    def _final_ids(self, class_id: int, progress: Progress) -> FinalIds:
        """Return a class's edited and tracked objects. They are computed only once."""
        if class_id not in self._found:
            separated = self.separate(class_id, None, progress)
            self._found[class_id] = self.edit_and_track(class_id, separated)
        return self._found[class_id]

    def _related(self, class_id: int) -> Image:
        """Return a class's object ids, to serve as another class's seeds, parents or children."""
        if class_id in self.given_objects:
            return self.given_objects[class_id]
        return self._final_ids(class_id, silent).ids

    def _settings_of(self, class_id: int) -> ObjectSettings:
        return self.settings.get(class_id, ObjectSettings())
