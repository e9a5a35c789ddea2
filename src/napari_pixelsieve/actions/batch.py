"""Running a batch and reading its review, for the Batch widget and for Export the project."""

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
    """The record of one batch segmentation, which the worker thread fills in as it goes.

    Attributes
    ----------
    state
        What the project was like at the start, to tell later whether it has changed.
    model
        The file of the model, or of the project's copy.
    paths
        The file of each image, by the image's name.
    outcomes
        The status and the written files of each image that is finished.
    """

    state: object = None
    model: Path | None = None
    paths: dict[str, Path] = field(default_factory=dict)
    outcomes: list[batch.Outcome] = field(default_factory=list)


class Runner:
    """Runs a batch segmentation in the background, and loads its model and its list of results.

    Attributes
    ----------
    folder, review
        The results folder, and the list of its images for the user to inspect.
    summary
        The last run's mean class fractions and spot check of accuracy, if it made any.
    model_note, message
        The texts that describe the chosen model, and how the last run ended.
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
        """Whether a batch runs, or its list of images to inspect (`review`) is being read."""
        return self.is_running or self._reviewing.job is not None

    @property
    def is_running(self) -> bool:
        """Whether a batch is running."""
        return self._running.job is not None

    @property
    def is_busy(self) -> bool:
        """Whether any background job is running, or has a result that `poll` must deliver."""
        return any(queue.job for queue in self.queues)

    @property
    def needs_networks(self) -> bool:
        """Whether the chosen model uses the pretrained networks."""
        return bool(self.model and self.model.model_.probe)

    @property
    def progress(self) -> tuple[float, str]:
        """The batch's progress within a large image: (0 to 1, image name and step), or (0, "")."""
        job = self._running.job
        return (job.fraction, job.step) if job else (0.0, "")

    def choose_model(self, path: Path | None) -> None:
        """Start loading a model file, so that `model_note` can describe the model."""
        self.model = None
        self.model_note = ""
        self._loading.cancel()
        if path:
            self._loading.start(lambda _: pixelsieve.load_model(path), self._accept_model)

    def choose_folder(self, folder: Path | None) -> None:
        """Set the results folder, and start reading the list of images already segmented there."""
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
        """Start segmenting `inputs`, or else the project's images, into the folder `output`.

        `source` is a model file or a project. `state` is kept to tell if the project has changed.
        """

        def finish(ending: "tuple[str, Summary | None]") -> None:
            self.choose_folder(output)
            self.message, self.summary = ending

        self.run = Run(state)
        self.message = ""
        self.folder = output
        self._running.restart(partial(_run, self.run, source, inputs, output, options), finish)

    def cancel(self) -> None:
        """Stop the batch. The results of finished images stay."""
        self._running.cancel()
        self.message = "Cancelled. Run again to continue with the remaining images."

    def reset(self) -> None:
        """Stop the batch, and forget its run and its results folder."""
        self._running.cancel()
        self.message = ""
        self.run = Run()
        self.choose_folder(None)

    def entry_of(self, name: str) -> ReviewEntry:
        """Return a batch image's name, its file, and its segmentation's file if that exists."""
        outcome = next((x for x in self.run.outcomes if x.name == name and x.files), None)
        return ReviewEntry(name, self.run.paths[name], outcome.files[0] if outcome else None)

    def set_checked(self, entry: ReviewEntry, is_checked: bool) -> None:
        """Record in the results folder whether the user has inspected an image's segmentation."""
        if self.folder and self.review:
            batch.set_checked(self.folder, entry, is_checked)
            ticked = replace(entry, checked=is_checked)
            entries = [ticked if other is entry else other for other in self.review.entries]
            self.review = replace(self.review, entries=entries)

    def poll(self) -> None:
        """Deliver the results of finished jobs."""
        for queue in self.queues:
            queue.deliver()

    def _accept_model(self, model: "Segmenter") -> None:
        names = ", ".join(model.class_names_.values())
        axes = model.model_.calibration.axes
        self.model = model
        self.model_note = f"Classes: {names}. Trained on images with the axes {axes}."
        if model.needs_mask_:
            self.model_note += (
                " The model was trained inside a mask, so choose a mask under Reading the images."
            )
        if self.needs_networks:
            self.networks.seek()

    def _refuse_model(self, error: BaseException) -> None:
        self.model_note = in_words(error)

    def _fail(self, error: BaseException) -> None:
        self.message = in_words(error)


def _run(
    run: Run,
    source: Path | ProjectCopy,
    inputs: Sequence[Path],
    output: Path,
    options: batch.Options,
    progress: Progress,
) -> "tuple[str, Summary | None]":
    """Segment a batch here, recording it in `run`. Return a closing message and class means."""

    def report(outcome: batch.Outcome) -> None:
        run.outcomes.append(outcome)
        progress(0, "")

    if isinstance(source, Path):
        run.model = source
        model = pixelsieve.load_model(source)
        if model.model_.probe:
            require_networks(progress)
        planned = batch.Batch(model, inputs, output, options)
    else:  # a project's model has its networks already
        run.model = source.write(output, with_images=not inputs)
        planned = batch.Batch.of_project(run.model, output, options, inputs)
    run.paths = {item.name: item.path for item in planned.items}
    outcomes = planned.run(progress=progress, report=report)
    unreported = [x.message for x in outcomes if x.status == "failed" and x not in run.outcomes]
    return "\n".join([batch.summary(outcomes), *unreported]), outcomes.means
