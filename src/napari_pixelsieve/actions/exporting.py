"""Running the project, and going from an image of the review to the brush."""

from collections.abc import Sequence
from pathlib import Path

from napari_pixelsieve.actions.batch import Runner
from napari_pixelsieve.actions.images import Images
from napari_pixelsieve.actions.painting import Painting
from napari_pixelsieve.actions.results import Results
from napari_pixelsieve.actions.training import Trainer
from napari_pixelsieve.state.requests import TrainedModel
from napari_pixelsieve.state.session import Session
from napari_pixelsieve.storage.project_copy import LAYERS, ProjectCopy
from pixelsieve.batch import Options
from pixelsieve.errors import InputError
from pixelsieve.report import ReviewEntry


class Exporting:
    """The loop in which the user exports, looks at the review, paints, and exports again.

    Attributes
    ----------
    runner
        The one that exports the project. The Batch widget has its own.
    """

    def __init__(
        self,
        session: Session,
        trainer: Trainer,
        painting: Painting,
        images: Images,
        results: Results,
    ) -> None:
        self._session = session
        self._trainer = trainer
        self._painting = painting
        self._images = images
        self._results = results
        self._key = session.study.key
        self.runner = Runner()
        session.queues += self.runner.queues

    @property
    def state(self) -> object:
        """Something that changes when the model, the classes or the work by hand do."""
        session = self._session
        marks = [entry.marks for entry in session.entries]
        corrections = [entry.correction_count for entry in session.entries if entry.is_corrected]
        settings = dict(session.classes), session.classes.adjustments, session.study
        return self._trainer.trained, self._trainer.request, marks, corrections, settings

    def export(self, folder: Path, options: Options | None = None) -> None:
        """Segment all listed images into a results folder, each as the viewer would show it."""
        if not self._session.listed:
            raise InputError("The project has no images. Add some under Images.")
        self.run(self.runner, (), folder, options or Options())

    def run(self, runner: Runner, inputs: Sequence[Path], folder: Path, options: Options) -> None:
        """Run a batch with the project's model and its work, once the model is up to date."""

        def start(trained: TrainedModel) -> None:
            copy = ProjectCopy.of(self._session, self._trainer, trained)
            runner.start(copy, inputs, folder, options, (folder, self.state))

        self._trainer.when_ready(start)

    def show(self, entry: ReviewEntry, axes: str | None, is_own_model: bool) -> None:
        """Go to an image of a review, which joins the project if it is not in it.

        With `is_own_model` its result is the project's, and otherwise that of the batch's file.
        """
        if entry.path is None:
            raise InputError(f"It is not known where {entry.name} is. Run the batch on it again.")

        def show_result() -> None:
            if is_own_model and not self._trainer.is_current(self._session.entry):
                self._results.segment()
            elif entry.labels and not is_own_model:
                review = entry.reason if entry.needs_review else ""
                self._results.open_segmentation(entry.labels, review)

        namesakes = [other for other in self._session.listed if other.name == entry.name]
        if namesakes and entry.path.match(f"{LAYERS.as_posix()}/*/*"):
            self._images.choose(namesakes[0], show_result)
        else:
            self._images.show_file(entry.path, axes, show_result)

    def correct(self) -> None:
        """Pick up the brush on the result, after bringing that up to date."""
        self._results.with_shown(lambda *_: self._session.display.later(self._painting.correct))

    def advance(self) -> None:
        """Forget the export of a project that has been left."""
        if self._key != self._session.study.key:
            self._key = self._session.study.key
            self.runner.reset()
            self._session.changed()
