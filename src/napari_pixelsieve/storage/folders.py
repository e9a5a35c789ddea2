"""The temporary files of a running napari, and how to tell those of one that has ended."""

import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import platformdirs
import psutil

_RESULT = "result-"


def process_prefix(pid: int | None = None) -> str:
    """Return "PID-STARTTIME-", which starts the names of a process's temporary files.

    The default is this process. The start time is needed because the system reuses ids.
    """
    return f"{pid or os.getpid()}-{psutil.Process(pid).create_time():.0f}-"


def is_in_use(name: str) -> bool:
    """Tell whether a file name starts with the `process_prefix` of a process that still runs."""
    with suppress(ValueError, psutil.Error):
        return name.startswith(process_prefix(int(name.partition("-")[0])))
    return False


def new_result_folder() -> str:
    """Make a folder in the user's cache for a result that is too large for memory."""
    return tempfile.mkdtemp(".zarr", _RESULT + process_prefix(), _cache_folder())


def delete_orphaned_results() -> None:
    """Delete the segmentations that napari processes which have ended left in the disk cache."""
    for folder in _cache_folder().glob(f"{_RESULT}*.zarr"):
        if not is_in_use(folder.name.removeprefix(_RESULT)):
            shutil.rmtree(folder, ignore_errors=True)


def _cache_folder() -> Path:
    return Path(platformdirs.user_cache_dir("pixelsieve", False, ensure_exists=True))
