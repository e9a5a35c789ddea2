"""A copy of unsaved strokes in the user's data folder, and finding those of earlier sessions."""

import os
import uuid
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import platformdirs
import psutil

from pixelsieve.project.file import SUFFIX, PaintedImage, Project, save_project

SECONDS = 2.0


def folder() -> Path:
    """Where the copies are."""
    return platformdirs.user_data_path("pixelsieve", appauthor=False) / "autosave"


class Leftover(NamedTuple):
    """An earlier session's copy, and when it was written."""

    time: float
    path: Path


def leftovers() -> list[Leftover]:
    """The copies whose napari no longer runs, newest first."""
    files = (path for path in folder().glob(f"*{SUFFIX}") if not _is_in_use(path))
    return sorted((Leftover(path.stat().st_mtime, path) for path in files), reverse=True)


def _is_in_use(path: Path) -> bool:
    with suppress(ValueError, psutil.Error):
        return path.name.startswith(_owner(int(path.name.partition("-")[0])))
    return False


def _owner(pid: int) -> str:
    """A process's number may be given out again, but not with the same start."""
    return f"{pid}-{psutil.Process(pid).create_time():.0f}-"


class Autosave:
    """One session's copy. Only the thread that writes projects calls its methods."""

    def __init__(self) -> None:
        self.path = folder() / f"{_owner(os.getpid())}{uuid.uuid4().hex}{SUFFIX}"
        self._safe: Project | None = None

    def write(self, project: Project) -> None:
        """Write the copy, unless these strokes and classes are on disk already."""
        project = frozen(project)
        if project.images and not (self._safe and _same(project, self._safe)):
            save_project(project, self.path)
            self._safe = project

    def replace_by(self, saved: Project) -> None:
        """Drop the copy, as the user has saved a frozen project."""
        self._safe = saved
        self.path.unlink(missing_ok=True)


def frozen(project: Project) -> Project:
    """A project with a copy of all that was painted, and without the images that have nothing."""
    images = map(PaintedImage.copied, project.images)
    return project._replace(images=[i for i in images if i.strokes.blocks or i.result])


def _same(one: Project, other: Project) -> bool:
    kept = [labels for image in other.images for labels in image.arrays.values()]
    return one.classes == other.classes and all(
        any(map(labels.equals, kept)) for image in one.images for labels in image.arrays.values()
    )
