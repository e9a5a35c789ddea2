"""Filling the kernel cache on several cores. One process can compile only one kernel at a time.

`multiprocessing` would run the user's script again, so the children are plain subprocesses.
"""

import gc
import os
import pkgutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

import numba

from pixelsieve._compiled.jit import Kernel
from pixelsieve._compiled.threads import thread_count

_MOST_PROCESSES = 4  # that compile at once
_KERNELS_EACH = 3  # for fewer, a process takes longer to start than it saves
_MOST_SECONDS = 120  # to wait for a child

_lock = threading.Lock()
_tried: set[object] = set()


def precompile(listing: Callable[[], Sequence[Kernel]], takes_part: bool = False) -> None:
    """Compile the listed numba functions that are not yet in the disk cache, in child processes.

    `listing` returns the kernels, the slowest to compile first. It must be a function at the top
    level of a module. With `takes_part`, this process compiles too: that saves starting one child,
    but holds the GIL for seconds. Any kernel that the children fail to compile is compiled here
    when it is first needed.
    """
    with _lock:
        if listing not in _tried:
            _tried.add(listing)
            _share_out(listing, takes_part)


def _share_out(listing: Callable[[], Sequence[Kernel]], takes_part: bool) -> None:
    """Start child processes that compile numba functions, and wait. For only a few, start none."""
    missing = sum(kernel.awaits_caching for kernel in listing())
    count = min(thread_count(), _MOST_PROCESSES, missing // _KERNELS_EACH)
    if count < 2 or not sys.executable or getattr(sys, "frozen", False):
        return
    settings = {
        "PYTHONPATH": os.pathsep.join(map(str, sys.path)),
        "NUMBA_CACHE_DIR": numba.config.CACHE_DIR,  # type: ignore[attr-defined]
    }
    with suppress(OSError, subprocess.TimeoutExpired), ExitStack() as stack:
        claims = stack.enter_context(tempfile.TemporaryDirectory())
        name = f"{listing.__module__}:{listing.__name__}"
        children = []
        n_children = count - 1 if takes_part else count
        for _ in range(n_children):
            child = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, name, claims],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env={**os.environ, **settings},
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
            children.append(stack.enter_context(child))
            stack.callback(child.kill)
        if takes_part:
            _compile_unclaimed(name, claims)
        for child in children:
            child.wait(_MOST_SECONDS)


def _compile_unclaimed(listing: str, claims: str) -> None:
    """Compile each numba function (kernel) of a list that no other process has claimed.

    `listing` names the function that returns the list, as "module:function". A process claims a
    kernel by making a file with its number in the folder `claims`.
    """
    for number, kernel in enumerate(pkgutil.resolve_name(listing)()):
        with suppress(FileExistsError):
            Path(claims, str(number)).touch(exist_ok=False)
            if kernel.awaits_caching:
                _ = kernel.compiled


if __name__ == "__main__":
    gc.disable()  # collecting garbage would take a tenth of the time, as would an orderly exit
    _compile_unclaimed(*sys.argv[1:])
    os._exit(0)
