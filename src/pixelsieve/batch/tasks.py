"""Segment one image of a batch into files that are ready to be moved into the output folder."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from pixelsieve.batch.executors import Executor, check_shared
from pixelsieve.batch.fingerprints import Fingerprint, Snapshot, snapshot, task_fingerprint
from pixelsieve.batch.inputs import ImageFiles
from pixelsieve.batch.labels import described, geometry_of
from pixelsieve.batch.outcome import FAILURES, Outcome, failed
from pixelsieve.batch.record import Result
from pixelsieve.batch.streaming import bytes_per_pixel, stream
from pixelsieve.errors import InputError
from pixelsieve.image.image import Image
from pixelsieve.io.lazy_arrays import as_dask
from pixelsieve.io.writers.ome_zarr import Canvas
from pixelsieve.io.writing import write_in_place
from pixelsieve.model.predictor import Output, Predictor
from pixelsieve.progress import Progress, portion, shared_out, silent
from pixelsieve.segmenter import Segmenter

IN_MEMORY_BYTES = 1 << 27
"""An image that takes more than this, together with its results, is streamed."""


@dataclass(frozen=True)
class Task:
    """An image, the names of the results to make, and any fingerprints taken of its files."""

    files: ImageFiles
    names: Mapping[Output, str]
    known: Sequence[Fingerprint | None]


class Staged(NamedTuple):
    """Finished files that are yet to be moved, their entries, and their inputs' fingerprints."""

    results: dict[Path, Result]
    inputs: list[Fingerprint]


@dataclass(frozen=True)
class TaskRunner:
    """What all images of a batch share. It can be sent to a cluster's workers.

    A new image's fingerprint is taken here, so that the workers share that reading too.
    """

    model: Segmenter
    model_fingerprint: str
    staging: Path
    most_pixels: int

    def small(self, task: Task) -> tuple[Task, Staged | Outcome | None]:
        """Run a task in one piece. The result is None if its image is too large for that."""
        try:
            check_shared(self.staging)
            before = list(map(snapshot, task.files.paths))
            predictor = self._predictor(task)
            pixels = math.prod(predictor.scene.image.label_shape)
            if pixels > self.most_pixels or not _fits(predictor, task):
                return task, None
            inputs = _fingerprints(task, before, silent)
            return task, self._staged(task, inputs, *self._in_memory(predictor, task, silent))
        except FAILURES as error:
            return task, failed(task.files.item.name, error)

    def large(self, task: Task, partial: Path, executor: Executor, progress: Progress) -> Staged:
        """Run a task on all cores or workers. Unfinished work stays in the folder `partial`."""
        before = list(map(snapshot, task.files.paths))
        predictor = self._predictor(task)
        inputs = _fingerprints(task, before, lambda _, step: progress(0, step))
        if _fits(predictor, task):
            return self._staged(task, inputs, *self._in_memory(predictor, task, progress))
        names = {o: name if name.endswith(".zarr") else o for o, name in task.names.items()}
        fingerprint = task_fingerprint(self.model_fingerprint, task.files, inputs)
        canvases = stream(
            predictor, names, partial, fingerprint, executor, portion(progress, 0, 0.8)
        )
        labels = {}
        if "labels" in canvases:
            level = canvases["labels"].level
            labels = described(level, self.model.class_names_, portion(progress, 0.8, 0.85))
            labels["geometry"] = geometry_of(_in_own_order(canvases["labels"]))
        files = {
            output: self._finished(canvases[output], task.names[output], output, share)
            for output, share in shared_out(portion(progress, 0.85, 1), list(canvases))
        }
        return self._staged(task, inputs, files, labels)

    def _staged(
        self,
        task: Task,
        inputs: list[Fingerprint],
        files: dict[Output, Path],
        labels: dict[str, Any],
    ) -> Staged:
        item, model = task.files.item, self.model_fingerprint
        if [snapshot(path).state for path in task.files.paths] != [one.state for one in inputs]:
            raise InputError(f"{item.name} changed while it was being read. Run again.")
        fingerprint, results = task_fingerprint(model, task.files, inputs), {}
        for output, path in files.items():
            content = snapshot(path, follow_links=False).fingerprint().content
            fields = labels if output == "labels" else {}
            results[path] = Result(
                path.name, output, item.stem, model, fingerprint, content, **fields
            )
        return Staged(results, inputs)

    def _predictor(self, task: Task) -> Predictor:
        predictor = self.model.predictor(task.files.open())
        image = predictor.scene.image
        is_deep = image.size("T") * image.size("Z") > 1
        if task.names.get("labels", "").endswith(".png") and (
            is_deep or self.model.model_.label_dtype.itemsize > 2
        ):
            raise InputError(
                f"PNG holds one plane of ids up to 65535, and the labels of {image.name} are "
                f"{image.label_axes} {image.label_shape} with ids up to {self.model.classes_[-1]}. "
                "Use the format tiff or ome-zarr."
            )
        return predictor

    def _in_memory(
        self, predictor: Predictor, task: Task, progress: Progress
    ) -> tuple[dict[Output, Path], dict[str, Any]]:
        results = predictor.compute_all(list(task.names), portion(progress, 0, 0.95))
        files = {output: self.staging / name for output, name in task.names.items()}
        for output, result in results.items():
            write_in_place(files[output], result, self._colours(output))
        labels = results.get("labels")
        return files, described(labels, self.model.class_names_) if labels else {}

    def _finished(self, canvas: Canvas, name: str, output: Output, progress: Progress) -> Path:
        if canvas.folder.name == name:
            canvas.finish(self._colours(output), progress)
            return canvas.folder
        write_in_place(self.staging / name, _in_own_order(canvas), self._colours(output), progress)
        return self.staging / name

    def _colours(self, output: Output) -> dict[int, str] | None:
        return self.model.class_colours_ if output == "labels" else None


def _fingerprints(task: Task, before: list[Snapshot], progress: Progress) -> list[Fingerprint]:
    pairs = zip(before, task.known, strict=True)
    return [files.fingerprint(known, progress) for files, known in pairs]


def _fits(predictor: Predictor, task: Task) -> bool:
    pixels = math.prod(predictor.scene.image.label_shape)
    return pixels * bytes_per_pixel(predictor, list(task.names)) <= IN_MEMORY_BYTES


def _in_own_order(canvas: Canvas) -> Image:
    """A canvas's pixels in the order of the image's axes, rather than OME-Zarr's."""
    level, axes = canvas.level, canvas.axes
    data = as_dask(level.data).transpose([level.axes.index(axis) for axis in axes])
    return level.rearranged(data, axes)
