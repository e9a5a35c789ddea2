"""The part of the Segment widget that measures and saves the result."""

from napari_pixelsieve.controller import Controller
from napari_pixelsieve.widgets import controls, dialogs
from napari_pixelsieve.widgets.numbers import POWERS, percent, suitable_unit, three_digits
from napari_pixelsieve.widgets.panel import IMAGE_FILES, LABEL_FILES, Panel
from napari_pixelsieve.widgets.plot import Plot
from pixelsieve.measurement import SEPARATED, Measurement

_MOST_ROWS = 200
_LABELS = "Images (*.tif *.tiff *.png *.zarr *.mrc *.nii *.nii.gz *.nrrd)"


class MeasuringPanel(Panel):
    """Each class's size, fraction and number of objects."""

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        results, saving = controller.results, controller.saving
        self.table = controls.TextTable(
            "measurements",
            "Each class's area or volume, its share of the image, and its connected patches. "
            "A class whose objects you have found in the Objects widget counts those. "
            f"The first {_MOST_ROWS} rows are shown, and all are saved.",
            ["Time", "Class", "Share", "Size", "Count"],
            wide=1,
            most=8,
        )
        measure = self.button(
            "measure", "Measure", "Measure the segmentation that is shown.", results.measure
        )
        tip = "Save the measurements for a spreadsheet."
        self._save = self.saver(
            "save_measurements", saving.save_measurements, "CSV (*.csv)", tip, "Save table"
        )
        tip = (
            "Save the segmentation that is shown, with its axes, pixel size and colours, "
            "or its outlines for Fiji or QuPath."
        )
        export = self.result_saver(
            "save_segmentation", saving.save_segmentation, LABEL_FILES, tip, "Save labels"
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
        self.specimen = controls.DropDown(
            "specimen",
            "Leave out the air around the specimen. Choose the class of the air and the pores.",
            self._choose_void,
            none="Measure the whole image",
        )
        tip = "Paint to add to the specimen, and erase to take from it."
        self._outline = self.button(
            "correct_outline", "Correct outline", tip, controller.outline.correct
        )
        self.add(controls.row(correct, clear, keep), self.specimen, self._outline)
        self.add(controls.row(measure, self._save))
        tip = "Save one image for each class: 255 in the class, and 0 elsewhere."
        masks = self.result_saver("save_masks", saving.save_masks, IMAGE_FILES, tip)
        self.surround = controls.checkbox(
            "leave_surround",
            "Leave out the corners around a CT scan",
            "Measure only the scanned cylinder, if one exact value fills all outside it.",
            self._leave_surround,
        )
        tip = "Save each class's share of each plane, for a spreadsheet."
        profile = self.saver("save_profile", saving.save_profile, "CSV (*.csv)", tip)
        self.plot = Plot(self.session)
        self._profile = controls.column(
            self.plot, controls.row(profile, self.plot_saver("save_plot", self.plot))
        )
        self.add(controls.row(export, masks, reopen), self._title, self.table)
        self.add(self.surround, self._profile)

    def refresh(self) -> None:
        results, entry = self.controller.results, self.session.current
        table = results.table
        rows = table.rows if table else []
        title = results.describe(entry, table.result) if entry and table else ""
        left_out = rows[0].surround_left_out if rows and not rows[0].in_specimen else None
        controls.say(
            self._title,
            f"{title}, without {left_out:,} pixels in the corners" if left_out else title,
        )
        is_kept = self.session.classes.adjustments.keep_surround
        controls.tick(self.surround, not is_kept)
        self.surround.setVisible(bool(left_out) or is_kept)
        self._shown = table.profile if table and max(table.profile.pixels.shape[:2]) > 1 else None
        self._show_choice()
        self._profile.setVisible(self._shown is not None)
        self.table.fill(_cells(rows[:_MOST_ROWS]))
        self.table.setColumnHidden(0, not any(row.time for row in rows))
        self.table.setVisible(bool(rows))

    def follow(self) -> None:
        colours = self.session.classes.colours
        is_series = self._shown is not None and len(self._shown.pixels) > 1
        function = "draw_time_course" if is_series else "draw_profile"
        self.plot.follow(function, self._shown, lambda: (self._shown, colours))

    def _show_choice(self) -> None:
        classes = self.session.classes
        ids, void = sorted(classes), classes.adjustments.specimen_void
        texts = (f"Inside the specimen (air is {classes[label].name})" for label in ids)
        self.specimen.offer(texts, None if void is None else ids.index(void))
        self._outline.setVisible(void is not None)

    def _choose_void(self, index: int | None) -> None:
        void = None if index is None else sorted(self.session.classes)[index]
        if void != self.session.classes.adjustments.specimen_void:
            self.controller.attempt(self.controller.outline.choose_void, void)

    def _leave_surround(self, is_on: bool) -> None:
        self.controller.painting.adjust(keep_surround=not is_on)
        self.controller.attempt(self.controller.results.measure)

    def _clear(self) -> None:
        if dialogs.confirmed(self, f"Clear your corrections on '{self.session.entry.name}'?"):
            self.controller.results.clear_corrections()


def _cells(rows: list[Measurement]) -> list[list[str]]:
    """All sizes are in one unit, which suits the largest."""
    given = (rows[0].unit or "") if rows else ""
    power = 3 if given.endswith(POWERS[3]) else 2
    largest = max((row.size or 0 for row in rows), default=0)
    unit, factor = suitable_unit(largest, given[:-1], power)
    cells = []
    for row in rows:
        size = f"{row.pixels:,} px"
        if row.size is not None:
            size = f"{three_digits(row.size * factor**power)} {unit}{POWERS[power]}"
        word = "objects" if row.counted_by == SEPARATED else "patches"
        if row.objects == 1:
            word = "object" if row.counted_by == SEPARATED else "patch"
        count = "" if row.objects is None else f"{row.objects:,} {word}"
        name = f"{row.region}: {row.class_name}" if row.region else row.class_name
        cells.append([str(row.time), name, percent(row.fraction), size, count])
    return cells
