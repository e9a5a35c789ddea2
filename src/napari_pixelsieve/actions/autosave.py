"""The files that a running napari owns: copies of unsaved work, and large results."""

import os
import shutil
import uuid
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import platformdirs
import psutil

from pixelsieve.errors import InputError
from pixelsieve.project import SUFFIX, Project, StoredImage, load_project, save_project

SECONDS = 2.0


def folder() -> Path:
    """Where the copies are."""
    return platformdirs.user_data_path("pixelsieve", appauthor=False) / "autosave"


def cache_folder() -> Path:
    """Where results lie that are too large for memory."""
    return Path(platformdirs.user_cache_dir("pixelsieve", False, ensure_exists=True))


def owner(pid: int | None = None) -> str:
    """The start of a process's file names. Its number may recur, but not with its start time."""
    return f"{pid or os.getpid()}-{psutil.Process(pid).create_time():.0f}-"


class Leftover(NamedTuple):
    """A copy of work that was not saved, when it was written, and the names of its images."""

    time: float
    path: Path
    names: tuple[str, ...]

    @classmethod
    def of(cls, path: Path) -> "Leftover":
        """Look into a copy. A damaged one names no image, and says why when it is opened."""
        images = []
        with suppress(InputError):
            images = load_project(path).images
        names = (image.setup.image.name for image in images if image.has_work)
        return cls(path.stat().st_mtime, path, tuple(names))


def leftovers() -> list[Leftover]:
    """The copies whose napari no longer runs, newest first. Its large results are deleted."""
    for orphan in cache_folder().glob("result-*.zarr"):
        if not _is_in_use(orphan.name.removeprefix("result-")):
            shutil.rmtree(orphan, ignore_errors=True)
    files = (path for path in folder().glob(f"*{SUFFIX}") if not _is_in_use(path.name))
    return sorted(map(Leftover.of, files), reverse=True)


def _is_in_use(name: str) -> bool:
    with suppress(ValueError, psutil.Error):
        return name.startswith(owner(int(name.partition("-")[0])))
    return False


class Autosave:
    """The copy of one project. Only the thread that writes projects calls its methods."""

    def __init__(self) -> None:
        self.path = folder() / f"{owner()}{uuid.uuid4().hex}{SUFFIX}"
        self._saved: Project | None = None
        self._written: Project | None = None

    def write(self, project: Project) -> None:
        """Write the copy of a frozen project, or delete it if the user has saved all that."""
        is_empty = not any(image.has_work for image in project.images)
        if is_empty or _same(project, self._saved):
            self.replace_by(self._saved)
        elif not _same(project, self._written):
            save_project(project, self.path)
            self._written = project

    def replace_by(self, saved: Project | None) -> None:
        """Drop the copy, as the user has a file of this frozen project."""
        self._saved, self._written = saved, None
        self.path.unlink(missing_ok=True)


def frozen(project: Project) -> Project:
    """A project with a copy of all that was painted."""
    return project._replace(images=list(map(StoredImage.copied, project.images)))


def _settings(project: Project) -> object:
    return project.classes, project.adjustments, project.study.spacing, project.study.units


def _same(one: Project, other: Project | None) -> bool:
    """Whether both hold the same work by hand."""
    if other is None or _settings(one) != _settings(other):
        return False
    if [x.marks for x in one.images if x.marks] != [x.marks for x in other.images if x.marks]:
        return False
    own, others = ([x.painted for x in project.images if x.painted] for project in (one, other))
    return len(own) == len(others) and all(
        a.keys() == b.keys() and all(a[name].equals(b[name]) for name in a)
        for a, b in zip(own, others, strict=True)
    )
