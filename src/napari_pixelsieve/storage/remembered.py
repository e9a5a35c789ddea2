"""Paths that are remembered when napari closes: recent projects, and the networks' folder.

Each list is a text file in `home`, the plugin's folder in the user's data folder.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pixelsieve.errors import InputError
from pixelsieve.storage import replacing

MOST_RECENT = 8
"""How many recent projects are remembered."""


def recent_projects(home: Path, newest: Path | None = None) -> list[Path]:
    """Return the recently used project files that still exist. `newest` is added at the front."""
    file = home / "recent-projects.txt"
    paths = _read(file)
    if newest:
        paths.insert(0, newest.absolute())
    paths = [path for path in dict.fromkeys(paths) if path.is_file()][:MOST_RECENT]
    if newest:
        _write(file, paths)
    return paths


def weights_folder(home: Path, newest: Path | None = None) -> Path | None:
    """Return the folder last chosen for the pretrained networks. `newest` replaces that folder."""
    file = home / "weights-folder.txt"
    if newest:
        _write(file, [newest.absolute()])
    return next(iter(_read(file)), None)


def _read(file: Path) -> list[Path]:
    with suppress(OSError):
        return [Path(os.fsdecode(line)) for line in file.read_bytes().splitlines()]
    return []


def _write(file: Path, paths: Sequence[Path]) -> None:
    with suppress(OSError, InputError), replacing(file) as temporary:
        temporary.write_bytes(b"\n".join(map(os.fsencode, paths)))
