"""Segment one image of a batch into files that are ready to be moved into the output folder."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from pixelsieve.batch.executors import Executor, check_shared
from pixelsieve.batch.fingerprints import Fingerprint, Snapshot, snapshot, task_fingerprint
from pixelsieve.batch.inputs import ImageFiles, for_channels, loaded
from pixelsieve.batch.labels import described, geometry_of
from pixelsieve.batch.objects import ObjectWork
from pixelsieve.batch.outcome import FAILURES, Outcome, failed
from pixelsieve.batch.record import Result
from pixelsieve.batch.review import check_columns, save_thumbnail
from pixelsieve.batch.streaming import bytes_per_pixel, in_own_order, stream
from pixelsieve.errors import InputError
from pixelsieve.image.image import Image
from pixelsieve.image.inputs import ImageInputs
from pixelsieve.image.surround import find_surround
from pixelsieve.io.exporting import write_sequence
from pixelsieve.io.paths import ending
from pixelsieve.io.writers.ome_zarr import Canvas
from pixelsieve.io.writing import WRITERS, write_in_place
from pixelsieve.model.familiarity import StrangerError
from pixelsieve.model.predictor import Output, Predictor
from pixelsieve.progress import Progress, portion, shared_out, silent
from pixelsieve.report.review import ReviewEntry
from pixelsieve.report.thumbnails import thumbnail
from pixelsieve.segmenter import Segmenter

IN_MEMORY_BYTES = 1 << 27
"""An image that takes more than this, together with its results, is streamed."""


class ObjectTask(NamedTuple):
    """The objects to find in an image, and the name of their file.

    `labels` is the entry of labels in the output folder, or None for those that the task makes.
    `written` is the entry of objects whose file has changed since, and is only to be measured.
    """

    class_id: int
    name: str
    labels: Result | None
    written: Result | None = None


@dataclass(frozen=True)
class Task:
    """An image, the model's results to make, any fingerprints taken of its files, and objects.

    Without `force`, a stranger is refused. With `keep_surround`, all pixels are measured.
    """

    files: ImageFiles
    names: Mapping[Output, str]
    known: Sequence[Fingerprint | None]
    objects: ObjectTask | None = None
    force: bool = False
    keep_surround: bool = False


class Staged(NamedTuple):
    """Finished files that are yet to be moved, their entries, and their inputs' fingerprints."""

    results: dict[Path, Result]
    inputs: list[Fingerprint]


class Refused(NamedTuple):
    """A stranger's failure, and its entry in the review."""

    outcome: Outcome
    entry: ReviewEntry


Attempt = Staged | Refused | Outcome


