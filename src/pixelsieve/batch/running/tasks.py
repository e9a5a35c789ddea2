"""Segment one image of a batch into files that are ready to be moved into the results folder.

Such files are *staged*: they are finished, but still lie in a hidden folder. A small image is
predicted in memory. A large one is streamed into canvases, as `streaming.py` describes.
"""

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
from pixelsieve.batch.results.fingerprints import (
    Fingerprint,
    Snapshot,
    file_content,
    snapshot,
    task_fingerprint,
)
from pixelsieve.batch.results.labels import (
    measured_fields,
    on_geometry,
    save_regions,
    stored_segmentation,
)
from pixelsieve.batch.results.review import check_columns, save_thumbnail, with_whole_frame_mark
from pixelsieve.batch.running.executors import Executor, check_shared
from pixelsieve.batch.running.objects import ObjectWork
from pixelsieve.batch.running.streaming import bytes_per_pixel, canvas_as_image, stream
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
from pixelsieve.model.resolution import resolved_pixels
from pixelsieve.progress import Progress, portion, shared_out, silent
from pixelsieve.report.review import ReviewEntry
from pixelsieve.report.thumbnails import thumbnail
from pixelsieve.segmentation.segmentation import Segmentation
from pixelsieve.segmenter import Segmenter

IN_MEMORY_BYTES = 1 << 27
"""An image that takes more than this, together with its results, is streamed."""
_CONVERTED_CHUNK = "16 MiB"  # how much of streamed probabilities is turned into integers at a time
_OBJECT_ID_BYTES = 4
_FORMAT_AXES = {".png": "YX", ".mrc": "ZYX", ".nrrd": "ZYX"}  # other formats hold all of TZYX
_SIXTEEN_BIT_FORMATS = {".png", ".mrc"}


@dataclass(frozen=True)
class ObjectTask:
    """The class whose objects are to be found in an image, and the `name` of their file.

    `labels` is the log entry of the labels in the results folder, or None if the same task makes
    them. If the user has changed the objects' file, `written` is its old entry, and it is only
    measured.
    """

    class_id: int
    name: str
    labels: LabelsEntry | None
    written: ObjectsEntry | None = None


@dataclass(frozen=True)
class Task:
    """The outputs that a batch must still compute for one image, and the inputs for them.

    Attributes
    ----------
    files, work
        The image's input files, and its mask and corrections from a project.
    names
        The file name of each missing output: labels, probabilities or uncertainty.
    known
        For each of `files.paths`, a checksum that was taken earlier, or None.
    objects
        The objects to find or to measure.
    force
        Whether to segment the image even if it is very different from the training images.
    format
        The format that was chosen for this image's labels.
    """

    files: ImageFiles
    work: ImageWork
    names: Mapping[Output, str]
    known: Sequence[Fingerprint | None]
    objects: tuple[ObjectTask, ...] = ()
    force: bool = False
    format: str = "tiff"


class Staged(NamedTuple):
    """An image's finished, still temporary files with log entries, and its inputs' checksums."""

    entries: dict[Path, Entry]
    inputs: list[Fingerprint]


class Refused(NamedTuple):
    """The failure of an image that is too unlike the training images, and its review entry."""

    outcome: Outcome
    entry: ReviewEntry


Attempt = Staged | Refused | Outcome
"""How a task ended. An `Outcome` is a failure."""


