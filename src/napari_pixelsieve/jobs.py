"""Running work on a worker thread, and handing its result to the GUI thread."""

import logging
from collections import deque
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

from pixelsieve.errors import InputError
from pixelsieve.progress import Progress

T = TypeVar("T")


class Job:
    """One background task in a queue. The task reports its progress by calling this object.

    Attributes
    ----------
    done
        The function that gets the result, on the GUI thread.
    fraction, step
        The progress from 0 to 1, and the name of the present step.
    """

    future: Future[Any]

    def __init__(self, done: Callable[[Any], object]) -> None:
        self.done = done
        self.fraction = 0.0
        self.step = ""
        self.is_cancelled = False

    def __call__(self, fraction: float, step: str) -> None:
        """Record the progress. If the job is cancelled, raise `CancelledError` to end its work."""
        if self.is_cancelled:
            raise CancelledError
        self.fraction = fraction
        self.step = step


class JobQueue:
    """Runs jobs one after another on one worker thread.

    A job's error goes to `failed`. A cancelled job delivers neither a result nor an error.
    """

    def __init__(self, failed: Callable[[BaseException], object]) -> None:
        self._failed = failed
        self._pool = ThreadPoolExecutor(1, "pixelsieve-job")
        self._jobs: deque[Job] = deque()

    @property
    def job(self) -> Job | None:
        """The oldest job whose result has not been delivered, or None if the queue is empty."""
        return self._jobs[0] if self._jobs else None

    def start(self, work: Callable[[Progress], T], done: Callable[[T], object]) -> None:
        """Queue `work(progress)` for the worker thread. `deliver` passes its result to `done`."""
        job = Job(done)
        job.future = self._pool.submit(work, job)
        self._jobs.append(job)

    def restart(self, work: Callable[[Progress], T], done: Callable[[T], object]) -> None:
        """Cancel all earlier jobs, and queue `work`."""
        self.cancel()
        self.start(work, done)

    def cancel(self) -> None:
        """Cancel all jobs. A running job stops when it next reports its progress."""
        while self._jobs:
            job = self._jobs.pop()
            job.is_cancelled = True
            job.future.cancel()

    def join(self, seconds: float | None = None) -> None:
        """Wait until all jobs have run, but at most `seconds`. No result is delivered."""
        wait([job.future for job in self._jobs], seconds)

    def finish(self) -> None:
        """Wait for all jobs, and deliver their results."""
        while self._jobs:
            self.join()
            self.deliver()

    def deliver(self) -> bool:
        """Pass the oldest job's result or error to its callback. Return False if none is ready."""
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
    """Return the message that the user sees for an error. An unexpected error is also logged."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError):
        return f"A file could not be written or read: {error}. Check the folder and the free space."
    if isinstance(error, MemoryError):
        return "There is not enough memory. Close other layers, or crop the image."
    logging.getLogger(__name__).error("A job failed", exc_info=error)
    return (
        f"Something went wrong ({type(error).__name__}: {error}). Your strokes are unchanged. "
        "If it happens again, save the project and report this message."
    )
