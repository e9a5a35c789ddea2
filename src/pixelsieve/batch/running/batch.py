"""`Batch`: find the images, have them segmented, and write the tables and the review."""

from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from pixelsieve.batch.inputs.files import files_finder
from pixelsieve.batch.inputs.naming import absolute_paths, find_items, find_unread
from pixelsieve.batch.inputs.project_work import ImageJob, ImageWork, ProjectWork
from pixelsieve.batch.options import Options
from pixelsieve.batch.outcome import FAILURES, Outcome, Outcomes, error_message, failed
from pixelsieve.batch.results.fingerprints import model_fingerprint
from pixelsieve.batch.results.folder import (
    MEASUREMENTS,
    OBJECTS,
    PROFILES,
    REVIEW,
    SIZES,
    STRUCTURE,
    ResultFolder,
)
from pixelsieve.batch.results.identity import with_lasting_names
from pixelsieve.batch.results.record import SET_ASIDE, result_detector
from pixelsieve.batch.results.review import write_review
from pixelsieve.batch.results.tables import Contents, contents_of, write_tables
from pixelsieve.batch.running.class_choices import object_classes, with_measuring_of
from pixelsieve.batch.running.coordinator import Coordinator
from pixelsieve.batch.running.executors import Executor, executor_of
from pixelsieve.batch.running.planning import Planner
from pixelsieve.batch.running.summarising import FILES as SUMMARY_FILES
from pixelsieve.batch.running.summarising import Summariser, Summary
from pixelsieve.batch.running.tasks import Refused
from pixelsieve.errors import InputError, listing
from pixelsieve.io.paths import PathLike, ending, is_zarr
from pixelsieve.io.writing import LOST_ORIENTATION, ORIENTED_ENDINGS
from pixelsieve.model.adjustments import WHOLE_FRAME, Adjustments
from pixelsieve.model.familiarity import poor_estimate_note
from pixelsieve.progress import Progress, silent
from pixelsieve.project.file import load_project
from pixelsieve.project.records import Project
from pixelsieve.report.review import ReviewEntry
from pixelsieve.segmenter import Segmenter