@dataclass(frozen=True)
class TaskRunner:
    """Segments and measures single images into temporary files, with a batch's model and settings.

    It can be sent to a cluster's workers, which then also compute the inputs' checksums. `project`
    is the project's id or empty. An image of up to `most_pixels` counts as small.
    """

    model: Segmenter
    model_fingerprint: str
    project: str
    adjustments: Adjustments
    folder: Path
    staging: Path
    most_pixels: int
    probability_bits: int = 32

    def run_if_small(self, task: Task) -> tuple[Task, Attempt | None]:
        """Segment an image in memory. Return (task, files or failure), or (task, None) if large."""
        try:
            check_shared(self.staging)
            before = list(map(snapshot, task.files.paths))
            opened = task.work.with_axes(task.files).open_if_small(self.most_pixels)
            if opened is None:
                return task, None
            predictor = self._predictor(task, opened)
            if refused := self._refused(predictor, task):
                return task, refused
            if not _fits_in_memory(predictor, task):
                return task, None
            inputs = _fingerprints(task, before, silent)
            return task, self._staged(predictor, task, inputs, {}, silent)
        except FAILURES as error:
            return task, failed(task.files.item.name, error)

    def run_large(
        self, task: Task, partial: Path, executor: Executor, progress: Progress
    ) -> Attempt:
        """Segment a large image on all cores or workers, and return its files or its refusal.

        Finished regions stay in the folder `partial`, so that a stopped run can resume.
        """
        before = list(map(snapshot, task.files.paths))
        predictor = self._predictor(task, task.work.with_axes(task.files).open())
        if refused := self._refused(predictor, task):
            return refused
        inputs = _fingerprints(task, before, lambda _, step: progress(0, step))
        if _fits_in_memory(predictor, task) or not task.names:
            return self._staged(predictor, task, inputs, {}, progress)
        # The canvas of a zarr result becomes that result, so it has the result's name.
        names = {
            output: name if name.endswith(".zarr") else output
            for output, name in task.names.items()
        }
        if self.probability_bits != 32 and "probabilities" in names:  # a canvas holds floats
            names["probabilities"] = "probabilities"
        fingerprint = self._fingerprint(task, inputs)
        end = 0.4 if task.objects else 0.8  # the part of the progress bar that streaming fills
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
        """Write an image's outputs to temporary files, measure them, and return their log entries.

        `canvases` are the outputs already predicted on disk. If empty, they are predicted in
        memory.
        """
        steps = [] if canvases else ["predict"]
        steps += ["measure", "write"]
        if task.objects:
            steps.append("objects")
        shares = dict(shared_out(progress, steps))
        outputs = {output: canvas_as_image(canvas) for output, canvas in canvases.items()}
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
            fields = self._label_fields(predictor, task, shared["task"], result, shares["measure"])
            if result.labels.data is not outputs["labels"].data:  # the canvas lacks the corrections
                canvases = {key: canvas for key, canvas in canvases.items() if key != "labels"}
            outputs["labels"] = result.labels
        palette = result.palette if result else {}
        entries: dict[Path, Entry] = {}
        for output, share in shared_out(shares["write"], list(outputs)):
            name = task.names[output]
            canvas = canvases.get(output)
            path = self._written(output, name, outputs[output], canvas, palette, share)
            content = file_content(path)
            if output == "labels":
                entries[path] = LabelsEntry(file=name, content=content, **shared, **fields)
            else:
                entries[path] = PlainEntry(file=name, content=content, kind=output, **shared)
        if task.objects:
            kept = task.objects[0].labels
            labels = kept or next(one for one in entries.values() if isinstance(one, LabelsEntry))
            if kept or result is None:
                result = self._stored_result(predictor, task, labels)
            is_large = not _fits_in_memory(predictor, task)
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
        """Find or measure each class's objects, and return their files' log entries by path.

        A file that the user has corrected is taken as it is, also for the classes related to it.
        """
        geometry = replace(labels.geometry, no_data=None)
        corrected = {
            wanted.class_id: on_geometry(self.folder / wanted.name, geometry)
            for wanted in task.objects
            if wanted.written
        }
        resolved = resolved_pixels(self.model.model_, self.model.estimate_, result.image)
        result = replace(result, given_objects=corrected, resolved_pixels=resolved)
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
        """Return a `Segmentation` of the predicted `labels`, with a project's corrections."""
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

    def _label_fields(
        self,
        predictor: Predictor,
        task: Task,
        fingerprint: str,
        result: Segmentation,
        progress: Progress,
    ) -> dict[str, Any]:
        """Measure a segmentation, save its thumbnail and mask, and return its fields to log."""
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
        """Read labels that the folder has already, with the settings and edits of their objects."""
        result = stored_segmentation(self.folder / entry.file, entry, predictor.source.image)
        settings = replace(result.adjustments, objects=self.model.object_settings_)
        return replace(result, adjustments=settings).with_marks(task.work.stored.marks)

    def _fingerprint(self, task: Task, inputs: list[Fingerprint]) -> str:
        return task_fingerprint(self.model_fingerprint, task.files, inputs, task.work.digest)

    def _predictor(self, task: Task, opened: ImageInputs) -> Predictor:
        """Return the model's predictor for an opened image, even one unlike the training images."""
        self._check_format(ending(Path(task.names.get("labels", ""))), opened.image)
        channels = self.model.model_.calibration.channels
        return self.model.predictor(for_channels(task.work.laid_on(opened), channels), force=True)

    def _check_format(self, end: str, image: Image) -> None:
        """Raise `InputError` if a file with the ending `end` cannot hold this image's labels."""
        axes = _FORMAT_AXES.get(end, "TZYX")
        has_more_axes = any(image.size(axis) > 1 for axis in "TZ" if axis not in axes)
        is_sixteen_bit = end in _SIXTEEN_BIT_FORMATS
        has_larger_ids = is_sixteen_bit and self.model.model_.label_dtype.itemsize > 2
        if has_more_axes or has_larger_ids:
            capacity = "one plane" if axes == "YX" else "one volume"
            if is_sixteen_bit:
                capacity += " of ids up to 65535"
            raise InputError(
                f"{end[1:].upper()} holds {capacity}, and the labels of {image.name} are "
                f"{image.label_axes} {image.label_shape} with ids up to "
                f"{self.model.classes_[-1]}. Use the format tiff or ome-zarr."
            )

    def _refused(self, predictor: Predictor, task: Task) -> Refused | None:
        """Return a failure and thumbnail if an image is too unlike the training images, or None."""
        if task.force or not predictor.is_stranger:
            return None
        check = predictor.check
        item = task.files.item
        picture = thumbnail(predictor.source.image, None, {})
        path = save_thumbnail(self.folder, f"{item.stem}.refused", picture)
        entry = ReviewEntry(
            item.name,
            item.path,
            familiarity=check.familiarity,
            needs_review=True,
            reason=check.reason,
            thumbnail=path,
        )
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
        """Write one output, such as the labels, to a temporary file, and return its path.

        If `canvas`, its array on disk, is already the wanted OME-Zarr, that is completed instead.
        """
        colours = palette if output == "labels" else None
        if canvas and canvas.folder.name == name:
            replace(canvas, level=self._for_file(output, canvas.level)).finish(colours, progress)
            return canvas.folder
        path = self.staging / name
        write = write_in_place if ending(path) in WRITERS else write_sequence
        write(path, self._for_file(output, result), colours, progress)
        return path

    def _for_file(self, output: Output, result: Image) -> Image:
        """Give probabilities their class names and the wanted bit depth. Other outputs stay."""
        if output != "probabilities":
            return result
        names = tuple(self.model.class_names_[class_id] for class_id in self.model.classes_)
        data = result.data
        if self.probability_bits != 32:
            data = _as_whole_numbers(data, np.dtype(f"uint{self.probability_bits}"))
        return replace(result, data=data, channel_names=names, value_unit=None)


