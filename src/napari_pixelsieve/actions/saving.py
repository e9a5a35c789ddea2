"""Writing the result that is shown, its measurements, the model and its report."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from napari_pixelsieve.actions.measuring import Segmentation, write_labels
from napari_pixelsieve.actions.results import Results
from napari_pixelsieve.actions.training import Trainer
from napari_pixelsieve.state.requests import TrainedModel
from napari_pixelsieve.state.result import Result, Table
from napari_pixelsieve.state.session import Session
from pixelsieve.image.image import Image
from pixelsieve.io.exporting import write_masks
from pixelsieve.measurement.classes import write_measurements
from pixelsieve.progress import Progress


class Saving:
    """The user's actions that write one file, other than the project."""

    def __init__(self, session: Session, trainer: Trainer, results: Results) -> None:
        self._session, self._trainer, self._results = session, trainer, results

    def save_measurements(self, path: Path) -> None:
        """Write the measurements as CSV, after measuring again if anything has changed."""
        entry = self._session.entry

        def write(table: Table, shown: Segmentation) -> None:
            note = (
                f"Saved the table of {self._results.describe(entry, table.result)} as {path.name}."
            )
            spots = entry.marks.spots
            self.write(
                lambda _: write_measurements(path, table.rows, shown.spot_result(spots)), note
            )

        self._results.measure(write)

    def save_profile(self, path: Path) -> None:
        """The same for each class's fraction in each plane."""
        note = f"Saved {path.name}."
        self._results.measure(
            lambda table, _: self.write(lambda _: table.profile.write(path), note)
        )

    def save_masks(self, path: Path) -> None:
        """Write a binary mask for each class of the result that is shown."""

        def write(result: Result, labels: Image, names: dict[int, str]) -> None:
            self._results.queue.start(
                lambda _: write_masks(path, labels, names),
                lambda paths: self._session.tell(f"Saved {', '.join(x.name for x in paths)}."),
            )

        self._results.with_shown(write)

    def save_report(self, path: Path) -> None:
        """Write the model's report, with the spot check if that is of the model's own labels."""
        entry = self._session.entry

        def start(trained: TrainedModel) -> None:
            model, result, spots = (
                self._trainer.styled(trained.model),
                entry.result,
                entry.marks.spots,
            )
            is_own = spots and result and result.method and self._trainer.is_current(entry)
            shown = self._results.segmentation(entry, result) if result and is_own else None
            shown = None if entry.is_corrected else shown

            def write(progress: Progress) -> str:
                from pixelsieve.report.html import write_report

                found = shown and shown.spot_result(spots)
                write_report(path, model, path.stem, found)
                if spots and not found:
                    return f"Saved {path.name}, without the spot check: it is of other labels."
                return f"Saved {path.name}."

            self._results.queue.start(write, self._session.tell)

        self._trainer.when_ready(start)

    def save_segmentation(self, path: Path) -> None:
        """Write the result that is shown, with its image's geometry and the classes' colours."""
        entry = self._session.entry

        def write(result: Result, labels: Image, names: dict[int, str]) -> None:
            colours = {class_id: self._session.classes.colours[class_id] for class_id in names}
            finest = self._session.finest(entry)
            note = f"Saved {self._results.describe(entry, result)} as {path.name}."
            self.write(partial(write_labels, path, labels, names, colours, finest), note)

        self._results.with_shown(write)

    def export_model(self, path: Path) -> None:
        """Write the model as a ``.sieve`` file."""

        def write(trained: TrainedModel) -> None:
            model = self._trainer.styled(trained.model)
            self.write(lambda _: model.save(path), f"Saved {path.name}.")

        self._trainer.when_ready(write)

    def write(self, work: Callable[[Progress], object], note: str) -> None:
        """Write a file on the worker thread, and then say so."""
        self._results.queue.start(work, lambda _: self._session.tell(note))
