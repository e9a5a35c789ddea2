"""The state behind the Batch widget: the chosen model, and a run on another thread."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from napari.components import ViewerModel

import pixelsieve
from napari_pixelsieve.jobs import JobQueue, in_words
from pixelsieve import batch
from pixelsieve.errors import InputError
from pixelsieve.progress import Progress

if TYPE_CHECKING:
    from pixelsieve.segmenter import Segmenter


@dataclass
class Run:
    """The images of one run and their outcomes so far, which its thread appends to."""

    axes: str | None = None
    paths: dict[str, Path] = field(default_factory=dict)
    outcomes: list[batch.Outcome] = field(default_factory=list)


class Runner:
    """Loads models and runs batches off the main thread. `poll` takes over what has finished."""

    def __init__(self) -> None:
        self.model: Segmenter | None = None
        self.model_note, self.message, self.run = "", "", Run()
        self._loading, self._running = JobQueue(self._refuse_model), JobQueue(self._fail)

    @property
    def is_running(self) -> bool:
        """Whether a batch is under way."""
        return self._running.job is not None

    @property
    def is_busy(self) -> bool:
        """Whether `poll` has anything to wait for."""
        return self.is_running or self._loading.job is not None

    @property
    def progress(self) -> tuple[float, str]:
        """How far the large image in hand is, and its name and step; or no text."""
        job = self._running.job
        return (job.fraction, job.step) if job else (0.0, "")

    def choose_model(self, path: Path | None) -> None:
        """Load a model file, to show what it is and what it needs."""
        self.model, self.model_note = None, ""
        self._loading.cancel()
        if path:
            self._loading.start(lambda _: pixelsieve.load_model(path), self._accept_model)

    def start(
        self, model: Path, inputs: Sequence[Path], output: Path, options: batch.Options
    ) -> None:
        """Run a batch, with the model's file as it is now."""
        run = self.run = Run(options.axes)

        def work(progress: Progress) -> str:
            def report(outcome: batch.Outcome) -> None:
                run.outcomes.append(outcome)
                progress(0, "")

            files = batch.Batch(pixelsieve.load_model(model), inputs, output, options)
            run.paths = {item.name: item.path for item in files.items}
            return batch.summary(files.run(progress=progress, report=report))

        self.message = ""
        self._running.restart(work, self._tell)

    def cancel(self) -> None:
        """Stop the run. What is finished stays."""
        self._running.cancel()
        self.message = "Cancelled. Run again to resume."

    def show(self, viewer: ViewerModel, name: str) -> None:
        """Open an image of the run with its labels, if they are finished."""
        for outcome in (o for o in self.run.outcomes if o.name == name and o.files):
            from napari_pixelsieve.layers.files import open_result

            try:
                open_result(viewer, self.run.paths[name], outcome.files[0], self.run.axes)
            except (InputError, OSError) as error:
                self._fail(error)

    def poll(self) -> None:
        """Take over the results of finished jobs."""
        self._loading.deliver()
        self._running.deliver()

    def _accept_model(self, model: "Segmenter") -> None:
        names, axes = ", ".join(model.class_names_.values()), model.model_.calibration.axes
        self.model, self.model_note = model, f"Classes: {names}. Trained on the axes {axes}."

    def _refuse_model(self, error: BaseException) -> None:
        self.model_note = in_words(error)

    def _tell(self, message: str) -> None:
        self.message = message

    def _fail(self, error: BaseException) -> None:
        self.message = in_words(error)
