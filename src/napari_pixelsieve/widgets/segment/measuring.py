"""The part of the Segment widget that measures and saves the result."""

from napari_pixelsieve.controller import Controller
from napari_pixelsieve.widgets import controls
from napari_pixelsieve.widgets.panel import LABEL_FILES, Panel
from pixelsieve.measurement.classes import Measurement

_MOST_ROWS = 200
_LABELS = "Images (*.tif *.tiff *.png *.zarr *.mrc *.nii *.nii.gz *.nrrd)"


class MeasuringPanel(Panel):
    """Each class's size, fraction and number of objects."""

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        results = controller.results
        self.table = controls.TextTable(
            "measurements",
            "Each class's area or volume, its share of the image, and its connected objects. "
            f"The first {_MOST_ROWS} rows are shown, and all are saved.",
            ["Time", "Class", "Size", "Share", "Objects"],
            wide=1,
            most=8,
        )
        measure = self.button(
            "measure", "Measure", "Measure the segmentation that is shown.", results.measure
        )
        tip = "Save the measurements for a spreadsheet."
        self._save = self.saver(
            "save_measurements", results.save_measurements, "CSV (*.csv)", tip, "Save table"
        )
        tip = "Save the segmentation that is shown, with its axes, pixel size and colours."
        export = self.saver(
            "save_segmentation", results.save_segmentation, LABEL_FILES, tip, "Save labels"
        )
        tip, kinds = (
            "Show saved labels on this image, to correct or to measure them.",
            f"{_LABELS};;All files (*)",
        )
        reopen = self.opener(
            "open_segmentation", results.open_segmentation, kinds, tip, "Open labels"
        )
        tip = "Paint into the result by hand. Corrections outlast a new Segment, and do not train."
        correct = self.button("correct", "Correct", tip, controller.painting.correct)
        tip = "Go back to the model's own labels on this image."
        clear = self.button("clear_corrections", "Clear corrections", tip, self._clear)
        tip = "Keep a copy of this result, named after its method, to compare it with the next."
        keep = self.button("keep_result", "Keep a copy", tip, results.keep)
        self._title = controls.label("measured")
        self.add(controls.row(correct, clear, keep), controls.row(measure, self._save))
        self.add(controls.row(export, reopen), self._title, self.table)

    def refresh(self) -> None:
        results, entry = self.controller.results, self.session.current
        table = results.table
        rows = table.rows if table else []
        controls.say(self._title, results.describe(entry, table.result) if entry and table else "")
        self.table.fill([_cells(row) for row in rows[:_MOST_ROWS]])
        self.table.setColumnHidden(0, not any(row.time for row in rows))
        self.table.setVisible(bool(rows))

    def _clear(self) -> None:
        if controls.confirmed(self, f"Clear your corrections on '{self.session.entry.name}'?"):
            self.controller.results.clear_corrections()


def _cells(row: Measurement) -> list[str]:
    amount, unit = (row.pixels, "px") if row.size is None else (row.size, row.unit)
    size = f"{amount:.0f} {unit}" if amount >= 1000 else f"{amount:.4g} {unit}"
    objects = "" if row.objects is None else str(row.objects)
    return [str(row.time), row.class_name, size, f"{row.fraction:.1%}", objects]
