"""Starting, saving and opening projects, loading models, and getting autosaved work back."""

import hashlib
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import pixelsieve
from napari_pixelsieve.actions import autosave
from napari_pixelsieve.actions.autosave import Autosave, Leftover
from napari_pixelsieve.actions.images import Images
from napari_pixelsieve.actions.painting import Painting
from napari_pixelsieve.actions.training import State, Trainer
from napari_pixelsieve.state.image_entry import ImageEntry
from napari_pixelsieve.state.session import Session
from napari_pixelsieve.state.watcher import LayerWatcher
from napari_pixelsieve.storage.images import entry_from
from napari_pixelsieve.storage.project import check_no_input, frozen, project_of, reopen_layers
from napari_pixelsieve.storage.remembered import recent_projects
from pixelsieve.errors import InputError, listing
from pixelsieve.progress import Progress
from pixelsieve.project import Project, Settings, load_project, save_project

if TYPE_CHECKING:
    from pixelsieve.segmenter import Segmenter


class Projects:
    """Opens, saves and autosaves projects, and loads models. One queue does all that in order.

    Attributes
    ----------
    path
        The file that the project was last opened from or saved to.
    leftovers
        The autosaves of unsaved work, from an earlier napari or an earlier project, newest first.
    recent
        The project files that were last opened or saved.
    """

    def __init__(
        self,
        session: Session,
        watcher: LayerWatcher,
        trainer: Trainer,
        painting: Painting,
        images: Images,
    ) -> None:
        self._session = session
        self._watcher = watcher
        self._trainer = trainer
        self._painting = painting
        self._images = images
        self.queue = session.new_queue()
        self.autosave = Autosave()
        self.path: Path | None = None
        self.leftovers: list[Leftover] = []
        self.recent: list[Path] = []
        self._file_hashes: dict[Path, bytes] = {}  # only the queue's thread uses it
        self._autosave_key: object = None
        self._autosaved_at = 0.0
        self.queue.start(lambda _: autosave.leftovers(), self._offer)
        self._update_recent(None)

    def advance(self) -> None:
        """Autosave if enough time has passed since the last check, and no file is being written."""
        if time.monotonic() > self._autosaved_at + autosave.SECONDS and not self.queue.job:
            self.keep()

    def keep(self) -> None:
        """Start an autosave now, if strokes, corrections or other edits may have changed."""
        session = self._session
        self._autosaved_at = time.monotonic()
        corrections = sum(entry.correction_count for entry in session.entries)
        marks = [entry.marks for entry in session.entries]
        key = session.edits, corrections, marks, dict(session.classes), session.classes.adjustments
        if session.has_painted and key != self._autosave_key:
            self._autosave_key = key
            self._autosave()

    def new(self) -> None:
        """Start an empty project. The old one's unsaved changes stay in an autosave to restore."""
        self._close()
        self._session.configure(**Settings().model_dump())
        self._session.choose(self._session.in_sight, is_alone=False)

    def save(self, path: Path) -> None:
        """Write the project to a file, with its model if that is up to date with the strokes."""
        check_no_input(self._session, path)
        self._trainer.after_reading(lambda: self._save(path))

    def open(self, path: Path) -> None:
        """Open a project file. The old project's unsaved changes stay in an autosave to restore."""

        def opened() -> None:
            self.path = path.absolute()
            autosave_file = self.autosave
            project = self._project_to_autosave()
            self.queue.start(lambda _: autosave_file.replace_by(frozen(project)), lambda _: None)
            self._update_recent(path)

        self._open(path, path.name, opened)

    def recover(self) -> None:
        """Restore the newest unsaved project from its autosave, which a new autosave replaces."""
        leftover = self.leftovers[0]

        def take_over() -> None:
            self.leftovers[:] = [other for other in self.leftovers if other != leftover]
            self._session.note_paint()
            self._autosave(lambda: leftover.path.unlink(missing_ok=True))

        self._open(leftover.path, "the unsaved work", take_over)

    def discard(self) -> None:
        """Delete the newest of the autosaves that are offered for restoring."""
        self.leftovers.pop(0).path.unlink(missing_ok=True)

    def load_model(self, path: Path) -> None:
        """Load a model file with its classes, and segment with it until new strokes train one."""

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

    def _project_to_autosave(self) -> Project:
        project, _ = project_of(self._session, self._trainer.is_current, is_autosave=True)
        return project

    def _autosave(self, then: Callable[[], object] = lambda: None) -> None:
        project = self._project_to_autosave()
        autosave_file = self.autosave
        self.queue.start(lambda _: autosave_file.write(frozen(project)), lambda _: then())

    def _save(self, path: Path) -> None:
        trainer = self._trainer
        autosave_file = self.autosave
        project, lacking = project_of(self._session, trainer.is_current)
        if trainer.state is State.READY and trainer.trained:
            project = project._replace(model=trainer.styled(trainer.trained.model))
        note = f"Saved {path.name}."
        if lacking:
            names = ", ".join(f"'{name}'" for name in lacking)
            note += (
                f" It lacks {names}. A project holds no very large result, and no image that is "
                "not in a file. Save such a layer yourself, or make it again later."
            )

        def write(progress: Progress) -> None:
            self._check_unchanged(path)
            saved = frozen(project)
            save_project(saved, path)
            self._file_hashes[path.resolve()] = _file_hash(path)
            autosave_file.replace_by(saved)

        def done(_: None) -> None:
            if autosave_file is self.autosave:  # the same project is still open
                self.path = path.absolute()
            self._session.messages.tell(note)
            self._update_recent(path)

        self.queue.start(write, done)

    def _check_unchanged(self, path: Path) -> None:
        """Refuse, once, to replace a project file that another window has changed meanwhile."""
        known = self._file_hashes.pop(path.resolve(), None)
        if known and path.exists() and known != _file_hash(path):
            raise InputError(
                f"{path.name} was not saved: another window has changed it since you opened or "
                "saved it. Use Save as to keep both, or save again to replace that window's work."
            )

    def _offer(self, leftovers: list[Leftover]) -> None:
        self.leftovers[:0] = leftovers

    def _update_recent(self, newest: Path | None) -> None:
        self.queue.start(
            lambda _: recent_projects(autosave.home(), newest), partial(setattr, self, "recent")
        )

    def _close(self) -> None:
        """Close the open project. If it has unsaved changes, offer its autosave for restoring."""
        self.keep()
        old = self.autosave.path
        self.autosave = Autosave()
        self.path = None
        self.queue.start(lambda _: [Leftover.of(old)] if old.exists() else [], self._offer)
        self._images.queue.cancel()
        self._trainer.forget()
        self._session.clear()

    def _open(self, path: Path, name: str, then: Callable[[], object]) -> None:
        def read(progress: Progress) -> tuple[Project, list[ImageEntry]]:
            project = load_project(path)
            self._file_hashes[path.resolve()] = _file_hash(path)
            return project, [entry_from(image, project.settings.view) for image in project.images]

        def adopt(loaded: tuple[Project, list[ImageEntry]]) -> None:
            self._adopt(*loaded, name)
            then()

        self._trainer.after_reading(lambda: self.queue.start(read, adopt))

    def _adopt(self, project: Project, entries: list[ImageEntry], name: str) -> None:
        """Replace the open project by a loaded one, and show the image that was last worked on."""
        session = self._session
        self._close()
        session.take_over(project, entries)
        self._watcher.reunite()
        lacking = [layer for entry in entries for layer in reopen_layers(session.viewer, entry)]
        self._watcher.settle()
        note = f"Opened {name}."
        if changed := [x.name for x in entries if x.origin.file and x.has_changed_pixels]:
            note += (
                f" Since it was saved, the pixels have changed in {listing(changed)}. "
                "Check that the strokes still fit."
            )
        if lacking:
            note += (
                f" The layer '{lacking[0]}' was not found. Open it, and choose it again under "
                "Image and options."
            )

        def start_painting() -> None:
            if session.entry.has_strokes and session.entry.has_valid_layers:
                self._painting.arm()
            session.messages.tell(note)

        usable = [x for x in entries if not x.work.is_unused and (x.is_open or x.origin.path)]
        if usable:
            last = entries[min(project.current, len(entries) - 1)]
            self._images.choose(last if last in usable else usable[0], start_painting)
        if project.model is not None:
            # Without all its painted images, the model counts as loaded, and is not trained again.
            has_all_strokes = session.painted() and not session.missing
            self._trainer.use(project.model, None if has_all_strokes else name)


def _file_hash(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
