"""Where the pieces of a batch run: on this computer's threads, or on a Dask cluster."""

import itertools
import pickle
import sys
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pixelsieve._compiled.threads import thread_map
from pixelsieve.errors import InputError, needing_extra

S = TypeVar("S")
T = TypeVar("T")
R = TypeVar("R")

_QUEUED = 4096  # the most tasks that the scheduler is given at a time
_KILLED = (
    "Each worker that took this image died. Give the workers more memory, or check that the "
    "file can be read, and run again."
)


class Threads:
    """Runs tasks on this computer's cores. An image of up to `most_pixels` takes only one core."""

    most_pixels = 1 << 22

    def images(
        self,
        function: Callable[[S, T], R],
        shared: S,
        items: Iterable[T],
        if_fatal: Callable[[T, InputError], R],
    ) -> Generator[R, None, None]:
        """Yield ``function(shared, item)`` for each item, with one item on each core.

        `if_fatal` is never called, because no item can kill one thread alone.
        """
        yield from thread_map(lambda item: function(shared, item), items)

    def regions(
        self, function: Callable[[S, T], R], shared: S, items: Iterable[T], overlap: bool = True
    ) -> Generator[R, None, None]:
        """Yield ``function(shared, item)`` for each region of a large image.

        The function itself uses all cores. With `overlap`, two regions run at once, so that one is
        read or written while the other is computed.
        """
        with ThreadPoolExecutor(2 if overlap else 1) as pool:
            yield from pool.map(function, itertools.repeat(shared), items)


@dataclass(frozen=True)
class Cluster:
    """Runs tasks on the workers of a Dask client. Dask repeats the tasks of a worker that dies."""

    client: Any
    most_pixels = 1 << 25

    def images(
        self,
        function: Callable[[S, T], R],
        shared: S,
        items: Iterable[T],
        if_fatal: Callable[[T, InputError], R],
    ) -> Generator[R, None, None]:
        """Yield ``function(shared, item)`` for each item, as a Dask task each, in any order.

        If an item kills its workers, Dask gives up on all the tasks that those workers held. These
        are run again in ever smaller groups, until the item at fault is alone. Its result is then
        ``if_fatal(item, error)``.
        """
        from distributed.client import ClosedClientError
        from distributed.comm import CommClosedError

        groups = [list(items)]
        try:
            while groups:
                group = groups.pop()
                if not group:
                    continue
                lost = yield from self._results(function, shared, group)
                if lost and len(group) == 1:
                    yield if_fatal(lost[0], InputError(_KILLED))
                else:
                    groups += [lost[1::2], lost[::2]]
        except (CancelledError, ClosedClientError, CommClosedError) as error:
            raise InputError(
                f"The cluster gave up ({type(error).__name__}). Check that the scheduler runs and "
                "that the workers have enough memory, then run again to resume."
            ) from error

    def regions(
        self, function: Callable[[S, T], R], shared: S, items: Iterable[T], overlap: bool = True
    ) -> Generator[R, None, None]:
        """Yield ``function(shared, item)`` for each image region. Raise if one kills workers."""

        def refuse(item: T, error: InputError) -> R:
            raise error

        return self.images(function, shared, items, refuse)

    def _results(
        self, function: Callable[[S, T], R], shared: S, items: Iterable[T]
    ) -> Generator[R, None, list[T]]:
        """Yield the function's result for each item. Return the items that Dask gave up on."""
        from distributed import KilledWorker, as_completed
        from distributed.protocol.pickle import dumps  # sends classes of a script by value

        # As a task's result, and unlike scattered data, this outlives any worker.
        everywhere = self.client.submit(pickle.loads, dumps(shared), pure=False)
        submitted = {}
        lost = []

        def submit(item: T) -> Any:
            task = self.client.submit(function, everywhere, item, pure=False)
            submitted[task.key] = item
            return task

        tasks = map(submit, items)
        running = as_completed(itertools.islice(tasks, _QUEUED), loop=self.client.loop)
        try:
            for task in running:
                item = submitted.pop(task.key)
                results = []
                try:
                    results.append(task.result())
                except KilledWorker:
                    lost.append(item)
                task.release()  # or it would run again if its worker died now
                running.update(itertools.islice(tasks, 1))
                yield from results
        finally:
            if self.client.status == "running":
                self.client.cancel([everywhere, *running.futures])
        return lost


Executor = Threads | Cluster
"""Its `images` and `regions` yield ``function(shared, item)`` for each item, in any order."""


def executor_of(client: Any) -> Executor:
    """Return a `Cluster` that runs tasks on the given or active Dask client, or else `Threads`."""
    distributed = sys.modules.get("distributed")  # without that import, no client can be active
    if client is None and distributed:
        try:
            client = distributed.default_client()
        except ValueError:  # there is none
            client = None
    return Threads() if client is None else Cluster(client)


def connect(address: str) -> Any:
    """Connect to the Dask scheduler at an address, and return the client."""
    with needing_extra("cluster", "Running on a cluster"):
        from distributed import Client

    try:
        return Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address} ({error}). Give the address that it "
            "printed when it started, such as tcp://HOST:8786."
        ) from error


def check_shared(folder: Path) -> None:
    """Raise `InputError` if this worker cannot see a folder that the submitting process made."""
    if not folder.is_dir():
        raise InputError(
            f"A worker cannot see {folder}. Put the images and the output folder on a file system "
            "that all workers share under the same path."
        )
