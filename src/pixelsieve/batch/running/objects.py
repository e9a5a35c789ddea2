"""Separate, measure and sort the objects of one image of a batch, from its file of labels.

The libraries for that take a second to load, which a batch without objects is spared.
"""

import shutil
import uuid
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pixelsieve.batch.results.entries import LabelsEntry, ObjectsEntry
from pixelsieve.batch.results.fingerprints import snapshot
from pixelsieve.batch.results.labels import on_geometry
from pixelsieve.batch.results.object_rows import save_rows
from pixelsieve.batch.running.streaming import in_own_order
from pixelsieve.errors import InputError
from pixelsieve.image.label_digest import pixel_fingerprint
from pixelsieve.io.writers.ome_zarr import open_canvas
from pixelsieve.io.writing import write_in_place
from pixelsieve.model.adjustments import background_of
from pixelsieve.model.objects import ObjectSettings, with_relatives
from pixelsieve.progress import Progress, portion
from pixelsieve.segmentation.class_objects import ClassObjects
from pixelsieve.segmentation.segmentation import Segmentation
from pixelsieve.segmenter import Segmenter


def named_class(model: Segmenter, choice: int | str) -> int:
    """The id of the class that an id, the digits of an id, or a name stands for."""
    names = model.class_names_
    found = [label for label in names if str(label) == str(choice)]
    found = found or [label for label, name in names.items() if name == choice]
    if len(found) != 1:
        listed = ", ".join(f"{label} ({name})" for label, name in names.items())
        raise InputError(
            f"The model has {len(found)} classes called {choice!r}. Give the id of one of {listed}."
        )
    return int(found[0])


def chosen_class(model: Segmenter, choice: int | str) -> int:
    """The same for a class whose objects are wanted."""
    label = named_class(model, choice)
    if label == background_of(model.class_names_, model.background_):
        raise InputError(
            f"The class {choice!r} is the model's background, which has no objects. Choose another."
        )
    return label


@dataclass(frozen=True)
class ObjectWork:
    """The work on one image's objects.

    `labels` is the entry of the `result`. The objects' file `name` and their rows are made in
    `staging`.
    """

    result: Segmentation
    class_id: int
    labels: LabelsEntry
    staging: Path
    name: str

    def make(self, is_large: bool, progress: Progress) -> tuple[Path, ObjectsEntry]:
        """Find and measure the objects. Return their file and its entry."""
        from pixelsieve.objects.separation import object_chunks

        path = self.staging / self.name
        labels = self.result.labels
        blank = replace(labels, data=np.broadcast_to(np.uint32(0), labels.data.shape), no_data=None)
        scratch = self.staging / f"{self.name}.canvas"
        is_edited = bool(self.result.edits.get(self.class_id))
        settings = self.result.adjustments.objects.get(self.class_id, ObjectSettings())
        is_related = len(with_relatives([self.class_id], self.result.adjustments.objects)) > 1
        canvas = None
        found_share = portion(progress, 0, 0.9)
        separated = None
        # Edits, tracks and relatives need ids that can be changed and kept: not those of a canvas.
        if is_large and not (is_edited or settings.track or is_related):
            folder = path if path.suffix == ".zarr" else scratch
            canvas = open_canvas(folder, blank, object_chunks(blank))
            separated = self.result.separate(self.class_id, canvas, portion(progress, 0, 0.7))
            separated = separated._replace(ids=in_own_order(canvas).data)
            found_share = portion(progress, 0.7, 0.9)
        found = self.result.find_objects(self.class_id, separated, found_share)
        if canvas and canvas.folder == path:
            canvas.finish({}, portion(progress, 0.9, 1))
        else:
            write_in_place(path, found.ids, {}, portion(progress, 0.9, 1))
        entry = replace(self._entry(path, found), has_corrections=is_edited)
        shutil.rmtree(scratch, ignore_errors=True)
        return path, entry

    def measure_again(
        self, path: Path, written: ObjectsEntry, progress: Progress
    ) -> tuple[Path, ObjectsEntry]:
        """Measure a changed file of objects, given the entry of the one that was written."""
        ids = on_geometry(path, replace(self.labels.geometry, no_data=None))
        entry = self._entry(path, self.result.measure_objects(self.class_id, ids, progress))
        if entry.pixels != written.pixels:
            return path, replace(entry, pixels=written.pixels, is_changed=True)
        if written.labels_change != self.labels.change:  # it was only saved again
            return self.make(not isinstance(ids.data, np.ndarray), progress)
        return path, replace(entry, has_corrections=written.has_corrections)

    def _entry(self, path: Path, found: ClassObjects) -> ObjectsEntry:
        """Store the objects' rows, and describe their file."""
        labels = self.labels
        table = found.table.drop(columns="image")
        content = snapshot(path, follow_links=False).fingerprint().content
        rows_file = f"{uuid.uuid4().hex}.npz"
        save_rows(self.staging / rows_file, table)
        return ObjectsEntry(
            file=self.name,
            content=content,
            stem=labels.stem,
            model=labels.model,
            task=labels.task,
            project=labels.project,
            pixels=pixel_fingerprint(found.ids),
            class_id=self.class_id,
            labels_change=labels.change,
            counts=found.counts,
            specks=found.specks,
            rows_file=rows_file,
            columns=list(table),
        )
