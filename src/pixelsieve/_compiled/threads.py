"""Serial compiled kernels, and the thread pool that runs them side by side.

No kernel uses numba's ``parallel=True``: under its workqueue layer, a second parallel kernel
(napari has some) aborts the process.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache
from typing import TypeVar

import numba

T = TypeVar("T")
R = TypeVar("R")

_THREAD_NAME = "pixelsieve-kernels"


def thread_count() -> int:
    """Return the number of threads to use: one for each core, or ``NUMBA_NUM_THREADS`` if set."""
    return int(numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, _THREAD_NAME)


if hasattr(os, "register_at_fork"):  # a forked child has none of the pool's threads
    os.register_at_fork(after_in_child=_pool.cache_clear)


def usable_threads() -> int:
    """Return how many threads `thread_map` would use now: 1 if the caller is one of its threads."""
    return 1 if threading.current_thread().name.startswith(_THREAD_NAME) else thread_count()


def thread_map(function: Callable[[T], R], items: Iterable[T], ahead: int = 2) -> Iterator[R]:
    """Yield ``function(item)`` for each item, in order, computed on all cores.

    Only about `ahead` items for each thread are computed before their results are taken. Inside
    another `thread_map` it runs serially. When the consumer stops or raises, items that have not
    started are dropped, and the running ones are awaited.
    """
    threads = usable_threads()
    if threads == 1:
        yield from map(function, items)
        return
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(_pool(threads).submit(function, item))
            if len(pending) > ahead * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        wait([future for future in pending if not future.cancel()])
