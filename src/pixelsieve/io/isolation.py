"""Read a file in a child process, because damage can make the HDF5 library loop or crash.

`multiprocessing` would run the caller's script again, so the child is a plain subprocess.
"""

import faulthandler
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from pixelsieve.errors import InputError
from pixelsieve.io.refusal import refusing

T = TypeVar("T")

MOST_SECONDS = 60


def read_in_child(read: Callable[..., T], path: Path, *args: Any) -> T:
    """Return ``read(path, *args)``, or raise `InputError` if it fails, crashes or takes too long.

    `read` is a function at the top level of a module.
    """
    try:
        child = subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            input=pickle.dumps((read, path, args, MOST_SECONDS)),
            capture_output=True,
            timeout=MOST_SECONDS,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    except subprocess.TimeoutExpired as error:
        raise InputError(
            f"Cannot read {path}: it did not open in {MOST_SECONDS} s, so it is probably damaged. "
            "Copy or export it again, to a local disk."
        ) from error
    if child.returncode:
        raise InputError(
            f"Cannot read {path}: its reader crashed (status {child.returncode}), so it is "
            "probably damaged. Copy or export it again."
        ) from ChildProcessError(child.stderr.decode(errors="replace"))
    answer: T | InputError = pickle.loads(child.stdout)
    if isinstance(answer, InputError):
        raise answer
    return answer


def _answer() -> None:
    read, path, args, seconds = pickle.load(sys.stdin.buffer)
    faulthandler.dump_traceback_later(2 * seconds, exit=True)  # in case the parent has been killed
    try:
        with refusing(path):
            answer = read(path, *args)
    except InputError as error:
        answer = error
    pickle.dump(answer, sys.stdout.buffer)


if __name__ == "__main__":
    _answer()
