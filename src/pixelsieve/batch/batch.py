"""`Batch`: apply a model to many files."""

import shutil
from collections.abc import Callable, Generator, Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, cast

from pixelsieve.batch.executors import Executor, executor_of
from pixelsieve.batch.exports import Exporter
from pixelsieve.batch.fingerprints import model_fingerprint, snapshot, task_fingerprint
from pixelsieve.batch.folder import ResultFolder
from pixelsieve.batch.identity import source_of, with_lasting_names
from pixelsieve.batch.inputs import ImageFiles, files_finder
from pixelsieve.batch.labels import MEASUREMENTS, PROFILES, REVIEW, surround_of
from pixelsieve.batch.naming import Item, absolute_paths, find_items, find_unread
from pixelsieve.batch.object_rows import OBJECTS
from pixelsieve.batch.objects import chosen_class, rows_path
from pixelsieve.batch.options import Options
from pixelsieve.batch.outcome import FAILURES, Outcome, Outcomes, Status, error_message, failed
from pixelsieve.batch.record import Source, result_detector
from pixelsieve.batch.review import write_review
from pixelsieve.batch.tables import write_tables
from pixelsieve.batch.tasks import Attempt, ObjectTask, Refused, Staged, Task, TaskRunner
from pixelsieve.errors import InputError
from pixelsieve.image.boxes import Region, Span, grown
from pixelsieve.io.importing import labels_for
from pixelsieve.io.paths import PathLike, is_zarr
from pixelsieve.model.predictor import Output
from pixelsieve.progress import Progress, silent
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

    Attributes
    ----------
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
    ) -> None:
        self._model, self._options = model, (options or Options()).with_defaults(model.view_)
        choice = self._options.objects
        self._object_class = None if choice is None else chosen_class(model, choice)
        self._folder = ResultFolder(Path(output))
        given, is_result = absolute_paths(inputs), result_detector()
        self._found = find_items(given, self._options, is_result)
        self.unread = find_unread(given, self._options, is_result)
        self._model_fingerprint = model_fingerprint(model)
        self._inputs = {item.path.resolve() for item in self._found}
        for path in self._inputs & {self._folder.path, *self._folder.path.parents}:
            if path == self._folder.path or is_zarr(path):
                raise InputError(
                    f"The output folder {output} is part of the image {path}. Choose another."
                )
        self.items = with_lasting_names(self._found, self._folder, self._agreement)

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
        outcomes = {}
        refused: list[ReviewEntry] = []
        try:
            with self._folder.claimed():
                self._folder.check_tables(self._tables(), self._options.overwrite)
                # Another run may have added images since this batch was made.
                self.items = with_lasting_names(self._found, self._folder, self._agreement)
                with closing(self._outcomes(executor_of(client), progress, refused)) as arriving:
                    for outcome in arriving:
                        outcomes[outcome.name] = outcome
                        report(outcome)
                measured, errors = write_tables(self._folder)
                write_review(self._folder, self._model, measured, refused, outcomes.keys())
        except OSError as error:
            raise InputError(error_message(error)) from error
        ordered = {item.name: outcomes[item.name] for item in self.items}
        for name, cause in errors.items():
            if name not in ordered or ordered[name].status != "failed":
                ordered[name] = failed(name, cause)
        surrounded = {source.name for source, labels in measured if surround_of(labels)}
        return Outcomes(ordered.values(), self.unread, len(surrounded & ordered.keys()))

    def _tables(self) -> list[str]:
        with_objects = self._object_class is not None or self._folder.has_had_objects()
        return [MEASUREMENTS, PROFILES, REVIEW, *([OBJECTS] if with_objects else [])]

    def _outcomes(
        self, executor: Executor, progress: Progress, refused: list[ReviewEntry]
    ) -> Generator[Outcome, None, None]:
        """Each image's outcome as it arrives. The strangers are added to `refused`."""
        files_of, found = files_finder(self._options, self._model.model_.encoding.extras), []
        for item in self.items:
            try:
                found.append(files_of(item))
            except FAILURES as error:
                yield failed(item.name, error)
        inputs = self._inputs | {path.resolve() for one in found for path in one.paths[1:]}
        self._verify_earlier_results(found, executor, progress)
        tasks = []
        for files in found:
            try:
                task = self._task(files, inputs)
            except FAILURES as error:
                yield failed(files.item.name, error)
                continue
            if task.names or task.objects:
                tasks.append(task)
            else:
                yield self._done(files, "already done", inputs)
        with closing(self._attempts(tasks, executor, progress)) as attempts:
            for task, made in attempts:
                if isinstance(made, Refused):
                    refused.append(made.entry)
                    yield made.outcome
                else:
                    yield made if isinstance(made, Outcome) else self._published(task, made, inputs)

    def _attempts(
        self, tasks: list[Task], executor: Executor, progress: Progress
    ) -> Generator[tuple[Task, Attempt], None, None]:
        """Run the small tasks side by side, and then the large ones in turn."""
        folder = self._folder
        runner = TaskRunner(
            self._model, self._model_fingerprint, folder.path, folder.staging, executor.most_pixels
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

    def _task(self, files: ImageFiles, inputs: set[Path]) -> Task:
        """What is left to do for an image. Its files are read only if it has results."""
        folder, item, overwrite = self._folder, files.item, self._options.overwrite
        names = self._options.file_names(item.stem)
        for name in names.values():
            folder.check_no_input(name, inputs)
        model, task, taken = self._model_fingerprint, "", []
        if folder.results_of(item.stem):
            taken = [folder.fingerprints.of(snapshot(path)) for path in files.paths]
            task = task_fingerprint(model, files, taken)
        objects_name = names.pop("objects", None)
        missing = folder.missing(item.stem, names.values(), model, task, overwrite)
        objects = self._object_task(item, objects_name, task, missing) if objects_name else None
        if not (missing or objects):
            folder.note(source_of(item, folder, taken[0]))
            if overwrite:
                folder.remove_outdated(item.stem, task, inputs)
        wanted = {cast(Output, o): name for o, name in names.items() if name in missing}
        # An image that has its labels was accepted, or forced, when they were made.
        return self._with_names(
            files, wanted, objects, self._options.force or "labels" not in wanted
        )

    def _object_task(
        self, item: Item, name: str, task: str, missing: list[str]
    ) -> ObjectTask | None:
        """The work on an image's objects, or None if they are there, and those of its labels."""
        folder, class_id, overwrite = self._folder, self._object_class, self._options.overwrite
        assert class_id is not None
        kept = (r for r in folder.labels_of(item.stem, without=missing) if r.task == task)
        labels = next(kept, None)
        if not folder.has_objects(item.stem, name, task, class_id, overwrite):
            return ObjectTask(class_id, name, labels)
        now = folder.current(name)
        is_changed = now is None or now.edited
        if now and labels and folder.are_measured(now, labels) and not (is_changed and overwrite):
            return None
        written = folder.as_written(folder.record.history[name][-1])
        return ObjectTask(class_id, name, labels, written if is_changed and not overwrite else None)

    def _with_names(
        self, files: ImageFiles, names: dict[Output, str], objects: ObjectTask | None, force: bool
    ) -> Task:
        known = self._folder.fingerprints.known
        taken = [known.get(str(path)) for path in files.paths]
        return Task(files, names, taken, objects, force, self._options.keep_surround)

    def _published(self, task: Task, staged: Staged, inputs: set[Path]) -> Outcome:
        folder, item = self._folder, task.files.item
        try:
            self._note(task, staged)
            if self._options.overwrite:
                replaced = {folder.path / result.file for result in staged.results.values()}
                fingerprint = next(iter(staged.results.values())).task
                folder.remove_outdated(item.stem, fingerprint, replaced, inputs)
            for path, result in reversed(staged.results.items()):  # the labels last
                if result.objects:
                    folder.keep_rows(rows_path(folder.staging, result.file), result)
                folder.publish(path, result)
        except FAILURES as error:
            return failed(item.name, error)
        shutil.rmtree(self._partial(item), ignore_errors=True)
        return self._done(task.files, "segmented", inputs)

    def _note(self, task: Task, staged: Staged) -> None:
        paths = map(str, task.files.paths)
        self._folder.fingerprints.known.update(zip(paths, staged.inputs, strict=True))
        self._folder.note(source_of(task.files.item, self._folder, staged.inputs[0]))

    def _verify_earlier_results(
        self, found: list[ImageFiles], executor: Executor, progress: Progress
    ) -> None:
        """Segment again the images whose results name no model, to see if they are this one's."""
        earlier = ((files, self._folder.unverified(files.item.stem)) for files in found)
        tasks = [
            self._with_names(files, {"labels": old[0].file}, None, True)
            for files, old in earlier
            if old
        ]
        with closing(self._attempts(tasks, executor, progress)) as attempts:
            for task, made in attempts:
                progress(0, f"{task.files.item.name}: Checking the earlier result")
                if isinstance(made, Staged) and self._folder.adopt(
                    *next(iter(made.results.items()))
                ):
                    self._note(task, made)
                    shutil.rmtree(self._partial(task.files.item), ignore_errors=True)

    def _agreement(self, item: Item, source: Source) -> float:
        """The share of pixels in an image's middle for which the model gives a source's labels."""
        with suppress(*FAILURES, StopIteration):
            result = next(r for r in self._folder.results_of(source.stem) if r.output == "labels")
            files = files_finder(self._options, self._model.model_.encoding.extras)(item)
            predictor = self._model.predictor(opened := files.open(), force=True)
            labels = labels_for(opened.image, self._folder.path / result.file).strokes
            centre = tuple(Span(size // 2, size // 2 + 1) for size in labels.volume)
            region = Region(0, grown(centre, (1, 256, 256), labels.volume))
            return float((predictor.run(region)[0] == labels.read(*region)).mean())
        return 0

    def _partial(self, item: Item) -> Path:
        return self._folder.partial / item.stem

    def _done(self, files: ImageFiles, status: Status, inputs: set[Path]) -> Outcome:
        folder, item = self._folder, files.item
        try:
            exports = Exporter(folder, files, self._options, self._model.class_colours_).run(inputs)
        except FAILURES as error:
            return failed(item.name, error)
        names = self._options.file_names(item.stem)
        checked = folder.record.history[names["labels"]][-1].values
        paths = (*(folder.path / name for name in names.values()), *exports)
        return Outcome(
            item.name, status, paths, checked["reason"] if checked.get("needs_review") else ""
        )


def _named(progress: Progress, item: Item) -> Progress:
    return lambda done, step: progress(done, f"{item.name}: {step}")


def _fatal(task: Task, error: InputError) -> tuple[Task, Attempt | None]:
    return task, failed(task.files.item.name, error)
