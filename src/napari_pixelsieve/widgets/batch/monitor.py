"""The view of a run: its progress, each image's state, and the failures."""

from typing import Any

from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt
from qtpy.QtWidgets import QPlainTextEdit, QProgressBar, QTableView, QVBoxLayout, QWidget

from napari_pixelsieve.actions.batch import Run, Runner
from napari_pixelsieve.widgets.batch.form import in_form_words
from napari_pixelsieve.widgets.controls import label, named, say

_TIP = "Double-click an image to add it to the project, and see it with its labels."


class States(QAbstractTableModel):
    """Each image's name and state. It makes no cells, so thousands of images cost nothing."""

    def __init__(self) -> None:
        super().__init__()
        self.names: list[str] = []
        self.states: dict[str, str] = {}

    def start(self, names: list[str]) -> None:
        """List the images of a new run."""
        self.beginResetModel()
        self.names, self.states = names, {}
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
    """Shows what a `Runner` has done so far."""

    def __init__(self, has_list: bool = True) -> None:
        super().__init__()
        self._has_list = has_list
        self.overall, self.current, self.status = QProgressBar(), QProgressBar(), label("status")
        self.files, self.states = named(QTableView(), "files", _TIP), States()
        self.files.setModel(self.states)
        self.files.setSelectionBehavior(self.files.SelectionBehavior.SelectRows)
        self.files.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.files.setWordWrap(False)
        across, down = self.files.horizontalHeader(), self.files.verticalHeader()
        across.setSectionResizeMode(0, across.ResizeMode.Stretch)
        across.hide()
        down.setDefaultSectionSize(self.fontMetrics().height() + 8)
        down.hide()
        self.files.setFixedHeight(4 * down.defaultSectionSize() + 6)
        self.failures = QPlainTextEdit(readOnly=True)
        self._run, self._shown = Run(), 0
        self.failures.setFixedHeight(9 * self.fontMetrics().height())
        self.overall.setFormat("%v of %m")
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for widget in (self.overall, self.current, self.status, self.files, self.failures):
            layout.addWidget(widget)

    def follow(self, runner: Runner) -> None:
        """Catch up with the runner."""
        run, (fraction, step) = runner.run, runner.progress
        arrived = len(run.outcomes)  # before the paths, which the run's thread sets first
        if run is not self._run or len(run.paths) != len(self.states.names):
            self._list(run)
        if new := run.outcomes[self._shown : arrived]:
            self.states.states |= {outcome.name: outcome.status for outcome in new}
            self.files.viewport().update()
        if failed := [f"{x.name}: {x.message}\n" for x in new if x.status == "failed"]:
            self.failures.appendPlainText(in_form_words("\n".join(failed)))
        self._shown = arrived
        self.overall.setMaximum(max(len(self.states.names), 1))
        self.overall.setValue(arrived)
        self.current.setValue(round(100 * fraction))
        say(self.status, step or in_form_words(runner.message))
        self.overall.setVisible(runner.is_running)
        self.current.setVisible(bool(step))
        self.files.setVisible(self._has_list and bool(self.states.names))
        self.failures.setVisible(not self.failures.document().isEmpty())

    def _list(self, run: Run) -> None:
        self._run, self._shown = run, 0
        self.failures.clear()
        self.states.start(list(run.paths))
