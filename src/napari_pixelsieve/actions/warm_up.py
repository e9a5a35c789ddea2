"""Importing and compiling in the background, so that the first click does not wait for it."""

from collections.abc import Callable

from napari_pixelsieve.jobs import JobQueue
from pixelsieve.progress import Progress

NOTE = "Getting ready in the background. This is slowest after installing. You can start working."

Rehearsal = Callable[[Progress], object]
"""A tiny job from `workers/warm_up.py`, which is run only to have its code compiled."""


class WarmUp:
    """Runs small jobs in the background that import and compile code. Each job runs only once."""

    def __init__(self, failed: Callable[[BaseException], object]) -> None:
        self.queue = JobQueue(failed)
        self._started: set[Rehearsal] = set()

    @property
    def note(self) -> str:
        """The message that the plugin is getting ready, or "" once all warm-up jobs have run."""
        return NOTE if self.queue.job else ""

    def start(self, *rehearsals: Rehearsal) -> None:
        """Queue each warm-up job that has not been queued before."""
        for rehearsal in rehearsals:
            if rehearsal not in self._started:
                self._started.add(rehearsal)
                self.queue.start(rehearsal, lambda _: None)
