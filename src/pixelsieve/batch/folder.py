"""The output folder, which knows each result in it by content and remembers how it was made."""

import os
import shutil
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from pixelsieve.batch.fingerprints import FingerprintCache, snapshot
from pixelsieve.batch.labels import (
    MEASUREMENTS,
    PROFILES,
    REVIEW,
    reexamined,
    same_measurements,
    surround_of,
)
from pixelsieve.batch.object_rows import OBJECTS, are_whole, rows_name, stored_rows
from pixelsieve.batch.record import HIDDEN, Record, Result, Row, Source
from pixelsieve.errors import InputError
from pixelsieve.storage.atomic import flush, move

_CORRECTABLE = ("labels", "objects")


class ResultFolder:
    """Results are made in `staging`, entered in the `record`, and only then moved into the folder.

    So a file in the folder is whole, and a rerun knows it, wherever the last run was stopped.
    `partial` holds the unfinished work on large images.
    """

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self._hidden = self.path / HIDDEN
        self.staging, self.partial = self._hidden / "staging", self._hidden / "partial"
        self._rows = self._hidden / "objects"
        self.record = Record(self.path)
        self.fingerprints = FingerprintCache(self._hidden / "fingerprints.json")

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep other runs out, and clear away what a killed one left half written."""
        self._hidden.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self._hidden / "lock").acquire(blocking=False)
        except Timeout as error:
            raise InputError(
                f"Another run is writing to {self.path}. Wait for it, or choose another folder."
            ) from error
        with lock:
            self.record = Record(self.path)
            self.record.open_for_writing()
            self.fingerprints.forget_unsettled()
            shutil.rmtree(self.staging, ignore_errors=True)
            self.staging.mkdir(exist_ok=True)
            try:
                yield
            finally:
                self.record.is_writable = False
                shutil.rmtree(self.staging, ignore_errors=True)
                self.fingerprints.save()

    def results_of(self, stem: str) -> list[Result]:
        """The last entry of each of an image's files that are still there."""
        return [r for r in self.record.results_of(stem) if (self.path / r.file).exists()]

    def labels_of(self, stem: str, without: Collection[str] = ()) -> list[Result]:
        """An image's labels as they are now, each once. Corrected ones replace their twins.

        Twins are the same result in several formats. Labels that can no longer be read as those
        of their image raise `InputError`. The files named in `without` do not count.
        """
        by_task = defaultdict(list)
        for entry in self.results_of(stem):
            if (
                entry.output == "labels"
                and entry.file not in without
                and (now := self.current(entry.file))
            ):
                by_task[now.task].append(now)
        groups = by_task.values()
        return [r for twins in groups for r in [t for t in twins if t.edited] or twins[-1:]]

    def current(self, name: str) -> Result | None:
        """The entry for a file as it is now. It is None for a foreign or changed one.

        Labels are the exception: changed ones are measured again, and entered as edited.
        """
        path, states = self.path / name, self.record.history.get(name)
        if not (states and path.exists()):
            return None
        content, last = self.fingerprints.of(snapshot(path, follow_links=False)).content, states[-1]
        if last.content == content:
            return last
        # A run may have stopped before it moved its file here, or an older file was put back.
        earlier = (s for s in reversed(states) if s.model or last.output == "table")
        entry = next((state for state in earlier if state.content == content), None)
        if entry is None and last.output == "labels":
            entry = replace(reexamined(path, self.as_written(last)), content=content)
        elif entry is None and not last.content:
            entry = replace(last, content=content)
        if entry:
            self.record.add(entry)
        return entry

    def as_written(self, result: Result) -> Result:
        """The entry of a file as a batch wrote it, before any correction."""
        states = reversed(self.record.history[result.file])
        return next((s for s in states if s.task == result.task and not s.edited), result)

    def missing(
        self, stem: str, names: Collection[str], model: str, task: str, overwrite: bool
    ) -> list[str]:
        """Which of an image's results have yet to be made. Refuses if a file is in their way."""
        missing = [name for name in names if not self._is_kept(name, task, overwrite)]
        for other in self.results_of(stem) if missing and not overwrite else ():
            # Another model's labels have rows that name it. Nothing else could be told apart.
            if other.task != task and (other.output != "labels" or other.model == model):
                raise self._in_the_way(other.file, is_known=True)
        return missing

    def has_objects(self, stem: str, name: str, task: str, class_id: int, overwrite: bool) -> bool:
        """Whether a file holds a task's objects, even corrected. Refuses if others are there."""
        known = {r.file: r for r in self.results_of(stem) if r.output == "objects"}
        own = {f for f, r in known.items() if (r.task, r.objects["class_id"]) == (task, class_id)}
        others = {*known, *filter(lambda n: os.path.lexists(self.path / n), [name])} - own
        if others and not overwrite:
            raise self._in_the_way(min(others), is_known=min(others) in known)
        return name in own

    def has_export(self, name: str, source: Result, overwrite: bool) -> bool:
        """Whether a file was made from a result as that is now. Refuses if another is there."""
        entry = self.current(name)
        if entry is None and os.path.lexists(self.path / name) and not overwrite:
            raise self._in_the_way(name, is_known=False)
        return entry is not None and (entry.task, entry.pixels) == (source.task, source.content)

    def check_no_input(self, name: str, inputs: Collection[Path]) -> None:
        """Refuse a result's name if it is that of an input."""
        if (target := self.path / name).exists() and target.resolve() in inputs:
            raise InputError(f"The result would replace the input {target}. Use another folder.")

    def are_measured(self, objects: Result, labels: Result) -> bool:
        """Whether objects were measured with labels as those are now, and their rows are there."""
        is_theirs = (objects.task, objects.objects["origin"]) == (labels.task, labels.origin)
        return is_theirs and are_whole(self._rows / rows_name(objects))

    def keep_rows(self, staged: Path, objects: Result) -> None:
        """Store the rows of objects that are to be published, in place of another class's."""
        self._rows.mkdir(exist_ok=True)
        flush(staged)
        move(staged, self._rows / rows_name(objects))
        for other in self.results_of(objects.stem):  # `has_objects` has allowed this
            is_rival = other.objects and other.objects["class_id"] != objects.objects["class_id"]
            if is_rival and other.file != objects.file:
                self._remove(other)

    def rows_of(self, objects: Result) -> Iterator[Row]:
        """The rows of a file of objects."""
        return stored_rows(self._rows / rows_name(objects), objects.objects["columns"])

    def forget_old_rows(self) -> None:
        """Delete the stored rows of objects that were replaced."""
        latest = (states[-1] for states in self.record.history.values())
        used = {rows_name(result) for result in latest if result.objects}
        for path in list(self._rows.glob("*.npz")):
            if path.name not in used:
                path.unlink()

    def _is_kept(self, name: str, task: str, overwrite: bool) -> bool:
        if not os.path.lexists(self.path / name):
            return False
        entry = None
        with suppress(InputError):
            entry = self.current(name)
        if entry and entry.task == task and not (entry.edited and overwrite):
            return True
        if not overwrite:
            raise self._in_the_way(name, is_known=entry is not None)
        return False

    def _in_the_way(self, name: str, is_known: bool) -> InputError:
        cause = (
            "comes from another model, other options or another state of the input"
            if is_known
            else "was changed, or comes from elsewhere"
        )
        return InputError(
            f"{self.path / name} exists, and {cause}. Choose another folder, or allow "
            "overwriting (--overwrite)."
        )

    def remove_outdated(self, stem: str, task: str, *kept: Collection[Path]) -> None:
        """Delete an image's results of other tasks, except corrected ones and those `kept`."""
        for entry in self.results_of(stem):
            path = self.path / entry.file
            if entry.task != task and not any(path.resolve() in paths for paths in kept):
                self._remove(entry)

    def _remove(self, entry: Result) -> None:
        with suppress(InputError):  # labels that were changed past reading are the user's
            now = self.current(entry.file) if entry.output in _CORRECTABLE else entry
            if now and not now.edited:
                self._withdraw_tables(entry)
                (self.path / entry.file).replace(self.staging / f"{entry.file}.outdated")

    def note(self, source: Source) -> None:
        """Record an image, or the place that it has moved to."""
        if self.record.sources.get(source.stem) != source:
            self.record.add(source)

    def publish(self, staged: Path, result: Result) -> None:
        """Move a finished file into the folder."""
        flush(staged)
        if result.file in self.record.history and result.output != "table":
            self._withdraw_tables(result)
        self.record.add(result)
        if staged != self.path / result.file:  # corrected objects are only measured
            move(staged, self.path / result.file)

    def publish_table(self, name: str) -> None:
        """Move a table or page from `staging` into the folder, unless it is there as it is."""
        content = snapshot(self.staging / name).fingerprint().content
        if (known := self.current(name)) is None or known.content != content:
            self.publish(self.staging / name, Result(name, "table", content=content))

    def _withdraw_tables(self, result: Result) -> None:
        """Remove the tables that hold a file's old rows, in case the run stops before its end."""
        for name in (
            (MEASUREMENTS, OBJECTS, PROFILES, REVIEW) if result.output in _CORRECTABLE else ()
        ):
            if self.current(name):
                (self.path / name).unlink()

    def unverified(self, stem: str) -> list[Result]:
        """An image's labels from version 1 of the record, which does not name their model."""
        tasks = {result.task for result in self.results_of(stem) if not result.model}
        labels = (result for result in self.record.results_of(stem) if result.output == "labels")
        return [self.as_written(result) for result in labels if result.task in tasks]

    def adopt(self, staged: Path, fresh: Result) -> bool:
        """Credit `unverified` results to the model of `fresh` labels, if their rows are equal."""
        whole = fresh
        if surround_of(fresh):  # version 1 measured it too
            geometry = fresh.geometry | {"surround": None}
            whole = reexamined(staged, replace(fresh, geometry=geometry, pixels=""))
        rows, earlier = whole.tables[MEASUREMENTS], self.unverified(fresh.stem)
        tasks = {old.task for old in earlier if same_measurements(old.tables[MEASUREMENTS], rows)}
        for old in self.record.results_of(fresh.stem):
            if old.task in tasks and old.output == "labels":
                self.record.add(replace(fresh, file=old.file, content=""))
            elif old.task in tasks:
                self.record.add(replace(old, model=fresh.model, task=fresh.task))
        return bool(tasks)

    def check_tables(self, names: Collection[str], overwrite: bool) -> None:
        """Refuse if a table's place is taken by a file that no batch wrote as it is."""
        for name in names:
            self._is_kept(name, "", overwrite)

    def has_had_objects(self) -> bool:
        """Whether any run wrote objects here."""
        return any(states[-1].objects for states in self.record.history.values())
