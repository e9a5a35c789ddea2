"""`Batch`: apply a model to many files."""

import shutil
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from pixelsieve.batch.executors import Executor, executor_of
from pixelsieve.batch.fingerprints import model_fingerprint, task_fingerprint
from pixelsieve.batch.folder import ResultFolder
from pixelsieve.batch.inputs import ImageFiles, files_finder
from pixelsieve.batch.naming import Item, find_items
from pixelsieve.batch.options import Options
from pixelsieve.batch.outcome import FAILURES, Outcome, Status, error_message, failed
from pixelsieve.batch.tasks import Staged, Task, TaskRunner
from pixelsieve.errors import InputError
from pixelsieve.io.paths import PathLike, is_zarr
from pixelsieve.progress import Progress, silent
from pixelsieve.segmenter import Segmenter


class Batch:
    """Segments files and folders into an output folder, with one table of measurements.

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
        The images that were found, each with its `path` and a `name` that no other has.
    """

    def __init__(
        self,
        model: Segmenter,
        inputs: PathLike | Iterable[PathLike],
        output: PathLike,
        options: Options | None = None,
    ) -> None:
        self._model, self._options = model, options or Options()
        self._folder = ResultFolder(Path(output))
        self.items = find_items(inputs, self._options, self._folder.results)
        self._model_fingerprint = model_fingerprint(model)
        self._inputs = {item.path.resolve() for item in self.items}
        for path in self._inputs & {self._folder.path, *self._folder.path.parents}:
            if path == self._folder.path or is_zarr(path):
                raise InputError(
                    f"The output folder {output} is part of the image {path}. Choose another."
                )

    def run(
        self,
        client: Any = None,
        progress: Progress = silent,
        report: Callable[[Outcome], object] = lambda outcome: None,
    ) -> list[Outcome]:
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
            In the order of `items`.
        """
        outcomes = {}
        try:
            with self._folder.claimed():
                self._folder.check_table(self._options.overwrite)
                with closing(self._outcomes(executor_of(client), progress)) as arriving:
                    for outcome in arriving:
                        outcomes[outcome.name] = outcome
                        report(outcome)
                self._folder.write_table()
        except OSError as error:
            raise InputError(error_message(error)) from error
        return [outcomes[item.name] for item in self.items]

    def _outcomes(self, executor: Executor, progress: Progress) -> Generator[Outcome, None, None]:
        plans = list(self._plans())
        yield from (plan for plan in plans if isinstance(plan, Outcome))
        tasks, large = [plan for plan in plans if isinstance(plan, Task)], []
        runner = TaskRunner(self._model, self._folder.staging, executor.most_pixels)
        with closing(executor.images(TaskRunner.small, runner, tasks)) as attempts:
            for task, result in attempts:
                if result is None:
                    large.append(task)
                else:
                    yield result if isinstance(result, Outcome) else self._published(task, result)
        for task in large:
            yield self._large(task, runner, executor, progress)

    def _plans(self) -> Iterator[Task | Outcome]:
        files_of = files_finder(self._options, self._model.model_.encoding.extras)
        found = []
        for item in self.items:
            try:
                found.append(files_of(item))
            except FAILURES as error:
                yield failed(item.name, error)
        inputs = self._inputs | {path.resolve() for one in found for path in one.paths[1:]}
        for one in found:
            try:
                task = self._task(one, inputs)
                yield task if task.names else self._done(one.item, "already done")
            except FAILURES as error:
                yield failed(one.item.name, error)

    def _task(self, files: ImageFiles, inputs: set[Path]) -> Task:
        fingerprint, overwrite = (
            task_fingerprint(self._model_fingerprint, files),
            self._options.overwrite,
        )
        names = {}
        for output, name in self._options.file_names(files.item.stem).items():
            if (target := self._folder.path / name).exists() and target.resolve() in inputs:
                raise InputError(
                    f"The result would replace the input {target}. Use another folder."
                )
            if self._folder.is_missing(name, fingerprint, overwrite):
                names[output] = name
        return Task(files, fingerprint, names)

    def _large(
        self, task: Task, runner: TaskRunner, executor: Executor, progress: Progress
    ) -> Outcome:
        item = task.files.item
        partial = self._folder.partial / item.stem
        try:
            staged = runner.large(
                task, partial, executor, lambda done, step: progress(done, f"{item.name}: {step}")
            )
            if task_fingerprint(self._model_fingerprint, task.files) != task.fingerprint:
                raise InputError(f"{item.name} changed while it was being read. Run again.")
        except FAILURES as error:
            return failed(item.name, error)
        outcome = self._published(task, staged)
        if outcome.status != "failed":
            shutil.rmtree(partial, ignore_errors=True)
        return outcome

    def _published(self, task: Task, staged: Staged) -> Outcome:
        try:
            for output, path in staged.files.items():
                self._folder.publish(
                    path, task.fingerprint, staged.rows if output == "labels" else ()
                )
        except OSError as error:
            return failed(task.files.item.name, error)
        return self._done(task.files.item, "segmented")

    def _done(self, item: Item, status: Status) -> Outcome:
        names = self._options.file_names(item.stem).values()
        return Outcome(item.name, status, tuple(self._folder.path / name for name in names))
