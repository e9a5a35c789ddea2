"""Fingerprints: short digests of what a model, a file or an array of labels holds.

A file is known by its content, so a copy has the same fingerprint. Its sizes and times only save
reading it again.
"""

import dataclasses
import hashlib
import io
import json
import time
import zipfile
from collections.abc import Hashable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pixelsieve._compiled.threads import thread_map
from pixelsieve.batch.inputs.files import ImageFiles
from pixelsieve.errors import InputError, as_input_error
from pixelsieve.io import paths
from pixelsieve.io.discovery import source_files
from pixelsieve.progress import Progress, silent
from pixelsieve.segmenter import Segmenter
from pixelsieve.storage.atomic import replacing
from pixelsieve.storage.changes import changed_ns
from pixelsieve.storage.digests import json_digest

_PIECE_BYTES = 1 << 24
_CLOCK_STEP_NS = 2 * 10**9  # FAT's: a second change within it may leave a file's times as they were
_DESKTOP_FILES = (".DS_Store", "._", "Thumbs.db", "desktop.ini")
_SCENE_FILES: dict[Hashable, list[str]] = {}
"""The digests of the last file with scenes, or it would be read whole for each of them."""


class Fingerprint(NamedTuple):
    """The digest and `size` of a path's `content` in a `state`.

    If it `is_settled`, the files were old enough for any later change to show in their state.
    """

    content: str
    size: int
    state: str
    is_settled: bool


class Snapshot(NamedTuple):
    """The files behind a path, with their names and sizes, and a digest of their times."""

    path: Path
    inner: str
    files: list[tuple[str, Path, int]]
    state: str
    is_settled: bool

    @property
    def size(self) -> int:
        """The bytes in all the files."""
        return sum(size for _, _, size in self.files)

    def fingerprint(
        self, known: Fingerprint | None = None, progress: Progress = silent
    ) -> Fingerprint:
        """Read the files, in pieces on all cores, unless `known` is of the same state."""
        if known and known.state == self.state:
            return known
        key = tuple(file for _, file, _ in self.files), self.state
        digests = _SCENE_FILES.get(key) or self._digests(progress)
        if self.inner and self.is_settled:
            _SCENE_FILES.clear()
            _SCENE_FILES[key] = digests
        listing = [(name, size) for name, _, size in self.files]
        content = json_digest([self.inner, listing, digests])
        return Fingerprint(content, self.size, self.state, self.is_settled)

    def _digests(self, progress: Progress) -> list[str]:
        pieces = [
            (file, start, min(size - start, _PIECE_BYTES))
            for _, file, size in self.files
            for start in range(0, size, _PIECE_BYTES)
        ]
        digests: list[str] = []
        for piece in (thread_map if len(pieces) > 1 else map)(_piece_digest, pieces):
            if digests:
                progress(len(digests) / len(pieces), "Taking its fingerprint")
            digests.append(piece)
        return digests


def snapshot(path: Path, follow_links: bool = True) -> Snapshot:
    """List the files behind a path. With `follow_links`, those that it refers to count too."""
    with as_input_error(path):
        outer, inner = paths.split_inner(path)
        if outer.is_dir():
            inside = outer.rglob("*") if paths.is_zarr(outer) else paths.visible_entries(outer)
            kept = (f for f in inside if f.is_file() and not f.name.startswith(_DESKTOP_FILES))
            named = sorted((file.relative_to(outer).as_posix(), file) for file in kept)
        else:
            linked = source_files(outer / inner) if follow_links else []
            named = [("", file) for file in sorted([outer, *linked])]
        found = [(name, file, file.stat()) for name, file in named]
        states = [(n, s.st_size, s.st_mtime_ns, changed_ns(f, s), s.st_ino) for n, f, s in found]
    state = json_digest(states)
    newest = max((max(written, changed) for _, _, written, changed, _ in states), default=0)
    files = [(name, file, status.st_size) for name, file, status in found]
    return Snapshot(path, inner, files, state, newest < time.time_ns() - _CLOCK_STEP_NS)


def _piece_digest(piece: tuple[Path, int, int]) -> str:
    path, start, size = piece
    with as_input_error(path), path.open("rb") as file:
        file.seek(start)
        return hashlib.sha256(file.read(size)).hexdigest()


class FingerprintCache:
    """The fingerprints that were taken before, by path. Losing its file costs only time."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self.known: dict[str, Fingerprint] = {}
        with suppress(OSError, ValueError, TypeError, AttributeError):
            saved = json.loads(file.read_bytes())
            self.known = {path: Fingerprint(*entry) for path, entry in saved.items()}

    def of(self, files: Snapshot) -> Fingerprint:
        """The fingerprint of files, which are read only if their state is new."""
        key = str(files.path)
        self.known[key] = files.fingerprint(self.known.get(key))
        return self.known[key]

    def forget_unsettled(self) -> None:
        """Drop the fingerprints of files that were so new that a change might not show."""
        self.known = {path: one for path, one in self.known.items() if one.is_settled}

    def save(self) -> None:
        """Keep the settled fingerprints for later runs."""
        self.forget_unsettled()
        with suppress(OSError), replacing(self._file) as temporary:
            temporary.write_text(json.dumps(self.known), "ascii")


def model_fingerprint(model: Segmenter) -> str:
    """A digest of the parts of the model's file, or of its objects if it cannot be saved."""
    try:
        # Loading gives each number its field's type, so a model equals its loaded copy only then.
        content = Segmenter.from_bytes(model.to_bytes(), "the model").to_bytes()
    except InputError:  # it has the user's own features or classifier
        from dask.base import tokenize

        return json_digest(tokenize(vars(model) | {"model_": _without_caches(model.model_)}))[:12]
    with zipfile.ZipFile(io.BytesIO(content)) as archive:  # packed bytes depend on the system
        parts = (archive.read(name) for name in sorted(archive.namelist()))
        return hashlib.sha256(b"".join(parts)).hexdigest()[:12]


def _without_caches(value: object) -> object:
    """Dataclasses as their arguments: what they cache while predicting is no part of them."""
    if dataclasses.is_dataclass(value):
        arguments = (getattr(value, one.name) for one in dataclasses.fields(value) if one.init)
        return type(value), *map(_without_caches, arguments)
    return tuple(map(_without_caches, value)) if isinstance(value, tuple) else value


def task_fingerprint(
    model: str, files: ImageFiles, inputs: Sequence[Fingerprint], work: str = ""
) -> str:
    """A digest of all that decides an image's results.

    `inputs` are those of `files.paths`, and `work` is a digest of a project's work on the image.
    """
    reading = files.reading
    geometry = reading.axes, reading.spacing, reading.default_spacing, reading.units
    contents = [one.content for one in inputs]
    parts: list[object] = [model, geometry, list(files.extras), contents, vars(reading.view), work]
    parts.append(getattr(reading, "keep_surround", False))
    left_out = getattr(reading, "specimen", None), getattr(reading, "leave_out", ())
    return json_digest(parts if left_out == (None, ()) else [*parts, left_out])
