"""The record of an output folder: its images, and how each of its files was made.

It is a journal. The first line is ``{"version": 2}``, and each further one is
``{"image": Source}`` or ``{"file": Result}``. A later entry takes the place of an earlier one.
Each has a "crc" too, the CRC-32 of its JSON, and does not count if that is wrong.
"""

import json
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from pixelsieve.batch.migration import from_unnumbered
from pixelsieve.errors import InputError, as_input_error
from pixelsieve.storage import journal

HIDDEN = ".pixelsieve"
_MIGRATIONS = (from_unnumbered,)
VERSION = len(_MIGRATIONS) + 1

Row = dict[str, Any]


@dataclass(frozen=True)
class Source:
    """An image that has results in the folder.

    Attributes
    ----------
    stem, name
        How its results' names begin, and what tables call it. Neither ever changes.
    path, relative
        Where it was last seen: absolute, and from the output folder.
    content, size
        Its fingerprint and its bytes. Version 1 recorded neither these nor the paths.
    """

    stem: str
    name: str
    path: str = ""
    relative: str = ""
    content: str = ""
    size: int = 0


@dataclass(frozen=True)
class Result:
    """One state of a file in the folder.

    Attributes
    ----------
    file, output
        Its name and its kind, such as "labels". A "table" has no `stem`, and nor have "foreign"
        labels, which were copied in from another folder.
    stem
        The `Source` that it belongs to.
    model, task
        The fingerprints of the model, and of all that decided the file. Version 1 recorded no
        model, and its tasks match no others.
    content
        The file's fingerprint, or "" until it has been read.
    pixels, edited
        The fingerprint of labels as the model gave them, and whether the file now holds others.
        For an export, `pixels` is the `content` of the result that it was made from.
    geometry
        The labels' shape, axes, pixel size and no-data id, which an editor may not keep, and any
        surround that is left out of their rows.
    values
        Further columns for all of its rows, by name.
    tables
        Its rows in each of the folder's tables, by the table's file name.
    planes
        For the labels of a stack: the pixels of each time point, plane and class.
    objects
        For a file of objects: their "class_id", the "origin" that tells which state of the labels
        they come from, their "counts" at each time point, and the "columns" of their rows. The
        rows themselves are too many for the record, and lie in the folder ``objects`` beside it.
    """

    file: str
    output: str
    stem: str = ""
    model: str = ""
    task: str = ""
    content: str = ""
    pixels: str = ""
    edited: bool = False
    geometry: dict[str, Any] = field(default_factory=dict)
    values: Row = field(default_factory=dict)
    tables: dict[str, list[Row]] = field(default_factory=dict)
    objects: dict[str, Any] = field(default_factory=dict)
    planes: list[list[list[int]]] = field(default_factory=list)

    @property
    def origin(self) -> str:
        """What tells labels from others of their task: their content, if they were corrected."""
        return self.content if self.edited else ""

    def __post_init__(self) -> None:
        if self.file.strip(".") == "" or Path(self.file).name != self.file:
            raise ValueError(f"{self.file!r} is not the name of a file in the folder")


class Record:
    """The entries of a folder's record. New ones reach the disk only once it `is_writable`."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / HIDDEN / "results.jsonl"
        self.sources: dict[str, Source] = {}
        self.history: dict[str, list[Result]] = {}
        self._files: dict[str, dict[str, None]] = {}
        self.is_writable = False
        with as_input_error(self.path):
            lines = journal.records(self.path)
            unstated = 2 if any("crc" in line for line in lines if isinstance(line, dict)) else 1
            self._version = lines.pop(0)["version"] if lines and "version" in lines[0] else unstated
            if not 1 <= self._version <= VERSION:
                raise InputError(
                    f"The results folder {folder} has the format version {self._version}, and this "
                    f"pixelsieve reads up to {VERSION}. Upgrade napari-pixelsieve to use it."
                )
            if self._version > 1:
                lines = [line for line in lines if _is_whole(line)]
            for migrate in _MIGRATIONS[self._version - 1 :]:
                lines = migrate(lines, folder)
            for line in lines:
                self.add(Source(**line["image"]) if "image" in line else Result(**line["file"]))

    def open_for_writing(self) -> None:
        """Bring the file to the current version, and append to it from now on."""
        if self._version < VERSION:
            results = (result for states in self.history.values() for result in states)
            lines = [*map(_line, self.sources.values()), *map(_line, results)]
            journal.rewrite(self.path, [{"version": VERSION}, *lines])
        self._version, self.is_writable = VERSION, True

    def add(self, entry: Source | Result) -> None:
        """Enter an image, or a new state of a file."""
        if self.is_writable:
            journal.append(self.path, _line(entry))
        if isinstance(entry, Source):
            self.sources[entry.stem] = entry
        else:
            self.history[entry.file] = [*self.history.pop(entry.file, []), entry]
            self._files.setdefault(entry.stem, {})[entry.file] = None

    def results_of(self, stem: str) -> list[Result]:
        """The last entry of each file of an image, whether or not the file is still there."""
        latest = (self.history[file][-1] for file in self._files.get(stem, ()))
        return [result for result in latest if result.stem == stem]


def _line(entry: Source | Result) -> dict[str, Any]:
    content = {"image" if isinstance(entry, Source) else "file": vars(entry)}
    return content | {"crc": _checksum(content)}


def _checksum(content: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(content).encode())


def _is_whole(line: Any) -> bool:
    """A damaged entry could put wrong numbers into the tables."""
    return isinstance(line, dict) and line.pop("crc", None) == _checksum(line)


def result_detector() -> Callable[[Path], bool]:
    """A function that tells whether a batch wrote a file, in whichever folder it lies."""
    record_of = cache(Record)
    return lambda path: any(p.name in record_of(p.parent).history for p in (path, path.parent))
