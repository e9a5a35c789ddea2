"""The results folder, which knows each of its files and remembers how it was made."""

import os
import shutil
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from pixelsieve.batch.results.entries import Entry, LabelsEntry, ObjectsEntry, PlainEntry, RecordedImage
from pixelsieve.batch.results.fingerprints import FingerprintCache, snapshot
from pixelsieve.batch.results.labels import REGIONS, copied_in, is_prediction, measured_again
from pixelsieve.batch.results.object_rows import are_whole, stored_rows
from pixelsieve.batch.results.record import HIDDEN, SET_ASIDE, Record
from pixelsieve.errors import InputError
from pixelsieve.storage.atomic import flush, move

MEASUREMENTS = "measurements.csv"
OBJECTS = "objects.csv"
PROFILES = "profiles.csv"
STRUCTURE = "structure.csv"
SIZES = "sizes.csv"
REVIEW = "review.html"


class ResultFolder:
    """Results are made in `staging`, entered in the `record`, and only then moved into the folder.

    So a file in the folder is whole, and a rerun knows it, wherever the last run was stopped.
    `partial` holds the unfinished work on large images. Only the methods from `note` on write, and
    only while the folder is `claimed`.

    Attributes
    ----------
    unreadable
        For each file of labels that was changed so that it cannot be measured, the reason.
    set_aside
        The corrected files that this run has moved out of the way.
    """

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self._hidden = self.path / HIDDEN
        self._rows = self._hidden / "objects"
        self.staging = self._hidden / "staging"
        self.partial = self._hidden / "partial"
        self.record = Record(self.path)
        self.fingerprints = FingerprintCache(self._hidden / "fingerprints.json")
        self.unreadable: dict[str, InputError] = {}
        self.set_aside: list[str] = []

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep other runs out, catch up with any changes, and clear away half-written files."""
        self._hidden.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self._hidden / "lock").acquire(blocking=False)
        except Timeout as error:
            raise InputError(
                f"Another run is writing to {self.path}. Wait for it, or choose another folder."
            ) from error
        with lock:
            self.record = Record(self.path)
            self.set_aside = []
            self.fingerprints.forget_unsettled()
            self.survey()
            self.record.save()
            shutil.rmtree(self.staging, ignore_errors=True)
            self.staging.mkdir(exist_ok=True)
            try:
                yield
            finally:
                shutil.rmtree(self.staging, ignore_errors=True)
                self.fingerprints.save()

    def survey(self) -> None:
        """Bring the entries in memory up to date with the files. Changed labels are measured."""
        self.unreadable = {}
        names = {*self.record.entries, *(path.name for path in self.path.glob("[!.]*_labels*"))}
        for name in sorted(names):
            try:
                if (self.path / name).exists() and (entry := self._as_it_is(name)):
                    self.record.add(entry)
            except InputError as error:
                self.unreadable[name] = error

    def _as_it_is(self, name: str) -> Entry | None:
        path = self.path / name
        entry = self.record.entries.get(name)
        if entry is None:
            return copied_in(path, self.content_of(name)) if is_prediction(path) else None
        before = self.record.replaced.get(name)
        if before and entry.content != self.content_of(name) == before.content:
            return before
        if isinstance(entry, LabelsEntry) and entry.content != self.content_of(name):
            return measured_again(path, entry, self.content_of(name))
        return entry if entry.content else replace(entry, content=self.content_of(name))

    def content_of(self, name: str) -> str:
        """Return the fingerprint of a file in the folder."""
        return self.fingerprints.of(snapshot(self.path / name, follow_links=False)).content

    def input_content(self, path: Path) -> str | None:
        """Return the fingerprint of an image, or None if it cannot be read."""
        with suppress(InputError):
            return self.fingerprints.of(snapshot(path)).content
        return None

    def places_of(self, source: RecordedImage) -> list[Path]:
        """Return where an image may be: as before seen from this folder, or at its old path."""
        if not source.path:
            return []
        return [Path(os.path.normpath(self.path / source.relative)), Path(source.path)]

    def current(self, name: str) -> Entry | None:
        """Return a file's entry, or None if the file is missing, unknown or not as entered."""
        entry = self.record.entries.get(name)
        if entry and (self.path / name).exists() and entry.content == self.content_of(name):
            return entry
        return None

    def entries_of(self, stem: str) -> list[Entry]:
        """Return the entries of those of an image's files that are still there."""
        return [x for x in self.record.entries_of(stem) if (self.path / x.file).exists()]

    def labels_of(self, stem: str, without: Collection[str] = ()) -> list[LabelsEntry]:
        """Return an image's labels, each once. Corrected ones replace their twins.

        Twins are the same result in several formats. Labels that can no longer be read as those
        of their image raise `InputError`. The files named in `without` do not count.
        """
        by_task = defaultdict(list)
        for entry in self.entries_of(stem):
            if isinstance(entry, LabelsEntry) and entry.file not in without:
                if entry.file in self.unreadable:
                    raise self.unreadable[entry.file]
                by_task[entry.task].append(entry)
        groups = by_task.values()
        return [x for twins in groups for x in [t for t in twins if t.is_changed] or twins[-1:]]

    def objects_of(self, stem: str) -> list[ObjectsEntry]:
        """Return the entries of an image's files of objects."""
        return [entry for entry in self.entries_of(stem) if isinstance(entry, ObjectsEntry)]

    def is_corrected(self, entry: Entry) -> bool:
        """Whether labels or objects were changed by hand, after they were written."""
        if isinstance(entry, PlainEntry):
            return False
        return entry.is_changed or self.current(entry.file) is None

    def are_measured(self, objects: ObjectsEntry, labels: LabelsEntry) -> bool:
        """Whether the stored rows are those of these objects and labels as they are now."""
        is_theirs = (objects.task, objects.labels_change) == (labels.task, labels.change)
        is_unchanged = self.current(objects.file) is not None
        return is_theirs and is_unchanged and are_whole(self._rows / objects.rows_file)

    def rows_of(self, objects: ObjectsEntry) -> Iterator[dict[str, Any]]:
        """Read the rows of a file of objects."""
        return stored_rows(self._rows / objects.rows_file, objects.columns)

    def has_had_objects(self) -> bool:
        """Whether any run wrote objects here."""
        return any(isinstance(entry, ObjectsEntry) for entry in self.record.entries.values())

    def has_rows_for(self, table: str) -> bool:
        """Whether any run wrote an export with rows for this table."""
        entries = self.record.entries.values()
        return any(isinstance(entry, PlainEntry) and entry.table == table for entry in entries)

    def check_no_input(self, name: str, inputs: Collection[Path]) -> None:
        """Refuse a result's name if it is that of an input."""
        if (target := self.path / name).exists() and target.resolve() in inputs:
            raise InputError(f"The result would replace the input {target}. Use another folder.")

    def check_replaceable(self, name: str) -> None:
        """Refuse if a place is taken by a file that no batch wrote as it is."""
        if os.path.lexists(self.path / name) and self.current(name) is None:
            raise self.in_the_way(name)

    def in_the_way(self, name: str) -> InputError:
        """Return the error for a file that may not be replaced."""
        entry = self.current(name)
        if entry is None:
            cause = "was changed, or comes from elsewhere"
        else:
            cause = "comes from another model, other options or another state of the input"
        advice = "Choose another folder, or allow overwriting (--overwrite)."
        if entry and self.is_corrected(entry):
            advice += f" It was corrected by hand, so it would then be moved to '{SET_ASIDE}'."
        return InputError(f"{self.path / name} exists, and {cause}. {advice}")

    def note(self, source: RecordedImage) -> None:
        """Record an image, or the place that it has moved to."""
        if self.record.sources.get(source.stem) != source:
            self.record.append(source)

    def publish(self, staged: Path, entry: Entry) -> None:
        """Move a finished file into the folder. A corrected one in its place is set aside."""
        target = self.path / entry.file
        old = self.record.entries.get(entry.file)
        flush(staged)
        if isinstance(entry, ObjectsEntry):
            self._rows.mkdir(exist_ok=True)
            flush(self.staging / entry.rows_file)
            move(self.staging / entry.rows_file, self._rows / entry.rows_file)
        if old:
            self._withdraw_tables(old)
        if old and staged != target and target.exists() and self.is_corrected(old):
            self.remove(old)
        self.record.append(entry)
        self.unreadable.pop(entry.file, None)
        if staged != target:  # corrected objects are only measured
            move(staged, target)

    def publish_table(self, name: str) -> None:
        """Move a table or page from `staging` into the folder, unless it is there as it is."""
        content = snapshot(self.staging / name).fingerprint().content
        if (known := self.current(name)) is None or known.content != content:
            self.publish(self.staging / name, PlainEntry(file=name, kind="table", content=content))

    def remove(self, entry: Entry) -> None:
        """Delete a result, or set it aside if it was corrected by hand."""
        self._withdraw_tables(entry)
        target = self.staging / f"{entry.file}.outdated"
        if self.is_corrected(entry):
            target = self.path / SET_ASIDE / f"{self.content_of(entry.file)[:8]}_{entry.file}"
            target.parent.mkdir(exist_ok=True)
            self.set_aside.append(entry.file)
        move(self.path / entry.file, target)

    def forget_old_rows(self) -> None:
        """Delete the stored rows of objects, and the regions of labels, that were replaced."""
        entries = self.record.entries.values()
        used = {entry.rows_file for entry in entries if isinstance(entry, ObjectsEntry)}
        used |= {f"{entry.task}.ome.tif" for entry in entries}
        for path in [*self._rows.glob("*.npz"), *(self.path / REGIONS).glob("*.ome.tif")]:
            if path.name not in used:
                path.unlink(missing_ok=True)  # macOS deletes ._a.npz together with a.npz

    def _withdraw_tables(self, entry: Entry) -> None:
        """Remove the tables that hold a file's old rows, in case the run stops before its end."""
        if isinstance(entry, PlainEntry):
            return
        for name in (MEASUREMENTS, OBJECTS, PROFILES, STRUCTURE, SIZES, REVIEW):
            if self.current(name):
                (self.path / name).unlink()
