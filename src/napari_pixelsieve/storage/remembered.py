"""What is remembered from one napari to the next: recent projects, and the networks' folder."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from napari_pixelsieve.actions import autosave
from pixelsieve.errors import InputError
from pixelsieve.storage import replacing

MOST_RECENT = 8


def recent_projects(newest: Path | None = None) -> list[Path]:
    """The projects that were last opened or saved. `newest` is put first, and remembered."""
    paths = [*filter(None, [newest and newest.absolute()]), *_read("recent-projects.txt")]
    paths = [path for path in dict.fromkeys(paths) if path.is_file()][:MOST_RECENT]
    if newest:
        _write("recent-projects.txt", paths)
    return paths


def weights_folder(newest: Path | None = None) -> Path | None:
    """The folder that was last named for the networks' weights. `newest` is remembered."""
    if newest:
        _write("weights-folder.txt", [newest.absolute()])
    return next(iter(_read("weights-folder.txt")), None)


def _read(name: str) -> list[Path]:
    with suppress(OSError):
        lines = autosave.folder().with_name(name).read_bytes().splitlines()
        return [Path(os.fsdecode(line)) for line in lines]
    return []


def _write(name: str, paths: Sequence[Path]) -> None:
    with suppress(OSError, InputError), replacing(autosave.folder().with_name(name)) as temporary:
        temporary.write_bytes(b"\n".join(map(os.fsencode, paths)))
