"""Running a batch with the open project, and opening an image of the batch's review."""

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
    """Segments the project's images into a folder, and opens them to be inspected or corrected.

    Attributes
    ----------
    runner
        The `Runner` for Export the project. The Batch widget has a separate one.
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
        self._project_key = session.study.key
        self.runner = Runner()
        session.queues += self.runner.queues

    @property
    def state(self) -> object:
        """A value that changes with the model, settings or edits, to detect an outdated export."""
        session = self._session
        marks = [entry.marks for entry in session.entries]
        corrections = [entry.correction_count for entry in session.entries if entry.is_corrected]
        settings = dict(session.classes), session.classes.adjustments, session.study
        return self._trainer.trained, self._trainer.request, marks, corrections, settings

    def export(self, folder: Path, options: Options | None = None) -> None:
        """Segment all of the project's images into a results folder, as the viewer would."""
        if not self._session.listed:
            raise InputError("The project has no images. Add some under Images.")
        self.run(self.runner, (), folder, options or Options())

    def run(self, runner: Runner, inputs: Sequence[Path], folder: Path, options: Options) -> None:
        """Train if need be, and start a batch with the project's model, masks and corrections."""
        trainer = self._trainer

        def start(trained: TrainedModel) -> None:
            copy = ProjectCopy.of(self._session, trainer.styled(trained.model), trainer.is_current)
            runner.start(copy, inputs, folder, options, (folder, self.state))

        trainer.when_ready(start)

    def show(self, entry: ReviewEntry, axes: str | None, is_own_model: bool) -> None:
        """Open one of a batch's images with its segmentation. A new image joins the project.

        With `is_own_model`, the project's model segments it. Otherwise the batch's labels are read.
        """
        if entry.path is None:
            raise InputError(
                f"The results folder does not record where {entry.name} is. "
                "Run the batch on that image again."
            )

        def show_result() -> None:
            if is_own_model and not self._trainer.is_current(self._session.entry):
                self._results.segment()
            elif is_own_model:
                self._results.with_shown(lambda *_: None)  # which uncovers a hidden result
            elif entry.labels:
                review = entry.reason if entry.needs_review else ""
                self._results.open_segmentation(entry.labels, review)

        namesakes = [other for other in self._session.listed if other.name == entry.name]
        is_copy_of_layer = entry.path.match(f"{LAYERS.as_posix()}/*/*")
        if namesakes and is_copy_of_layer:
            self._images.choose(namesakes[0], show_result)
        else:
            self._images.show_file(entry.path, axes, show_result)

    def is_showing(self, entry: ReviewEntry, is_own_model: bool) -> bool:
        """Tell whether the viewer shows a batch image's segmentation yet, as `show` requested."""
        shown = self._results.shown
        if entry.labels is None:  # A refused image has no result to wait for.
            return True
        if shown is None or shown is not self._session.entry.result:
            return False
        if is_own_model:
            return self._trainer.is_current(self._session.entry)
        return shown.name == entry.labels.name

    def correct(self) -> None:
        """Bring the current image's segmentation up to date, and select the brush to correct it."""
        self._results.with_shown(lambda *_: self._session.display.later(self._painting.correct))

    def advance(self) -> None:
        """Forget the last export once the user has opened or started another project."""
        if self._project_key != self._session.study.key:
            self._project_key = self._session.study.key
            self.runner.reset()
            self._session.changed()
