"""The state behind the Batch widget: the chosen model, and a run on another thread."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import pixelsieve
from napari_pixelsieve.actions.images import Images
from napari_pixelsieve.actions.networks import Networks, require_networks
from napari_pixelsieve.actions.results import Results
from napari_pixelsieve.jobs import JobQueue, in_words
from pixelsieve import batch
from pixelsieve.errors import InputError
from pixelsieve.progress import Progress

if TYPE_CHECKING:
    from pixelsieve.report.review import Review, ReviewEntry
    from pixelsieve.segmenter import Segmenter


@dataclass
class Run:
    """The images of one run and their outcomes so far, which its thread appends to."""

    axes: str | None = None
    model: Path | None = None
    paths: dict[str, Path] = field(default_factory=dict)
    outcomes: list[batch.Outcome] = field(default_factory=list)


class Runner:
    """Loads models and runs batches off the main thread. `poll` takes over what has finished."""

    def __init__(self) -> None:
        self.model: Segmenter | None = None
        self.review: Review | None = None
        self._reviewing, self.networks = JobQueue(self._fail), Networks()
        self.model_note, self.message, self.run = "", "", Run()
        self._loading, self._running = JobQueue(self._refuse_model), JobQueue(self._fail)

    @property
    def is_running(self) -> bool:
        """Whether a batch is under way."""
        return self._running.job is not None

    @property
    def is_busy(self) -> bool:
        """Whether `poll` has anything to wait for."""
        return any(queue.job for queue in self._queues)

    @property
    def needs_networks(self) -> bool:
        """Whether the chosen model has kept the pretrained networks."""
        return bool(self.model and self.model.model_.probe)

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

    def choose_folder(self, folder: Path | None) -> None:
        """Read what the last run left in an output folder for review."""
        self.review = None
        self._reviewing.cancel()
        if folder:
            self._reviewing.start(
                lambda _: batch.read_review(folder), partial(setattr, self, "review")
            )

    def start(
        self,
        model: "Path | Segmenter",
        inputs: Sequence[Path],
        output: Path,
        options: batch.Options,
    ) -> None:
        """Run a batch. A model that has no file yet is saved in the output folder."""
        run = self.run = Run(options.axes)

        def work(progress: Progress) -> str:
            def report(outcome: batch.Outcome) -> None:
                run.outcomes.append(outcome)
                progress(0, "")

            run.model = model if isinstance(model, Path) else _saved(model, output)
            if (loaded := pixelsieve.load_model(run.model)).model_.probe:
                require_networks(progress)
            files = batch.Batch(loaded, inputs, output, options)
            run.paths = {item.name: item.path for item in files.items}
            outcomes = files.run(progress=progress, report=report)
            unlisted = [x for x in outcomes if x.status == "failed" and x not in run.outcomes]
            return "\n".join([batch.summary(outcomes), *(x.message for x in unlisted)])

        def finish(message: str) -> None:
            self.message = message
            self.choose_folder(output)

        self.message = ""
        self._running.restart(work, finish)

    def cancel(self) -> None:
        """Stop the run. What is finished stays."""
        self._running.cancel()
        self.message = "Cancelled. Run again to resume."

    def show(self, name: str, images: Images, results: Results) -> None:
        """Add an image of the run to the project, and show it with its labels if it has any."""
        path, run = self.run.paths[name], self.run
        labels = next((o.files[0] for o in run.outcomes if o.name == name and o.files), None)
        images.show_file(
            path, run.axes, lambda: results.open_segmentation(labels) if labels else None
        )

    def show_reviewed(
        self, entry: "ReviewEntry", axes: str | None, images: Images, results: Results
    ) -> None:
        """The same for an image of the review, with its mark."""
        if entry.path is None:
            raise InputError(f"It is not known where {entry.name} is. Run the batch on it again.")
        labels, review = entry.labels, entry.reason if entry.needs_review else ""
        images.show_file(
            entry.path, axes, lambda: results.open_segmentation(labels, review) if labels else None
        )

    def poll(self) -> None:
        """Take over the results of finished jobs."""
        for queue in self._queues:
            queue.deliver()

    @property
    def _queues(self) -> list[JobQueue]:
        return [self._loading, self.networks.queue, self._running, self._reviewing]

    def _accept_model(self, model: "Segmenter") -> None:
        names, axes = ", ".join(model.class_names_.values()), model.model_.calibration.axes
        self.model, self.model_note = model, f"Classes: {names}. Trained on the axes {axes}."
        if self.needs_networks:
            self.networks.seek()

    def _refuse_model(self, error: BaseException) -> None:
        self.model_note = in_words(error)

    def _fail(self, error: BaseException) -> None:
        self.message = in_words(error)


def _saved(model: "Segmenter", folder: Path) -> Path:
    """The file is named after its content, so it never replaces another model."""
    path = folder / f"model-{hashlib.sha256(model.to_bytes()).hexdigest()[:8]}.sieve"
    model.save(path)
    return path
