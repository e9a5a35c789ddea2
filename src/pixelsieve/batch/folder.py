"""The output folder, which remembers how each result in it was made."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from pixelsieve.batch.fingerprints import result_fingerprint
from pixelsieve.batch.naming import folded, stem_of
from pixelsieve.errors import InputError
from pixelsieve.io.paths import natural_key
from pixelsieve.measurement.classes import Measurement, write_measurements
from pixelsieve.storage import journal
from pixelsieve.storage.atomic import flush, move

TABLE = "measurements.csv"


class ResultFolder:
    """Results are made in `staging`, entered in a journal, and only then moved into view.

    So a file in view is whole, and a rerun knows it, wherever the last run was stopped. `partial`
    holds the unfinished work on large images.
    """

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self._hidden = self.path / ".pixelsieve"
        self.staging, self.partial = self._hidden / "staging", self._hidden / "partial"
        self._journal = self._hidden / "results.jsonl"
        self._entries = self._read()

    @property
    def results(self) -> set[Path]:
        """The files that batches have written here."""
        return {self.path / name for name in self._entries}

    @property
    def unedited(self) -> set[str]:
        """The names of the files that are as a batch wrote them."""
        return {name for name in self._entries if self._entry(name)}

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
            self._entries = self._read()
            shutil.rmtree(self.staging, ignore_errors=True)
            self.staging.mkdir(exist_ok=True)
            try:
                yield
            finally:
                shutil.rmtree(self.staging, ignore_errors=True)

    def is_missing(self, name: str, fingerprint: str, overwrite: bool) -> bool:
        """Whether a result has yet to be made. Refuses if another file is in its way."""
        if not os.path.lexists(self.path / name):
            return True
        entry = self._entry(name)
        if entry and entry["recipe"] == fingerprint:
            return False
        if overwrite:
            return True
        cause = (
            "comes from another model, other options or another state of the input"
            if entry
            else "was changed, or comes from elsewhere"
        )
        raise InputError(
            f"{self.path / name} exists, and {cause}. Choose another folder, or allow "
            "overwriting (--overwrite)."
        )

    def publish(self, staged: Path, fingerprint: str, rows: Sequence[Measurement] = ()) -> None:
        """Move a finished file into view."""
        flush(staged)
        entry = {
            "name": staged.name,
            "recipe": fingerprint,
            "stamp": result_fingerprint(staged),
            "rows": rows,
        }
        journal.append(self._journal, entry)
        self._entries[staged.name] = [*self._entries.pop(staged.name, []), entry]
        move(staged, self.path / staged.name)

    def check_table(self, overwrite: bool) -> None:
        """Refuse if the table's place is taken by a file that no batch wrote as it is."""
        self.is_missing(TABLE, "", overwrite)

    def write_table(self) -> None:
        """Tabulate all labels in the folder that are as a batch wrote them, earlier runs' too."""
        entries = (self._entry(name) for name, own in self._entries.items() if own[-1]["rows"])
        latest = {folded(stem_of(entry["name"])): entry["rows"] for entry in entries if entry}
        images = sorted(latest.values(), key=lambda rows: natural_key(Path(rows[0][0])))
        if images or (self.path / TABLE).exists():
            rows = [Measurement(*row) for rows in images for row in rows]
            write_measurements(self.staging / TABLE, rows)
            self.publish(self.staging / TABLE, "")

    def _entry(self, name: str) -> dict[str, Any] | None:
        """The journal's entry for a file as it is now."""
        state = (self.path / name).exists() and result_fingerprint(self.path / name)
        return next((e for e in reversed(self._entries.get(name, [])) if e["stamp"] == state), None)

    def _read(self) -> dict[str, list[dict[str, Any]]]:
        """Each file's entries, with the file that was written last at the end."""
        entries: dict[str, list[dict[str, Any]]] = {}
        for entry in journal.records(self._journal):
            entries[entry["name"]] = [*entries.pop(entry["name"], []), entry]
        return entries
