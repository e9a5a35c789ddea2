"""The view of a run: its progress, each image's state, and the failures."""

from typing import Any

from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt
from qtpy.QtWidgets import QPlainTextEdit, QProgressBar, QTableView, QVBoxLayout, QWidget

from napari_pixelsieve.actions.batch import Run, Runner
from napari_pixelsieve.widgets.batch.form import in_form_words
from napari_pixelsieve.widgets.controls import label, lay_out, named, show_text

_TIP = "Double-click an image to add it to the project, and see it with its labels."


class States(QAbstractTableModel):
    """Qt's table model of each image's name and batch status, such as "to do" or "failed"."""

    def __init__(self) -> None:
        super().__init__()
        self.names: list[str] = []
        self.states: dict[str, str] = {}

    def start(self, names: list[str]) -> None:
        """Reset the table to these image names, all still to do."""
        self.beginResetModel()
        self.names = names
        self.states = {}
        self.endResetModel()

    def rowCount(self, parent: Any = None) -> int:
        return len(self.names)

    def columnCount(self, parent: Any = None) -> int:
        return 2

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        name = self.names[index.row()]
        text = self.states.get(name, "to do") if index.column() else name
        return text if role == Qt.ItemDataRole.DisplayRole else None


class Monitor(QWidget):
    """A batch's progress bars, message and failures and, with `has_list`, its list of images."""

    def __init__(self, has_list: bool = True) -> None:
        super().__init__()
        self._has_list = has_list
        self.overall = QProgressBar()
        self.current = QProgressBar()
        self.status = label("status")
        self.files = named(QTableView(), "files", _TIP)
        self.states = States()
        self.files.setModel(self.states)
        self.files.setSelectionBehavior(self.files.SelectionBehavior.SelectRows)
        self.files.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.files.setWordWrap(False)
        across = self.files.horizontalHeader()
        down = self.files.verticalHeader()
        across.setSectionResizeMode(0, across.ResizeMode.Stretch)
        across.hide()
        down.setDefaultSectionSize(self.fontMetrics().height() + 8)
        down.hide()
        self.files.setFixedHeight(4 * down.defaultSectionSize() + 6)
        self.failures = QPlainTextEdit(readOnly=True)
        self._run = Run()
        self._shown = 0
        self.failures.setFixedHeight(9 * self.fontMetrics().height())
        self.overall.setFormat("%v of %m")
        parts = self.overall, self.current, self.status, self.files, self.failures
        lay_out(QVBoxLayout(self), *parts)

    def follow(self, runner: Runner) -> None:
        """Show a running batch's progress, and the images that it finished since the last call."""
        run = runner.run
        fraction, step = runner.progress
        arrived = len(run.outcomes)  # Read first, as the run's thread sets its paths earlier.
        if run is not self._run or len(run.paths) != len(self.states.names):
            self._list(run)
        new = run.outcomes[self._shown : arrived]
        if new:
            self.states.states |= {outcome.name: outcome.status for outcome in new}
            self.files.viewport().update()
        failed = [f"{x.name}: {x.message}\n" for x in new if x.status == "failed"]
        if failed:
            self.failures.appendPlainText(in_form_words("\n".join(failed)))
        self._shown = arrived
        self.overall.setMaximum(max(len(self.states.names), 1))
        self.overall.setValue(arrived)
        self.current.setValue(round(100 * fraction))
        show_text(self.status, step or in_form_words(runner.message))
        self.overall.setVisible(runner.is_running)
        self.current.setVisible(bool(step))
        self.files.setVisible(self._has_list and bool(self.states.names))
        self.failures.setVisible(not self.failures.document().isEmpty())

    def _list(self, run: Run) -> None:
        self._run = run
        self._shown = 0
        self.failures.clear()
        self.states.start(list(run.paths))
