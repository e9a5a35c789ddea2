"""Starting, saving and opening projects, loading models, and getting autosaved work back."""

import hashlib
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import pixelsieve
from napari_pixelsieve.actions import autosave
from napari_pixelsieve.actions.autosave import Autosave, Leftover, frozen
from napari_pixelsieve.actions.images import Images
from napari_pixelsieve.actions.painting import Painting
from napari_pixelsieve.actions.training import State, Trainer
from napari_pixelsieve.state.image_entry import ImageEntry
from napari_pixelsieve.state.session import Session
from napari_pixelsieve.state.watcher import LayerWatcher
from napari_pixelsieve.storage.images import entry_from, is_replaced
from napari_pixelsieve.storage.project import project_of, reopen_layers
from napari_pixelsieve.storage.remembered import recent_projects
from pixelsieve.errors import InputError, listing
from pixelsieve.progress import Progress
from pixelsieve.project import Project, Settings, load_project, save_project

if TYPE_CHECKING:
    from pixelsieve.segmenter import Segmenter


class Projects:
    """The user's actions on project and model files. One queue reads and writes them in order.

    Attributes
    ----------
    path
        The file that the project was last opened from or saved to.
    leftovers
        Work that was left unsaved, in earlier sessions or for another project, newest first.
    recent
        The projects that were last opened or saved.
    """

    def __init__(
        self,
        session: Session,
        watcher: LayerWatcher,
        trainer: Trainer,
        painting: Painting,
        images: Images,
    ) -> None:
        self._session, self._watcher, self._trainer = session, watcher, trainer
        self._painting, self._images = painting, images
        self.queue, self.autosave = session.new_queue(), Autosave()
        self.path: Path | None = None
        self.leftovers: list[Leftover] = []
        self.recent: list[Path] = []
        self._contents: dict[Path, bytes] = {}  # only the queue's thread uses it
        self._autosaved: object = None
        self._autosaved_at = 0.0
        self.queue.start(lambda _: autosave.leftovers(), self._offer)
        self._remember(None)

    def advance(self) -> None:
        """Autosave, if that is due."""
        if time.monotonic() > self._autosaved_at + autosave.SECONDS and not self.queue.job:
            self.keep()

    def keep(self) -> None:
        """Autosave, if anything has been painted since the last time."""
        session, self._autosaved_at = self._session, time.monotonic()
        corrections = sum(entry.correction_count for entry in session.entries)
        classes, marks = session.classes, [entry.marks for entry in session.entries]
        state = session.edits, corrections, marks, dict(classes), classes.adjustments
        if session.has_painted and state != self._autosaved:
            self._autosaved = state
            self._autosave()

    def new(self) -> None:
        """Start an empty project. Unsaved work is offered back, as after a crash."""
        self._close()
        self._session.configure(**Settings().model_dump())
        self._session.choose(self._session.seen, is_alone=False)

    def save(self, path: Path) -> None:
        """Write the project, with the model if that belongs to the present strokes."""
        self._session.check_no_input(path)
        self._trainer.after_reading(lambda: self._save(path))

    def open(self, path: Path) -> None:
        """Go on with a project. Unsaved work is offered back, as after a crash."""

        def opened() -> None:
            self.path, copy = path.absolute(), self.autosave
            project = self._project(is_autosave=True)
            self.queue.start(lambda _: copy.replace_by(frozen(project)), lambda _: None)
            self._remember(path)

        self._open(path, path.name, opened)

    def recover(self) -> None:
        """Take the newest leftover back. Its file goes once this session's copy is written."""
        leftover = self.leftovers[0]

        def take_over() -> None:
            self.leftovers[:] = [other for other in self.leftovers if other != leftover]
            self._session.note_paint()
            self._autosave(lambda: leftover.path.unlink(missing_ok=True))

        self._open(leftover.path, "the unsaved work", take_over)

    def discard(self) -> None:
        """Delete the newest leftover."""
        self.leftovers.pop(0).path.unlink(missing_ok=True)

    def load_model(self, path: Path) -> None:
        """Segment with a saved model, until the strokes change."""

        def adopt(model: "Segmenter") -> None:
            classes = self._session.classes
            self._session.stop_guessing()
            for class_id, name in model.class_names_.items():
                classes.restyle(class_id, name=name, colour=model.class_colours_[class_id])
            classes.adjust(
                background=model.background_,
                class_bias=model.class_bias_,
                extra_smoothing=model.extra_smoothing_,
                objects=model.object_settings_,
                keep_surround=model.keep_surround_,
                specimen_void=model.specimen_void_,
                left_out=tuple(sorted(model.left_out_)),
            )
            self._painting.recolour()
            self._trainer.use(model, path.name)
            self._session.messages.tell()

        self.queue.start(
            lambda _: pixelsieve.load_model(path),
            lambda model: self._images.set_view(model.view_, partial(adopt, model)),
        )

    def _project(self, is_autosave: bool) -> Project:
        return project_of(self._session, self._trainer.is_current, is_autosave)[0]

    def _autosave(self, then: Callable[[], object] = lambda: None) -> None:
        project, copy = self._project(is_autosave=True), self.autosave
        self.queue.start(lambda _: copy.write(frozen(project)), lambda _: then())

    def _save(self, path: Path) -> None:
        trainer, copy, note = self._trainer, self.autosave, f"Saved {path.name}."
        project, lacking = project_of(self._session, trainer.is_current)
        if trainer.state is State.READY and trainer.trained:
            project = project._replace(model=trainer.styled(trainer.trained.model))
        if lacking:
            names = ", ".join(f"'{name}'" for name in lacking)
            note += f" It lacks {names}: save that yourself, or make it again."

        def write(progress: Progress) -> None:
            self._check_unchanged(path)
            save_project(saved := frozen(project), path)
            self._contents[path.resolve()] = _content(path)
            copy.replace_by(saved)

        def done(nothing: None) -> None:
            self.path = path.absolute() if copy is self.autosave else self.path
            self._session.messages.tell(note)
            self._remember(path)

        self.queue.start(write, done)

    def _check_unchanged(self, path: Path) -> None:
        """Refuse, once, to replace a project that another window has saved since this one did."""
        known = self._contents.pop(path.resolve(), None)
        if known and path.exists() and known != _content(path):
            raise InputError(
                f"{path.name} was not saved: another window has changed it since you opened or "
                "saved it. Use Save as to keep both, or save again to replace that window's work."
            )

    def _offer(self, leftovers: list[Leftover]) -> None:
        self.leftovers[:0] = leftovers

    def _remember(self, path: Path | None) -> None:
        self.queue.start(lambda _: recent_projects(path), partial(setattr, self, "recent"))

    def _close(self) -> None:
        """Leave the present project. Its autosave, if it needs one, becomes a leftover."""
        self.keep()
        old, self.autosave, self.path = self.autosave.path, Autosave(), None
        self.queue.start(lambda _: [Leftover.of(old)] if old.exists() else [], self._offer)
        self._images.queue.cancel()
        self._trainer.forget()
        self._session.clear()

    def _open(self, path: Path, name: str, then: Callable[[], object]) -> None:
        def read(progress: Progress) -> tuple[Project, list[ImageEntry]]:
            project = load_project(path)
            self._contents[path.resolve()] = _content(path)
            return project, [entry_from(image, project.settings.view) for image in project.images]

        def adopt(loaded: tuple[Project, list[ImageEntry]]) -> None:
            self._adopt(*loaded, name)
            then()

        self._trainer.after_reading(lambda: self.queue.start(read, adopt))

    def _adopt(self, project: Project, entries: list[ImageEntry], name: str) -> None:
        session = self._session
        self._close()
        session.take_over(project, entries)
        self._watcher.reunite()
        lacking = [name for entry in entries for name in reopen_layers(session.viewer, entry)]
        self._watcher.settle()
        note = f"Opened {name}."
        if replaced := [x.name for x in entries if x.origin.file and is_replaced(x)]:
            note += f" Since it was saved, the pixels have changed in {listing(replaced)}."
        if lacking:
            note += f" Open its layer '{lacking[0]}', and tick it again under Image and options."

        def start() -> None:
            if session.entry.has_strokes and session.entry.summary:
                self._painting.arm()
            session.messages.tell(note)

        usable = [x for x in entries if not x.work.is_unused and (x.is_open or x.origin.path)]
        if usable:
            last = entries[min(project.current, len(entries) - 1)]
            self._images.choose(last if last in usable else usable[0], start)
        if project.model is not None:
            is_own = session.painted() and not session.missing
            self._trainer.use(project.model, None if is_own else name)


def _content(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
