"""Separate, measure and sort the objects of one image of a batch, from its file of labels.

The libraries for that take a second to load, which a batch without objects is spared.
"""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pixelsieve.batch.fingerprints import pixel_fingerprint, snapshot
from pixelsieve.batch.labels import on_geometry, surround_of
from pixelsieve.batch.object_rows import save_rows
from pixelsieve.batch.record import Result
from pixelsieve.batch.streaming import in_own_order
from pixelsieve.errors import InputError
from pixelsieve.image.image import Image
from pixelsieve.io.writers.ome_zarr import open_canvas
from pixelsieve.io.writing import write_in_place
from pixelsieve.model.objects import ObjectSettings
from pixelsieve.progress import Progress, portion
from pixelsieve.segmenter import Segmenter


def chosen_class(model: Segmenter, choice: int | str) -> int:
    """The id of the class that an id, the digits of an id, or a name stands for."""
    names = model.class_names_
    found = [label for label in names if str(label) == str(choice)]
    found = found or [label for label, name in names.items() if name == choice]
    if len(found) != 1:
        listed = ", ".join(f"{label} ({name})" for label, name in names.items())
        raise InputError(
            f"The model has {len(found)} classes called {choice!r}, so it cannot separate their "
            f"objects. Give the id of one of {listed}."
        )
    if found[0] == model.background_:
        raise InputError(
            f"The class {choice!r} is the model's background, which has no objects. Choose another."
        )
    return int(found[0])


def rows_path(staging: Path, name: str) -> Path:
    """Where the rows of a file of objects wait to be moved."""
    return staging / f"{name}.rows"


@dataclass(frozen=True)
class ObjectWork:
    """The work on one image's objects.

    `labels` is the entry of the file `source`. The objects' file `name` is made in `staging`.
    """

    model: Segmenter
    class_id: int
    image: Image
    source: Path
    labels: Result
    staging: Path
    name: str

    def make(self, is_large: bool, progress: Progress) -> tuple[Path, Result]:
        """Find and measure the objects. Return their file and its entry."""
        from pixelsieve.objects.separation import label_objects, object_chunks

        labels, path = on_geometry(self.source, self.labels.geometry), self.staging / self.name
        if surround := surround_of(self.labels):
            labels = surround.left_out_of(labels)
        zeros = np.broadcast_to(np.uint32(0), labels.data.shape)
        blank = replace(self.image.rearranged(zeros, labels.axes), channel_names=None, no_data=None)
        folder = path if path.suffix == ".zarr" else self.staging / f"{self.name}.canvas"
        canvas = open_canvas(folder, blank, object_chunks(blank)) if is_large else None
        ids = label_objects(
            labels,
            self.class_id,
            self.image,
            separation=self._settings.separation,
            out=canvas,
            progress=portion(progress, 0, 0.7),
        )
        objects = in_own_order(canvas) if canvas else replace(blank, data=ids)
        if canvas and folder == path:
            canvas.finish({}, portion(progress, 0.7, 0.8))
        else:
            write_in_place(path, objects, {}, portion(progress, 0.7, 0.8))
        result = self._measured(path, objects, portion(progress, 0.8, 1))
        shutil.rmtree(self.staging / f"{self.name}.canvas", ignore_errors=True)
        return path, result

    def measure_again(self, path: Path, written: Result, progress: Progress) -> tuple[Path, Result]:
        """Measure a changed file of objects, given the entry of the one that was written."""
        objects = on_geometry(path, self.labels.geometry | {"no_data": None})
        result = self._measured(path, objects, progress)
        if result.pixels != written.pixels:
            return path, replace(result, pixels=written.pixels, edited=True)
        if written.objects["origin"] != self.labels.origin:  # it was only saved again
            return self.make(not isinstance(objects.data, np.ndarray), progress)
        return path, result

    @property
    def _settings(self) -> ObjectSettings:
        return self.model.object_settings_.get(self.class_id, ObjectSettings())

    def _measured(self, path: Path, objects: Image, progress: Progress) -> Result:
        from pixelsieve.objects.table import measure_objects

        settings = self._settings
        table = measure_objects(
            objects,
            self.image,
            class_name=self.model.class_names_[self.class_id],
            max_clump_pixels=settings.separation.max_clump_pixels,
            progress=progress,
        ).drop(columns="image")
        if settings.rules:
            from pixelsieve.objects.classifier import ObjectClassifier

            table.insert(3, "kind", ObjectClassifier.from_rules(settings.rules).predict(table))
        save_rows(rows_path(self.staging, self.name), table)
        facts = {
            "class_id": self.class_id,
            "origin": self.labels.origin,
            "counts": np.bincount(table["time"], minlength=objects.size("T")).tolist(),
            "columns": list(table),
        }
        return Result(
            self.name,
            "objects",
            self.labels.stem,
            self.labels.model,
            self.labels.task,
            content=snapshot(path, follow_links=False).fingerprint().content,
            pixels=pixel_fingerprint(objects),
            objects=facts,
        )
