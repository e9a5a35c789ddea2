"""Read a file in a child process, because damage can make the HDF5 library loop or crash.

One child serves all calls, and ends when its parent does. `multiprocessing` would run the caller's
script again, so it is a plain subprocess.
"""

import atexit
import faulthandler
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import chdir, suppress
from pathlib import Path
from typing import Any, TypeVar

from pixelsieve.errors import InputError, as_input_error

T = TypeVar("T")

MAX_SECONDS = 60  # A read that takes longer is ended.

_children: dict[int, Any] = {}  # by the parent's id, so that a fork starts one of its own
_lock = threading.Lock()


def read_in_child(read: Callable[..., T], path: Path, *args: Any) -> T:
    """Call ``read(path, *args)`` in a child process, and return its result.

    `read` is a function at the top level of a module. If it fails, crashes or takes too long, this
    raises `InputError`.
    """
    if not sys.executable or getattr(sys, "frozen", False):  # There is no Python to start.
        with as_input_error(path):
            return read(path, *args)
    with _lock:
        try:
            answer: T | InputError = _ask((Path.cwd(), read, path, args, MAX_SECONDS))
        except BaseException as error:  # after an interrupt, too, its next answer would be stale
            _stop_child()
            if not isinstance(error, EOFError | pickle.UnpicklingError):
                raise
            raise InputError(
                f"Cannot read {path}: its reader crashed or did not end, so it is probably "
                "damaged. Copy or export it again, to a local disk."
            ) from error
    if isinstance(answer, InputError):
        raise answer
    return answer


def _ask(request: tuple[Any, ...]) -> Any:
    """Send a request to the child process, starting one if needed, and return its answer."""
    child: Any = _children.get(os.getpid())
    if child is None or child.poll() is not None:
        _stop_child()
        child = _children[os.getpid()] = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            cwd=sys.prefix,  # On Windows, nobody can rename a folder that a process is in.
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    deadline = threading.Timer(MAX_SECONDS, child.kill)
    deadline.daemon = True
    deadline.start()
    try:
        with suppress(OSError):  # The child has ended, which reading its answer shows.
            _send(request, child.stdin)
        return pickle.load(child.stdout)
    finally:
        deadline.cancel()


def _send(message: object, pipe: Any) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


@atexit.register
def _stop_child() -> None:
    if child := _children.pop(os.getpid(), None):
        with suppress(OSError), child:
            child.kill()


def _serve() -> None:
    """Run in the child: answer requests until the parent closes the pipe, which raises EOFError."""
    while True:
        folder, read, path, args, seconds = pickle.load(sys.stdin.buffer)
        # This is for a child whose parent was killed. On Windows, such an exit can itself hang.
        faulthandler.dump_traceback_later(2 * seconds, exit=True)
        if sys.platform != "win32":  # A loop is ended sooner than a wait for a slow disk.
            signal.setitimer(signal.ITIMER_PROF, seconds / 4)
        try:
            with as_input_error(path), chdir(folder):
                answer = read(path, *args)
        except InputError as error:
            answer = error
        faulthandler.cancel_dump_traceback_later()
        _send(answer, sys.stdout.buffer)


if __name__ == "__main__":
    _serve()
