"""Importing and compiling in the background, so that the first click does not wait for it."""

from collections.abc import Callable

from napari_pixelsieve.jobs import JobQueue
from pixelsieve.progress import Progress

NOTE = "Getting ready in the background, which takes longest after installing. You can go on."

Rehearsal = Callable[[Progress], object]


class WarmUp:
    """Runs each rehearsal once, and one after another."""

    def __init__(self, failed: Callable[[BaseException], object]) -> None:
        self.queue = JobQueue(failed)
        self._started: set[Rehearsal] = set()

    @property
    def note(self) -> str:
        """What tells the user of it, for as long as it runs."""
        return NOTE if self.queue.job else ""

    def start(self, *rehearsals: Rehearsal) -> None:
        """Queue those that have not been queued before."""
        for rehearsal in (one for one in rehearsals if one not in self._started):
            self._started.add(rehearsal)
            self.queue.start(rehearsal, lambda _: None)
