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

_QUEUED = 4096  # tasks that the scheduler knows of at a time
_KILLED = (
    "Each worker that took this image died. Give the workers more memory, or check that the "
    "file can be read, and run again."
)


class Threads:
    """This computer's cores. Images of up to `most_pixels` are one task each."""

    most_pixels = 1 << 22

    def images(
        self,
        function: Callable[[S, T], R],
        shared: S,
        items: Iterable[T],
        if_fatal: Callable[[T, InputError], R],
    ) -> Generator[R, None, None]:
        """One image on each core. No item can end a thread alone, so `if_fatal` is not called."""
        yield from thread_map(lambda item: function(shared, item), items)

    def regions(
        self, function: Callable[[S, T], R], shared: S, items: Iterable[T], overlap: bool = True
    ) -> Generator[R, None, None]:
        """With `overlap`, one is read or written while all cores work on another's tiles."""
        with ThreadPoolExecutor(2 if overlap else 1) as pool:
            yield from pool.map(function, itertools.repeat(shared), items)


@dataclass(frozen=True)
class Cluster:
    """The workers of a ``distributed.Client``. Dask reruns the tasks of one that dies."""

    client: Any
    most_pixels = 1 << 25

    def images(
        self,
        function: Callable[[S, T], R],
        shared: S,
        items: Iterable[T],
        if_fatal: Callable[[T, InputError], R],
    ) -> Generator[R, None, None]:
        """One task for each item. For one that kills its workers, `if_fatal` gives the result.

        Dask gives up on all the tasks that those workers held. So these are run again in ever
        smaller groups, until the one at fault is alone.
        """
        from distributed.client import ClosedClientError
        from distributed.comm import CommClosedError

        groups = [list(items)]
        try:
            while groups:
                if not (group := groups.pop()):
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
        """One task for each region. One that kills its workers raises `InputError`."""

        def refuse(item: T, error: InputError) -> R:
            raise error

        return self.images(function, shared, items, refuse)

    def _results(
        self, function: Callable[[S, T], R], shared: S, items: Iterable[T]
    ) -> Generator[R, None, list[T]]:
        """Yield the results, and return the items that Dask gave up on."""
        from distributed import KilledWorker, as_completed
        from distributed.protocol.pickle import dumps  # sends classes of a script by value

        # As a task's result, and unlike scattered data, this outlives any worker.
        everywhere = self.client.submit(pickle.loads, dumps(shared), pure=False)
        submitted, lost = {}, []

        def submit(item: T) -> Any:
            task = self.client.submit(function, everywhere, item, pure=False)
            submitted[task.key] = item
            return task

        tasks = map(submit, items)
        running = as_completed(itertools.islice(tasks, _QUEUED), loop=self.client.loop)
        try:
            for task in running:
                item, results = submitted.pop(task.key), []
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
    """The cluster of a client, or else that of the active client, or else threads."""
    if client is None and (distributed := sys.modules.get("distributed")):
        try:
            client = distributed.default_client()
        except ValueError:  # there is none
            client = None
    return Threads() if client is None else Cluster(client)


def connect(address: str) -> Any:
    """A client of the Dask scheduler at an address."""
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
    """Refuse to write where the run that collects the results would not find them."""
    if not folder.is_dir():
        raise InputError(
            f"A worker cannot see {folder}. Put the images and the output folder on a file system "
            "that all workers share under the same path."
        )
