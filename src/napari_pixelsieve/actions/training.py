"""Keeping the model up to date with the strokes. All training starts in `Trainer.advance`."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from enum import Enum, auto
from functools import partial
from typing import TYPE_CHECKING

from napari_pixelsieve.actions.networks import MISSING, Networks, uses_networks
from napari_pixelsieve.layers.basics import role_of
from napari_pixelsieve.state.image_entry import ImageEntry
from napari_pixelsieve.state.requests import TrainedModel, TrainingRequest, snapshot
from napari_pixelsieve.state.result import Basis
from napari_pixelsieve.state.session import Session
from napari_pixelsieve.workers.training import train
from pixelsieve.errors import InputError
from pixelsieve.project import styled

if TYPE_CHECKING:
    from pixelsieve.segmenter import Segmenter

QUIET_SECONDS = 0.4
"""How long after a stroke the selection starts again, so that it does not slow the next one."""

_MOMENT = 0.02


class State(Enum):
    """How the model stands to the strokes that were last read."""

    UNREADABLE = auto()  # the strokes or the images were refused
    OUTDATED = auto()  # training starts once it is wanted
    TRAINING = auto()
    STOPPED = auto()  # training failed or was cancelled, and waits for a change or a button
    READY = auto()


class Trainer:
    """Reads the strokes after each edit, and trains when the preview or a button needs a model.

    Attributes
    ----------
    request
        The strokes as last read.
    trained
        The last full fit, or a loaded model.
    """

    def __init__(self, session: Session) -> None:
        self._session = session
        self.reading = session.new_queue(partial(self._fail, State.UNREADABLE))
        self.training = session.new_queue(partial(self._fail, State.STOPPED))
        self.state, self.request = State.OUTDATED, TrainingRequest({}, session.settings)
        self.trained: TrainedModel | None = None
        self.networks = Networks()
        session.queues.append(self.networks.queue)
        self._edits_read, self._changed_at = -1, 0.0
        self._waiting: list[Callable[[TrainedModel], object]] = []

    @property
    def is_read(self) -> bool:
        """Whether `request` and `state` are those of the strokes as they are now."""
        return self._edits_read == self._session.edits and not self.reading.job

    @property
    def lacks_networks(self) -> bool:
        """Whether the model, or else the training of one, waits for the pretrained networks."""
        if self.networks.is_ready:
            return False
        if self.state is State.READY and self.trained:
            return self.trained.model.model_.probe is not None
        return uses_networks(self.request.settings.method)

    @property
    def settled(self) -> TrainedModel | None:
        """The model, if it is the one for the strokes as they are now."""
        is_ready = self.is_read and self.state is State.READY and not self.lacks_networks
        return self.trained if is_ready else None

    @property
    def can_answer(self) -> bool:
        """Whether there is a model for the strokes, or they suffice to train one."""
        is_readable = self.state is not State.UNREADABLE
        return self.state is State.READY or (is_readable and self.request.is_trainable)

    def basis(self, entry: ImageEntry) -> Basis:
        """What an image's labels would be made from now."""
        adjustments, trained = self._session.classes.adjustments, self.trained
        is_loaded = trained and trained.file and self.state is State.READY
        teacher = trained if is_loaded else self.request
        inputs = self._session.inputs_of(entry)
        return Basis(teacher, inputs, adjustments.class_bias, adjustments.extra_smoothing)

    def is_current(self, entry: ImageEntry) -> bool:
        """Whether an image has a result that nothing has put out of date."""
        if entry.result is None or entry.result.basis is None:
            return entry.result is not None
        try:
            return entry.result.basis == self.basis(entry)
        except InputError:
            return False

    def counts_on(self, entry: ImageEntry) -> Counter[int]:
        """The number of strokes of each class on an image, as last read."""
        with suppress(InputError):
            return self.request.image_counts.get(entry.inputs, Counter())
        return Counter()

    def is_due(self, is_live: bool) -> bool:
        """Whether `advance` has anything left to do."""
        is_wanted = is_live and self.state is State.OUTDATED and self.request.is_trainable
        return (is_wanted and not self.lacks_networks) or bool(self._waiting) or not self.is_read

    def read(self) -> None:
        """Start reading the strokes, if they may have changed."""
        if self._edits_read != self._session.edits and not self.reading.job:
            self._read()
            self.reading.join(_MOMENT)  # mostly enough, and the next tick may come after a redraw
            self.reading.deliver()

    def advance(self, is_live: bool) -> None:
        """Train if a button waits for it, or if `is_live` and the painting has paused."""
        is_quiet = self.trained is None or time.monotonic() > self._changed_at + QUIET_SECONDS
        if self._session.messages.problem == MISSING and not self.lacks_networks:
            self._session.messages.tell()
        if self.is_read and self.lacks_networks:
            self._wait_for_networks()
        elif self.is_read and self.state is State.OUTDATED and self.is_due(is_live and is_quiet):
            self.state = State.TRAINING
            self.training.restart(partial(train, self.request), self._adopt)
        for entry in self._session.entries if self.is_read else ():
            if entry.result and entry.result.basis is None and entry.is_open:
                with suppress(InputError):
                    entry.result.basis = self.basis(entry)
        while self._waiting and (trained := self.settled):
            self._waiting.pop(0)(trained)

    def when_ready(self, then: Callable[[TrainedModel], object]) -> None:
        """Read the strokes again, and call `then` with their model unless training fails."""
        self._waiting.append(then)
        self._session.edited()
        if self.state is State.STOPPED:
            self.state = State.OUTDATED

    def after_reading(self, then: Callable[[], object]) -> None:
        """Read the strokes again, and call `then` whether or not they can be used."""
        self._read()
        self.reading.start(lambda _: None, lambda _: then())

    def use(self, model: "Segmenter", file: str | None) -> None:
        """Take a loaded model as the one for the present strokes."""
        self.after_reading(lambda: self._adopt(TrainedModel(model, self.request, file)))

    def stop(self, state: State = State.STOPPED) -> None:
        """Drop the running training, and whatever waits for it."""
        self._waiting.clear()
        if self.state in (State.TRAINING, State.OUTDATED):
            self._enter(state)

    def forget(self) -> None:
        """Drop the model."""
        self.trained = None
        self._waiting.clear()
        self._enter(State.OUTDATED)

    def styled(self, model: "Segmenter") -> "Segmenter":
        """A copy of a model with the classes' present names, colours and adjustments."""
        classes = self._session.classes
        return styled(model, classes, classes.adjustments)

    def _wait_for_networks(self) -> None:
        self.networks.seek()
        if self._waiting and not self.networks.queue.job:
            self._waiting.clear()
            self._session.messages.fail(self.networks.refusal)

    def _enter(self, state: State) -> None:
        self.training.cancel()
        self.state = state

    def _read(self) -> None:
        session = self._session
        self._edits_read = session.edits
        earlier = [self.trained.request, self.request] if self.trained else [self.request]
        try:
            work = partial(snapshot, session.painted(), session.settings, earlier)
        except InputError as error:
            return self._fail(State.UNREADABLE, error)
        self.reading.start(lambda _: work(), self._accept)

    def _accept(self, request: TrainingRequest) -> None:
        if request is self.request and self.state is not State.UNREADABLE:
            return
        session, is_answered = self._session, self.trained and self.trained.answers(request)
        self.request, self._changed_at = request, time.monotonic()
        self._enter(State.READY if is_answered else State.OUTDATED)
        if not (is_answered or request.is_trainable):
            self.trained = None
        session.messages.drop_problem(before=self._edits_read)
        session.classes.include(request.counts)
        for layer in session.stroke_layers[:1]:
            if not role_of(layer):
                session.classes.take_colours(layer, request.counts)

    def _adopt(self, trained: TrainedModel) -> None:
        self.trained = trained
        self._enter(State.READY)
        self._session.classes.include(trained.model.classes_.tolist())

    def _fail(self, state: State, error: BaseException) -> None:
        self._waiting.clear()
        self._enter(state)
        self._session.messages.fail(error)
