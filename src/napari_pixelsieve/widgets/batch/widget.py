"""The Batch widget, which joins the form, the runner and the monitor."""

import inspect
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from napari.components import ViewerModel
from qtpy.QtCore import QTimer
from qtpy.QtGui import QShowEvent
from qtpy.QtWidgets import QPlainTextEdit, QScrollArea

from napari_pixelsieve.actions.batch import Runner
from napari_pixelsieve.actions.training import Trainer
from napari_pixelsieve.controller import Controller
from napari_pixelsieve.widgets.batch.form import BatchForm, in_form_words
from napari_pixelsieve.widgets.batch.monitor import Monitor
from napari_pixelsieve.widgets.batch.review import Gallery
from napari_pixelsieve.widgets.batch.summary import SummaryPanel
from napari_pixelsieve.widgets.controls import button, column, named, problem_label, row, say
from napari_pixelsieve.widgets.keys import install_keys
from napari_pixelsieve.widgets.networks_offer import NetworksOffer
from pixelsieve.batch import Options, command_line
from pixelsieve.errors import InputError
from pixelsieve.report import ReviewEntry

_POLL_MS = 100
_GALLERY_SHARE = 1000  # of the spare height, against 1 that stays empty: all, while it is shown


class BatchWidget(QScrollArea):
    """Applies a saved model to files and folders, and shows the command that does the same."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__()
        self._viewer = inspect.unwrap(napari_viewer)
        self.runner, self.form, self.monitor = Runner(), BatchForm(), Monitor()
        self.gallery = Gallery(self.runner, self._open)
        self.summary: SummaryPanel | None = None  # It needs a controller, so it waits for a run.
        self._problem = problem_label()
        self.networks = NetworksOffer(self.runner.networks)
        self.run_button = button("run", "Run", "Segment what is not done yet.", self._run)
        self.cancel_button = button("cancel", "Cancel", "Stop. A rerun resumes.", self._cancel)
        self.command = named(
            QPlainTextEdit(readOnly=True), "command", "This batch, for a terminal."
        )
        self.copy_button = button("copy", "Copy", "Copy the command.", self._copy)
        self.command.setPlaceholderText("The command for this batch will appear here.")
        self.command.setFixedHeight(4 * self.fontMetrics().height())
        self._timer = QTimer(self, interval=_POLL_MS)
        self._timer.timeout.connect(self._refresh)
        self.form.model.textChanged.connect(self._choose_model)
        self.form.output.textChanged.connect(self._choose_folder)
        self.form.changed.connect(self._refresh)
        self.monitor.files.doubleClicked.connect(lambda index: self._show(index.row()))
        self.destroyed.connect(self.runner.cancel)
        self.destroyed.connect(self.runner.networks.queue.cancel)
        self._lay_out()
        self._refresh()

    def _lay_out(self) -> None:
        command, buttons = (
            row(self.command, self.copy_button),
            row(self.run_button, self.cancel_button),
        )
        outcome = self._problem, self.monitor, self.gallery
        content = column(self.form, command, buttons, self.networks, *outcome)
        content.layout().setContentsMargins(6, 4, 6, 4)
        content.layout().setStretchFactor(self.gallery, _GALLERY_SHARE)
        content.layout().addStretch(1)
        self.setWidget(content)
        self.setWidgetResizable(True)
        self.setMinimumWidth(content.minimumSizeHint().width() + 24)  # with the scroll bar

    def showEvent(self, event: QShowEvent) -> None:
        """The Segment widget may have got a model meanwhile."""
        self._refresh()

    def _controller(self) -> Controller:
        controller = Controller.of(self._viewer)
        install_keys(self, controller)
        return controller

    def _choices(self) -> tuple[list[Path], Path, Options] | None:
        form = self.form
        inputs, output = form.inputs, form.output.path
        try:
            options = form.options
        except InputError as error:
            say(self._problem, in_form_words(str(error)))
            return None
        say(self._problem, "")
        return (inputs, output, options) if inputs and output else None

    def _trainer(self) -> Trainer | None:
        """The Segment widget's, if no file is chosen and it has a model to give."""
        controller = None if self.form.model.path else Controller.existing(self._viewer)
        return controller.trainer if controller and controller.trainer.can_answer else None

    def _choose_model(self) -> None:
        self.runner.choose_model(self.form.model.path)
        self._refresh()

    def _choose_folder(self) -> None:
        self.runner.choose_folder(self.form.output.path)
        self._refresh()

    def _summarise(self, points: int) -> None:
        self._run(summary=True, spot_check=points)

    def _run(self, **more: Any) -> None:
        choices, path, trainer = self._choices(), self.form.model.path, self._trainer()
        if choices:
            choices = *choices[:2], replace(choices[2], **more)
        if choices and path:
            self.runner.start(path, *choices)
        elif choices and trainer:
            self._controller().exporting.run(self.runner, *choices)
        self._refresh()

    def _cancel(self) -> None:
        self.runner.cancel()
        self._refresh()

    def _show(self, row: int) -> None:
        self._open(self.runner.entry_of(list(self.runner.run.paths)[row]))

    def _open(self, entry: ReviewEntry) -> None:
        """An empty project first takes the level and the channels at which the batch works."""
        controller = self._controller()
        model = self.runner.model
        axes = self.form.axes.text().strip() or None
        show = partial(controller.exporting.show, entry, axes, self._trainer() is not None)

        def open_image() -> None:
            if model and not controller.session.listed:
                controller.images.set_view(self.form.options.with_defaults(model.view_).view, show)
            else:
                show()

        controller.attempt(open_image)
        self._refresh()

    def _copy(self) -> None:
        self.command.selectAll()
        self.command.copy()

    def _reveal_gallery(self) -> None:
        if not (self.form.output.hasFocus() or self.monitor.failures.isVisible()):
            self.ensureWidgetVisible(self.gallery)

    def _refresh(self) -> None:
        controller = Controller.existing(self._viewer)
        self.runner.poll()
        is_working = bool(controller and not controller.is_idle)
        if controller and (is_working or self.isVisible()):
            controller.tick()  # the Segment widget may be closed
        self._show_model(controller)
        self._show_run(controller)
        if self.runner.is_busy or is_working or self.isVisible():
            self._timer.start()
        else:
            self._timer.stop()

    def _show_model(self, controller: Controller | None) -> None:
        runner, trainer = self.runner, self._trainer()
        model = trainer.trained.model if trainer and trainer.trained else runner.model
        problem = controller.session.messages.problem if controller else ""
        say(self.form.model_note, runner.model_note or problem)
        self.networks.follow(runner.needs_networks)
        self.form.ask_for_extras(model.model_.encoding.extras if model else [])
        names, background = (model.class_names_, model.background_) if model else ({}, None)
        if trainer and controller:
            classes = controller.session.classes
            names, background = classes.names, classes.background
        counted = {i: name for i, name in names.items() if i != background}
        self.form.offer_classes(counted, is_project=trainer is not None)
        self.form.offer_all_classes(names)

    def _show_run(self, controller: Controller | None) -> None:
        runner = self.runner
        self.form.setEnabled(not runner.is_running)
        choices = self._choices()
        path = self.form.model.path
        # The copy of the project that the last run wrote holds only until the project changes.
        if (
            choices
            and controller
            and not path
            and runner.run.state == (choices[1], controller.exporting.state)
        ):
            path = runner.run.model
        command = command_line(path, *choices) if choices and path else ""
        if command != self.command.toPlainText():
            self.command.setPlainText(command)
        self.copy_button.setEnabled(bool(command))
        is_free = not (runner.is_running or runner.networks.queue.job)
        has_model = bool(self.form.model.path or self._trainer())
        self.run_button.setEnabled(bool(choices) and has_model and is_free)
        self.cancel_button.setEnabled(runner.is_running)
        self.monitor.follow(runner)
        if self.summary is None and runner.run.outcomes and not runner.is_running:
            self.summary = SummaryPanel(self._controller(), runner, self._summarise)
            layout = self.widget().layout()
            layout.insertWidget(layout.indexOf(self.gallery), self.summary)
        if self.summary:
            self.summary.follow()
        if self.gallery.follow(controller):
            QTimer.singleShot(_POLL_MS, self._reveal_gallery)
