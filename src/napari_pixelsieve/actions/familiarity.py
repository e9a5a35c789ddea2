"""How well the model knows the images that have no strokes."""

from collections.abc import Iterable
from functools import partial

from napari_pixelsieve.actions.images import image_reader
from napari_pixelsieve.actions.training import Trainer
from napari_pixelsieve.state.image_entry import ImageEntry
from napari_pixelsieve.state.requests import TrainedModel
from napari_pixelsieve.state.session import Session
from pixelsieve.errors import InputError
from pixelsieve.model import Check


class Familiarity:
    """Checks the images in sight in the background, and again for each new model."""

    def __init__(self, session: Session, trainer: Trainer) -> None:
        self._session, self._trainer = session, trainer
        self.queue = session.new_queue(lambda error: None)  # Segment tells what is wrong
        self._trained: TrainedModel | None = None
        self._checked: dict[ImageEntry, object] = {}
        self._checks: dict[ImageEntry, Check] = {}

    def of(self, entry: ImageEntry) -> Check | None:
        """What the present model says of an image, if that is known yet."""
        return self._checks.get(entry) if self._trained is self._trainer.settled else None

    def doubt(self, entry: ImageEntry) -> str:
        """Why an image needs a look, or nothing."""
        if entry.result and entry.result.review and self._trainer.is_current(entry):
            return entry.result.review
        check = self.of(entry)
        return check.reason if check and check.needs_review else ""

    def is_refused(self, entry: ImageEntry) -> bool:
        """Whether Segment would refuse an image as a stranger."""
        check = self.of(entry)
        return bool(check and check.is_stranger and not entry.work.is_forced)

    def look_at(self, entries: Iterable[ImageEntry]) -> None:
        """Start on the first of these that has not been checked, unless one is being checked."""
        if (trained := self._trainer.settled) is None:
            return
        if trained is not self._trained:
            self.queue.cancel()
            self._trained, self._checked, self._checks = trained, {}, {}
        for entry in () if self.queue.job else entries:
            try:
                inputs = entry.inputs if entry.is_open else None
            except InputError:
                continue
            if entry in self._checked and self._checked[entry] is inputs:
                continue
            self._checked[entry] = inputs
            self._checks.pop(entry, None)
            read = image_reader(entry, self._session.settings.view)
            if read and not (inputs and trained.has_learnt(inputs)):
                source = partial(trained.matched, inputs) if inputs else read
                self.queue.start(
                    lambda _, source=source: trained.model.check(source()),  # type: ignore[misc]
                    partial(self._checks.__setitem__, entry),
                )
                return
