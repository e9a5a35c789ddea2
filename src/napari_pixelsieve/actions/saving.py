"""Writing the shown result, its measurements, the model and the model's report."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from napari_pixelsieve.actions.results import Results
from napari_pixelsieve.actions.training import Trainer
from napari_pixelsieve.state.requests import TrainedModel
from napari_pixelsieve.state.result import Result, ResultMeasurements
from napari_pixelsieve.state.session import Session
from napari_pixelsieve.storage.images import full_resolution_reader
from napari_pixelsieve.storage.project import check_no_input
from napari_pixelsieve.workers.spot_check import spot_result
from pixelsieve.io import mask_paths
from pixelsieve.measurement import write_measurements
from pixelsieve.progress import Progress
from pixelsieve.segmentation import Segmentation


class Saving:
    """Writes results, tables, reports and models, and refuses to overwrite an input image."""

    def __init__(self, session: Session, trainer: Trainer, results: Results) -> None:
        self._session = session
        self._trainer = trainer
        self._results = results

    def save_measurements(self, path: Path) -> None:
        """Write the classes' measurements as CSV, after measuring again if anything has changed."""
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

        def write(table: ResultMeasurements, shown: Segmentation) -> None:
            self.write(path, lambda _: table.profile.write(path))

        self._results.measure(write)

    def save_masks(self, path: Path) -> None:
        """Write a binary mask for each class of the shown segmentation, named after `path`."""

        def write(result: Result, shown: Segmentation) -> None:
            files = mask_paths(path, shown.classes).values()
            for file in files:
                check_no_input(self._session, file)
            note = f"Saved {', '.join(file.name for file in files)}."
            self._start(lambda _: shown.write_masks(path), note)

        self._results.with_shown(write)

    def save_report(self, path: Path, further: Callable[[Result], list[str]] | None = None) -> None:
        """Write an HTML report on the model.

        If this model's segmentation of the current image is up to date, its measurements and spot
        check are included. `further` returns sentences on what else was measured in it.
        """
        entry = self._session.entry
        check_no_input(self._session, path)

        def start(trained: TrainedModel) -> None:
            result = entry.result
            is_from_model = result and result.method and self._trainer.is_current(entry)
            if is_from_model and self._results.shown in (result, None):
                self._results.measure(partial(write, trained))
            else:
                write(trained)

        def write(
            trained: TrainedModel,
            table: ResultMeasurements | None = None,
            shown: Segmentation | None = None,
        ) -> None:
            model = self._trainer.styled(trained.model)
            spots = entry.marks.spots
            inputs = trained.matched(entry.inputs) if shown else None
            sentences = further(table.result) if further and table else []

            def work(progress: Progress) -> str:
                from pixelsieve.report import Analysis, write_report

                estimates = analysis = None
                if table and shown:
                    estimates = spot_result(shown, spots)
                    analysis = Analysis.of(shown, table.rows, model.check(inputs))
                write_report(path, model, path.stem, estimates, analysis, sentences)
                if spots and not estimates:
                    return (
                        f"Saved {path.name}, without the spot check, which has no answers or "
                        "was made on other labels."
                    )
                return f"Saved {path.name}."

            self._results.queue.start(work, self._session.messages.tell)

        self._trainer.when_ready(start)

    def save_segmentation(self, path: Path) -> None:
        """Write the shown segmentation, with its image's geometry and the classes' colours."""
        entry = self._session.entry

        def write(result: Result, shown: Segmentation) -> None:
            read_full = full_resolution_reader(entry, self._session.settings.view)
            note = f"Saved {self._results.describe(entry, result)} as {path.name}."
            self.write(path, lambda progress: shown.write(path, None, read_full(), progress), note)

        self._results.with_shown(write)

    def export_model(self, path: Path) -> None:
        """Write the model as a ``.sieve`` file, after training if need be."""

        def write(trained: TrainedModel) -> None:
            model = self._trainer.styled(trained.model)
            self.write(path, lambda _: model.save(path))

        self._trainer.when_ready(write)

    def write(self, path: Path, work: Callable[[Progress], object], note: str = "") -> None:
        """Run `work`, which writes `path`, on a worker thread, and then show `note` or "Saved"."""
        check_no_input(self._session, path)
        self._start(work, note or f"Saved {path.name}.")

    def _start(self, work: Callable[[Progress], object], note: str) -> None:
        self._results.queue.start(work, lambda _: self._session.messages.tell(note))
