"""The part of the Segment widget that measures and saves the result."""

from napari_pixelsieve.controller import Controller
from napari_pixelsieve.widgets import controls, dialogs
from napari_pixelsieve.widgets.numbers import POWERS, percent, suitable_unit, three_digits
from napari_pixelsieve.widgets.panel import CSV_FILES, IMAGE_FILES, LABEL_FILES, Panel
from napari_pixelsieve.widgets.plot import Plot
from pixelsieve.measurement import SEPARATED, Measurement, Profile

_MOST_ROWS = 200
_OPENED_FILES = "Images (*.tif *.tiff *.png *.zarr *.mrc *.nii *.nii.gz *.nrrd);;All files (*)"


class MeasuringPanel(Panel):
    """The buttons that correct and save a result, and the table of each class's measurements."""

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        results = controller.results
        saving = controller.saving
        self.table = controls.TextTable(
            "measurements",
            "Each class's share of the image, its area or volume, and its number of patches "
            "(connected areas). After Find objects, in the Objects widget, objects are counted. "
            f"The first {_MOST_ROWS} rows are shown, and all are saved.",
            ["Time", "Class", "Share", "Size", "Count"],
            wide=1,
            most=8,
        )
        measure = self.button(
            "measure", "Measure", "Measure the segmentation that is shown.", results.measure
        )
        tip = "Save the measurements for a spreadsheet."
        self._save = self.save_button(
            "save_measurements", saving.save_measurements, CSV_FILES, tip, "Save table"
        )
        tip = (
            "Save the segmentation that is shown, with its axes, pixel size and colours, "
            "or its outlines for Fiji or QuPath."
        )
        export = self.save_result_button(
            "save_segmentation", saving.save_segmentation, LABEL_FILES, tip, "Save labels"
        )
        tip = "Show saved labels on this image, to correct or to measure them."
        reopen = self.open_button(
            "open_segmentation", results.open_segmentation, _OPENED_FILES, tip, "Open labels"
        )
        tip = "Paint into the result. Segment keeps your corrections, but does not learn from them."
        correct = self.button("correct", "Correct", tip, controller.painting.correct)
        tip = "Remove all your corrections from this image's result."
        clear = self.button("clear_corrections", "Clear corrections", tip, self._clear)
        tip = "Keep a copy of this result as a layer, to compare it with the next result."
        keep = self.button("keep_result", "Keep a copy", tip, results.keep)
        self._title = controls.label("measured")
        self.specimen = controls.DropDown(
            "specimen",
            "Leave out the air around the specimen. Choose the class of the air and the pores.",
            self._choose_void,
            none="Measure the whole image",
        )
        tip = "Paint to make the specimen larger, and erase to make it smaller."
        self._outline = self.button(
            "correct_outline", "Correct outline", tip, controller.outline.correct
        )
        self.add(controls.row(correct, clear, keep), self.specimen, self._outline)
        self.add(controls.row(measure, self._save))
        tip = "Save one image for each class: 255 in the class, and 0 elsewhere."
        masks = self.save_result_button("save_masks", saving.save_masks, IMAGE_FILES, tip)
        self.surround = controls.checkbox(
            "leave_surround",
            "Leave out the corners around a CT scan",
            "Measure only inside the scanned cylinder, if all pixels outside it have one value.",
            self._leave_out_surround,
        )
        tip = "Save each class's share in each plane and time point, for a spreadsheet."
        profile = self.save_button("save_profile", saving.save_profile, CSV_FILES, tip)
        self._shown: Profile | None = None
        self.plot = Plot(self.session)
        self._profile = controls.column(
            self.plot, controls.row(profile, self.save_plot_button("save_plot", self.plot))
        )
        self.add(controls.row(export, masks, reopen), self._title, self.table)
        self.add(self.surround, self._profile)

    def refresh(self) -> None:
        results = self.controller.results
        entry = self.session.current
        table = results.table
        rows = table.rows if table else []
        title = results.describe(entry, table.result) if entry and table else ""
        left_out = rows[0].surround_left_out if rows and not rows[0].in_specimen else None
        if left_out:
            title += f", without {left_out:,} pixels in the corners"
        controls.show_text(self._title, title)
        is_kept = self.session.classes.adjustments.keep_surround
        controls.set_checked(self.surround, not is_kept)
        self.surround.setVisible(bool(left_out) or is_kept)
        is_stack_or_movie = table and max(table.profile.pixels.shape[:2]) > 1
        self._shown = table.profile if table and is_stack_or_movie else None
        self._show_specimen()
        self._profile.setVisible(self._shown is not None)
        self.table.fill(_cells(rows[:_MOST_ROWS]))
        self.table.setColumnHidden(0, not any(row.time for row in rows))
        self.table.setVisible(bool(rows))

    def follow(self) -> None:
        colours = self.session.classes.colours
        is_series = self._shown is not None and len(self._shown.pixels) > 1
        function = "draw_time_course" if is_series else "draw_profile"
        self.plot.follow(function, self._shown, lambda: (self._shown, colours))

    def _show_specimen(self) -> None:
        classes = self.session.classes
        ids = sorted(classes)
        void = classes.adjustments.specimen_void
        texts = (f"Inside the specimen (air is {classes[label].name})" for label in ids)
        self.specimen.offer(texts, None if void is None else ids.index(void))
        self._outline.setVisible(void is not None)

    def _choose_void(self, index: int | None) -> None:
        """Measure only inside the specimen, with the class at `index` as air. None measures all."""
        void = None if index is None else sorted(self.session.classes)[index]
        if void != self.session.classes.adjustments.specimen_void:
            self.controller.attempt(self.controller.outline.choose_void, void)

    def _leave_out_surround(self, is_on: bool) -> None:
        self.controller.painting.adjust(keep_surround=not is_on)
        self.controller.attempt(self.controller.results.measure)

    def _clear(self) -> None:
        if dialogs.confirmed(self, f"Clear your corrections on '{self.session.entry.name}'?"):
            self.controller.results.clear_corrections()


def _cells(rows: list[Measurement]) -> list[list[str]]:
    """Return each measurement's texts: time, class, share, size and count. Sizes share one unit."""
    size_unit = (rows[0].unit or "") if rows else ""  # such as "µm²"
    power = 3 if size_unit.endswith(POWERS[3]) else 2
    largest = max((row.size or 0 for row in rows), default=0)
    unit, factor = suitable_unit(largest, size_unit[:-1], power)
    cells = []
    for row in rows:
        size = f"{row.pixels:,} px"
        if row.size is not None:
            size = f"{three_digits(row.size * factor**power)} {unit}{POWERS[power]}"
        name = f"{row.region}: {row.class_name}" if row.region else row.class_name
        cells.append([str(row.time), name, percent(row.fraction), size, _count_text(row)])
    return cells


def _count_text(row: Measurement) -> str:
    """Write a class's count, such as "12 objects" or "1 patch". It is empty without a count."""
    if row.objects is None:
        return ""
    one, several = ("object", "objects") if row.counted_by == SEPARATED else ("patch", "patches")
    return f"{row.objects:,} {one if row.objects == 1 else several}"
