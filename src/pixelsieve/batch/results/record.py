"""The record of a results folder: its images, and how each of its files was made.

It is a file with one JSON object on each line. The first line is ``{"version": 3}``. Each further
line is ``{"image": RecordedImage}`` or ``{"file": Entry}``, and replaces any earlier line for that
image or file. Each also has a "crc", the CRC-32 of its JSON, and is ignored if that is wrong.
"""

import json
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, TypeAdapter

from pixelsieve.batch.results.entries import Entry, RecordedImage
from pixelsieve.batch.results.migration import from_version_1, from_version_2
from pixelsieve.errors import InputError, as_input_error
from pixelsieve.storage import journal

HIDDEN = ".pixelsieve"
"""The subfolder for the record, and for all else that the user need not see."""
SET_ASIDE = "earlier corrections"
"""The subfolder for corrected files whose place a new result has taken."""

_MIGRATIONS = (from_version_1, from_version_2)
VERSION = len(_MIGRATIONS) + 1

_IMAGE = TypeAdapter(RecordedImage)
_ENTRY: TypeAdapter[Entry] = TypeAdapter(Annotated[Entry, Field(discriminator="kind")])


class Record:
    """A results folder's log of its input images and output files. `save` and `append` write it.

    Attributes
    ----------
    images, entries
        The images by their result files' prefix, and the files by their name.
    replaced
        The previous entry of each file that the last run replaced. It is needed if that run was
        stopped before it moved the new file into place.
    """

    def __init__(self, folder: Path) -> None:
        self._path = folder / HIDDEN / "results.jsonl"
        self.images: dict[str, RecordedImage] = {}
        self.entries: dict[str, Entry] = {}
        self.replaced: dict[str, Entry] = {}
        self._names_by_stem: dict[str, dict[str, None]] = {}
        with as_input_error(self._path):
            for line in _current_lines(self._path, folder):
                if "image" in line:
                    self.add(_IMAGE.validate_python(line["image"]))
                    continue
                entry = _ENTRY.validate_python(line["file"])
                if entry.file in self.entries:
                    self.replaced[entry.file] = self.entries[entry.file]
                self.add(entry)

    def entries_of(self, stem: str) -> list[Entry]:
        """Return the log entries of an image's files (prefix `stem`), even of deleted ones."""
        entries = (self.entries[name] for name in self._names_by_stem.get(stem, ()))
        return [entry for entry in entries if entry.stem == stem]

    def add(self, entry: RecordedImage | Entry) -> None:
        """Add an input image or an output file to the results folder's log, in memory only."""
        if isinstance(entry, RecordedImage):
            self.images[entry.stem] = entry
        else:
            self.entries[entry.file] = entry
            self._names_by_stem.setdefault(entry.stem, {})[entry.file] = None

    def append(self, entry: RecordedImage | Entry) -> None:
        """Add an input image or output file to the results folder's log, in memory and on disk."""
        journal.append(self._path, _line(entry))
        self.add(entry)

    def save(self) -> None:
        """Rewrite the log in the current format, with one JSON line for each image and file."""
        lines = [*map(_line, self.images.values()), *map(_line, self.entries.values())]
        journal.rewrite(self._path, [{"version": VERSION}, *lines])


def _current_lines(path: Path, folder: Path) -> list[Any]:
    """Read the undamaged JSON lines of a results folder's log, converted to the current format."""
    lines = journal.records(path)
    if not lines:
        return []
    if "version" in lines[0]:
        version = lines.pop(0)["version"]
    else:  # version 1 stated none and had no checksums, and a later record may lose its first line
        version = 2 if any("crc" in line for line in lines if isinstance(line, dict)) else 1
    if not 1 <= version <= VERSION:
        raise InputError(
            f"The results folder {folder} has the format version {version}, and this "
            f"pixelsieve reads up to {VERSION}. Upgrade napari-pixelsieve to use it."
        )
    if version > 1:
        lines = [line for line in lines if _is_whole(line)]
    for migrate in _MIGRATIONS[version - 1 :]:
        lines = migrate(lines, folder)
    return lines


def _line(entry: RecordedImage | Entry) -> dict[str, Any]:
    """Return a log entry as a dict for one JSON line, with a CRC-32 checksum."""
    if isinstance(entry, RecordedImage):
        content = {"image": _IMAGE.dump_python(entry)}
    else:
        content = {"file": _ENTRY.dump_python(entry)}
    return content | {"crc": _checksum(content)}


def _checksum(content: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(content).encode())


def _is_whole(line: Any) -> bool:
    """Remove the checksum from a parsed log line, and return whether it matches the line.

    A damaged line could put wrong numbers into the tables.
    """
    return isinstance(line, dict) and line.pop("crc", None) == _checksum(line)


def result_detector() -> Callable[[Path], bool]:
    """Return a function that tells whether a batch wrote a file, in whichever folder it lies."""
    record_of = cache(Record)

    def is_result(path: Path) -> bool:
        return any(
            place.name in record_of(place.parent).entries
            or (place.parent.name == SET_ASIDE and (place.parent.parent / HIDDEN).is_dir())
            for place in (path, path.parent)
        )

    return is_result
