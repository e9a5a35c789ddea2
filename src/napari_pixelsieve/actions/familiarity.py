"""Checking whether unpainted images look like the images that the model was trained on."""

from collections.abc import Callable, Iterable
from functools import partial

from napari_pixelsieve.actions.training import Trainer
from napari_pixelsieve.state.image_entry import ImageEntry
from napari_pixelsieve.state.requests import TrainedModel
from napari_pixelsieve.state.session import Session
from napari_pixelsieve.storage.images import image_reader
from pixelsieve.errors import InputError
from pixelsieve.image import ImageInputs
from pixelsieve.model import Check


class Familiarity:
    """Checks in the background whether images look like those that the model was trained on."""

    def __init__(self, session: Session, trainer: Trainer) -> None:
        self._session = session
        self._trainer = trainer
        self.queue = session.new_queue(lambda error: None)  # Segment shows the same error
        self._trained: TrainedModel | None = None
        self._checked_inputs: dict[ImageEntry, ImageInputs | None] = {}
        self._checks: dict[ImageEntry, Check] = {}

    def of(self, entry: ImageEntry) -> Check | None:
        """Return how much an image looks like the training images, or None if not yet checked."""
        return self._checks.get(entry) if self._trained is self._trainer.settled else None

    def doubt(self, entry: ImageEntry) -> str:
        """Return a warning that an image differs from the training images, or else ""."""
        if entry.result and entry.result.review and self._trainer.is_current(entry):
            return entry.result.review
        check = self.of(entry)
        return check.reason if check and check.needs_review else ""

    def is_refused(self, entry: ImageEntry) -> bool:
        """Tell whether Segment would refuse an image because it is unlike the training images."""
        check = self.of(entry)
        return bool(check and check.is_stranger and not entry.work.is_forced)

    def look_at(self, entries: Iterable[ImageEntry]) -> None:
        """Start comparing the first unchecked image with the training images, unless busy."""
        trained = self._trainer.settled
        if trained is None:
            return
        if trained is not self._trained:
            self.queue.cancel()
            self._trained = trained
            self._checked_inputs = {}
            self._checks = {}
        for entry in entries:
            if self.queue.job:
                return
            self._check_if_due(entry, trained)

    def _check_if_due(self, entry: ImageEntry, trained: TrainedModel) -> None:
        try:
            inputs = entry.inputs if entry.is_open else None
        except InputError:
            return
        if entry in self._checked_inputs and self._checked_inputs[entry] is inputs:
            return
        self._checked_inputs[entry] = inputs
        self._checks.pop(entry, None)
        read_file = image_reader(entry, self._session.settings.view)
        if read_file is None or (inputs and trained.has_learnt(inputs)):
            return
        read: Callable[[], object] = partial(trained.matched, inputs) if inputs else read_file
        self.queue.start(
            lambda _: trained.model.check(read()), partial(self._checks.__setitem__, entry)
        )
