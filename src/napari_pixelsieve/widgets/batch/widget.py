"""The Batch widget, which joins the form, the runner and the monitor."""

import inspect
from pathlib import Path

from napari.components import ViewerModel
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QPlainTextEdit, QScrollArea

from napari_pixelsieve.actions.batch import Runner
from napari_pixelsieve.widgets.batch.form import BatchForm
from napari_pixelsieve.widgets.batch.monitor import Monitor
from napari_pixelsieve.widgets.controls import button, column, named, row, say
from pixelsieve.batch.options import Options, command_line

_POLL_MS = 100


class BatchWidget(QScrollArea):
    """Applies a saved model to files and folders, and shows the command that does the same."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__()
        self._viewer = inspect.unwrap(napari_viewer)
        self.runner, self.form, self.monitor = Runner(), BatchForm(), Monitor()
        self.run_button = button("run", "Run", "Segment what is not done yet.", self._run)
        self.cancel_button = button("cancel", "Cancel", "Stop. A rerun resumes.", self._cancel)
        self.command = named(
            QPlainTextEdit(readOnly=True), "command", "This batch, for a terminal."
        )
        self.copy_button = button("copy", "Copy", "Copy the command.", self._copy)
        self.command.setPlaceholderText("the same as a command")
        self.command.setFixedHeight(4 * self.fontMetrics().height())
        self._timer = QTimer(self, interval=_POLL_MS)
        self._timer.timeout.connect(self._refresh)
        self.form.model.textChanged.connect(self._choose_model)
        self.form.changed.connect(self._refresh)
        self.monitor.files.cellDoubleClicked.connect(self._show)
        self.destroyed.connect(self.runner.cancel)
        self._lay_out()
        self._refresh()

    def _lay_out(self) -> None:
        command, buttons = (
            row(self.command, self.copy_button),
            row(self.run_button, self.cancel_button),
        )
        content = column(self.form, command, buttons, self.monitor)
        content.layout().setContentsMargins(6, 4, 6, 4)
        content.layout().addStretch(1)
        self.setWidget(content)
        self.setWidgetResizable(True)
        self.setMinimumWidth(content.minimumSizeHint().width() + 24)  # with the scroll bar

    def _choices(self) -> tuple[Path, list[Path], Path, Options] | None:
        form = self.form
        model, inputs, output = form.model.path, form.inputs, form.output.path
        return (model, inputs, output, form.options) if model and inputs and output else None

    def _choose_model(self) -> None:
        self.runner.choose_model(self.form.model.path)
        self._refresh()

    def _run(self) -> None:
        if choices := self._choices():
            self.runner.start(*choices)
            self._refresh()

    def _cancel(self) -> None:
        self.runner.cancel()
        self._refresh()

    def _show(self, row: int, column: int) -> None:
        self.runner.show(self._viewer, list(self.runner.run.paths)[row])
        self._refresh()

    def _copy(self) -> None:
        self.command.selectAll()
        self.command.copy()

    def _refresh(self) -> None:
        runner = self.runner
        runner.poll()
        say(self.form.model_note, runner.model_note)
        self.form.ask_for_extras(runner.model.model_.encoding.extras if runner.model else [])
        self.form.setEnabled(not runner.is_running)
        choices = self._choices()
        if (command := command_line(*choices) if choices else "") != self.command.toPlainText():
            self.command.setPlainText(command)
        self.copy_button.setEnabled(bool(choices))
        self.run_button.setEnabled(bool(choices) and not runner.is_running)
        self.cancel_button.setEnabled(runner.is_running)
        self.monitor.follow(runner)
        (self._timer.start if runner.is_busy else self._timer.stop)()