@dataclass(frozen=True)
class TaskRunner:
    """What all images of a batch share. It can be sent to a cluster's workers.

    A new image's fingerprint is taken here, so that the workers share that reading too.
    """

    model: Segmenter
    model_fingerprint: str
    folder: Path
    staging: Path
    most_pixels: int

    def small(self, task: Task) -> tuple[Task, Attempt | None]:
        """Run a task in one piece. The result is None if its image is too large for that."""
        try:
            check_shared(self.staging)
            before = list(map(snapshot, task.files.paths))
            if (opened := task.files.open_if_small(self.most_pixels)) is None:
                return task, None
            predictor = self._predictor(task, opened)
            if refused := self._refused(predictor, task):
                return task, refused
            if not _fits(predictor, task):
                return task, None
            inputs = _fingerprints(task, before, silent)
            staged = self._in_memory(predictor, task, inputs, silent)
            return task, self._with_objects(task, predictor.source.image, staged, False, silent)
        except FAILURES as error:
            return task, failed(task.files.item.name, error)

    def large(self, task: Task, partial: Path, executor: Executor, progress: Progress) -> Attempt:
        """Run a task on all cores or workers. Unfinished work stays in the folder `partial`."""
        before = list(map(snapshot, task.files.paths))
        predictor = self._predictor(task, task.files.open())
        if refused := self._refused(predictor, task):
            return refused
        inputs = _fingerprints(task, before, lambda _, step: progress(0, step))
        middle = 0.5 if task.objects else 1
        share = portion(progress, 0, middle)
        staged = self._segmented(predictor, task, inputs, partial, executor, share)
        is_large = not _fits(predictor, task)
        return self._with_objects(
            task, predictor.source.image, staged, is_large, portion(progress, middle, 1)
        )

    def _segmented(
        self,
        predictor: Predictor,
        task: Task,
        inputs: list[Fingerprint],
        partial: Path,
        executor: Executor,
        progress: Progress,
    ) -> Staged:
        if _fits(predictor, task) or not task.names:
            return self._in_memory(predictor, task, inputs, progress)
        names = {o: name if name.endswith(".zarr") else o for o, name in task.names.items()}
        fingerprint = task_fingerprint(self.model_fingerprint, task.files, inputs)
        canvases = stream(
            predictor,
            names,
            partial,
            self.staging,
            fingerprint,
            executor,
            portion(progress, 0, 0.8),
        )
        labels = {}
        if "labels" in canvases:
            canvas, share = canvases["labels"], portion(progress, 0.8, 0.85)
            labels = self._described(predictor, task, fingerprint, canvas.level, share)
            labels["geometry"] |= geometry_of(in_own_order(canvas))
        files = {
            output: self._finished(canvases[output], task.names[output], output, share)
            for output, share in shared_out(portion(progress, 0.85, 1), list(canvases))
        }
        return self._staged(task, inputs, files, labels)

    def _with_objects(
        self, task: Task, image: Image, staged: Staged, is_large: bool, progress: Progress
    ) -> Staged:
        if not task.objects:
            return staged
        class_id, name, labels, written = task.objects
        made = (pair for pair in staged.results.items() if pair[1].output == "labels")
        source = (self.folder / labels.file, labels) if labels else next(made)
        work = ObjectWork(self.model, class_id, image, *source, self.staging, name)
        path, result = (
            work.measure_again(self.folder / name, written, progress)
            if written
            else work.make(is_large, progress)
        )
        _check_unchanged(task, staged.inputs)
        return staged._replace(results=staged.results | {path: result})

    def _staged(
        self,
        task: Task,
        inputs: list[Fingerprint],
        files: dict[Output, Path],
        labels: dict[str, Any],
    ) -> Staged:
        item, model = task.files.item, self.model_fingerprint
        _check_unchanged(task, inputs)
        fingerprint, results = task_fingerprint(model, task.files, inputs), {}
        for output, path in files.items():
            content = snapshot(path, follow_links=False).fingerprint().content
            fields = labels if output == "labels" else {}
            results[path] = Result(
                path.name, output, item.stem, model, fingerprint, content, **fields
            )
        return Staged(results, inputs)

    def _predictor(self, task: Task, opened: ImageInputs) -> Predictor:
        image, end = opened.image, ending(Path(task.names.get("labels", "")))
        most_axes = {".png": "YX", ".mrc": "ZYX", ".nii.gz": "ZYX", ".nrrd": "ZYX"}.get(end, "TZYX")
        is_deep = any(image.size(axis) > 1 for axis in "TZ" if axis not in most_axes)
        if is_deep or (end in {".png", ".mrc"} and self.model.model_.label_dtype.itemsize > 2):
            raise InputError(
                f"{end[1:].upper()} holds one {'plane' if end == '.png' else 'volume'}"
                f"{' of ids up to 65535' if end in {'.png', '.mrc'} else ''}, and the labels of "
                f"{image.name} are {image.label_axes} {image.label_shape} with ids up to "
                f"{self.model.classes_[-1]}. Use the format tiff or ome-zarr."
            )
        channels = self.model.model_.calibration.channels
        return self.model.predictor(for_channels(opened, channels), force=True)

    def _refused(self, predictor: Predictor, task: Task) -> Refused | None:
        if task.force or not predictor.is_stranger:
            return None
        check, item = predictor.check, task.files.item
        picture = thumbnail(predictor.source.image, None, {})
        path = save_thumbnail(self.folder, f"{item.stem}.refused", picture)
        facts = check.familiarity, True, check.reason
        entry = ReviewEntry(item.name, item.path, None, *facts, thumbnail=path)
        return Refused(failed(item.name, StrangerError(item.name, check)), entry)

    def _in_memory(
        self, predictor: Predictor, task: Task, inputs: list[Fingerprint], progress: Progress
    ) -> Staged:
        if not task.names:
            return self._staged(task, inputs, {}, {})
        predictor = replace(predictor, source=predictor.source.each_replaced(loaded))
        results = predictor.compute_all(list(task.names), portion(progress, 0, 0.95))
        files = {output: self.staging / name for output, name in task.names.items()}
        for output, result in results.items():
            _write(files[output], self._named(output, result), self._colours(output), silent)
        fields = {}
        if labels := results.get("labels"):
            fingerprint = task_fingerprint(self.model_fingerprint, task.files, inputs)
            fields = self._described(predictor, task, fingerprint, labels, silent)
        return self._staged(task, inputs, files, fields)

    def _described(
        self, predictor: Predictor, task: Task, fingerprint: str, labels: Image, progress: Progress
    ) -> dict[str, Any]:
        """The fields of the labels' entry. Their thumbnail is stored on the way."""
        image, model = predictor.source.image, self.model
        colours = {
            i: colour for i, colour in model.class_colours_.items() if i != model.background_
        }
        save_thumbnail(self.folder, fingerprint, thumbnail(image, labels, colours))
        surround = None if task.keep_surround else find_surround(image)
        return described(labels, model, surround, progress) | {
            "values": check_columns(predictor.check)
        }

    def _finished(self, canvas: Canvas, name: str, output: Output, progress: Progress) -> Path:
        canvas = replace(canvas, level=self._named(output, canvas.level))
        if canvas.folder.name == name:
            canvas.finish(self._colours(output), progress)
            return canvas.folder
        _write(self.staging / name, in_own_order(canvas), self._colours(output), progress)
        return self.staging / name

    def _named(self, output: Output, result: Image) -> Image:
        """Give each channel of the probabilities the name of its class."""
        if output != "probabilities":
            return result
        names = tuple(self.model.class_names_[class_id] for class_id in self.model.classes_)
        return replace(result, channel_names=names, value_unit=None)

    def _colours(self, output: Output) -> dict[int, str] | None:
        return self.model.class_colours_ if output == "labels" else None


def _write(path: Path, result: Image, colours: dict[int, str] | None, progress: Progress) -> None:
    (write_in_place if ending(path) in WRITERS else write_sequence)(path, result, colours, progress)


def _fingerprints(task: Task, before: list[Snapshot], progress: Progress) -> list[Fingerprint]:
    pairs = zip(before, task.known, strict=True)
    return [files.fingerprint(known, progress) for files, known in pairs]


def _check_unchanged(task: Task, inputs: list[Fingerprint]) -> None:
    if [snapshot(path).state for path in task.files.paths] != [one.state for one in inputs]:
        raise InputError(f"{task.files.item.name} changed while it was being read. Run again.")


def _fits(predictor: Predictor, task: Task) -> bool:
    pixels = math.prod(predictor.source.image.label_shape)
    ids = 4 if task.objects else 0
    return pixels * (bytes_per_pixel(predictor, list(task.names)) + ids) <= IN_MEMORY_BYTES
