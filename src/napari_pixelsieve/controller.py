"""The Segment widget without its window: it joins the state and the actions."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from napari.components import ViewerModel
from napari.layers import Layer

from napari_pixelsieve.actions.checking import Checking
from napari_pixelsieve.actions.explaining import Explaining
from napari_pixelsieve.actions.exporting import Exporting
from napari_pixelsieve.actions.familiarity import Familiarity
from napari_pixelsieve.actions.images import Images
from napari_pixelsieve.actions.importing import Importing
from napari_pixelsieve.actions.meshing import Meshing
from napari_pixelsieve.actions.object_tools import ObjectTools
from napari_pixelsieve.actions.objects import Objects
from napari_pixelsieve.actions.options import ImageOptions
from napari_pixelsieve.actions.outline import Outline
from napari_pixelsieve.actions.painting import Painting
from napari_pixelsieve.actions.preview import Preview
from napari_pixelsieve.actions.projects import Projects
from napari_pixelsieve.actions.relinking import Relinking
from napari_pixelsieve.actions.results import Results
from napari_pixelsieve.actions.saving import Saving
from napari_pixelsieve.actions.structure import Structures
from napari_pixelsieve.actions.training import State, Trainer
from napari_pixelsieve.actions.warm_up import WarmUp
from napari_pixelsieve.jobs import Job
from napari_pixelsieve.layers.adapter import LayerImage, layer_image_of
from napari_pixelsieve.layers.private import take_gl_context
from napari_pixelsieve.state.session import Session
from napari_pixelsieve.state.watcher import LayerWatcher
from napari_pixelsieve.workers.warm_up import segmenting, showing
from pixelsieve.errors import InputError

_CONTROLLERS: WeakValueDictionary[int, "Controller"] = WeakValueDictionary()


class Controller:
    """Owns all state. Nothing happens but in `tick`, which a widget's timer calls."""

    def __init__(self, viewer: ViewerModel) -> None:
        self.session = session = Session(viewer)
        self._watcher = LayerWatcher(session)
        self.trainer = trainer = Trainer(session)
        self.work = session.new_queue()
        self.warm_up = WarmUp(session.messages.fail)
        session.queues.append(self.warm_up.queue)
        self.preview = Preview(session, trainer)
        self.painting = Painting(session)
        self.options = ImageOptions(session)
        self.importing = Importing(session, self.painting, self.work)
        self.images = Images(session, self.painting)
        self.results = Results(session, trainer, self.preview, self.work)
        self.outline = Outline(session, self.results)
        self.saving = Saving(session, trainer, self.results)
        self.explaining = Explaining(session, trainer, self.preview, self.images, self.work)
        self.familiarity = Familiarity(session, trainer)
        self.checking = Checking(session, self.results)
        self.objects = Objects(session, self.results, self.saving)
        self.object_tools = ObjectTools(session, self.objects, self.attempt)
        self.structures = Structures(session, self.results, self.objects, self.saving)
        self.meshing = Meshing(session, self.structures, self.object_tools, self.saving)
        self.projects = Projects(session, self._watcher, trainer, self.painting, self.images)
        self.exporting = Exporting(session, trainer, self.painting, self.images, self.results)
        self._relinking = Relinking(session, self._watcher, self.images)

    @classmethod
    def existing(cls, viewer: ViewerModel) -> "Controller | None":
        """A viewer's controller, if a widget has needed one."""
        return _CONTROLLERS.get(id(viewer))

    @classmethod
    def of(cls, viewer: ViewerModel) -> "Controller":
        """A viewer's controller. It outlives the widget, so closing the dock loses nothing."""
        if (controller := cls.existing(viewer)) is None:
            controller = _CONTROLLERS[id(viewer)] = cls(viewer)
            # The viewer holds these functions, and so the controller, for as long as it lives.
            viewer.layers.events.removing.connect(lambda _: take_gl_context(viewer))
            for key, action in controller.keys.items():
                viewer.bind_key(key, partial(controller._on_key, action), overwrite=True)
            controller.warm_up.start(showing, segmenting)
        return controller

    @classmethod
    def layer_image_in(cls, viewer: ViewerModel, layer: Layer) -> LayerImage:
        """A layer with the axes that the Segment widget has for it, if that has been opened."""
        controller = cls.existing(viewer)
        entry = controller and controller.session.entry_of(layer)
        return layer_image_of(layer, entry.layer_image.layer_axes if entry else None)

    @property
    def keys(self) -> dict[str, Callable[[], object]]:
        """What each key does, by napari's name for it."""
        return {
            "PageDown": partial(self.images.step, 1),
            "PageUp": partial(self.images.step, -1),
            "H": self.preview.toggle,
            "N": self.painting.next_class,
            **{f"Alt-{n}": partial(self.painting.nth_class, n) for n in range(1, 10)},
        }

    @property
    def job(self) -> Job | None:
        """The work whose progress the user sees."""
        return self.work.job or self.trainer.training.job or self.objects.queue.job

    @property
    def folder(self) -> str:
        """Where a dialog for files starts: beside the project, or else beside the current image."""
        entry = self.session.current
        place = Path(self.projects.path or (entry and entry.location) or "")
        return next((str(parent) for parent in place.parents if parent.is_dir()), "")

    @property
    def is_idle(self) -> bool:
        """Whether no work runs or is due."""
        is_settling = self.session.display.is_busy or self._watcher.is_due
        is_running = any(queue.job for queue in self.session.queues)
        return not (is_settling or is_running or self.trainer.is_due(self.preview.is_active))

    @property
    def status(self) -> str:
        """What the model is, or what it takes to get one."""
        session, trained = self.session, self.trainer.trained
        if missing := ", ".join(f"'{entry.name}'" for entry in session.missing[:3]):
            return f"Open or make {missing}, or add its folder under Images, to get its work back."
        if trained is not None:
            from pixelsieve.report import filters_in_use  # slow to import

            model = trained.model
            kept = filters_in_use(model)
            origin = f"{trained.file} uses" if trained.file else "Kept"
            summary = model.estimate_.summary
            if trained.file or not (session.current and self.trainer.counts_on(session.current)):
                summary = summary.replace("this image", "the painted image")
            return f"{origin} {kept}. {summary}"
        if session.current is None:
            return "Open an image, or try File > Open Sample > PixelSieve."
        if session.current.strokes is None:
            return "Click Start painting, or choose a Labels layer that holds strokes."
        if not self.trainer.request.is_trainable:
            return "Paint a few short strokes for each of two or more classes."
        return "" if self.preview.is_active else "Click Segment."

    def attempt(self, action: Callable[..., object], *arguments: Any, **keywords: Any) -> None:
        """Do what the user asks. A refusal becomes the session's problem."""
        try:
            self._watcher.settle()
            self.session.display.flush()
            self.session.messages.tell()
            action(*arguments, **keywords)
        except InputError as error:
            self.session.messages.fail(error)

    def tick(self) -> None:
        """Make one change to the viewer, or else take over finished work and start what is due."""
        session = self.session
        try:
            if self._watcher.is_due:
                self._watcher.settle()
            if session.display.is_busy:
                session.changed()
                return session.display.step()
            for queue in session.queues:
                if not session.display.is_busy and queue.deliver():
                    session.changed()
            if not session.display.is_busy:
                self._advance()
        except InputError as error:
            session.messages.fail(error)

    def wait(self, seconds: float = 600) -> None:
        """Tick until all is done. For scripts and tests."""
        deadline, idle_ticks = time.monotonic() + seconds, 0
        while idle_ticks < 2:
            if time.monotonic() > deadline:
                raise TimeoutError(f"There is still work to do after {seconds} s.")
            self.tick()
            idle_ticks = idle_ticks + 1 if self.is_idle else 0
            time.sleep(0.002)

    def cancel(self) -> None:
        """Stop the work whose progress the user sees."""
        self.work.cancel()
        self.trainer.stop()
        if self.objects.queue.job:
            self.objects.close()
        self.session.messages.tell("Cancelled.")

    def pause(self) -> None:
        """Stop all work and autosave, as the widget or napari closes."""
        self.trainer.reading.finish()  # a Save may wait behind it
        self.work.cancel()
        self.warm_up.queue.cancel()
        self.trainer.networks.queue.cancel()
        self.trainer.stop(State.OUTDATED)
        if self.exporting.runner.is_running:
            self.exporting.runner.cancel()
        self.preview.stop()
        self.checking.stop()
        if self.objects.queue.job:
            self.objects.close()
        self.projects.keep()
        self.projects.queue.join()

    def _advance(self) -> None:
        self.painting.guard()
        self._relinking.advance()
        self.exporting.advance()
        self.projects.advance()
        self.trainer.read()
        self.checking.advance()
        if not self.checking.is_running:  # nothing may give the prediction away
            self.preview.advance()
            self.outline.advance()
        self.familiarity.look_at(filter(None, [self.session.current]))
        self.objects.advance()
        self.object_tools.advance()
        self.structures.advance()
        self.meshing.advance()
        is_free = not (self.work.job or self.preview.queue.job)
        self.trainer.advance(is_live=self.preview.is_active and is_free)

    def _on_key(self, action: Callable[[], object], viewer: ViewerModel) -> None:
        self.attempt(action)
