"""Segment one image of a batch into files that are ready to be moved into the output folder."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pixelsieve.batch.inputs.files import ImageFiles, for_channels
from pixelsieve.batch.inputs.project_work import ImageWork
from pixelsieve.batch.outcome import FAILURES, Outcome, failed
from pixelsieve.batch.results.entries import Entry, LabelsEntry, ObjectsEntry, PlainEntry
from pixelsieve.batch.results.fingerprints import Fingerprint, Snapshot, snapshot, task_fingerprint
from pixelsieve.batch.results.labels import (
    measured_fields,
    on_geometry,
    save_regions,
    stored_segmentation,
)
from pixelsieve.batch.results.review import check_columns, save_thumbnail, with_whole_frame_mark
from pixelsieve.batch.running.executors import Executor, check_shared
from pixelsieve.batch.running.objects import ObjectWork
from pixelsieve.batch.running.streaming import bytes_per_pixel, in_own_order, stream
from pixelsieve.errors import InputError
from pixelsieve.image.image import Image
from pixelsieve.image.inputs import ImageInputs
from pixelsieve.image.label_digest import pixel_fingerprint
from pixelsieve.io.exporting import write_sequence
from pixelsieve.io.paths import ending
from pixelsieve.io.working_grid import loaded
from pixelsieve.io.writers.ome_zarr import Canvas
from pixelsieve.io.writing import WRITERS, write_in_place
from pixelsieve.model.adjustments import Adjustments
from pixelsieve.model.familiarity import StrangerError
from pixelsieve.model.predictor import Output, Predictor
from pixelsieve.progress import Progress, portion, shared_out, silent
from pixelsieve.report.review import ReviewEntry
from pixelsieve.report.thumbnails import thumbnail
from pixelsieve.segmentation.segmentation import Segmentation
from pixelsieve.segmenter import Segmenter

IN_MEMORY_BYTES = 1 << 27
"""An image that takes more than this, together with its results, is streamed."""
_CONVERTED_CHUNK = "16 MiB"


@dataclass(frozen=True)
class ObjectTask:
    """The objects to find in an image, and the name of their file.

    `labels` is the entry of labels in the output folder, or None for those that the task makes.
    `written` is the entry of objects whose file has changed since, and is only to be measured.
    """

    class_id: int
    name: str
    labels: LabelsEntry | None
    written: ObjectsEntry | None = None


@dataclass(frozen=True)
class Task:
    """An image with any work on it, the model's results to make, and the objects to find.

    `known` are the fingerprints that were taken of its files. Without `force`, a stranger is
    refused. `format` is the one that was chosen for this image.
    """

    files: ImageFiles
    work: ImageWork
    names: Mapping[Output, str]
    known: Sequence[Fingerprint | None]
    objects: tuple[ObjectTask, ...] = ()
    force: bool = False
    format: str = "tiff"


class Staged(NamedTuple):
    """Finished files that are yet to be moved, their entries, and their inputs' fingerprints."""

    entries: dict[Path, Entry]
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
    project: str
    adjustments: Adjustments
    folder: Path
    staging: Path
    most_pixels: int
    probability_bits: int = 32

    def small(self, task: Task) -> tuple[Task, Attempt | None]:
        """Run a task in one piece. The result is None if its image is too large for that."""
        try:
            check_shared(self.staging)
            before = list(map(snapshot, task.files.paths))
            opened = task.work.with_axes(task.files).open_if_small(self.most_pixels)
            if opened is None:
                return task, None
            predictor = self._predictor(task, opened)
            if refused := self._refused(predictor, task):
                return task, refused
            if not _fits(predictor, task):
                return task, None
            inputs = _fingerprints(task, before, silent)
            return task, self._staged(predictor, task, inputs, {}, silent)
        except FAILURES as error:
            return task, failed(task.files.item.name, error)

    def large(self, task: Task, partial: Path, executor: Executor, progress: Progress) -> Attempt:
        """Run a task on all cores or workers. Unfinished work stays in the folder `partial`."""
        before = list(map(snapshot, task.files.paths))
        predictor = self._predictor(task, task.work.with_axes(task.files).open())
        if refused := self._refused(predictor, task):
            return refused
        inputs = _fingerprints(task, before, lambda _, step: progress(0, step))
        if _fits(predictor, task) or not task.names:
            return self._staged(predictor, task, inputs, {}, progress)
        names = {o: name if name.endswith(".zarr") else o for o, name in task.names.items()}
        if self.probability_bits != 32 and "probabilities" in names:  # a canvas holds floats
            names["probabilities"] = "probabilities"
        fingerprint = self._fingerprint(task, inputs)
        end = 0.4 if task.objects else 0.8
        share = portion(progress, 0, end)
        canvases = stream(predictor, names, partial, self.staging, fingerprint, executor, share)
        return self._staged(predictor, task, inputs, canvases, portion(progress, end, 1))

    def _staged(
        self,
        predictor: Predictor,
        task: Task,
        inputs: list[Fingerprint],
        canvases: dict[Output, Canvas],
        progress: Progress,
    ) -> Staged:
        """Write and measure the results. Without `canvases`, they are first computed in memory."""
        steps = [] if canvases else ["predict"]
        steps += ["measure", "write", "objects"] if task.objects else ["measure", "write"]
        shares = dict(shared_out(progress, steps))
        outputs = {output: in_own_order(canvas) for output, canvas in canvases.items()}
        if task.names and not canvases:
            predictor = replace(predictor, source=predictor.source.each_replaced(loaded))
            outputs = predictor.compute_all(list(task.names), shares["predict"])
        shared: dict[str, Any] = {
            "stem": task.files.item.stem,
            "model": self.model_fingerprint,
            "task": self._fingerprint(task, inputs),
            "project": self.project,
        }
        result = None
        fields = {}
        if "labels" in outputs:
            result = self._result(predictor, task, outputs["labels"])
            result = result.with_specimen(lambda _, step: shares["measure"](0, step))
            fields = self._described(predictor, task, shared["task"], result, shares["measure"])
            if result.labels.data is not outputs["labels"].data:  # the canvas lacks the corrections
                canvases = {o: canvas for o, canvas in canvases.items() if o != "labels"}
            outputs["labels"] = result.labels
        palette = result.palette if result else {}
        entries: dict[Path, Entry] = {}
        for output, share in shared_out(shares["write"], list(outputs)):
            name = task.names[output]
            canvas = canvases.get(output)
            path = self._written(output, name, outputs[output], canvas, palette, share)
            content = snapshot(path, follow_links=False).fingerprint().content
            if output == "labels":
                entries[path] = LabelsEntry(file=name, content=content, **shared, **fields)
            else:
                entries[path] = PlainEntry(file=name, content=content, kind=output, **shared)
        if task.objects:
            kept = task.objects[0].labels
            labels = kept or next(x for x in entries.values() if isinstance(x, LabelsEntry))
            if kept or result is None:
                result = self._stored_result(predictor, task, labels)
            is_large = not _fits(predictor, task)
            entries |= self._objects(task, result, labels, is_large, shares["objects"])
        _check_unchanged(task, inputs)
        return Staged(entries, inputs)

    def _objects(
        self,
        task: Task,
        result: Segmentation,
        labels: LabelsEntry,
        is_large: bool,
        progress: Progress,
    ) -> dict[Path, Entry]:
        """Find each class's objects. A corrected file counts for the related classes too."""
        geometry = replace(labels.geometry, no_data=None)
        corrected = {
            wanted.class_id: on_geometry(self.folder / wanted.name, geometry)
            for wanted in task.objects
            if wanted.written
        }
        result = replace(result, given_objects=corrected)
        entries: dict[Path, Entry] = {}
        for wanted, share in shared_out(progress, task.objects):
            work = ObjectWork(result, wanted.class_id, labels, self.staging, wanted.name)
            if wanted.written:
                path, entry = work.measure_again(self.folder / wanted.name, wanted.written, share)
            else:
                path, entry = work.make(is_large, share)
            entries[path] = entry
        return entries

    def _result(self, predictor: Predictor, task: Task, labels: Image) -> Segmentation:
        """The model's labels with the project's work on them."""
        model = self.model
        result = Segmentation(
            predictor.source.image,
            labels,
            {label: model.class_names_[label] for label in model.classes_.tolist()},
            model.class_colours_,
            self.adjustments,
            surround=predictor.found_surround(),
            region_names=predictor.source.region_names,
            region_ids=predictor.source.mask,
        )
        return task.work.applied_to(result, predictor.source.mask)

    def _described(
        self,
        predictor: Predictor,
        task: Task,
        fingerprint: str,
        result: Segmentation,
        progress: Progress,
    ) -> dict[str, Any]:
        """The fields of the labels' entry. Their thumbnail is stored on the way."""
        colours = {i: colour for i, colour in result.palette.items() if i != result.background}
        picture = thumbnail(result.image, result.labels, colours, result.specimen)
        save_thumbnail(self.folder, fingerprint, picture)
        save_regions(self.folder, fingerprint, result)
        check = check_columns(predictor.check)
        if self.model.needs_mask_ and predictor.source.mask is None:
            check = with_whole_frame_mark(check)
        return measured_fields(result, progress) | {
            "pixels": pixel_fingerprint(result.labels),
            "has_corrections": task.work.has_corrections,
            "check": check,
        }

    def _stored_result(self, predictor: Predictor, task: Task, entry: LabelsEntry) -> Segmentation:
        """The labels that are in the folder already, with all that decides their objects."""
        result = stored_segmentation(self.folder / entry.file, entry, predictor.source.image)
        settings = replace(result.adjustments, objects=self.model.object_settings_)
        return replace(result, adjustments=settings).with_marks(task.work.stored.marks)

    def _fingerprint(self, task: Task, inputs: list[Fingerprint]) -> str:
        return task_fingerprint(self.model_fingerprint, task.files, inputs, task.work.digest)

    def _predictor(self, task: Task, opened: ImageInputs) -> Predictor:
        image, end = opened.image, ending(Path(task.names.get("labels", "")))
        most_axes = {".png": "YX", ".mrc": "ZYX", ".nrrd": "ZYX"}.get(end, "TZYX")
        is_deep = any(image.size(axis) > 1 for axis in "TZ" if axis not in most_axes)
        if is_deep or (end in {".png", ".mrc"} and self.model.model_.label_dtype.itemsize > 2):
            raise InputError(
                f"{end[1:].upper()} holds one {'plane' if end == '.png' else 'volume'}"
                f"{' of ids up to 65535' if end in {'.png', '.mrc'} else ''}, and the labels of "
                f"{image.name} are {image.label_axes} {image.label_shape} with ids up to "
                f"{self.model.classes_[-1]}. Use the format tiff or ome-zarr."
            )
        channels = self.model.model_.calibration.channels
        return self.model.predictor(for_channels(task.work.laid_on(opened), channels), force=True)

    def _refused(self, predictor: Predictor, task: Task) -> Refused | None:
        if task.force or not predictor.is_stranger:
            return None
        check, item = predictor.check, task.files.item
        picture = thumbnail(predictor.source.image, None, {})
        path = save_thumbnail(self.folder, f"{item.stem}.refused", picture)
        facts = check.familiarity, True, check.reason
        entry = ReviewEntry(item.name, item.path, None, *facts, thumbnail=path)
        return Refused(failed(item.name, StrangerError(item.name, check)), entry)

    def _written(
        self,
        output: Output,
        name: str,
        result: Image,
        canvas: Canvas | None,
        palette: dict[int, str],
        progress: Progress,
    ) -> Path:
        """Write a result into `staging`, unless its canvas is the file that is wanted."""
        colours = palette if output == "labels" else None
        if canvas and canvas.folder.name == name:
            replace(canvas, level=self._named(output, canvas.level)).finish(colours, progress)
            return canvas.folder
        path = self.staging / name
        write = write_in_place if ending(path) in WRITERS else write_sequence
        write(path, self._named(output, result), colours, progress)
        return path

    def _named(self, output: Output, result: Image) -> Image:
        """Give each channel of the probabilities the name of its class, and the wanted bits."""
        if output != "probabilities":
            return result
        names = tuple(self.model.class_names_[class_id] for class_id in self.model.classes_)
        data = result.data
        if self.probability_bits != 32:
            data = _as_whole_numbers(data, np.dtype(f"uint{self.probability_bits}"))
        return replace(result, data=data, channel_names=names, value_unit=None)


def _as_whole_numbers(probabilities: Any, dtype: np.dtype) -> Any:
    """Scale 0 to 1 to a type's range. A pixel without data gets 0, and a lazy array stays lazy."""
    if not isinstance(probabilities, np.ndarray):
        import dask.array as da

        probabilities = da.from_array(probabilities, chunks=_CONVERTED_CHUNK, name=False)
    return np.rint(np.nan_to_num(probabilities) * np.iinfo(dtype).max).astype(dtype)


def _fingerprints(task: Task, before: list[Snapshot], progress: Progress) -> list[Fingerprint]:
    pairs = zip(before, task.known, strict=True)
    return [files.fingerprint(known, progress) for files, known in pairs]


def _check_unchanged(task: Task, inputs: list[Fingerprint]) -> None:
    if [snapshot(path).state for path in task.files.paths] != [one.state for one in inputs]:
        raise InputError(f"{task.files.item.name} changed while it was being read. Run again.")


def _fits(predictor: Predictor, task: Task) -> bool:
    pixels = math.prod(predictor.source.image.label_shape)
    ids = 4 * len(task.objects)
    return pixels * (bytes_per_pixel(predictor, list(task.names)) + ids) <= IN_MEMORY_BYTES
