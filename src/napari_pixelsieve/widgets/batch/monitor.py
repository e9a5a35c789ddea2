"""The view of a run: its progress, each image's state, and the failures."""

from qtpy.QtWidgets import QPlainTextEdit, QProgressBar, QVBoxLayout, QWidget

from napari_pixelsieve.actions.batch import Run, Runner
from napari_pixelsieve.widgets.controls import TextTable, label

_TIP = "Double-click an image to add it to the project, and see it with its labels."


class Monitor(QWidget):
    """Shows what a `Runner` has done so far."""

    def __init__(self) -> None:
        super().__init__()
        self.overall, self.current, self.status = QProgressBar(), QProgressBar(), label("status")
        self.files, self.failures = (
            TextTable("files", _TIP, ["Image", "State"], wide=0, most=4),
            QPlainTextEdit(readOnly=True),
        )
        self._run, self._shown = Run(), 0
        self._rows: dict[str, int] = {}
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
        if run is not self._run or len(run.paths) != len(self._rows):
            self._list(run)
        for outcome in run.outcomes[self._shown : arrived]:
            self.files.item(self._rows[outcome.name], 1).setText(outcome.status)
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
        self.files.fill([[name, "to do"] for name in self._rows])
