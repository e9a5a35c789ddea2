"""The view of a run: its progress, each image's state, and the failures."""

from qtpy.QtCore import Qt
from qtpy.QtWidgets import (
    QHeaderView,
    QPlainTextEdit,
    QProgressBar,
    QTableWidget,
    QTableWidgetItem,
    QVBoxLayout,
    QWidget,
)

from napari_pixelsieve.batch.runner import Run, Runner
from napari_pixelsieve.widgets.controls import label, named


class Monitor(QWidget):
    """Shows what a `Runner` has done so far."""

    def __init__(self) -> None:
        super().__init__()
        self.overall, self.current, self.status = QProgressBar(), QProgressBar(), label("status")
        self.files, self.failures = QTableWidget(0, 2), QPlainTextEdit()
        self._run, self._shown = Run(), 0
        self._rows: dict[str, int] = {}
        for box in (self.files, self.failures):
            box.setFixedHeight(9 * self.fontMetrics().height())
        self.overall.setFormat("%v of %m")
        self.failures.setReadOnly(True)
        self.files.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.files.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        named(self.files, "files", "Double-click an image to see it with its labels.")
        self.files.setWordWrap(False)
        rows, columns = self.files.verticalHeader(), self.files.horizontalHeader()
        assert rows is not None
        assert columns is not None
        rows.setDefaultSectionSize(self.fontMetrics().height() + 6)
        columns.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for part in (rows, columns):
            part.hide()
        for widget in (self.overall, self.current, self.status, self.files, self.failures):
            layout.addWidget(widget)

    def follow(self, runner: Runner) -> None:
        """Catch up with the runner."""
        run, (fraction, step) = runner.run, runner.progress
        arrived = len(run.outcomes)  # before the paths, which the run's thread sets first
        if run is not self._run or len(run.paths) != len(self._rows):
            self._list(run)
        for outcome in run.outcomes[self._shown : arrived]:
            self.files.setItem(self._rows[outcome.name], 1, QTableWidgetItem(outcome.status))
            if outcome.status == "failed":
                self.failures.appendPlainText(f"{outcome.name}: {outcome.message}\n")
        self._shown = arrived
        self.overall.setMaximum(len(self._rows))
        self.overall.setValue(arrived)
        self.current.setValue(round(100 * fraction))
        self.status.setText(step or runner.message)
        self.overall.setVisible(runner.is_running)
        self.current.setVisible(bool(step))
        self.files.setVisible(bool(self._rows))
        self.failures.setVisible(bool(self.failures.toPlainText()))

    def _list(self, run: Run) -> None:
        self._run, self._shown = run, 0
        self._rows = {name: number for number, name in enumerate(run.paths)}
        self.failures.clear()
        self.files.setRowCount(len(self._rows))
        for name, number in self._rows.items():
            self.files.setItem(number, 0, QTableWidgetItem(name))
            self.files.setItem(number, 1, QTableWidgetItem("to do"))
