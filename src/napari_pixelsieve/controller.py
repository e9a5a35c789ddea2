"""The Segment widget without its window."""

import time
from collections.abc import Callable
from typing import Any
from weakref import WeakValueDictionary

from napari.components import ViewerModel
from napari.layers import Layer

from napari_pixelsieve.actions.painting import Painting
from napari_pixelsieve.actions.preview import Preview
from napari_pixelsieve.actions.projects import Projects
from napari_pixelsieve.actions.results import Results
from napari_pixelsieve.actions.training import State, Trainer, warm_up
from napari_pixelsieve.jobs import Job, JobQueue
from napari_pixelsieve.layers.adapter import LayerImage, layer_image_of
from napari_pixelsieve.state.session import Session
from pixelsieve.errors import InputError

_CONTROLLERS: WeakValueDictionary[int, "Controller"] = WeakValueDictionary()


class Controller:
    """Owns all state. Nothing happens but in `tick`, which the widget's timer calls."""

    def __init__(self, viewer: ViewerModel) -> None:
        self.session = session = Session(viewer)
        self._files, self.background = JobQueue(session.fail), JobQueue(session.fail)
        self.trainer = Trainer(session)
        self.preview = Preview(session, self.trainer)
        self.painting = Painting(session, self._files)
        self.results = Results(session, self.trainer, self.preview)
        self.projects = Projects(session, self.trainer, self.painting, self._files)

    @classmethod
    def layer_image_in(cls, viewer: ViewerModel, image: Layer) -> LayerImage:
        """An image with the axes that the Segment widget has for it, if that has been opened."""
        controller = _CONTROLLERS.get(id(viewer))
        return layer_image_of(
            image, controller.session.entry_of(image).axes if controller else None
        )

    @classmethod
    def of(cls, viewer: ViewerModel) -> "Controller":
        """A viewer's controller. It outlives the widget, so closing the dock loses nothing."""
        if (controller := _CONTROLLERS.get(id(viewer))) is None:
            controller = _CONTROLLERS[id(viewer)] = cls(viewer)
            # The viewer holds this function, and so the controller, for as long as it lives.
            viewer.layers.events.removing.connect(lambda _: controller.projects.keep())
            controller.background.start(warm_up, lambda _: None)
        return controller

    @property
    def job(self) -> Job | None:
        """The work whose progress the user sees."""
        return self.results.queue.job or self.trainer.training.job

    @property
    def is_idle(self) -> bool:
        """Whether no work runs or is due."""
        return not (
            self.trainer.is_due(self.preview.is_active) or any(queue.job for queue in self._queues)
        )

    @property
    def status(self) -> str:
        """What the model is, or what it takes to get one."""
        lost = [f"'{image.setup.image.name}'" for image in self.projects.waiting]
        hint = f"Open or make {', '.join(lost)} to get the project's strokes back. " if lost else ""
        return hint + self._state()

    def _state(self) -> str:
        session, request, trained = self.session, self.trainer.request, self.trainer.trained
        if trained is not None:
            model = trained.model
            kept = f"{len(model.selected_features_)} of {model.explanation_.n_candidates} filters"
            origin = f"{trained.file} uses" if trained.file else "Kept"
            return f"{origin} {kept}. {model.estimate_.summary}"
        if session.current is None:
            return "Open an image, or try File > Open Sample > PixelSieve."
        if session.current.strokes is None:
            return "Click Start painting, or choose a Labels layer that holds strokes."
        if not request.is_trainable:
            return "Paint a few short strokes for each of two or more classes."
        return "" if self.preview.is_active else "Click Segment."

    def attempt(self, action: Callable[..., object], *arguments: Any, **keywords: Any) -> None:
        """Do what the user asks. A refusal becomes the session's problem."""
        self.session.tell()
        try:
            action(*arguments, **keywords)
        except InputError as error:
            self.session.fail(error)

    def tick(self) -> None:
        """Take over finished work, and start what is due."""
        for queue in self._queues:
            if queue.deliver():
                self.session.revision += 1
        try:
            self.projects.advance()
            self.trainer.read()
            self.preview.advance()
            is_free = not (self.results.queue.job or self.preview.queue.job)
            self.trainer.advance(is_live=self.preview.is_active and is_free)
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
        self.results.queue.cancel()
        self.trainer.stop()
        self.session.tell("Cancelled.")

    def pause(self) -> None:
        """Stop all work and autosave, as the widget or napari closes."""
        for queue in (self.results.queue, self.background):
            queue.cancel()
        self.trainer.stop(State.OUTDATED)
        self.preview.hide()
        self.projects.keep()
        self._files.join()

    @property
    def _queues(self) -> list[JobQueue]:
        own = [self.preview.queue, self.results.queue, self._files, self.background]
        return [self.trainer.reading, self.trainer.training, *own]
