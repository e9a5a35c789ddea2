"""What the parts of the Segment and Objects widgets have in common."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QHBoxLayout, QProgressBar, QPushButton, QScrollArea, QVBoxLayout, QWidget

from napari_pixelsieve.controller import Controller
from napari_pixelsieve.jobs import Job
from napari_pixelsieve.widgets import controls, dialogs
from napari_pixelsieve.widgets.plot import PLOT_FILES, Plot
from pixelsieve.io import RESULT_FORMATS, default_format

IMAGE_FILES = (
    "OME-TIFF (*.ome.tif *.tif *.tiff);;PNG (*.png);;OME-Zarr (*.zarr);;MRC (*.mrc);;"
    "NIfTI (*.nii.gz *.nii);;NRRD (*.nrrd)"
)
LABEL_FILES = f"{IMAGE_FILES};;Outlines for Fiji (*.zip);;Outlines for QuPath (*.geojson)"


class Panel(QWidget):
    """A column of controls that shows a part of a controller's state."""

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self.controller, self.session = controller, controller.session
        self._column = QVBoxLayout(self)
        self._column.setContentsMargins(0, 0, 0, 0)
        self._column.setSpacing(4)

    def refresh(self) -> None:
        """Show the state as it is now."""

    def follow(self) -> None:
        """Catch up with work that runs. It is called in every tick."""

    def add(self, *widgets: QWidget) -> None:
        """Put controls below the others."""
        for widget in widgets:
            self._column.addWidget(widget)

    def button(self, name: str, text: str, tip: str, action: Callable[[], object]) -> QPushButton:
        """A button whose action may be refused."""
        return controls.button(name, text, tip, lambda: self.controller.attempt(action))

    def opener(
        self, name: str, action: Callable[[Path], object], kinds: str, tip: str, text: str = ""
    ) -> QPushButton:
        """A button that asks for a file of these kinds. Its text is its name, unless given."""
        return self._file_button(
            name, text, tip, lambda folder: dialogs.file_to_open(self, kinds, folder), action
        )

    def saver(
        self, name: str, action: Callable[[Path], object], kinds: str, tip: str, text: str = ""
    ) -> QPushButton:
        """A button that asks where to save. The first of the `kinds` gives the usual ending."""
        return self._file_button(
            name, text, tip, lambda folder: dialogs.file_to_save(self, kinds, folder), action
        )

    def result_saver(
        self, name: str, action: Callable[[Path], object], kinds: str, tip: str, text: str = ""
    ) -> QPushButton:
        """A `saver` whose first kind is the one that other programs lay on the chosen image."""

        def ask(folder: str) -> Path | None:
            ending = RESULT_FORMATS[default_format(self.session.entry.inputs.image)]
            ordered = sorted(kinds.split(";;"), key=lambda kind: f"*{ending}" not in kind)
            return dialogs.file_to_save(self, ";;".join(ordered), folder)

        return self._file_button(name, text, tip, ask, action)

    def plot_saver(self, name: str, plot: Plot) -> QPushButton:
        """A button that saves a plot."""

        def save(path: Path) -> None:
            self.controller.saving.write(path, plot.writer(path))

        return self.saver(name, save, PLOT_FILES, "Save the plot for a figure.", "Save plot")

    def _file_button(
        self, name: str, text: str, tip: str, ask: Any, action: Callable[[Path], object]
    ) -> QPushButton:
        def run() -> None:
            if path := ask(self.controller.folder):
                action(path)

        return self.button(name, f"{text or name.replace('_', ' ').capitalize()}…", tip, run)


class JobBar(QWidget):
    """A job's progress, and Cancel. It is hidden while there is none."""

    def __init__(self, cancel: Callable[[], object]) -> None:
        super().__init__()
        self._bar, layout = QProgressBar(), QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self._bar)
        layout.addWidget(controls.button("cancel", "Cancel", "Stop this work.", cancel))

    def follow(self, job: Job | None) -> None:
        """Catch up with the job."""
        self.setVisible(job is not None)
        if job is None:
            return
        shown, width = (self._bar.value(), self._bar.format()), self._bar.width() - 8
        step = self._bar.fontMetrics().elidedText(job.step, Qt.TextElideMode.ElideRight, width)
        if (now := (5 * round(20 * job.fraction), step)) != shown:
            self._bar.setUpdatesEnabled(False)  # or it would repaint the window on the spot
            self._bar.setValue(now[0])
            self._bar.setFormat(now[1])
            self._bar.setUpdatesEnabled(True)


class ProgressPanel(Panel):
    """The bar of the controller's running job. It keeps its room, so that nothing jumps."""

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self._bar = JobBar(controller.cancel)
        policy = self._bar.sizePolicy()
        policy.setRetainSizeWhenHidden(True)
        self._bar.setSizePolicy(policy)
        self.add(self._bar)

    def follow(self) -> None:
        self._bar.follow(self.controller.job)


class MessageBox(QScrollArea):
    """Labels that need at least some `lines`, and as many more as their text takes."""

    def __init__(self, lines: int, *widgets: QWidget) -> None:
        super().__init__(widgetResizable=True)
        self._lines = lines
        content = controls.column(*widgets)
        content.layout().setContentsMargins(6, 4, 6, 4)
        content.layout().insertStretch(len(widgets) - 1, 1)
        self.setWidget(content)
        self.setStyleSheet("MessageBox { border: none; border-top: 1px solid gray }")
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    def fit_into(self, width: int, most: int) -> int:
        """Take this width and the height that the text needs, or else scroll. Return the height."""
        needed = self.height_for(width) + 2 * self.frameWidth()
        policy = Qt.ScrollBarPolicy
        bar = policy.ScrollBarAlwaysOn if needed > most else policy.ScrollBarAlwaysOff
        self.setVerticalScrollBarPolicy(bar)
        self.resize(width, min(needed, most))
        return self.height()

    def height_for(self, width: int) -> int:
        """Return the height at which nothing is cut off."""
        content = self.widget()
        needed = content.heightForWidth(width) if content.hasHeightForWidth() else 0
        least = self._lines * self.fontMetrics().lineSpacing()
        return max(needed, content.minimumSizeHint().height(), least)
