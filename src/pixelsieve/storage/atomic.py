"""Write a file or a folder so that it is either whole or absent."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` if the block succeeds.

    The yielded path has the target's name and does not exist yet. It lies in a hidden folder
    beside the target, so the move is a rename, and what a killed process leaves behind does not
    look like a result. It may be made a file or a folder. Missing parent folders are created.
    """
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=".pixelsieve-", suffix=".partial", dir=target.parent))
    try:
        yield scratch / target.name
        flush(scratch / target.name)
        move(scratch / target.name, target)
    finally:
        shutil.rmtree(scratch)


def flush(path: Path) -> None:
    """Wait until a file or a folder's files are on disk, or a power cut could empty them later."""
    for file in filter(Path.is_file, [path, *path.rglob("*")]):
        with file.open("r+b") as stream:
            os.fsync(stream.fileno())


def move(source: Path, target: Path) -> None:
    """Rename a file or a folder, in place of any of that name."""
    if not (source.is_dir() and target.is_dir()):
        source.replace(target)
        return
    # A rename cannot replace a folder that has contents, so the old one steps aside first.
    old = target.replace(source.with_name(source.name + ".old"))
    try:
        source.replace(target)
    except BaseException:  # an interrupt, too
        old.replace(target)
        raise
