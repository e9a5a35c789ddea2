"""Saving and opening projects and models, and getting autosaved strokes back."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from napari.layers import Layer

import pixelsieve
from napari_pixelsieve.actions import autosave
from napari_pixelsieve.actions.painting import Painting
from napari_pixelsieve.actions.project_io import (
    left_out,
    project_of,
    reopen,
    restore_labels,
    with_inactive,
)
from napari_pixelsieve.actions.training import Trainer
from napari_pixelsieve.jobs import JobQueue
from napari_pixelsieve.state.image_entry import best_match
from napari_pixelsieve.state.session import Session
from pixelsieve.progress import Progress
from pixelsieve.project.file import PaintedImage, Project, load_project, save_project

if TYPE_CHECKING:
    from pixelsieve.segmenter import Segmenter


class Projects:
    """The user's actions on files.

    Attributes
    ----------
    leftovers
        Autosaved strokes of earlier sessions, newest first.
    waiting
        Strokes of an opened project whose image is not open. They are laid when it is.
    """

    def __init__(
        self, session: Session, trainer: Trainer, painting: Painting, queue: JobQueue
    ) -> None:
        self._session, self._trainer, self._painting, self._queue = (
            session,
            trainer,
            painting,
            queue,
        )
        self.autosave = autosave.Autosave()
        self.leftovers: list[autosave.Leftover] = []
        self.waiting: list[PaintedImage] = []
        self._autosaved: object = None
        self._autosaved_at = 0.0
        self._layers_seen: list[Layer] = []
        queue.start(lambda _: autosave.leftovers(), self.leftovers.extend)

    def advance(self) -> None:
        """Autosave if that is due, and lay waiting strokes on images that have been opened."""
        if time.monotonic() > self._autosaved_at + autosave.SECONDS and not self._queue.job:
            self.keep()
        if self.waiting and (present := list(self._session.viewer.layers)) != self._layers_seen:
            self._layers_seen = present
            self.waiting = [image for image in self.waiting if not self._lay(image)]

    def keep(self) -> None:
        """Autosave, if anything has been painted since the last time."""
        session = self._session
        state = session.edits, session.corrections.total(), dict(session.classes)
        if (session.has_painted or session.corrections) and state != self._autosaved:
            self._autosaved, self._autosaved_at = state, time.monotonic()
            self._autosave(lambda: None)

    def save(self, path: Path) -> None:
        """Write the project, with the model if that belongs to the present strokes."""
        session, trained = self._session, self._trainer.settled
        in_use = project_of(session, self.waiting)
        project = in_use._replace(model=self._trainer.styled(trained.model) if trained else None)
        everything, note = with_inactive(session, in_use), f"Saved {path.name}.{left_out(session)}"

        def write(progress: Progress) -> None:
            save_project(saved := autosave.frozen(project), path)
            self.autosave.replace_by(saved)
            self.autosave.write(everything)  # strokes that were set aside are not in the project

        self._queue.start(write, lambda _: session.tell(note))

    def open(self, path: Path, then: Callable[[], object] = lambda: None) -> None:
        """Go on with a project. The present strokes stay in the viewer, and out of training."""

        def adopt(project: Project) -> None:
            self._adopt(project, path)
            then()

        self._queue.start(lambda _: load_project(path), adopt)

    def recover(self) -> None:
        """Take the newest leftover back. Its file goes once this session's copy is written."""
        leftover = self.leftovers[0]

        def take_over() -> None:
            self.leftovers = [other for other in self.leftovers if other != leftover]
            self._session.has_painted = True
            self._autosave(lambda: leftover.path.unlink(missing_ok=True))

        self.open(leftover.path, take_over)

    def discard(self) -> None:
        """Delete the newest leftover."""
        self.leftovers.pop(0).path.unlink(missing_ok=True)

    def load_model(self, path: Path) -> None:
        """Segment with a saved model, until the strokes change."""

        def adopt(model: "Segmenter") -> None:
            self._session.stop_guessing()
            for class_id, name in model.class_names_.items():
                colour = model.class_colours_[class_id]
                self._session.classes.restyle(class_id, name=name, colour=colour)
            self._painting.recolour()
            self._trainer.use(model, path.name)
            self._session.tell()

        self._queue.start(lambda _: pixelsieve.load_model(path), adopt)

    def _autosave(self, then: Callable[[], object]) -> None:
        project = with_inactive(self._session, project_of(self._session, self.waiting))
        self._queue.start(lambda _: self.autosave.write(project), lambda _: then())

    def _adopt(self, project: Project, path: Path) -> None:
        session = self._session
        self._set_aside()
        session.classes.update(project.classes)
        session.configure(**project.settings.model_dump())
        session.tell("Opened the project.")
        wanted = [image for image in project.images if not image.setup.is_removed] or project.images
        unwanted = (image for image in project.images if all(image is not w for w in wanted))
        session.inactive_strokes.update({id(image): image for image in unwanted})
        for image in wanted:
            for reference in image.setup.references:
                is_stored = image.mask is not None and reference is image.setup.mask
                if not is_stored and best_match(reference, session.viewer.layers) is None:
                    reopen(session.viewer, reference)
        self.waiting = [image for image in wanted if not self._lay(image)]
        if session.painted_entries:
            session.choose_image(session.painted_entries[0].image)
            self._painting.start()
        if project.model is not None:
            is_own = project.images and not self.waiting
            self._trainer.use(project.model, None if is_own else path.name)

    def _set_aside(self) -> None:
        session = self._session
        session.stop_guessing()
        for layer in session.stroke_layers:
            layer.visible = False
        for entry in session.painted_entries:
            session.deactivate(entry)
        session.inactive_strokes.update({id(image): image for image in self.waiting})
        session.classes.clear()
        self._trainer.forget()

    def _lay(self, image: PaintedImage) -> bool:
        """Put strokes on their image, and tell whether that is open."""
        session, setup = self._session, image.setup
        if (layer := best_match(setup.image, session.images)) is None:
            return False
        entry = session.entry_of(layer)
        if entry.strokes is not None:
            session.inactive_strokes[id(image)] = image
            return True
        missing = entry.restore(
            setup if image.mask is None else setup.model_copy(update={"mask": None}),
            session.viewer.layers,
        )
        if missing:
            session.tell(
                f"The project's layer '{missing[0]}' is not open, so it is left out. "
                "Open it, and choose it again under Image and options."
            )
        if entry.fits(image.strokes.shape):
            restore_labels(session, entry, image)
            self._painting.lay(entry, image.strokes)
        return entry.strokes is not None
