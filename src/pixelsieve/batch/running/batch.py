"""`Batch`: apply a model to many files."""

import shutil
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from pixelsieve.batch.inputs.files import ImageFiles, files_finder
from pixelsieve.batch.inputs.naming import Item, absolute_paths, find_items, find_unread
from pixelsieve.batch.inputs.project_work import ImageWork, ProjectWork
from pixelsieve.batch.options import Options
from pixelsieve.batch.outcome import FAILURES, Outcome, Outcomes, Status, error_message, failed
from pixelsieve.batch.results.entries import LabelsEntry, ObjectsEntry
from pixelsieve.batch.results.fingerprints import Fingerprint, model_fingerprint
from pixelsieve.batch.results.folder import (
    MEASUREMENTS,
    OBJECTS,
    PROFILES,
    REVIEW,
    SIZES,
    STRUCTURE,
    ResultFolder,
)
from pixelsieve.batch.results.identity import source_of, with_lasting_names
from pixelsieve.batch.results.labels import same_measurements
from pixelsieve.batch.results.record import SET_ASIDE, result_detector
from pixelsieve.batch.results.review import write_review
from pixelsieve.batch.results.tables import Contents, contents_of, write_tables
from pixelsieve.batch.running.executors import Executor, executor_of
from pixelsieve.batch.running.exports import Exporter
from pixelsieve.batch.running.objects import chosen_class, named_class
from pixelsieve.batch.running.planning import Planner
from pixelsieve.batch.running.summarising import FILES as SUMMARY_FILES
from pixelsieve.batch.running.summarising import Summariser, Summary
from pixelsieve.batch.running.tasks import Attempt, Refused, Staged, Task, TaskRunner
from pixelsieve.errors import InputError, listing
from pixelsieve.io.paths import PathLike, ending, is_zarr
from pixelsieve.io.writing import LOST_ORIENTATION, ORIENTED_ENDINGS
from pixelsieve.model.adjustments import WHOLE_FRAME, Adjustments
from pixelsieve.model.familiarity import poor_estimate_note
from pixelsieve.model.objects import with_relatives
from pixelsieve.progress import Progress, silent
from pixelsieve.project.file import load_project
from pixelsieve.project.records import Project
from pixelsieve.report.review import ReviewEntry
from pixelsieve.segmenter import Segmenter
from pixelsieve.storage.digests import short_name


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
        What `of_project` passes on.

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
        options = (options or Options()).with_defaults(model.view_)
        options = _with_counting_of(model, options)
        self.model = model
        self._options = project.options(options) if project else options
        self._project = project
        self._sources: dict[str, tuple[ImageFiles, ImageWork]] = {}
        chosen = [chosen_class(model, choice) for choice in self._options.object_classes]
        self._object_classes = with_relatives(chosen, model.object_settings_)
        self._options = replace(self._options, objects=self._object_classes or None)
        if options.sizes and not self._object_classes:
            raise InputError("Sizes need a class of objects. Choose one (--objects).")
        self._folder = ResultFolder(Path(output))
        given = absolute_paths(inputs)
        is_result = result_detector()
        if project and not given:
            self._found = project.items()
        else:
            self._found = find_items(given, self._options, is_result)
            self._found = list(map(project.named, self._found)) if project else self._found
        self.unread = find_unread(given, self._options, is_result)
        self._model_fingerprint = model_fingerprint(model)
        self._inputs = {item.path.resolve() for item in self._found}
        for path in self._inputs & {self._folder.path, *self._folder.path.parents}:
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
        """Make the batch that gives each image of a project as the Segment widget shows it.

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
        outcomes = {}
        refused: list[ReviewEntry] = []
        try:
            with folder.claimed():
                is_summarised = self._options.summary or all(map(folder.current, SUMMARY_FILES))
                self._check_tables()
                # Another run may have added images since this batch was made.
                self.items = with_lasting_names(self._found, folder)
                with closing(self._outcomes(executor_of(client), progress, refused)) as arriving:
                    for outcome in arriving:
                        outcomes[outcome.name] = outcome
                        report(outcome)
                done = {name for name, outcome in outcomes.items() if outcome.status != "failed"}
                folder.survey()  # labels may have been corrected while the run went on
                contents = contents_of(folder, done)
                write_tables(folder, contents.measured)
                write_review(folder, self.model, contents.measured, refused, outcomes.keys())
                means = self._summary(contents, done, progress) if is_summarised else None
        except OSError as error:
            raise InputError(error_message(error)) from error
        ordered = {item.name: outcomes[item.name] for item in self.items}
        for name, cause in contents.errors.items():
            if name not in ordered or ordered[name].status != "failed":
                ordered[name] = failed(name, cause)
        geometries = {one.source.name: one.labels.geometry for one in contents.measured}
        surrounded = {
            x for x, own in geometries.items() if own.surround and own.specimen_void is None
        }
        notes = _notes(contents, folder.set_aside)
        if note := poor_estimate_note(self.model.estimate_):
            notes.append(note)
        return Outcomes(
            ordered.values(), self.unread, len(surrounded & ordered.keys()), notes, means
        )

    @property
    def _adjustments(self) -> Adjustments:
        """The model's, with what the options leave out of the measurements."""
        options: Any = self._options
        return replace(
            self.model.adjustments_,
            keep_surround=options.keep_surround,
            specimen_void=options.specimen,
            left_out=options.leave_out,
        )

    def _check_tables(self) -> None:
        if self._options.overwrite:
            return
        with_objects = self._object_classes or self._folder.has_had_objects()
        names = [MEASUREMENTS, PROFILES, REVIEW, *([OBJECTS] if with_objects else [])]
        asked = {STRUCTURE: self._options.structure, SIZES: self._options.sizes}
        names += [name for name in asked if asked[name] or self._folder.has_rows_for(name)]
        for name in (*names, *(SUMMARY_FILES if self._options.summary else ())):
            self._folder.check_replaceable(name)

    def _summary(self, contents: Contents, done: set[str], progress: Progress) -> Summary | None:
        """Summarise this batch's images. The folder may also hold those of other batches."""
        own = {
            one.source.name: one
            for one in contents.measured
            if one.source.name in done and one.labels.model == self._model_fingerprint
        }
        summariser = Summariser(
            self._folder, self.model, self._adjustments, list(own.values()), self._sources
        )
        return summariser.run(self._options.spot_check, progress) if own else None

    def _outcomes(
        self, executor: Executor, progress: Progress, refused: list[ReviewEntry]
    ) -> Generator[Outcome, None, None]:
        """Each image's outcome as it arrives. The strangers are added to `refused`."""
        project = self._project
        extras = self.model.model_.encoding.extras
        files_of = files_finder(self._options, extras)
        found: list[tuple[ImageFiles, ImageWork]] = []
        for item in self.items:
            try:
                files = project.completed(files_of(item), extras) if project else files_of(item)
                found.append((files, project.on(item) if project else ImageWork()))
            except FAILURES as error:
                yield failed(item.name, error)
        self._sources = {files.item.name: (files, work) for files, work in found}
        planner = Planner(
            self._folder,
            self._options,
            self._model_fingerprint,
            project.key if project else "",
            self._object_classes,
            self._inputs | {path.resolve() for files, _ in found for path in files.paths[1:]},
        )
        self._adopt_earlier_results(found, executor, progress)
        tasks = []
        for files, work in found:
            try:
                task = planner.task(files, work)
            except FAILURES as error:
                yield failed(files.item.name, error)
                continue
            if task.names or task.objects:
                tasks.append(task)
            else:
                yield self._finished(task, None, planner, progress)
        with closing(self._attempts(tasks, executor, progress)) as attempts:
            for task, made in attempts:
                if isinstance(made, Refused):
                    refused.append(made.entry)
                    yield made.outcome
                elif isinstance(made, Outcome):
                    yield made
                else:
                    yield self._finished(task, made, planner, progress)

    def _attempts(
        self, tasks: list[Task], executor: Executor, progress: Progress
    ) -> Generator[tuple[Task, Attempt], None, None]:
        """Run the small tasks side by side, and then the large ones in turn."""
        folder = self._folder
        runner = TaskRunner(
            self.model,
            self._model_fingerprint,
            self._project.key if self._project else "",
            self._adjustments,
            folder.path,
            folder.staging,
            executor.most_pixels,
            self._options.probability_bits,
        )
        large = []
        with closing(executor.images(TaskRunner.small, runner, tasks, _fatal)) as attempts:
            for task, made in attempts:
                if made is None:
                    large.append(task)
                else:
                    yield task, made
        for task in large:
            item = task.files.item
            try:
                made = runner.large(task, self._partial(item), executor, _named(progress, item))
            except FAILURES as error:
                made = failed(item.name, error)
            yield task, made

    def _finished(
        self, task: Task, staged: Staged | None, planner: Planner, progress: Progress
    ) -> Outcome:
        """Move an image's new results into the folder, if it has any, and write its exports."""
        folder = self._folder
        item = task.files.item
        names = planner.file_names(item.stem, task.format)
        try:
            if staged:
                self._publish(task, staged, planner)
            labels = folder.record.entries[names["labels"]]
            assert isinstance(labels, LabelsEntry)
            if not staged:
                self._note(task, task.known)
                for entry in planner.outdated(item.stem, labels.task):
                    folder.remove(entry)
            shown = next(x for x in folder.labels_of(item.stem) if x.task == labels.task)
            colours = self.model.class_colours_
            exports = Exporter(planner, task, shown, colours, _named(progress, item)).run()
        except FAILURES as error:
            return failed(item.name, error)
        status: Status = "segmented" if staged else "already done"
        paths = (*(folder.path / name for name in names.values()), *exports)
        reason = str(labels.check["reason"]) if labels.check.get("needs_review") else ""
        return Outcome(item.name, status, paths, reason)

    def _publish(self, task: Task, staged: Staged, planner: Planner) -> None:
        item = task.files.item
        self._note(task, staged.inputs)
        new = {entry.file for entry in staged.entries.values()}
        for entry in planner.outdated(item.stem, next(iter(staged.entries.values())).task):
            if entry.file not in new:
                self._folder.remove(entry)
        for path, entry in reversed(staged.entries.items()):  # the labels last
            self._folder.publish(path, entry)
        shutil.rmtree(self._partial(item), ignore_errors=True)

    def _note(self, task: Task, inputs: Sequence[Fingerprint | None]) -> None:
        """Record where an image is, and the fingerprints of its files."""
        folder = self._folder
        taken = zip(map(str, task.files.paths), inputs, strict=True)
        folder.fingerprints.known.update((path, one) for path, one in taken if one)
        content = folder.fingerprints.known[str(task.files.item.path)].content
        folder.note(source_of(task.files.item, folder, content))

    def _adopt_earlier_results(
        self, found: list[tuple[ImageFiles, ImageWork]], executor: Executor, progress: Progress
    ) -> None:
        """Keep the results of an earlier release as this model's, if it gives the same rows."""
        tasks = [
            Task(files, work, {"labels": old[0].file}, [None] * len(files.paths), force=True)
            for files, work in found
            if (old := self._earlier_labels(files.item))
        ]
        with closing(self._attempts(tasks, executor, progress)) as attempts:
            for task, made in attempts:
                progress(0, f"{task.files.item.name}: Checking the earlier result")
                if isinstance(made, Staged):
                    self._adopt(task, made)

    def _earlier_labels(self, item: Item) -> list[LabelsEntry]:
        entries = self._folder.entries_of(item.stem)
        return [entry for entry in entries if isinstance(entry, LabelsEntry) and entry.earlier_rows]

    def _adopt(self, task: Task, made: Staged) -> None:
        item = task.files.item
        (fresh,) = made.entries.values()
        assert isinstance(fresh, LabelsEntry)
        earlier = self._earlier_labels(item)
        tasks = {old.task for old in earlier if same_measurements(old.earlier_rows, fresh.rows)}
        for old in self._folder.record.entries_of(item.stem):
            if old.task not in tasks:
                continue
            entry = replace(old, task=fresh.task, project=fresh.project)
            if isinstance(entry, LabelsEntry):
                entry = replace(entry, check=entry.check or fresh.check, earlier_rows=[])
            if not isinstance(entry, ObjectsEntry):  # their settings may have been others
                entry = replace(entry, model=fresh.model)
            self._folder.record.append(entry)
        if tasks:
            self._note(task, made.inputs)
            shutil.rmtree(self._partial(item), ignore_errors=True)

    def _partial(self, item: Item) -> Path:
        return self._folder.partial / short_name(item.stem)


