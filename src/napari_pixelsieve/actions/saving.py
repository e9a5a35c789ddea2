"""Writing the result that is shown, its measurements, the model and its report."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from napari_pixelsieve.actions.results import Results
from napari_pixelsieve.actions.training import Trainer
from napari_pixelsieve.state.requests import TrainedModel
from napari_pixelsieve.state.result import Result, ResultMeasurements
from napari_pixelsieve.state.session import Session
from napari_pixelsieve.workers.spot_check import spot_result
from pixelsieve.io import mask_paths
from pixelsieve.measurement import write_measurements
from pixelsieve.progress import Progress
from pixelsieve.segmentation import Segmentation


class Saving:
    """The user's actions that write one file, other than the project. None replaces an input."""

    def __init__(self, session: Session, trainer: Trainer, results: Results) -> None:
        self._session, self._trainer, self._results = session, trainer, results

    def save_measurements(self, path: Path) -> None:
        """Write the measurements as CSV, after measuring again if anything has changed."""
        entry = self._session.entry

        def write(table: ResultMeasurements, shown: Segmentation) -> None:
            spots = entry.marks.spots
            described = self._results.describe(entry, table.result)
            self.write(
                path,
                lambda _: write_measurements(path, table.rows, spot_result(shown, spots)),
                f"Saved the table of {described} as {path.name}.",
            )

        self._results.measure(write)

    def save_profile(self, path: Path) -> None:
        """Write each class's fraction in each plane as CSV."""
        self._results.measure(
            lambda table, _: self.write(path, lambda _: table.profile.write(path))
        )

    def save_masks(self, path: Path) -> None:
        """Write a binary mask for each class of the result that is shown."""

        def write(result: Result, shown: Segmentation) -> None:
            paths = mask_paths(path, shown.classes).values()
            for own in paths:
                self._session.check_no_input(own)
            note = f"Saved {', '.join(own.name for own in paths)}."
            self._start(lambda _: shown.write_masks(path), note)

        self._results.with_shown(write)

    def save_report(self, path: Path, further: Callable[[Result], list[str]] | None = None) -> None:
        """Write the model's report, with the result and the spot check if the model gave them.

        `further` gives the sentences on what else was measured in that result.
        """
        entry = self._session.entry
        self._session.check_no_input(path)

        def write(
            trained: TrainedModel,
            table: ResultMeasurements | None = None,
            shown: Segmentation | None = None,
        ) -> None:
            model, spots = self._trainer.styled(trained.model), entry.marks.spots
            inputs = trained.matched(entry.inputs) if shown else None
            sentences = further(table.result) if further and table else []

            def work(progress: Progress) -> str:
                from pixelsieve.report import Analysis, write_report

                found = analysis = None
                if table and shown:
                    found = spot_result(shown, spots)
                    analysis = Analysis.of(shown, table.rows, model.check(inputs))
                write_report(path, model, path.stem, found, analysis, sentences)
                if spots and not found:
                    return f"Saved {path.name}, without the spot check: it is of other labels."
                return f"Saved {path.name}."

            self._results.queue.start(work, self._session.messages.tell)

        def start(trained: TrainedModel) -> None:
            result = entry.result
            is_own = result and result.method and self._trainer.is_current(entry)
            if is_own and self._results.shown in (result, None):
                self._results.measure(partial(write, trained))
            else:
                write(trained)

        self._trainer.when_ready(start)

    def save_segmentation(self, path: Path) -> None:
        """Write the result that is shown, with its image's geometry and the classes' colours."""
        entry = self._session.entry

        def write(result: Result, shown: Segmentation) -> None:
            finest = self._session.finest(entry)
            note = f"Saved {self._results.describe(entry, result)} as {path.name}."
            self.write(path, lambda progress: shown.write(path, None, finest(), progress), note)

        self._results.with_shown(write)

    def export_model(self, path: Path) -> None:
        """Write the model as a ``.sieve`` file."""

        def write(trained: TrainedModel) -> None:
            model = self._trainer.styled(trained.model)
            self.write(path, lambda _: model.save(path))

        self._trainer.when_ready(write)

    def write(self, path: Path, work: Callable[[Progress], object], note: str = "") -> None:
        """Write a file on the worker thread, and then say so."""
        self._session.check_no_input(path)
        self._start(work, note or f"Saved {path.name}.")

    def _start(self, work: Callable[[Progress], object], note: str) -> None:
        self._results.queue.start(work, lambda _: self._session.messages.tell(note))
