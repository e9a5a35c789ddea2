"""The live loop: read the strokes, refit at once, preview the view, and reselect when quiet."""

import copy
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from napari_pixelsieve import layers, lessons, viewport
from napari_pixelsieve.jobs import Lane
from napari_pixelsieve.lessons import Lesson, Taught
from napari_pixelsieve.preview import Preview
from napari_pixelsieve.session import Session
from napari_pixelsieve.stroke_layers import follow_view
from napari_pixelsieve.subjects import Subject
from pixelsieve.image.boxes import Region

if TYPE_CHECKING:
    from pixelsieve.segmenter import Segmenter

QUIET_SECONDS = 0.4
"""How long after a stroke the selection starts again, so that it does not slow the next one."""

_MOMENT = 0.02


class Live:
    """Keeps the model and the preview up to date with a session.

    Attributes
    ----------
    lesson
        The strokes as last read, or None if they cannot be used.
    trained
        The last full fit, or a loaded model.
    region
        The tiles of the current image that are in view.
    is_on
        Whether the user wants a preview.
    """

    def __init__(self, session: Session) -> None:
        self._session = session
        self.reading, self.training = Lane(self._unreadable), Lane(session.fail)
        self.preview = Preview(session)
        self.lesson: Lesson | None = None
        self.trained: Taught | None = None
        self.region: Region | None = None
        self.is_on = True
        self._reader = lessons.Reader()
        self._edits_read, self._read_at = -1, 0.0
        self._tried: Lesson | None = None
        self._seen: object = None

    @property
    def is_active(self) -> bool:
        """Whether to preview. A Labels layer that merely was open does not start it."""
        session = self._session
        is_ours = any(map(layers.role_of, session.stroke_layers))
        is_loaded = self.trained is not None and self.trained.file is not None
        return self.is_on and (session.has_painted or is_ours or is_loaded)

    @property
    def is_due(self) -> bool:
        """Whether strokes wait to be read, or to have their features selected."""
        return self._edits_read != self._session.edits or self._needs_training

    @property
    def settled(self) -> Taught | None:
        """The model, if it is the one for the strokes as they are now."""
        is_read = self._edits_read == self._session.edits and not self.reading.job
        is_valid = is_read and self.lesson and self.trained and self.trained.answers(self.lesson)
        return self.trained if is_valid else None

    def advance(self, may_train: bool) -> None:
        """Start whatever work is due."""
        subject = self._session.current
        if self._edits_read != self._session.edits and not self.reading.job:
            self.read()
            self.reading.join(_MOMENT)  # mostly enough, and the next tick may come after a redraw
            self.reading.deliver()
        if subject is not None:
            self._look(subject)
        if self.reading.job or self.lesson is None or not self.is_active:
            return
        self.preview.update(self.trained, self.lesson, self.region)
        is_quiet = self.trained is None or time.monotonic() > self._read_at + QUIET_SECONDS
        if may_train and is_quiet and self._needs_training and not self.preview.lane.job:
            self._tried = self.lesson
            self.training.restart(partial(lessons.train, self.lesson), self.adopt)

    def read(self, then: Callable[[Lesson], object] = lambda lesson: None) -> None:
        """Read the strokes as they are now, and pass them on."""
        session, known = self._session, self.lesson
        self._edits_read, self.lesson = session.edits, None  # and it stays so if they are refused
        asked = session.painted(), session.settings, self.trained.lesson if self.trained else None
        self.lesson = known
        self.reading.start(lambda _: self._reader.read(*asked), lambda new: then(self._learn(new)))

    def adopt(self, trained: Taught) -> None:
        """Use a model from now on."""
        self.stop_training()
        self.trained = trained
        self._session.classes.include(trained.model.classes_.tolist())

    def forget(self) -> None:
        """Drop the model."""
        self.stop_training()
        self.trained = None

    def stop_training(self) -> None:
        """Drop the running selection. It starts again when it is due."""
        self._tried = None
        self.training.cancel()

    def give_up(self) -> None:
        """Drop the running selection, and start no other until the strokes change."""
        self._tried = self.lesson
        self.training.cancel()

    def pause(self) -> None:
        """Drop all work, which `advance` would start again."""
        self.stop_training()
        self.preview.stop()

    def switch(self, is_on: bool) -> None:
        """Turn the preview on or off."""
        self.is_on = is_on
        self.stop_training()
        self.preview.hide()

    def styled(self, trained: Taught) -> "Segmenter":
        """A model with the classes' present names and colours."""
        model, classes = copy.copy(trained.model), self._session.classes
        model.class_names_ = model.class_names_ | classes.names
        model.class_colours_ = model.class_colours_ | classes.colours
        return model

    @property
    def _needs_training(self) -> bool:
        lesson, trained = self.lesson, self.trained
        if lesson is None or lesson is self._tried or (trained and trained.answers(lesson)):
            return False
        return lesson.is_trainable and self.is_active

    def _learn(self, lesson: Lesson) -> Lesson:
        session = self._session
        if lesson is not self.lesson:
            self.lesson, self._read_at = lesson, time.monotonic()
            self.stop_training()
            session.drop_problem(before=self._edits_read)
            session.classes.include(lesson.counts)
            for layer in session.stroke_layers[:1]:
                if not layers.role_of(layer):
                    session.classes.take_colours(layer, lesson.counts)
        if not lesson.is_trainable and not (self.trained and self.trained.answers(lesson)):
            self.trained = None
        return lesson

    def _unreadable(self, error: BaseException) -> None:
        self.lesson = None
        self._session.fail(error)

    def _look(self, subject: Subject) -> None:
        viewer, frame = self._session.viewer, subject.frame
        if (seen := (viewport.view_key(viewer), frame, subject.strokes)) == self._seen:
            return
        self._seen, view = seen, viewport.visible(viewer, frame)
        self.region = None if view is None else viewport.region_around(view, frame)
        if view is not None and subject.strokes is not None:
            follow_view(subject.strokes, frame, view)
