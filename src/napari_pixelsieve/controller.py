"""The Segment widget without its window."""

import time
from collections.abc import Callable
from typing import Any
from weakref import WeakValueDictionary

from napari.components import ViewerModel
from napari.layers import Layer

from napari_pixelsieve import lessons
from napari_pixelsieve.frames import Frame, frame_of
from napari_pixelsieve.jobs import Job, Lane
from napari_pixelsieve.live import Live
from napari_pixelsieve.painting import Painting
from napari_pixelsieve.projects import Projects
from napari_pixelsieve.results import Results
from napari_pixelsieve.session import Session
from pixelsieve.errors import InputError

_CONTROLLERS: WeakValueDictionary[int, "Controller"] = WeakValueDictionary()


class Controller:
    """Owns all state. Nothing happens but in `tick`, which the widget's timer calls."""

    def __init__(self, viewer: ViewerModel) -> None:
        self.session = session = Session(viewer)
        self._files, self.background = Lane(session.fail), Lane(session.fail)
        self.live = Live(session)
        self.painting = Painting(session, self._files)
        self.results = Results(session, self.live)
        self.projects = Projects(session, self.live, self.painting, self._files)

    @classmethod
    def frame_in(cls, viewer: ViewerModel, image: Layer) -> Frame:
        """An image with the axes that the Segment widget has for it, if that has been opened."""
        controller = _CONTROLLERS.get(id(viewer))
        return frame_of(image, controller.session.subject_of(image).axes if controller else None)

    @classmethod
    def of(cls, viewer: ViewerModel) -> "Controller":
        """A viewer's controller. It outlives the widget, so closing the dock loses nothing."""
        if (controller := _CONTROLLERS.get(id(viewer))) is None:
            controller = _CONTROLLERS[id(viewer)] = cls(viewer)
            # The viewer holds this function, and so the controller, for as long as it lives.
            viewer.layers.events.removing.connect(lambda _: controller.projects.keep())
            controller.background.start(lessons.warm_up, lambda _: None)
        return controller

    @property
    def job(self) -> Job | None:
        """The work whose progress the user sees."""
        return self.results.lane.job or self.live.training.job

    @property
    def is_idle(self) -> bool:
        """Whether no work runs or is due."""
        return not (self.live.is_due or any(lane.job for lane in self._lanes))

    @property
    def status(self) -> str:
        """What the model is, or what it takes to get one."""
        lost = [f"'{image.setup.image.name}'" for image in self.projects.waiting]
        hint = f"Open or make {', '.join(lost)} to get the project's strokes back. " * bool(lost)
        return hint + self._state()

    def _state(self) -> str:
        session, lesson, trained = self.session, self.live.lesson, self.live.trained
        if trained is not None:
            model = trained.model
            kept = f"{len(model.selected_features_)} of {model.explanation_.n_candidates} filters"
            origin = f"{trained.file} uses" if trained.file else "Kept"
            return f"{origin} {kept}. {model.estimate_.summary}"
        if session.current is None:
            return "Open an image, or try File > Open Sample > PixelSieve."
        if session.current.strokes is None:
            return "Click Start painting, or choose a Labels layer that holds strokes."
        if lesson is None or not lesson.is_trainable:
            return "Paint a few short strokes for each of two or more classes."
        return "" if self.live.is_active else "Click Segment."

    def attempt(self, action: Callable[..., object], *arguments: Any, **keywords: Any) -> None:
        """Do what the user asks. A refusal becomes the session's problem."""
        self.session.tell()
        try:
            action(*arguments, **keywords)
        except InputError as error:
            self.session.fail(error)

    def tick(self) -> None:
        """Take over finished work, and start what is due."""
        for lane in self._lanes:
            if lane.deliver():
                self.session.revision += 1
        try:
            self.projects.advance()
            self.live.advance(may_train=not self.results.lane.job)
        except InputError as error:
            self.session.fail(error)

    def wait(self, seconds: float = 600) -> None:
        """Tick until all is done. For scripts and tests."""
        deadline = time.monotonic() + seconds
        self.tick()
        while not self.is_idle:
            if time.monotonic() > deadline:
                raise TimeoutError(f"There is still work to do after {seconds} s.")
            time.sleep(0.002)
            self.tick()

    def cancel(self) -> None:
        """Stop the work whose progress the user sees."""
        self.results.lane.cancel()
        self.live.give_up()
        self.session.tell("Cancelled.")

    def pause(self) -> None:
        """Stop all work and autosave, as the widget or napari closes."""
        for lane in (self.results.lane, self.background):
            lane.cancel()
        self.live.pause()
        self.projects.keep()
        self._files.join()

    @property
    def _lanes(self) -> list[Lane]:
        live = self.live
        own = [self.results.lane, self._files, self.background]
        return [live.reading, live.preview.lane, live.training, *own]
