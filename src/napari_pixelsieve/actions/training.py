"""Keeping the model up to date with the strokes. All its training starts in `Trainer.advance`."""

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
from napari_pixelsieve.state.requests import TrainedModel, TrainingRequest
from napari_pixelsieve.state.result import Basis
from napari_pixelsieve.state.session import Session
from napari_pixelsieve.workers.training import read_strokes, train
from pixelsieve.errors import InputError
from pixelsieve.project import styled

if TYPE_CHECKING:
    from pixelsieve.segmenter import Segmenter

QUIET_SECONDS = 0.4
"""A full training waits this long after a stroke, so that it does not slow the next stroke."""

_READING_SECONDS = 0.02
"""The GUI thread waits this long for the strokes to be read, which is mostly enough.

Otherwise the preview would wait for the next tick, and that may come only after a redraw.
"""


class State(Enum):
    """Whether the model is up to date with the strokes that were last read, and why not."""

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
        The strokes and the settings as they were last read.
    trained
        The model of the last full training, or a loaded model. It may be out of date.
    reading, training
        The queues on which the strokes are read, and on which models are trained.
    """

    def __init__(self, session: Session) -> None:
        self._session = session
        self.reading = session.new_queue(partial(self._fail, State.UNREADABLE))
        self.training = session.new_queue(partial(self._fail, State.STOPPED))
        self.state = State.OUTDATED
        self.request = TrainingRequest({}, session.settings)
        self.trained: TrainedModel | None = None
        self.networks = Networks()
        session.queues.append(self.networks.queue)
        self._edits_read = -1
        self._changed_at = 0.0
        self._waiting: list[Callable[[TrainedModel], object]] = []

    @property
    def is_read(self) -> bool:
        """Whether the copy of the strokes and settings for training includes the latest edit."""
        return self._edits_read == self._session.edits and not self.reading.job

    @property
    def lacks_networks(self) -> bool:
        """Whether the model, or its training, needs pretrained networks that are not loaded yet."""
        if self.networks.is_ready:
            return False
        if self.state is State.READY and self.trained:
            return self.trained.model.model_.probe is not None
        return uses_networks(self.request.settings.method)

    @property
    def settled(self) -> TrainedModel | None:
        """The model if it is up to date with the strokes and ready to use, and otherwise None."""
        is_ready = self.is_read and self.state is State.READY and not self.lacks_networks
        return self.trained if is_ready else None

    @property
    def can_answer(self) -> bool:
        """Whether there is an up-to-date model, or there are enough strokes to train one."""
        is_readable = self.state is not State.UNREADABLE
        return self.state is State.READY or (is_readable and self.request.is_trainable)

    def basis(self, entry: ImageEntry) -> Basis:
        """Return the strokes or model, image and settings that would give an image's labels now.

        A segmentation is out of date once this differs from the value that it was made with.
        """
        trained = self.trained
        is_loaded = trained and trained.file and self.state is State.READY
        training = trained if is_loaded else self.request
        inputs = self._session.inputs_of(entry)
        adjustments = self._session.classes.adjustments
        return Basis(training, inputs, adjustments.class_bias, adjustments.extra_smoothing)

    def is_current(self, entry: ImageEntry) -> bool:
        """Tell whether an image's segmentation is up to date with the strokes and settings."""
        if entry.result is None:
            return False
        if entry.result.basis is None:  # it has just been opened
            return True
        try:
            return entry.result.basis == self.basis(entry)
        except InputError:
            return False

    def counts_on(self, entry: ImageEntry) -> Counter[int]:
        """Return the number of strokes of each class id on an image, as they were last read."""
        with suppress(InputError):
            return self.request.image_counts.get(entry.inputs, Counter())
        return Counter()

    def is_due(self, is_live: bool) -> bool:
        """Tell whether there are new strokes to read, or something is waiting for a training.

        A button's action may be waiting, and so is the live preview if `is_live`.
        """
        is_wanted = is_live and self.state is State.OUTDATED and self.request.is_trainable
        return (is_wanted and not self.lacks_networks) or bool(self._waiting) or not self.is_read

    def read(self) -> None:
        """Start copying the strokes and settings into `request` for training, if they changed."""
        if self._edits_read != self._session.edits and not self.reading.job:
            self._read()
            self.reading.join(_READING_SECONDS)
            self.reading.deliver()

    def advance(self, is_live: bool) -> None:
        """Start training if a button waits for a model, or for the live preview (`is_live`).

        The preview's training waits for a pause in painting. Once the model is up to date, the
        waiting callbacks get it.
        """
        if self._session.problem == MISSING and not self.lacks_networks:
            self._session.messages.tell()
        if not self.is_read:
            return
        is_quiet = self.trained is None or time.monotonic() > self._changed_at + QUIET_SECONDS
        if self.lacks_networks:
            self._wait_for_networks()
        elif self.state is State.OUTDATED and self.is_due(is_live and is_quiet):
            self.state = State.TRAINING
            self.training.restart(partial(train, self.request), self._adopt)
        self._date_opened_results()
        while self._waiting and (trained := self.settled):
            self._waiting.pop(0)(trained)

    def when_ready(self, then: Callable[[TrainedModel], object]) -> None:
        """Read the strokes again, train if need be, and call `then` with the model on success."""
        self._waiting.append(then)
        self._session.edited()
        if self.state is State.STOPPED:
            self.state = State.OUTDATED

    def after_reading(self, then: Callable[[], object]) -> None:
        """Copy the latest strokes without training, and call `then` even if they are invalid."""
        self._read()
        self.reading.start(lambda _: None, lambda _: then())

    def use(self, model: "Segmenter", file: str | None) -> None:
        """Treat a loaded model as up to date with the present strokes. `file` names its file."""
        self.after_reading(lambda: self._adopt(TrainedModel(model, self.request, file)))

    def stop(self, state: State = State.STOPPED) -> None:
        """Cancel the running training, and the actions that wait for its model."""
        self._waiting.clear()
        if self.state in (State.TRAINING, State.OUTDATED):
            self._enter(state)

    def forget(self) -> None:
        """Drop the model, and cancel any training and the actions that wait for it."""
        self.trained = None
        self._waiting.clear()
        self._enter(State.OUTDATED)

    def styled(self, model: "Segmenter") -> "Segmenter":
        """Return a copy of a model with the user's class names, colours, biases and the like."""
        classes = self._session.classes
        return styled(model, classes, classes.adjustments)

    def _date_opened_results(self) -> None:
        """Tie each loaded segmentation to the present strokes, so the next change outdates it."""
        for entry in self._session.entries:
            if entry.result and entry.result.basis is None and entry.is_open:
                with suppress(InputError):
                    entry.result.basis = self.basis(entry)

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
            work = partial(read_strokes, session.painted(), session.settings, earlier)
        except InputError as error:
            self._fail(State.UNREADABLE, error)
        else:
            self.reading.start(lambda _: work(), self._accept)

    def _accept(self, request: TrainingRequest) -> None:
        """Store newly read strokes, note if the model is now out of date, and add new classes."""
        if request is self.request and self.state is not State.UNREADABLE:
            return
        session = self._session
        is_answered = self.trained and self.trained.answers(request)
        self.request = request
        self._changed_at = time.monotonic()
        self._enter(State.READY if is_answered else State.OUTDATED)
        if not (is_answered or request.is_trainable):
            self.trained = None
        session.messages.drop_problem(before=self._edits_read)
        session.classes.include(request.counts)
        layers = session.stroke_layers
        if layers and not role_of(layers[0]):  # the user's own layer keeps its colours
            session.classes.take_colours(layers[0], request.counts)

    def _adopt(self, trained: TrainedModel) -> None:
        self.trained = trained
        self._enter(State.READY)
        self._session.classes.include(trained.model.classes_.tolist())

    def _fail(self, state: State, error: BaseException) -> None:
        self._waiting.clear()
        self._enter(state)
        self._session.messages.fail(error)
