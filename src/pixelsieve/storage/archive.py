"""The container of model and project files: a zip with a versioned JSON manifest.

A *part* is one file inside the zip. The *manifest* is the part that describes the others.
"""

import io
import json
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from pixelsieve.errors import InputError, as_input_error

Migration = Callable[[dict[str, Any], dict[str, bytes]], None]


class _Header(BaseModel):
    version: int


@dataclass(frozen=True)
class Container:
    """One kind of zip file, such as a model or a project, with its limits and its versions.

    Parameters
    ----------
    kind
        What messages call such a file.
    manifest
        The name of the JSON part that states the version.
    max_bytes, max_manifest_bytes
        The largest unpacked size of all parts together, and of the manifest.
    migrations
        A function for each earlier version, from 1 on. It changes the manifest and the other
        parts, in place, into those of the next version.
    """

    kind: str
    manifest: str
    max_bytes: int
    max_manifest_bytes: int
    migrations: Sequence[Migration] = ()

    @property
    def version(self) -> int:
        """The number of the newest format version, in which files are written."""
        return len(self.migrations) + 1

    def pack(self, parts: Mapping[str, bytes], name: str) -> bytes:
        """Return the bytes of a zip of `parts`, which maps file names to contents, reproducibly."""
        self._check_size({part: len(content) for part, content in parts.items()}, name)
        stream = io.BytesIO()
        with zipfile.ZipFile(stream, "w") as archive:
            for part, content in parts.items():
                archive.writestr(zipfile.ZipInfo(part), content, zipfile.ZIP_DEFLATED)
        return stream.getvalue()

    @contextmanager
    def unpacked(self, source: Path | io.BytesIO, name: str) -> Iterator[dict[str, bytes]]:
        """Open the zip, and yield a dict of its files' bytes by name, in the newest format version.

        Any error inside the ``with`` block is reported as damage of the file called `name`.
        """
        with as_input_error(name):
            with zipfile.ZipFile(source) as archive:
                entries = archive.infolist()
                self._check_size({entry.filename: entry.file_size for entry in entries}, name)
                parts = {key: _read(archive, key) for key in set(archive.namelist())}
            if self.manifest not in parts:
                raise InputError(
                    f"{name} is not a pixelsieve {self.kind}, as it has no {self.manifest}. "
                    "Models end in .sieve, and projects in .sieveproj."
                )
            self._migrate(parts, name)
            yield parts

    def _migrate(self, parts: dict[str, bytes], name: str) -> None:
        """Convert the parts, in place, from the file's format version to the newest."""
        version = _Header.model_validate_json(parts[self.manifest]).version
        if not 1 <= version <= self.version:
            raise InputError(
                f"{name} has the format version {version}, and this pixelsieve reads up to "
                f"{self.version}. Upgrade napari-pixelsieve to open a newer file."
            )
        for migrate in self.migrations[version - 1 :]:
            manifest = json.loads(parts[self.manifest])
            migrate(manifest, parts)
            manifest["version"] += 1
            parts[self.manifest] = json.dumps(manifest).encode()

    def _check_size(self, sizes: dict[str, int], name: str) -> None:
        """Refuse a file whose parts, with these unpacked sizes in bytes, are too large."""
        manifest_bytes = sizes.get(self.manifest, 0)
        if sum(sizes.values()) > self.max_bytes or manifest_bytes > self.max_manifest_bytes:
            raise InputError(
                f"{name} holds more than a {self.kind} may ({self.max_bytes >> 20} MB unpacked). "
                "Keep full masks in image files, and use a file that pixelsieve wrote."
            )


def _read(archive: zipfile.ZipFile, part: str) -> bytes:
    entry = archive.getinfo(part)
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{part} is packed in an unknown way")
    with archive.open(entry) as stream:  # with a size, so that a false one cannot fill the memory
        return stream.read(entry.file_size)
