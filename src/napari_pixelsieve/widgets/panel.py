"""The base class of the widgets' panels, and the progress bar and messages that they share.

The `kinds` of a file dialog are Qt's filters, such as "SVG (*.svg);;PDF (*.pdf)".
"""

from collections.abc import Callable
from pathlib import Path

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QHBoxLayout, QProgressBar, QPushButton, QScrollArea, QVBoxLayout, QWidget

from napari_pixelsieve.controller import Controller
from napari_pixelsieve.jobs import Job
from napari_pixelsieve.widgets import controls, dialogs
from napari_pixelsieve.widgets.plot import PLOT_FILES, Plot
from pixelsieve.io import RESULT_FORMATS, default_format

CSV_FILES = "CSV (*.csv)"
IMAGE_FILES = (
    "OME-TIFF (*.ome.tif *.tif *.tiff);;PNG (*.png);;OME-Zarr (*.zarr);;MRC (*.mrc);;"
    "NIfTI (*.nii.gz *.nii);;NRRD (*.nrrd)"
)
LABEL_FILES = f"{IMAGE_FILES};;Outlines for Fiji (*.zip);;Outlines for QuPath (*.geojson)"
_PROGRESS_STEPS = 20  # A progress bar moves in so many steps, as each one is a repaint.


class Panel(QWidget):
    """The base class for a column of controls that shows a part of the plugin's state."""

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self.controller = controller
        self.session = controller.session
        self._column = QVBoxLayout(self)
        controls.lay_out(self._column)

    def refresh(self) -> None:
        """Update the controls from the state. The dock calls this after the state has changed."""

    def follow(self) -> None:
        """Update the controls that show running work. The dock calls this on each timer tick."""

    def add(self, *widgets: QWidget) -> None:
        """Add controls at the bottom of the panel."""
        for widget in widgets:
            self._column.addWidget(widget)

    def button(self, name: str, text: str, tip: str, action: Callable[[], object]) -> QPushButton:
        """Make a button that runs an action. An `InputError` from the action is shown as text."""
        return controls.button(name, text, tip, lambda: self.controller.attempt(action))

    def open_button(
        self, name: str, action: Callable[[Path], object], kinds: str, tip: str, text: str = ""
    ) -> QPushButton:
        """Make a button that asks for a file to open, and calls `action` with its path.

        Without a `text`, the button's text is made from its `name`.
        """
        return self._file_button(
            name, text, tip, lambda folder: dialogs.file_to_open(self, kinds, folder), action
        )

    def save_button(
        self, name: str, action: Callable[[Path], object], kinds: str, tip: str, text: str = ""
    ) -> QPushButton:
        """Make a button that asks where to save, and calls `action` with that path."""
        return self._file_button(
            name, text, tip, lambda folder: dialogs.file_to_save(self, kinds, folder), action
        )

    def save_result_button(
        self, name: str, action: Callable[[Path], object], kinds: str, tip: str, text: str = ""
    ) -> QPushButton:
        """Make a `save_button` that first offers the best format for the image's results.

        That is the format in which other programs place the result correctly on the image.
        """

        def ask(folder: str) -> Path | None:
            ending = RESULT_FORMATS[default_format(self.session.entry.inputs.image)]
            ordered = sorted(kinds.split(";;"), key=lambda kind: f"*{ending}" not in kind)
            return dialogs.file_to_save(self, ";;".join(ordered), folder)

        return self._file_button(name, text, tip, ask, action)

    def save_plot_button(self, name: str, plot: Plot) -> QPushButton:
        """Make a button that saves a plot as SVG, PDF or PNG."""

        def save(path: Path) -> None:
            self.controller.saving.write(path, plot.writer(path))

        return self.save_button(name, save, PLOT_FILES, "Save the plot for a figure.", "Save plot")

    def _file_button(
        self,
        name: str,
        text: str,
        tip: str,
        ask: Callable[[str], Path | None],
        action: Callable[[Path], object],
    ) -> QPushButton:
        def run() -> None:
            if path := ask(self.controller.folder):
                action(path)

        text = text or name.replace("_", " ").capitalize()
        return self.button(name, f"{text}…", tip, run)


class JobBar(QWidget):
    """A progress bar with a Cancel button. Both are hidden while no job runs."""

    def __init__(self, cancel: Callable[[], object]) -> None:
        super().__init__()
        self._bar = QProgressBar()
        button = controls.button("cancel", "Cancel", "Stop this work.", cancel)
        controls.lay_out(QHBoxLayout(self), self._bar, button)

    def follow(self, job: Job | None) -> None:
        """Show a job's progress and the name of its step, or hide the bar if the job is None."""
        self.setVisible(job is not None)
        if job is None:
            return
        width = self._bar.width() - 8
        text = self._bar.fontMetrics().elidedText(job.step, Qt.TextElideMode.ElideRight, width)
        percent = 100 * round(_PROGRESS_STEPS * job.fraction) // _PROGRESS_STEPS
        if (percent, text) != (self._bar.value(), self._bar.format()):
            self._bar.setUpdatesEnabled(False)  # Otherwise Qt repaints the window at once.
            self._bar.setValue(percent)
            self._bar.setFormat(text)
            self._bar.setUpdatesEnabled(True)


class ProgressPanel(Panel):
    """The progress bar of the running background job. It keeps its space, so no control moves."""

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
    """A column of message labels. It is at least `lines` high, and grows with its text."""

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
        """Resize the box to a width and to its text, and return the new height in pixels.

        If the text needs a height of more than `most`, the box scrolls.
        """
        needed = self.height_for(width) + 2 * self.frameWidth()
        policy = Qt.ScrollBarPolicy
        bar = policy.ScrollBarAlwaysOn if needed > most else policy.ScrollBarAlwaysOff
        self.setVerticalScrollBarPolicy(bar)
        self.resize(width, min(needed, most))
        return self.height()

    def height_for(self, width: int) -> int:
        """Return the height in pixels at which no text is cut off, for a width in pixels."""
        content = self.widget()
        needed = content.heightForWidth(width) if content.hasHeightForWidth() else 0
        least = self._lines * self.fontMetrics().lineSpacing()
        return max(needed, content.minimumSizeHint().height(), least)
