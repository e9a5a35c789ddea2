"""Fingerprints: short digests that tell whether a model or a file is still the same.

A file is known by its *content*, so a copy has the same fingerprint. Its *state* is a digest of its
size and times, which only saves reading the file again. A state is *settled* if the file is old
enough that any later change must show in its times.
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

_PIECE_BYTES = 1 << 24  # what one thread reads and digests; stored fingerprints depend on it
_CLOCK_STEP_NS = 2 * 10**9  # FAT's: a second change within it may leave a file's times as they were
_DESKTOP_FILES = (".DS_Store", "._", "Thumbs.db", "desktop.ini")
_SCENE_FILES: dict[Hashable, list[str]] = {}
"""The digests of the last file that holds several images, so it is not read again for each."""


class Fingerprint(NamedTuple):
    """A hash of a file's bytes (`content`), its `size`, and a hash of its size and times (`state`).

    If it `is_settled`, the file was old enough for any later change to show in its times.
    """

    content: str
    size: int
    state: str
    is_settled: bool


class Snapshot(NamedTuple):
    """The files that make up an image, and a hash of their sizes and times, to detect changes.

    `inner` is the part of the path that leads into a file, such as a scene's number. `files` holds
    a name, a path and a size in bytes for each file.
    """

    path: Path
    inner: str
    files: list[tuple[str, Path, int]]
    state: str
    is_settled: bool

    @property
    def size(self) -> int:
        """The total size of the files, in bytes."""
        return sum(size for _, _, size in self.files)

    def fingerprint(
        self, known: Fingerprint | None = None, progress: Progress = silent
    ) -> Fingerprint:
        """Read and hash the files' bytes, or return the `known` hash if they are unchanged."""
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
        """Return a SHA-256 hash for each 16 MiB of each file, computed on all cores."""
        pieces = [
            (file, start, min(size - start, _PIECE_BYTES))
            for _, file, size in self.files
            for start in range(0, size, _PIECE_BYTES)
        ]
        apply = thread_map if len(pieces) > 1 else map
        digests: list[str] = []
        for digest in apply(_piece_digest, pieces):
            if digests:
                progress(len(digests) / len(pieces), "Computing the file's checksum")
            digests.append(digest)
        return digests


def snapshot(path: Path, follow_links: bool = True) -> Snapshot:
    """List the files that make up the image at `path`, and hash their sizes and times.

    With `follow_links`, the files that a header refers to count too, such as the other planes of an
    OME-TIFF.
    """
    files = []
    states = []
    newest = 0
    with as_input_error(path):
        outer, inner = paths.split_inner(path)
        for name, file in _named_files(outer, inner, follow_links):
            status = file.stat()
            changed = changed_ns(file, status)
            files.append((name, file, status.st_size))
            states.append((name, status.st_size, status.st_mtime_ns, changed, status.st_ino))
            newest = max(newest, status.st_mtime_ns, changed)
    is_settled = newest < time.time_ns() - _CLOCK_STEP_NS
    return Snapshot(path, inner, files, json_digest(states), is_settled)


def _named_files(outer: Path, inner: str, follow_links: bool) -> list[tuple[str, Path]]:
    """List an image's files, each with its path inside the folder `outer`, or "" for no folder."""
    if not outer.is_dir():
        linked = source_files(outer / inner) if follow_links else []
        return [("", file) for file in sorted([outer, *linked])]
    inside = outer.rglob("*") if paths.is_zarr(outer) else paths.visible_entries(outer)
    kept = (file for file in inside if file.is_file() and not file.name.startswith(_DESKTOP_FILES))
    return sorted((file.relative_to(outer).as_posix(), file) for file in kept)


def file_content(path: Path) -> str:
    """Read a result's file or folder, and return the digest of its bytes."""
    return snapshot(path, follow_links=False).fingerprint().content


def _piece_digest(piece: tuple[Path, int, int]) -> str:
    path, start, size = piece
    with as_input_error(path), path.open("rb") as file:
        file.seek(start)
        return hashlib.sha256(file.read(size)).hexdigest()


class FingerprintCache:
    """Caches the checksums of files on disk, so that later runs need not read unchanged files."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self.known: dict[str, Fingerprint] = {}
        with suppress(OSError, ValueError, TypeError, AttributeError):
            saved = json.loads(file.read_bytes())
            self.known = {path: Fingerprint(*entry) for path, entry in saved.items()}

    def of(self, files: Snapshot) -> Fingerprint:
        """Return the checksum of `files`. They are read only if their sizes or times are new."""
        key = str(files.path)
        self.known[key] = files.fingerprint(self.known.get(key))
        return self.known[key]

    def forget_unsettled(self) -> None:
        """Drop the cached checksums of files so new that a change might not alter their times."""
        self.known = {path: one for path, one in self.known.items() if one.is_settled}

    def save(self) -> None:
        """Write the cached checksums to disk for later runs, except those of very new files."""
        self.forget_unsettled()
        with suppress(OSError), replacing(self._file) as temporary:
            temporary.write_text(json.dumps(self.known), "ascii")


def model_fingerprint(model: Segmenter) -> str:
    """Return 12 hexadecimal digits that identify a model, also after it is saved and loaded.

    They are a digest of the model's file, or of its Python objects if it cannot be saved.
    """
    try:
        # Loading converts numbers to their fields' types. Do that here, so both copies agree.
        content = Segmenter.from_bytes(model.to_bytes(), "the model").to_bytes()
    except InputError:  # it has the user's own features or classifier
        from dask.base import tokenize

        return json_digest(tokenize(vars(model) | {"model_": _without_caches(model.model_)}))[:12]
    with zipfile.ZipFile(io.BytesIO(content)) as archive:  # packed bytes depend on the system
        parts = (archive.read(name) for name in sorted(archive.namelist()))
        return hashlib.sha256(b"".join(parts)).hexdigest()[:12]


def _without_caches(value: object) -> object:
    """Turn nested dataclasses into tuples of type and arguments, so a hash ignores their caches."""
    if dataclasses.is_dataclass(value):
        fields = dataclasses.fields(value)
        arguments = (getattr(value, field.name) for field in fields if field.init)
        return type(value), *map(_without_caches, arguments)
    return tuple(map(_without_caches, value)) if isinstance(value, tuple) else value


def task_fingerprint(
    model: str, files: ImageFiles, inputs: Sequence[Fingerprint], work: str = ""
) -> str:
    """Return one hash of all that decides an image's results, to tell if they are up to date.

    It covers the options in `files`, and the hashes of the `model`, of the `inputs` (one for each
    of `files.paths`), and of the mask and corrections in a project (`work`).
    """
    reading = files.reading
    geometry = reading.axes, reading.spacing, reading.default_spacing, reading.units
    contents = [one.content for one in inputs]
    parts: list[object] = [model, geometry, list(files.extras), contents, vars(reading.view), work]
    parts.append(getattr(reading, "keep_surround", False))
    left_out = getattr(reading, "specimen", None), getattr(reading, "leave_out", ())
    if left_out != (None, ()):  # only then, so that fingerprints from before these options hold
        parts.append(left_out)
    return json_digest(parts)
