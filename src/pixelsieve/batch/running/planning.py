"""Decide what is left to do for an image, and which files may make way. Nothing is written."""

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
    """Compares what a batch would make with what its folder holds.

    Attributes
    ----------
    model, project
        The model's fingerprint, and the key of the project that is exported, if any.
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
        """Return what is left to do. The image's pixels are read only if it has results."""
        stem = files.item.stem
        format = self._format(files, work)
        names = self.file_names(stem, format)
        for name in names.values():
            self.folder.check_no_input(name, self.inputs)
        fingerprint = self.fingerprint(files, work) if self.folder.entries_of(stem) else ""
        outputs = [output for output in names if output.startswith("objects")]
        object_names = dict(zip(self.object_classes, map(names.pop, outputs), strict=True))
        missing = {o: name for o, name in names.items() if not self._is_kept(name, fingerprint)}
        if missing and self.options.structure:
            self._check_structure(files, work)
        if missing:
            self._check_others(stem, fingerprint)
        objects = self._objects(stem, object_names, fingerprint, list(missing.values()))
        # An image that has its labels was accepted, or forced, when they were made.
        force = self.options.force or work.is_forced or "labels" not in missing
        known = [self.folder.fingerprints.known.get(str(path)) for path in files.paths]
        return Task(files, work, cast(dict[Output, str], missing), known, objects, force, format)

    def file_names(self, stem: str, format: str) -> dict[str, str]:
        """Return the name of each result of an image, in the format that was chosen for it."""
        return replace(self.options, format=format).file_names(stem)

    def fingerprint(self, files: ImageFiles, work: ImageWork) -> str:
        """Return the digest of all that decides an image's results."""
        inputs = [self.folder.fingerprints.of(snapshot(path)) for path in files.paths]
        return task_fingerprint(self.model, files, inputs, work.digest)

    def outdated(self, stem: str, fingerprint: str) -> list[Entry]:
        """Return those of an image's files that have to go once its new results are there."""
        return [
            entry
            for entry in self.folder.entries_of(stem)
            if (entry.task != fingerprint or self._is_of_other_class(entry))
            and self.may_replace(entry.file)
            and (self.folder.path / entry.file).resolve() not in self.inputs
        ]

    def may_replace(self, name: str) -> bool:
        """Whether a file may be replaced. A project replaces its own export, unless corrected."""
        if self.options.overwrite:
            return True
        entry = self.folder.current(name) if self.project else None
        return bool(entry and entry.project == self.project and not self.folder.is_corrected(entry))

    def _format(self, files: ImageFiles, work: ImageWork) -> str:
        """Choose an image's format. Earlier TIFF labels stay in use: they may be corrected."""
        if self.options.format != "auto":
            return self.options.format
        if not may_have_place(files.item.path):
            return "tiff"
        stem = files.item.stem
        present = {entry.file for entry in self.folder.entries_of(stem)}
        own = default_format(work.with_axes(files).open_full())
        kept = (x for x in (own, "tiff") if self.file_names(stem, x)["labels"] in present)
        return next(kept, own)

    def _check_structure(self, files: ImageFiles, work: ImageWork) -> None:
        """Refuse an image before it is segmented, if its structure or its mesh would be refused."""
        image = work.with_axes(files).open().image
        check_size(image, image.size("T") if self.options.thickness else 1)
        if self.options.mesh:
            check_volume(Grid.of(image))

    def _is_kept(self, name: str, fingerprint: str) -> bool:
        """Whether a file is the wanted result, even corrected. Refuses if another is in the way."""
        if not os.path.lexists(self.folder.path / name):
            return False
        entry = self.folder.current(name)
        if entry and fingerprint and entry.task == fingerprint:
            return True
        if not self.may_replace(name):
            raise self.folder.in_the_way(name)
        return False

    def _check_others(self, stem: str, fingerprint: str) -> None:
        """Another model's labels have rows that name it. Nothing else could be told apart."""
        for other in self.folder.entries_of(stem):
            is_told_apart = isinstance(other, LabelsEntry) and other.model != self.model
            if other.task != fingerprint and not (is_told_apart or self.may_replace(other.file)):
                raise self.folder.in_the_way(other.file)

    def _is_of_other_class(self, entry: Entry) -> bool:
        if not (isinstance(entry, ObjectsEntry) and self.object_classes):
            return False
        return entry.class_id not in self.object_classes

    def _objects(
        self, stem: str, names: dict[int, str], fingerprint: str, missing: list[str]
    ) -> tuple[ObjectTask, ...]:
        """Return the work on an image's objects, given each class's file.

        There is none if all are there, and are those of its labels. Otherwise all are done again,
        because the rows of one class may name the objects of another.
        """
        if not names:
            return ()
        folder = self.folder
        kept = (x for x in folder.labels_of(stem, without=missing) if x.task == fingerprint)
        labels = next(kept, None)
        known = {entry.file: entry for entry in folder.objects_of(stem)}
        own = {
            file: entry
            for file, entry in known.items()
            if entry.task == fingerprint and not self._is_of_other_class(entry)
        }
        for other in sorted({*known, *names.values()} - own.keys()):
            if os.path.lexists(folder.path / other) and not self.may_replace(other):
                raise folder.in_the_way(other)
        tasks = []
        is_done = True
        for class_id, name in names.items():
            entry = own.get(name)
            is_corrected = entry is not None and folder.is_corrected(entry)
            tasks.append(ObjectTask(class_id, name, labels, entry if is_corrected else None))
            if not (entry and labels and folder.are_measured(entry, labels)) or (
                self.options.overwrite and entry.model != self.model and not is_corrected
            ):
                is_done = False
        return () if is_done else tuple(tasks)
