"""The output folder, which knows each result in it by content and remembers how it was made."""

import os
import shutil
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from pixelsieve.batch.fingerprints import FingerprintCache, snapshot
from pixelsieve.batch.labels import MEASUREMENTS, reexamined, same_measurements
from pixelsieve.batch.record import HIDDEN, Record, Result, Row, Source
from pixelsieve.errors import InputError
from pixelsieve.io.paths import natural_key
from pixelsieve.measurement.classes import Measurement
from pixelsieve.measurement.tables import write_table
from pixelsieve.storage.atomic import flush, move

_PROVENANCE = ("model", "edited", "file", "fingerprint")


class ResultFolder:
    """Results are made in `staging`, entered in the `record`, and only then moved into the folder.

    So a file in the folder is whole, and a rerun knows it, wherever the last run was stopped.
    `partial` holds the unfinished work on large images.
    """

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self._hidden = self.path / HIDDEN
        self.staging, self.partial = self._hidden / "staging", self._hidden / "partial"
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

    def labels_of(self, stem: str) -> list[Result]:
        """An image's labels as they are now, each once. Corrected ones replace their twins.

        Twins are the same result in several formats. Labels that can no longer be read as those
        of their image raise `InputError`.
        """
        by_task = defaultdict(list)
        for entry in self.results_of(stem):
            if entry.output == "labels" and (now := self.current(entry.file)):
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
            entry = replace(reexamined(path, self._as_written(last)), content=content)
        elif entry is None and not last.content:
            entry = replace(last, content=content)
        if entry:
            self.record.add(entry)
        return entry

    def _as_written(self, result: Result) -> Result:
        states = reversed(self.record.history[result.file])
        return next(s for s in states if s.task == result.task and not s.edited)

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
        """Delete an image's results of other tasks, except corrected labels and those `kept`."""
        for entry in self.results_of(stem):
            path = self.path / entry.file
            if entry.task == task or any(path.resolve() in paths for paths in kept):
                continue
            with suppress(InputError):  # labels that were changed past reading are the user's
                if entry.output != "labels" or not (self.current(entry.file) or entry).edited:
                    self._withdraw_tables(entry)
                    path.replace(self.staging / f"{entry.file}.outdated")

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
        move(staged, self.path / result.file)

    def _withdraw_tables(self, result: Result) -> None:
        """Remove the tables that hold a file's old rows, in case the run stops before its end."""
        for name in result.tables:
            if self.current(name):
                (self.path / name).unlink()

    def unverified(self, stem: str) -> list[Result]:
        """An image's labels from version 1 of the record, which does not name their model."""
        tasks = {result.task for result in self.results_of(stem) if not result.model}
        labels = (result for result in self.record.results_of(stem) if result.output == "labels")
        return [self._as_written(result) for result in labels if result.task in tasks]

    def adopt(self, fresh: Result) -> bool:
        """Credit `unverified` results to the model of `fresh` labels, if their rows are equal."""
        rows, earlier = fresh.tables[MEASUREMENTS], self.unverified(fresh.stem)
        tasks = {old.task for old in earlier if same_measurements(old.tables[MEASUREMENTS], rows)}
        for old in self.record.results_of(fresh.stem):
            if old.task in tasks and old.output == "labels":
                self.record.add(replace(fresh, file=old.file, content=""))
            elif old.task in tasks:
                self.record.add(replace(old, model=fresh.model, task=fresh.task))
        return bool(tasks)

    def check_tables(self, overwrite: bool) -> None:
        """Refuse if a table's place is taken by a file that no batch wrote as it is."""
        for name in self._table_names():
            self._is_kept(name, "", overwrite)

    def _table_names(self) -> list[str]:
        states = self.record.history.values()
        return sorted({MEASUREMENTS, *(name for own in states for name in own[-1].tables)})

    def write_tables(self) -> dict[str, InputError]:
        """Tabulate all labels in the folder. Return, by image, why any could not be measured."""
        tables: dict[str, list[Row]] = {name: [] for name in self._table_names()}
        errors = {}
        for source in sorted(self.record.sources.values(), key=lambda s: natural_key(Path(s.name))):
            try:
                for labels in self.labels_of(source.stem):
                    for name, rows in labels.tables.items():
                        tables[name] += _full_rows(source, labels, rows)
            except InputError as error:
                errors[source.name] = InputError(
                    f"Its labels were changed, and cannot be measured. {error}"
                )
        for name, rows in tables.items():
            if rows or (self.path / name).exists():
                self._write_table(name, rows)
        return errors

    def _write_table(self, name: str, rows: list[Row]) -> None:
        usual = (*Measurement._fields, *_PROVENANCE) if name == MEASUREMENTS else ()
        columns = dict.fromkeys([*usual, *(column for row in rows for column in row)])
        write_table(staged := self.staging / name, list(columns), rows)
        content = snapshot(staged).fingerprint().content
        if (known := self.current(name)) is None or known.content != content:
            self.publish(staged, Result(name, "table", content=content))


def _full_rows(source: Source, labels: Result, rows: list[Row]) -> Iterator[Row]:
    own = labels.model, labels.edited, labels.file, labels.content
    shared: Mapping[str, object] = dict(zip(_PROVENANCE, own, strict=True)) | labels.values
    return ({"image": source.name, **row, **shared} for row in rows)
