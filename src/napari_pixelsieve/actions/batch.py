"""The state behind the Batch widget and the export of a project: a run, and its review."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import pixelsieve
from napari_pixelsieve.actions.networks import Networks, require_networks
from napari_pixelsieve.jobs import JobQueue, in_words
from napari_pixelsieve.storage.project_copy import ProjectCopy
from pixelsieve import batch
from pixelsieve.progress import Progress
from pixelsieve.report import Review, ReviewEntry

if TYPE_CHECKING:
    from pixelsieve.batch import Summary
    from pixelsieve.segmenter import Segmenter


@dataclass
class Run:
    """The images of one run and their outcomes so far, which its thread appends to.

    `model` is the file of the model or the project. `state` is that of the project then.
    """

    state: object = None
    model: Path | None = None
    paths: dict[str, Path] = field(default_factory=dict)
    outcomes: list[batch.Outcome] = field(default_factory=list)


class Runner:
    """Loads models and runs batches off the main thread. `poll` takes over what has finished.

    Attributes
    ----------
    folder, review
        The results folder, and what the last run has left in it.
    summary
        The last run's means and spot check, if it made any.
    """

    def __init__(self) -> None:
        self.model: Segmenter | None = None
        self.folder: Path | None = None
        self.review: Review | None = None
        self.summary: Summary | None = None
        self.model_note = ""
        self.message = ""
        self.run = Run()
        self.networks = Networks()
        self._loading = JobQueue(self._refuse_model)
        self._running = JobQueue(self._fail)
        self._reviewing = JobQueue(self._fail)
        self.queues = [self._loading, self.networks.queue, self._running, self._reviewing]

    @property
    def awaits_review(self) -> bool:
        """Whether it runs, or reads a review."""
        return self.is_running or self._reviewing.job is not None

    @property
    def is_running(self) -> bool:
        """Whether a batch is under way."""
        return self._running.job is not None

    @property
    def is_busy(self) -> bool:
        """Whether `poll` has anything to wait for."""
        return any(queue.job for queue in self.queues)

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
        self.folder = folder
        self.review = self.summary = None
        self._reviewing.cancel()
        if folder:
            self._reviewing.start(
                lambda _: batch.read_review(folder), partial(setattr, self, "review")
            )

    def start(
        self,
        source: Path | ProjectCopy,
        inputs: Sequence[Path],
        output: Path,
        options: batch.Options,
        state: object = None,
    ) -> None:
        """Run a model's file or a project. Without `inputs`, a project's own images are run."""
        run = self.run = Run(state)

        def work(progress: Progress) -> "tuple[str, Summary | None]":
            def report(outcome: batch.Outcome) -> None:
                run.outcomes.append(outcome)
                progress(0, "")

            if isinstance(source, Path):
                run.model = source
                if (model := pixelsieve.load_model(source)).model_.probe:
                    require_networks(progress)
                files = batch.Batch(model, inputs, output, options)
            else:  # a project's model has its networks already
                run.model = source.write(output, with_images=not inputs)
                files = batch.Batch.of_project(run.model, output, options, inputs)
            run.paths = {item.name: item.path for item in files.items}
            outcomes = files.run(progress=progress, report=report)
            unlisted = [x for x in outcomes if x.status == "failed" and x not in run.outcomes]
            return "\n".join(
                [batch.summary(outcomes), *(x.message for x in unlisted)]
            ), outcomes.means

        def finish(result: "tuple[str, Summary | None]") -> None:
            self.choose_folder(output)
            self.message, self.summary = result

        self.message = ""
        self.folder = output
        self._running.restart(work, finish)

    def cancel(self) -> None:
        """Stop the run. What is finished stays."""
        self._running.cancel()
        self.message = "Cancelled. Run again to resume."

    def reset(self) -> None:
        """Forget the run and its folder."""
        self._running.cancel()
        self.message = ""
        self.run = Run()
        self.choose_folder(None)

    def entry_of(self, name: str) -> ReviewEntry:
        """Return an image of the run, with its labels if it has any yet."""
        outcome = next((x for x in self.run.outcomes if x.name == name and x.files), None)
        return ReviewEntry(name, self.run.paths[name], outcome.files[0] if outcome else None)

    def set_checked(self, entry: ReviewEntry, is_checked: bool) -> None:
        """Tick an image of the review as checked, or take the tick back."""
        if self.folder and self.review:
            batch.set_checked(self.folder, entry, is_checked)
            ticked = replace(entry, checked=is_checked)
            entries = [ticked if other is entry else other for other in self.review.entries]
            self.review = replace(self.review, entries=entries)

    def poll(self) -> None:
        """Take over the results of finished jobs."""
        for queue in self.queues:
            queue.deliver()

    def _accept_model(self, model: "Segmenter") -> None:
        names, axes = ", ".join(model.class_names_.values()), model.model_.calibration.axes
        self.model, self.model_note = model, f"Classes: {names}. Trained on the axes {axes}."
        if model.needs_mask_:
            self.model_note += " It was trained inside a mask: give one under Reading the images."
        if self.needs_networks:
            self.networks.seek()

    def _refuse_model(self, error: BaseException) -> None:
        self.model_note = in_words(error)

    def _fail(self, error: BaseException) -> None:
        self.message = in_words(error)
