"""The part of the Segment widget that measures and saves the result."""

from napari_pixelsieve.controller import Controller
from napari_pixelsieve.widgets import controls
from napari_pixelsieve.widgets.panel import Panel
from pixelsieve.measurement.classes import Measurement

_MOST_ROWS = 200
_LABELS = "Images (*.ome.tif *.tif *.tiff *.png *.zarr)"


class MeasuringPanel(Panel):
    """Each class's size, fraction and number of objects."""

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        results = controller.results
        self.table = controls.TextTable(
            "measurements",
            "Each class's area or volume, its share of the image, and its connected objects. "
            f"The first {_MOST_ROWS} rows are shown, and all are saved.",
            ["Image", "Time", "Class", "Size", "Share", "Objects"],
            wide=2,
            most=8,
        )
        measure = self.button(
            "measure", "Measure", "Measure each image's newest segmentation.", results.measure
        )
        tip = "Save the measurements for a spreadsheet."
        self._save = self.saver(
            "save_measurements", results.save_measurements, "CSV (*.csv)", tip, "Save table"
        )
        tip = "Save this image's newest segmentation with its axes, pixel size and colours."
        export = self.saver(
            "save_segmentation", results.save_segmentation, _LABELS, tip, "Save labels"
        )
        tip, kinds = (
            "Show saved labels on this image, to correct or to measure them.",
            f"{_LABELS};;All files (*)",
        )
        reopen = self.opener(
            "open_segmentation", results.open_segmentation, kinds, tip, "Open labels"
        )
        self.add(controls.row(measure, self._save), controls.row(export, reopen), self.table)

    def refresh(self) -> None:
        rows = self.controller.results.measurements
        self.table.fill([_cells(row) for row in rows[:_MOST_ROWS]])
        self.table.setColumnHidden(0, len({row.image for row in rows}) < 2)
        self.table.setColumnHidden(1, not any(row.time for row in rows))
        self.table.setVisible(bool(rows))
        self._save.setEnabled(bool(rows))


def _cells(row: Measurement) -> list[str]:
    size = f"{row.pixels} px" if row.size is None else f"{row.size:.4g} {row.unit}"
    return [row.image, str(row.time), row.class_name, size, f"{row.fraction:.1%}", str(row.objects)]
