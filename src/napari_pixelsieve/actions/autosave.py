"""Automatic copies of unsaved work, and finding those that an earlier napari has left."""

import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import platformdirs

from napari_pixelsieve.storage import folders
from pixelsieve.errors import InputError
from pixelsieve.project import SUFFIX, Project, load_project, save_project

SECONDS = 2.0
"""The least time between two autosaves."""


def folder() -> Path:
    """Return the folder that holds the autosaves, inside the user's data folder."""
    return platformdirs.user_data_path("pixelsieve", appauthor=False) / "autosave"


def home() -> Path:
    """Return the plugin's data folder, which holds the autosaves and the remembered paths."""
    return folder().parent


class Leftover(NamedTuple):
    """The autosave of a project that was never saved: its time, its file, and its images' names."""

    time: float
    path: Path
    names: tuple[str, ...]

    @classmethod
    def of(cls, path: Path) -> "Leftover":
        """Read an autosave file's time and image names. A damaged file gives no names."""
        images = []
        with suppress(InputError):
            images = load_project(path).images
        names = (image.setup.image.name for image in images if image.has_work)
        return cls(path.stat().st_mtime, path, tuple(names))


def leftovers() -> list[Leftover]:
    """Return the autosave files left by napari processes that have ended, newest first.

    The large segmentations that those processes left in the cache are deleted.
    """
    folders.delete_orphaned_results()
    files = (path for path in folder().glob(f"*{SUFFIX}") if not folders.is_in_use(path.name))
    return sorted(map(Leftover.of, files), reverse=True)


class Autosave:
    """The autosave file of one project. Only the thread that writes projects calls its methods."""

    def __init__(self) -> None:
        self.path = folder() / f"{folders.process_prefix()}{uuid.uuid4().hex}{SUFFIX}"
        self._saved: Project | None = None
        self._written: Project | None = None

    def write(self, project: Project) -> None:
        """Write a copy of the project to the autosave file. If nothing is unsaved, delete it."""
        is_empty = not any(image.has_work for image in project.images)
        if is_empty or _has_same_work(project, self._saved):
            self.replace_by(self._saved)
        elif not _has_same_work(project, self._written):
            save_project(project, self.path)
            self._written = project

    def replace_by(self, saved: Project | None) -> None:
        """Delete the autosave file, because the user's own file holds the project `saved`."""
        self._saved = saved
        self._written = None
        self.path.unlink(missing_ok=True)


def _has_same_work(project: Project, other: Project | None) -> bool:
    """Tell whether two projects have the same painted pixels, classes and other edits by hand."""
    if other is None or _unpainted_work(project) != _unpainted_work(other):
        return False
    painted = [image.painted for image in project.images if image.painted]
    other_painted = [image.painted for image in other.images if image.painted]
    return len(painted) == len(other_painted) and all(map(_are_equal, painted, other_painted))


def _unpainted_work(project: Project) -> object:
    marks = [image.marks for image in project.images if image.marks]
    return project.classes, project.adjustments, project.study.spacing, project.study.units, marks


def _are_equal(arrays: dict[str, Any], others: dict[str, Any]) -> bool:
    return arrays.keys() == others.keys() and all(arrays[x].equals(others[x]) for x in arrays)
