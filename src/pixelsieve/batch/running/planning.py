"""Decide what is left to do for an image, and which files may be replaced. Nothing is written.

In this file, `fingerprint` is always an image's `task_fingerprint`. Two results with the same one
come from the same model, options and input files.
"""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

from pixelsieve.batch.inputs.files import ImageFiles
from pixelsieve.batch.inputs.project_work import ImageWork
from pixelsieve.batch.options import Options
from pixelsieve.batch.results.entries import Entry, LabelsEntry, ObjectsEntry
from pixelsieve.batch.results.fingerprints import snapshot, task_fingerprint
from pixelsieve.batch.results.folder import ResultFolder
from pixelsieve.batch.running.tasks import ObjectTask, Task
from pixelsieve.io.formats import may_have_place
from pixelsieve.io.result_formats import default_format
from pixelsieve.model.predictor import Output
from pixelsieve.objects.grid import Grid
from pixelsieve.structure.meshes import check_volume
from pixelsieve.structure.phase import check_size


@dataclass(frozen=True)
class Planner:
    """Decides which results a batch must still make, and which existing files it may replace.

    Attributes
    ----------
    model, project
        The model's hash, and the id of the project that is exported, if any.
    object_classes
        The classes whose objects are wanted.
    inputs
        The files that are read, and so may never be replaced.
    """

    folder: ResultFolder
    options: Options
    model: str
    project: str
    object_classes: list[int]
    inputs: set[Path]

    def task(self, files: ImageFiles, work: ImageWork) -> Task:
        """Return a `Task` with an image's missing results. Raise if it may not replace a file.

        The input files are read for their checksum only if the image has results already.
        """
        stem = files.item.stem
        format = self._format(files, work)
        names = self.file_names(stem, format)
        for name in names.values():
            self.folder.check_no_input(name, self.inputs)
        fingerprint = self._fingerprint(files, work) if self.folder.entries_of(stem) else ""
        object_files = []
        missing = {}
        for output, name in names.items():
            if output.startswith("objects"):
                object_files.append(name)
            elif not self._is_kept(name, fingerprint):
                missing[cast(Output, output)] = name
        if missing and self.options.structure:
            self._check_structure(files, work)
        if missing:
            self._check_others(stem, fingerprint)
        object_names = dict(zip(self.object_classes, object_files, strict=True))
        objects = self._objects(stem, object_names, fingerprint, list(missing.values()))
        # An image that has its labels was accepted, or forced, when they were made.
        force = self.options.force or work.is_forced or "labels" not in missing
        known = [self.folder.fingerprints.known.get(str(path)) for path in files.paths]
        return Task(files, work, missing, known, objects, force, format)

    def file_names(self, stem: str, format: str) -> dict[str, str]:
        """Return an image's result file names by kind, such as "labels", with the prefix `stem`."""
        return replace(self.options, format=format).file_names(stem)

    def _fingerprint(self, files: ImageFiles, work: ImageWork) -> str:
        """Return one hash of the model, options, input files and corrections of an image."""
        inputs = [self.folder.fingerprints.of(snapshot(path)) for path in files.paths]
        return task_fingerprint(self.model, files, inputs, work.digest)

    def outdated(self, stem: str, fingerprint: str) -> list[Entry]:
        """Return the log entries of an image's outdated result files that may be removed."""
        return [
            entry
            for entry in self.folder.entries_of(stem)
            if (entry.task != fingerprint or self._is_of_other_class(entry))
            and self.may_replace(entry.file)
            and (self.folder.path / entry.file).resolve() not in self.inputs
        ]

    def may_replace(self, name: str) -> bool:
        """Return whether a file in the results folder may be replaced.

        Without `overwrite`, only a project's own earlier export may be, and only if it is
        uncorrected.
        """
        if self.options.overwrite:
            return True
        entry = self.folder.current(name) if self.project else None
        return bool(entry and entry.project == self.project and not self.folder.is_corrected(entry))

    def _format(self, files: ImageFiles, work: ImageWork) -> str:
        """Choose the format of an image's labels.

        With "auto", TIFF labels from an earlier run stay in use, because they may hold corrections.
        """
        if self.options.format != "auto":
            return self.options.format
        if not may_have_place(files.item.path):
            return "tiff"
        stem = files.item.stem
        present = {entry.file for entry in self.folder.entries_of(stem)}
        best = default_format(work.with_axes(files).open_full())
        for format in (best, "tiff"):
            if self.file_names(stem, format)["labels"] in present:
                return format
        return best

    def _check_structure(self, files: ImageFiles, work: ImageWork) -> None:
        """Raise `InputError` if an image is too large to measure thickness, or 2D for a mesh."""
        image = work.with_axes(files).open().image
        check_size(image, image.size("T") if self.options.thickness else 1)
        if self.options.mesh:
            check_volume(Grid.of(image))

    def _is_kept(self, name: str, fingerprint: str) -> bool:
        """Return whether a result file exists that has the same model, inputs and options.

        Raise `InputError` if another file has its name and may not be replaced.
        """
        if not os.path.lexists(self.folder.path / name):
            return False
        entry = self.folder.current(name)
        if entry and fingerprint and entry.task == fingerprint:
            return True
        if not self.may_replace(name):
            raise self.folder.in_the_way(name)
        return False

    def _check_others(self, stem: str, fingerprint: str) -> None:
        """Raise `InputError` if an image has other results that would be mistaken for the new ones.

        Another model's labels may stay, because their rows in the table name that model.
        """
        for other in self.folder.entries_of(stem):
            is_told_apart = isinstance(other, LabelsEntry) and other.model != self.model
            if other.task != fingerprint and not (is_told_apart or self.may_replace(other.file)):
                raise self.folder.in_the_way(other.file)

    def _is_of_other_class(self, entry: Entry) -> bool:
        """Return whether a file holds the objects of a class other than those that are wanted."""
        if not (isinstance(entry, ObjectsEntry) and self.object_classes):
            return False
        return entry.class_id not in self.object_classes

    def _objects(
        self, stem: str, names: dict[int, str], fingerprint: str, missing: list[str]
    ) -> tuple[ObjectTask, ...]:
        """Return a task to find each class's objects in an image, or none if all are up to date.

        `names` has each class's file name, and `missing` the other files that will be made. If one
        class is out of date, all are redone, because its table may refer to the objects of another.
        """
        if not names:
            return ()
        folder = self.folder
        existing = folder.labels_of(stem, without=missing)
        labels = next((entry for entry in existing if entry.task == fingerprint), None)
        known = {entry.file: entry for entry in folder.objects_of(stem)}
        usable = {
            file: entry
            for file, entry in known.items()
            if entry.task == fingerprint and not self._is_of_other_class(entry)
        }
        for other in sorted({*known, *names.values()} - usable.keys()):
            if os.path.lexists(folder.path / other) and not self.may_replace(other):
                raise folder.in_the_way(other)
        if all(self._are_done(usable.get(name), labels) for name in names.values()):
            return ()
        tasks = []
        for class_id, name in names.items():
            entry = usable.get(name)
            corrected = entry if entry and folder.is_corrected(entry) else None
            tasks.append(ObjectTask(class_id, name, labels, corrected))
        return tuple(tasks)

    def _are_done(self, objects: ObjectsEntry | None, labels: LabelsEntry | None) -> bool:
        """Return whether a file of objects and its measurements can stay as they are."""
        if not (objects and labels and self.folder.are_measured(objects, labels)):
            return False
        # Objects of an earlier release may have had other settings, so `overwrite` renews them.
        is_renewed = self.options.overwrite and objects.model != self.model
        return not is_renewed or self.folder.is_corrected(objects)