class Batch:
    """Segments files and folders into an output folder, with one table and one review page.

    Small images run side by side, and those too large for memory are streamed. Running the same
    batch again does only what is missing, down to the regions of a streamed image.

    Parameters
    ----------
    model
        A fitted `Segmenter`.
    inputs
        Image files, or folders of them.
    output
        The folder for the results. It is created if need be.
    options
        How the images are read, and what is written.
    project
        A project's masks and corrections. Use `of_project`, which passes it.

    Attributes
    ----------
    model : Segmenter
        The model that is applied.
    items : list of Item
        The images that were found, each with its `path` and a `name` that no other has. An
        image that the output folder knows has the name that it was given first.
    unread : list of Path
        The files in the input folders that are not read as images.
    """

    def __init__(
        self,
        model: Segmenter,
        inputs: PathLike | Iterable[PathLike],
        output: PathLike,
        options: Options | None = None,
        *,
        project: ProjectWork | None = None,
    ) -> None:
        self.model = model
        self._project = project
        options = with_measuring_of(model, (options or Options()).with_defaults(model.view_))
        if project:
            options = project.options(options)
        self._object_classes = object_classes(model, options)
        if options.sizes and not self._object_classes:
            raise InputError("Sizes need a class of objects. Choose one (--objects).")
        self._options = replace(options, objects=self._object_classes or None)
        self._folder = ResultFolder(Path(output))
        given = absolute_paths(inputs)
        is_result = result_detector()
        if project and not given:
            self._found = project.items()
        else:
            self._found = find_items(given, self._options, is_result)
            if project:
                self._found = list(map(project.named, self._found))
        self.unread = find_unread(given, self._options, is_result)
        self._model_fingerprint = model_fingerprint(model)
        self._image_paths = {item.path.resolve() for item in self._found}
        for path in self._image_paths & {self._folder.path, *self._folder.path.parents}:
            if path == self._folder.path or is_zarr(path):
                raise InputError(
                    f"The output folder {output} is part of the image {path}. Choose another."
                )
        self.items = with_lasting_names(self._found, self._folder)

    @classmethod
    def of_project(
        cls,
        project: Project | PathLike,
        output: PathLike,
        options: Options | None = None,
        inputs: PathLike | Iterable[PathLike] = (),
        progress: Progress = silent,
    ) -> Self:
        """Make a batch that writes each image of a project as the Segment widget shows it.

        Its masks, corrections, edits of objects and pixel sizes apply. The project's own earlier
        results in the folder are replaced, unless they come from another method or were corrected.

        Parameters
        ----------
        project
            A ``.sieveproj`` file.
        output, options
            As for `Batch`.
        inputs
            Image files or folders, in place of the project's images. Those that are not in the
            project get only its pixel size and the mask that serves all images.
        progress
            Told of the training, if the project was saved without its model.

        Returns
        -------
        Batch
        """
        work = ProjectWork(project if isinstance(project, Project) else load_project(project))
        return cls(work.model(progress), inputs, output, options, project=work)

    def run(
        self,
        client: Any = None,
        progress: Progress = silent,
        report: Callable[[Outcome], object] = lambda outcome: None,
    ) -> Outcomes:
        """Segment the images. An image that fails does not stop the others.

        Parameters
        ----------
        client
            A ``distributed.Client``. The default is the active one, or else local threads.
        progress
            Told how far the work on a large image is, under that image's name.
        report
            Called with each outcome as soon as it is known. Like `progress`, it cancels by raising.

        Returns
        -------
        list of Outcome
            In the order of `items`. A failure follows for each other image in the folder whose
            labels or objects were changed so that they cannot be measured.
        """
        folder = self._folder
        try:
            with folder.claimed():
                is_summarised = self._options.summary or all(map(folder.current, SUMMARY_FILES))
                self._check_tables()
                # Another run may have added images since this batch was made.
                self.items = with_lasting_names(self._found, folder)
                executor = executor_of(client)
                jobs, failures = self._jobs()
                outcomes = {failure.name: failure for failure in failures}
                for failure in failures:
                    report(failure)
                refused: list[ReviewEntry] = []
                with closing(self._coordinator(jobs, executor, progress).run(jobs)) as arriving:
                    for outcome in arriving:
                        if isinstance(outcome, Refused):
                            refused.append(outcome.entry)
                            outcome = outcome.outcome
                        outcomes[outcome.name] = outcome
                        report(outcome)
                done = {name for name, outcome in outcomes.items() if outcome.status != "failed"}
                folder.survey()  # labels may have been corrected while the run went on
                contents = contents_of(folder, done)
                write_tables(folder, contents.results)
                write_review(folder, self.model, contents.results, refused, outcomes.keys())
                means = self._summary(contents, jobs, done, progress) if is_summarised else None
        except OSError as error:
            raise InputError(error_message(error)) from error
        return self._in_order(outcomes, contents, means)

    def _in_order(
        self, outcomes: dict[str, Outcome], contents: Contents, means: Summary | None
    ) -> Outcomes:
        """Return each image's status in input order, with the batch's warnings and means."""
        ordered = {item.name: outcomes[item.name] for item in self.items}
        for name, cause in contents.errors.items():
            if name not in ordered or ordered[name].status != "failed":
                ordered[name] = failed(name, cause)
        geometries = {result.image.name: result.labels.geometry for result in contents.results}
        surrounded = [
            name
            for name, geometry in geometries.items()
            if name in ordered and geometry.surround and geometry.specimen_void is None
        ]
        notes = _notes(contents, self._folder.set_aside)
        if note := poor_estimate_note(self.model.estimate_):
            notes.append(note)
        return Outcomes(ordered.values(), self.unread, len(surrounded), notes, means)

    @property
    def _adjustments(self) -> Adjustments:
        """The model's measurement settings, with the areas and classes the options exclude."""
        options: Any = self._options
        return replace(
            self.model.adjustments_,
            keep_surround=options.keep_surround,
            specimen_void=options.specimen,
            left_out=options.leave_out,
        )

    def _check_tables(self) -> None:
        """Raise `InputError` before any work, if a table would replace a file of the user's."""
        options = self._options
        if options.overwrite:
            return
        names = [MEASUREMENTS, PROFILES, REVIEW]
        if self._object_classes or self._folder.has_had_objects():
            names.append(OBJECTS)
        if options.structure or self._folder.has_rows_for(STRUCTURE):
            names.append(STRUCTURE)
        if options.sizes or self._folder.has_rows_for(SIZES):
            names.append(SIZES)
        if options.summary:
            names += SUMMARY_FILES
        for name in names:
            self._folder.check_replaceable(name)

    def _summary(
        self, contents: Contents, jobs: list[ImageJob], done: set[str], progress: Progress
    ) -> Summary | None:
        """Write and return the mean class fractions of the images in `done`, or else None."""
        results = {
            result.image.name: result
            for result in contents.results
            if result.image.name in done and result.labels.model == self._model_fingerprint
        }
        if not results:
            return None
        by_name = {job.files.item.name: job for job in jobs}
        summariser = Summariser(
            self._folder, self.model, self._adjustments, list(results.values()), by_name
        )
        return summariser.run(self._options.spot_check, progress)

    def _jobs(self) -> tuple[list[ImageJob], list[Outcome]]:
        """Find each image's mask, extra images and corrections. Return these and any failures."""
        project = self._project
        extras = self.model.model_.encoding.extras
        files_of = files_finder(self._options, extras)
        jobs = []
        failures = []
        for item in self.items:
            try:
                files = files_of(item)
                if project:
                    jobs.append(ImageJob(project.completed(files, extras), project.on(item)))
                else:
                    jobs.append(ImageJob(files, ImageWork()))
            except FAILURES as error:
                failures.append(failed(item.name, error))
        return jobs, failures

    def _coordinator(
        self, jobs: list[ImageJob], executor: Executor, progress: Progress
    ) -> Coordinator:
        masks_and_extras = {path.resolve() for job in jobs for path in job.files.paths[1:]}
        planner = Planner(
            self._folder,
            self._options,
            self._model_fingerprint,
            self._project.key if self._project else "",
            self._object_classes,
            self._image_paths | masks_and_extras,
        )
        return Coordinator(planner, self.model, self._adjustments, executor, progress)


def _notes(contents: Contents, set_aside: list[str]) -> list[str]:
    """Return the warnings that a reader of the tables needs, each with the images it concerns."""
    results = contents.results
    reasons = {result.image.name: str(result.labels.check.get("reason")) for result in results}
    without_mask = [name for name, reason in reasons.items() if WHOLE_FRAME in reason]
    without_size = [result.image.name for result in results if not result.labels.geometry.units]
    if len(without_size) == len(results):  # then all images are in pixels, and compare well
        without_size = []
    misplaced = [
        result.image.name
        for result in results
        if result.labels.geometry.has_orientation
        and ending(Path(result.labels.file)) not in ORIENTED_ENDINGS
    ]
    names_by_text = {
        f"{WHOLE_FRAME} Give a mask (--mask) for": without_mask,
        "The tables keep the rows of images that are gone": contents.gone,
        "The tables leave out images that have changed since they were segmented": contents.changed,
        f"Files that were corrected by hand were moved to '{SET_ASIDE}'": set_aside,
        "Unlike the others, these images have no pixel size (--default-spacing)": without_size,
        f"{LOST_ORIENTATION} Use the format nifti or nrrd for": misplaced,
    }
    return [f"{text}: {listing(names)}." for text, names in names_by_text.items() if names]