def _as_whole_numbers(probabilities: Any, dtype: np.dtype) -> Any:
    """Scale probabilities to an integer type's range. NaN becomes 0; a lazy array stays lazy."""
    if not isinstance(probabilities, np.ndarray):
        import dask.array as da

        probabilities = da.from_array(probabilities, chunks=_CONVERTED_CHUNK, name=False)
    return np.rint(np.nan_to_num(probabilities) * np.iinfo(dtype).max).astype(dtype)


def _fingerprints(task: Task, before: list[Snapshot], progress: Progress) -> list[Fingerprint]:
    """Return the checksums of a task's input files, whose sizes and times were noted `before`."""
    pairs = zip(before, task.known, strict=True)
    return [files.fingerprint(known, progress) for files, known in pairs]


def _check_unchanged(task: Task, inputs: list[Fingerprint]) -> None:
    """Raise `InputError` if an input file has changed since its checksum was computed."""
    if [snapshot(path).state for path in task.files.paths] != [one.state for one in inputs]:
        raise InputError(f"{task.files.item.name} changed while it was being read. Run again.")


def _fits_in_memory(predictor: Predictor, task: Task) -> bool:
    """Return whether the image and all that the task makes stay within `IN_MEMORY_BYTES`."""
    pixels = math.prod(predictor.source.image.label_shape)
    ids = _OBJECT_ID_BYTES * len(task.objects)
    return pixels * (bytes_per_pixel(predictor, list(task.names)) + ids) <= IN_MEMORY_BYTES
