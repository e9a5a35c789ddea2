"""Separate, measure and sort the objects of one class in one image of a batch.

The libraries for that take a second to load, so they are imported only when they are needed.
"""

import shutil
import uuid
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pixelsieve.batch.results.entries import LabelsEntry, ObjectsEntry
from pixelsieve.batch.results.fingerprints import file_content
from pixelsieve.batch.results.labels import on_geometry
from pixelsieve.batch.results.object_rows import save_rows
from pixelsieve.batch.running.streaming import canvas_as_image
from pixelsieve.image.label_digest import pixel_fingerprint
from pixelsieve.io.writers.ome_zarr import open_canvas
from pixelsieve.io.writing import write_in_place
from pixelsieve.model.objects import ObjectSettings, with_relatives
from pixelsieve.progress import Progress, portion
from pixelsieve.segmentation.class_objects import ClassObjects
from pixelsieve.segmentation.segmentation import Segmentation


@dataclass(frozen=True)
class ObjectWork:
    """Makes the file and the measurements of one class's objects in the segmentation `result`.

    `labels` is the log entry for that segmentation. The file is called `name`, and is written into
    the folder `staging`.
    """

    result: Segmentation
    class_id: int
    labels: LabelsEntry
    staging: Path
    name: str

    def make(self, is_large: bool, progress: Progress) -> tuple[Path, ObjectsEntry]:
        """Find and measure the objects, and write their ids. Return the file's path and log entry.

        If the image `is_large`, the ids are collected in an array on disk.
        """
        from pixelsieve.objects.separation import object_chunks

        path = self.staging / self.name
        labels = self.result.labels
        blank = replace(labels, data=np.broadcast_to(np.uint32(0), labels.data.shape), no_data=None)
        scratch = self.staging / f"{self.name}.canvas"
        is_edited = bool(self.result.edits.get(self.class_id))
        settings = self.result.adjustments.objects.get(self.class_id, ObjectSettings())
        is_related = len(with_relatives([self.class_id], self.result.adjustments.objects)) > 1
        canvas = None
        finding_progress = portion(progress, 0, 0.9)
        separated = None
        # Edits, tracks and related classes change or reuse the ids, which a canvas does not allow.
        if is_large and not (is_edited or settings.track or is_related):
            folder = path if path.suffix == ".zarr" else scratch
            canvas = open_canvas(folder, blank, object_chunks(blank))
            separated = self.result.separate(self.class_id, canvas, portion(progress, 0, 0.7))
            separated = separated._replace(ids=canvas_as_image(canvas).data)
            finding_progress = portion(progress, 0.7, 0.9)
        objects = self.result.find_objects(self.class_id, separated, finding_progress)
        writing_progress = portion(progress, 0.9, 1)
        if canvas and canvas.folder == path:
            canvas.finish({}, writing_progress)
        else:
            write_in_place(path, objects.ids, {}, writing_progress)
        entry = replace(self._entry(path, objects), has_corrections=is_edited)
        shutil.rmtree(scratch, ignore_errors=True)
        return path, entry

    def measure_again(
        self, path: Path, written: ObjectsEntry, progress: Progress
    ) -> tuple[Path, ObjectsEntry]:
        """Measure a file of objects that the user has saved again. Return its path and log entry.

        `written` is the file's entry from before. If the ids are unchanged but the labels were
        corrected, the objects are found anew.
        """
        ids = on_geometry(path, replace(self.labels.geometry, no_data=None))
        entry = self._entry(path, self.result.measure_objects(self.class_id, ids, progress))
        if entry.pixels != written.pixels:
            return path, replace(entry, pixels=written.pixels, is_changed=True)
        if written.labels_change != self.labels.change:  # it was only saved again
            return self.make(not isinstance(ids.data, np.ndarray), progress)
        return path, replace(entry, has_corrections=written.has_corrections)

    def _entry(self, path: Path, objects: ClassObjects) -> ObjectsEntry:
        """Save the objects' table to a temporary file, and return their id image's log entry."""
        labels = self.labels
        table = objects.table.drop(columns="image")
        content = file_content(path)
        rows_file = f"{uuid.uuid4().hex}.npz"
        save_rows(self.staging / rows_file, table)
        return ObjectsEntry(
            file=self.name,
            content=content,
            stem=labels.stem,
            model=labels.model,
            task=labels.task,
            project=labels.project,
            pixels=pixel_fingerprint(objects.ids),
            class_id=self.class_id,
            labels_change=labels.change,
            counts=objects.counts,
            specks=objects.specks,
            rows_file=rows_file,
            columns=list(table),
        )
