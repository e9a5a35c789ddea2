"""Write a file or a folder so that it is either whole or absent."""

import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pixelsieve.errors import InputError

_PAUSES = (0.01, 0.05, 0.2, 0.5)
"""The seconds between tries to rename. A virus scanner holds a new file for a moment."""


class FileInUseError(InputError, OSError):
    """A file could not be replaced. Windows refuses that while a program has it open."""


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` if the block succeeds.

    The yielded path has the target's name and does not exist yet. It lies in a hidden folder
    beside the target, so the move is a rename, and what a killed process leaves behind does not
    look like a result. It may be made a file or a folder. Missing parent folders are created.
    """
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    # On Windows, tempfile's folders hide their files from other users even after a move, and it
    # tries a denied folder two billion times.
    scratch = target.with_name(f".{secrets.token_hex(4)}.partial")
    scratch.mkdir()
    try:
        yield scratch / target.name
        flush(scratch / target.name)
        move(scratch / target.name, target)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def flush(path: Path) -> None:
    """Wait until a file, or all files in a folder, are on disk and safe from a power cut."""
    for file in filter(Path.is_file, [path, *path.rglob("*")]):
        with file.open("r+b") as stream:
            os.fsync(stream.fileno())


def move(source: Path, target: Path) -> None:
    """Rename a file or a folder to `target`, and replace whatever has that name."""
    try:
        if source.is_dir() and target.is_dir():
            _swap_folder(source, target)
        else:
            _rename(source, target)
    except PermissionError as error:
        raise FileInUseError(
            f"Cannot write {target}: it is open in another program, such as Excel, or is "
            "read-only. Close it there, and try again."
        ) from error


def _swap_folder(source: Path, target: Path) -> None:
    """Replace the folder `target` by `source`. If that fails, put the old folder back.

    A rename cannot replace a folder that has contents, so the old folder is first renamed too.
    """
    old = source.with_name(source.name + ".old")
    _rename(target, old)
    try:
        _rename(source, target)
    except BaseException:  # an interrupt, too
        _rename(old, target)
        raise


def _rename(source: Path, target: Path) -> None:
    """Rename a file or a folder, and try again a few times if permission is denied."""
    for pause in _PAUSES:
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(pause)
    source.replace(target)
