"""The part of the Segment widget that exports all images' results, and reviews them."""

from pathlib import Path
from typing import Any

from napari_pixelsieve.controller import Controller
from napari_pixelsieve.widgets import controls, dialogs
from napari_pixelsieve.widgets.batch.form import guard_boxes
from napari_pixelsieve.widgets.batch.monitor import Monitor
from napari_pixelsieve.widgets.batch.review import Gallery
from napari_pixelsieve.widgets.batch.summary import SummaryPanel
from napari_pixelsieve.widgets.panel import Panel
from pixelsieve.batch import Options


class ExportingPanel(Panel):
    """The button that writes all images' labels and tables, with its progress and thumbnails."""

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        exporting = controller.exporting
        self._runner = exporting.runner
        tip = (
            "Segment every listed image, with its mask, corrections and pixel size, and write "
            "the labels and tables into one folder. You choose the folder the first time."
        )
        self._export = self.button("export_project", "Export the project", tip, self._start)
        controls.emphasised(self._export)
        tip = "Export into another folder."
        self._other = self.button("export_project_to", "Export to…", tip, self._ask_and_start)
        self._cancel = controls.button(
            "cancel_export", "Cancel", "Stop the export.", self._runner.cancel
        )
        self._folder = controls.label("export_folder")
        self._guards = guard_boxes()
        self.monitor = Monitor(has_list=False)
        self.gallery = Gallery(
            self._runner,
            lambda entry: controller.attempt(exporting.show, entry, None, is_own_model=True),
            lambda entry: exporting.is_showing(entry, is_own_model=True),
        )
        self.summary = SummaryPanel(controller, self._runner, self._summarise)
        self.add(controls.row(self._export, self._other, self._cancel), self._folder)
        self.add(*self._guards.values(), self.monitor, self.summary, self.gallery)

    def follow(self) -> None:
        if not self.isVisible():
            return
        runner = self._runner
        for button in (self._export, self._other):
            button.setEnabled(not runner.is_running)
        self._cancel.setVisible(runner.is_running)
        controls.show_text(self._folder, f"Into {runner.folder}" if runner.folder else "")
        self.monitor.follow(runner)
        is_refused = self.monitor.failures.isVisible() or "--overwrite" in runner.message
        for box in self._guards.values():
            box.setVisible(is_refused or box.isChecked())
        self.gallery.follow(self.controller)
        self.summary.follow()

    def _start(self) -> None:
        if self._runner.folder:
            self._run(self._runner.folder)
        else:
            self._ask_and_start()

    def _ask_and_start(self) -> None:
        for folder in dialogs.folder_to_open(self, self.controller.folder):
            self._run(folder)

    def _summarise(self, points: int) -> None:
        """Export again with a summary, and draw so many random points for the user to check."""
        if self._runner.folder:
            self._run(self._runner.folder, summary=True, spot_check=points)

    def _run(self, folder: Path, **more: Any) -> None:
        """Write all images' results into a folder. The keywords are further batch `Options`."""
        force = self._guards["force"].isChecked()
        overwrite = self._guards["overwrite"].isChecked()
        self.controller.exporting.export(folder, Options(force=force, overwrite=overwrite, **more))
