"""Work on other threads, whose results are handed over on the main one."""

import logging
from collections import deque
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

from pixelsieve.errors import InputError
from pixelsieve.progress import Progress

T = TypeVar("T")


class Job:
    """One piece of work. It is its own progress callback, which raises once it is cancelled."""

    future: Future[Any]

    def __init__(self, done: Callable[[Any], object]) -> None:
        self.done = done
        self.fraction, self.step, self.is_cancelled = 0.0, "", False

    def __call__(self, fraction: float, step: str) -> None:
        if self.is_cancelled:
            raise CancelledError
        self.fraction, self.step = fraction, step


class JobQueue:
    """Runs jobs one after another on a thread of its own. A cancelled job never reports."""

    def __init__(self, failed: Callable[[BaseException], object]) -> None:
        self._failed = failed
        self._pool = ThreadPoolExecutor(1, "pixelsieve-job")
        self._jobs: deque[Job] = deque()

    @property
    def job(self) -> Job | None:
        """The oldest job that has not reported yet."""
        return self._jobs[0] if self._jobs else None

    def start(self, work: Callable[[Progress], T], done: Callable[[T], object]) -> None:
        """Queue `work`. Its result goes to `done` in a later `deliver`."""
        job = Job(done)
        job.future = self._pool.submit(work, job)
        self._jobs.append(job)

    def restart(self, work: Callable[[Progress], T], done: Callable[[T], object]) -> None:
        """Start `work` in place of all earlier jobs."""
        self.cancel()
        self.start(work, done)

    def cancel(self) -> None:
        """Drop all jobs. A running one stops when it next reports its progress."""
        while self._jobs:
            job = self._jobs.pop()
            job.is_cancelled = True
            job.future.cancel()

    def join(self, seconds: float | None = None) -> None:
        """Wait until all jobs have run, or for so long."""
        wait([job.future for job in self._jobs], seconds)

    def finish(self) -> None:
        """Wait for all jobs, and hand over their results."""
        while self._jobs:
            self.join()
            self.deliver()

    def deliver(self) -> bool:
        """Hand over one finished job's result or error, and tell whether there was one."""
        if not (self._jobs and self._jobs[0].future.done()):
            return False
        job = self._jobs.popleft()
        if (error := job.future.exception()) is not None:
            self._failed(error)
            return True
        try:
            job.done(job.future.result())
        except InputError as refusal:
            self._failed(refusal)
        return True


def in_words(error: BaseException) -> str:
    """What to tell the user about an error."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError):
        return f"A file could not be written or read: {error}. Check the folder and the free space."
    if isinstance(error, MemoryError):
        return "There is not enough memory. Close other layers, or crop the image."
    logging.getLogger(__name__).error("A job failed", exc_info=error)
    return f"Something went wrong ({type(error).__name__}: {error}). Your strokes are unchanged."
