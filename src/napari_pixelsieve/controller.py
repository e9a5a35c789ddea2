"""The plugin without its widgets: one object for each viewer, which joins state and actions."""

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
from napari_pixelsieve.state.requests import TrainedModel
from napari_pixelsieve.state.session import Session
from napari_pixelsieve.state.watcher import LayerWatcher
from napari_pixelsieve.workers.warm_up import segmenting, showing
from pixelsieve.errors import InputError

_CONTROLLERS: WeakValueDictionary[int, "Controller"] = WeakValueDictionary()
_NAMED_MISSING = 3  # the status names at most so many missing images
_TICK_SECONDS = 0.002  # the pause between the ticks of `wait`


class Controller:
    """Holds one viewer's open project, and the objects that carry out the widgets' actions.

    A widget starts an action through `attempt`. All that follows happens in `tick`, which a
    widget's timer calls: results of worker threads are delivered, and each action's `advance`
    starts the work that is due.

    Attributes
    ----------
    work
        The queue for the jobs that a button starts, whose progress the user sees.
    """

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
        """Return a viewer's controller, or None if no widget has made one yet."""
        return _CONTROLLERS.get(id(viewer))

    @classmethod
    def of(cls, viewer: ViewerModel) -> "Controller":
        """Return a viewer's controller, and make it if need be.

        The controller lives as long as the viewer, so closing a widget loses no work.
        """
        if (controller := cls.existing(viewer)) is None:
            controller = _CONTROLLERS[id(viewer)] = cls(viewer)
            viewer.layers.events.removing.connect(lambda _: take_gl_context(viewer))
            # The viewer holds these functions, and they keep the controller alive.
            for key, action in controller.keys.items():
                viewer.bind_key(key, partial(controller._on_key, action), overwrite=True)
            controller.warm_up.start(showing, segmenting)
        return controller

    @classmethod
    def layer_image_in(cls, viewer: ViewerModel, layer: Layer) -> LayerImage:
        """Return a layer as an image, with the axes that the Segment widget uses if it is open."""
        controller = cls.existing(viewer)
        entry = controller.session.entry_of(layer) if controller else None
        return layer_image_of(layer, entry.layer_image.layer_axes if entry else None)

    @property
    def keys(self) -> dict[str, Callable[[], object]]:
        """The action of each keyboard shortcut, by napari's name for the key."""
        return {
            "PageDown": partial(self.images.step, 1),
            "PageUp": partial(self.images.step, -1),
            "H": self.preview.toggle,
            "N": self.painting.next_class,
            **{f"Alt-{n}": partial(self.painting.nth_class, n) for n in range(1, 10)},
        }

    @property
    def job(self) -> Job | None:
        """The running job that the progress bar shows, or None."""
        return self.work.job or self.trainer.training.job or self.objects.queue.job

    @property
    def folder(self) -> str:
        """The folder in which a file dialog starts: the project's, or else the current image's."""
        entry = self.session.current
        file = Path(self.projects.path or (entry and entry.location) or "")
        return next((str(parent) for parent in file.parents if parent.is_dir()), "")

    @property
    def is_idle(self) -> bool:
        """Whether no job is running and none is waiting to start."""
        is_settling = self.session.display.is_busy or self._watcher.is_due
        is_running = any(queue.job for queue in self.session.queues)
        return not (is_settling or is_running or self.trainer.is_due(self.preview.is_active))

    @property
    def status(self) -> str:
        """The status line: the model's filters and accuracy, or what the user should do next."""
        session = self.session
        if missing := ", ".join(f"'{entry.name}'" for entry in session.missing[:_NAMED_MISSING]):
            return (
                f"The project cannot find {missing}. To get the work on an image back, "
                "open or make that image again, or add its folder under Images."
            )
        if self.trainer.trained is not None:
            return self._describe(self.trainer.trained)
        if session.current is None:
            return "Open an image, or try File > Open Sample > PixelSieve."
        if session.current.strokes is None:
            return "Click Start painting, or choose a Labels layer that holds strokes."
        if not self.trainer.request.is_trainable:
            return "Paint a few short strokes for each of two or more classes."
        return "" if self.preview.is_active else "Click Segment."

    def attempt(self, action: Callable[..., object], *arguments: Any, **keywords: Any) -> None:
        """Apply pending layer changes, and call `action`. An `InputError` is shown, not raised."""
        try:
            self._watcher.settle()
            self.session.display.flush()
            self.session.messages.tell()
            action(*arguments, **keywords)
        except InputError as error:
            self.session.messages.fail(error)

    def tick(self) -> None:
        """On a timer: make one queued layer change, or deliver finished jobs and start new ones."""
        session = self.session
        try:
            if self._watcher.is_due:
                self._watcher.settle()
            if session.display.is_busy:
                session.changed()
                session.display.step()
                return
            for queue in session.queues:
                if not session.display.is_busy and queue.deliver():
                    session.changed()
            if not session.display.is_busy:
                self._advance()
        except InputError as error:
            session.messages.fail(error)

    def wait(self, seconds: float = 600) -> None:
        """Call `tick` until all jobs are done, for scripts and tests. Time out after `seconds`."""
        deadline = time.monotonic() + seconds
        idle_ticks = 0
        while idle_ticks < 2:
            if time.monotonic() > deadline:
                raise TimeoutError(f"There is still work to do after {seconds} s.")
            self.tick()
            idle_ticks = idle_ticks + 1 if self.is_idle else 0
            time.sleep(_TICK_SECONDS)

    def cancel(self) -> None:
        """Cancel the jobs that the progress bar shows."""
        self.work.cancel()
        self.trainer.stop()
        if self.objects.queue.job:
            self.objects.close()
        self.session.messages.tell("Cancelled.")

    def pause(self) -> None:
        """Stop all running work and write the autosave, because the widget or napari is closing."""
        self.trainer.reading.finish()  # a click on Save may be waiting in this queue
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

    def _describe(self, trained: TrainedModel) -> str:
        """Return the sentences on how many filters a model uses, and on its estimated accuracy."""
        from pixelsieve.report import filters_in_use  # slow to import

        start = f"{trained.file} uses" if trained.file else "Kept"
        accuracy = trained.model.estimate_.summary
        current = self.session.current
        if trained.file or not (current and self.trainer.counts_on(current)):
            accuracy = accuracy.replace("this image", "the painted image")
        return f"{start} {filters_in_use(trained.model)}. {accuracy}"

    def _advance(self) -> None:
        self.painting.advance()
        self._relinking.advance()
        self.exporting.advance()
        self.projects.advance()
        self.trainer.read()
        self.checking.advance()
        if not self.checking.is_running:  # the user must not see the prediction in a spot check
            self.preview.advance()
            self.outline.advance()
        self.familiarity.look_at([self.session.current] if self.session.current else [])
        self.objects.advance()
        self.object_tools.advance()
        self.structures.advance()
        self.meshing.advance()
        is_free = not (self.work.job or self.preview.queue.job)
        self.trainer.advance(is_live=self.preview.is_active and is_free)

    def _on_key(self, action: Callable[[], object], viewer: ViewerModel) -> None:
        self.attempt(action)