def _with_counting_of(model: Segmenter, options: Options) -> Options:
    """Fill in what the model leaves out of the measurements, and turn names into ids."""
    void = model.specimen_void_ if options.specimen is None else options.specimen
    left_out = {named_class(model, choice) for choice in options.leave_out or model.left_out_}
    structure = {named_class(model, choice) for choice in options.structure}
    if structure & left_out:
        raise InputError("A class that is left out of the shares has no structure. Choose another.")
    return replace(
        options,
        structure=tuple(sorted(structure)),
        keep_surround=options.keep_surround or model.keep_surround_,
        specimen=None if void is None else named_class(model, void),
        leave_out=tuple(sorted(left_out)),
    )


def _notes(contents: Contents, set_aside: list[str]) -> list[str]:
    """Say what a reader of the tables has to know."""
    measured = contents.measured
    reasons = {one.source.name: str(one.labels.check.get("reason")) for one in measured}
    without_size = [one.source.name for one in measured if not one.labels.geometry.units]
    misplaced = [
        one.source.name
        for one in measured
        if one.labels.geometry.has_orientation
        and ending(Path(one.labels.file)) not in ORIENTED_ENDINGS
    ]
    named = {
        f"{WHOLE_FRAME} Give a mask (--mask) for": [
            x for x in reasons if WHOLE_FRAME in reasons[x]
        ],
        "The tables keep the rows of images that are gone": contents.gone,
        "The tables leave out images that have changed since they were segmented": contents.changed,
        f"Files that were corrected by hand were moved to '{SET_ASIDE}'": set_aside,
        "Unlike the others, these images have no pixel size (--default-spacing)": (
            without_size if len(without_size) < len(measured) else []
        ),
        f"{LOST_ORIENTATION} Use the format nifti or nrrd for": misplaced,
    }
    return [f"{text}: {listing(names)}." for text, names in named.items() if names]


def _named(progress: Progress, item: Item) -> Progress:
    return lambda done, step: progress(done, f"{item.name}: {step}")


def _fatal(task: Task, error: InputError) -> tuple[Task, Attempt | None]:
    return task, failed(task.files.item.name, error)
