"""Where the pieces of a batch run: on this computer's threads, or on a Dask cluster."""

import itertools
import pickle
import sys
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pixelsieve._compiled.threads import thread_map
from pixelsieve.errors import InputError

S = TypeVar("S")
T = TypeVar("T")
R = TypeVar("R")

_QUEUED = 4096  # tasks that the scheduler knows of at a time


class Threads:
    """This computer's cores. Images of up to `most_pixels` are one task each."""

    most_pixels = 1 << 22

    def images(
        self, function: Callable[[S, T], R], shared: S, items: Iterable[T]
    ) -> Generator[R, None, None]:
        """One image on each core."""
        yield from thread_map(lambda item: function(shared, item), items)

    def regions(
        self, function: Callable[[S, T], R], shared: S, items: Iterable[T]
    ) -> Generator[R, None, None]:
        """Two at a time: one is read or written while all cores work on the other's tiles."""
        with ThreadPoolExecutor(2) as pool:
            yield from pool.map(function, itertools.repeat(shared), items)


@dataclass(frozen=True)
class Cluster:
    """The workers of a ``distributed.Client``. Dask reruns the tasks of one that dies."""

    client: Any
    most_pixels = 1 << 25

    def images(
        self, function: Callable[[S, T], R], shared: S, items: Iterable[T]
    ) -> Generator[R, None, None]:
        """One task for each item."""
        from distributed import KilledWorker
        from distributed.client import ClosedClientError
        from distributed.comm import CommClosedError

        try:
            yield from self._results(function, shared, items)
        except (KilledWorker, CancelledError, ClosedClientError, CommClosedError) as error:
            raise InputError(
                f"The cluster gave up ({type(error).__name__}). Check that the scheduler runs and "
                "that the workers have enough memory, then run again to resume."
            ) from error

    regions = images

    def _results(self, function: Callable[[S, T], R], shared: S, items: Iterable[T]) -> Iterator[R]:
        from distributed import as_completed

        # As a task's result, and unlike scattered data, this outlives any worker.
        everywhere = self.client.submit(pickle.loads, pickle.dumps(shared), pure=False)
        tasks = (self.client.submit(function, everywhere, item, pure=False) for item in items)
        running = as_completed(itertools.islice(tasks, _QUEUED), loop=self.client.loop)
        try:
            for task in running:
                result = task.result()
                task.release()  # or it would run again if its worker died now
                running.update(itertools.islice(tasks, 1))
                yield result
        finally:
            if self.client.status == "running":
                self.client.cancel([everywhere, *running.futures])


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
