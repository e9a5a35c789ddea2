"""The Batch widget, which joins the form, the runner and the monitor."""

import inspect
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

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
from napari_pixelsieve.widgets.controls import button, column, named, problem_label, row, show_text
from napari_pixelsieve.widgets.keys import install_keys
from napari_pixelsieve.widgets.networks_offer import NetworksOffer
from pixelsieve.batch import Options, command_line
from pixelsieve.errors import InputError
from pixelsieve.report import ReviewEntry

_POLL_MS = 100
_GALLERY_STRETCH = 1000  # The space below has 1, so a visible gallery gets all spare height.


class _Choices(NamedTuple):
    """The input paths, output folder and options that the user chose for a batch."""

    inputs: list[Path]
    output: Path
    options: Options


class BatchWidget(QScrollArea):
    """The dock that applies a model to files and folders, and shows the equivalent command."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__()
        self._viewer = inspect.unwrap(napari_viewer)
        self.runner = Runner()
        self.form = BatchForm()
        self.monitor = Monitor()
        self.gallery = Gallery(self.runner, self._open, self._is_shown)
        self.summary: SummaryPanel | None = None  # It needs a controller, so it waits for a run.
        self._problem = problem_label()
        self.networks = NetworksOffer(self.runner.networks)
        self.run_button = button(
            "run", "Run", "Segment all images that have no result yet.", self._run
        )
        self.cancel_button = button(
            "cancel", "Cancel", "Stop. Click Run to continue later.", self._cancel
        )
        self.command = named(
            QPlainTextEdit(readOnly=True), "command", "This batch as a command for a terminal."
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
        command = row(self.command, self.copy_button)
        buttons = row(self.run_button, self.cancel_button)
        outcome = self._problem, self.monitor, self.gallery
        content = column(self.form, command, buttons, self.networks, *outcome)
        content.layout().setContentsMargins(6, 4, 6, 4)
        content.layout().setStretchFactor(self.gallery, _GALLERY_STRETCH)
        content.layout().addStretch(1)
        self.setWidget(content)
        self.setWidgetResizable(True)
        self.setMinimumWidth(content.minimumSizeHint().width() + 24)  # with the scroll bar

    def showEvent(self, event: QShowEvent) -> None:
        """Refresh the form, as the Segment widget may have trained a model meanwhile."""
        self._refresh()

    def _controller(self) -> Controller:
        """Return the plugin's controller for this viewer, with its keyboard shortcuts installed."""
        controller = Controller.of(self._viewer)
        install_keys(self, controller)
        return controller

    def _choices(self) -> _Choices | None:
        """Read the form. Return None if it is incomplete, or has an error, which is then shown."""
        form = self.form
        inputs = form.inputs
        output = form.output.path
        try:
            options = form.options
        except InputError as error:
            show_text(self._problem, in_form_words(str(error)))
            return None
        show_text(self._problem, "")
        return _Choices(inputs, output, options) if inputs and output else None

    def _trainer(self) -> Trainer | None:
        """Return the trainer of the Segment widget's model if the batch uses it, or else None."""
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
        """Start the batch. The keywords replace some of the form's `Options`."""
        choices = self._choices()
        path = self.form.model.path
        trainer = self._trainer()
        if choices:
            choices = choices._replace(options=replace(choices.options, **more))
        if choices and path:
            self.runner.start(path, *choices)
        elif choices and trainer:
            self._controller().exporting.run(self.runner, *choices)
        self._refresh()

    def _cancel(self) -> None:
        self.runner.cancel()
        self._refresh()

    def _show(self, row: int) -> None:
        """Open the image in a row of the list of files, with its labels."""
        self._open(self.runner.entry_of(list(self.runner.run.paths)[row]))

    def _open(self, entry: ReviewEntry) -> None:
        """Show one of the batch's images in the viewer, with its labels.

        An empty project first takes over the resolution and the channels that the batch uses.
        """
        controller = self._controller()
        model = self.runner.model
        axes = self.form.axes.text().strip() or None
        show = partial(controller.exporting.show, entry, axes, self._trainer() is not None)

        def open_image() -> None:
            if model and not controller.session.listed:
                view = self.form.options.with_defaults(model.view_).view
                controller.images.set_view(view, show)
            else:
                show()

        controller.attempt(open_image)
        self._refresh()

    def _is_shown(self, entry: ReviewEntry) -> bool:
        return self._controller().exporting.is_showing(entry, self._trainer() is not None)

    def _copy(self) -> None:
        self.command.selectAll()
        self.command.copy()

    def _reveal_gallery(self) -> None:
        """Scroll to the thumbnails, unless the user is typing a folder or has failures to read."""
        if not (self.form.output.hasFocus() or self.monitor.failures.isVisible()):
            self.ensureWidgetVisible(self.gallery)

    def _refresh(self) -> None:
        controller = Controller.existing(self._viewer)
        self.runner.poll()
        is_working = bool(controller and not controller.is_idle)
        if controller and (is_working or self.isVisible()):
            controller.tick()  # The Segment widget, which does this too, may be closed.
        self._show_model(controller)
        self._show_run(controller)
        if self.runner.is_busy or is_working or self.isVisible():
            self._timer.start()
        else:
            self._timer.stop()

    def _show_model(self, controller: Controller | None) -> None:
        runner = self.runner
        trainer = self._trainer()
        model = trainer.trained.model if trainer and trainer.trained else runner.model
        problem = controller.session.problem if controller else ""
        show_text(self.form.model_note, runner.model_note or problem)
        self.networks.follow(runner.needs_networks)
        self.form.ask_for_extras(model.model_.encoding.extras if model else [])
        names = model.class_names_ if model else {}
        background = model.background_ if model else None
        if trainer and controller:
            classes = controller.session.classes
            names = classes.names
            background = classes.background
        counted = {i: name for i, name in names.items() if i != background}
        self.form.offer_classes(counted, is_project=trainer is not None)
        self.form.offer_all_classes(names)

    def _command(self, choices: _Choices, controller: Controller | None) -> str:
        """Return the shell command that runs this batch, or "" while the model has no file."""
        path = self.form.model.path
        if controller and not path:
            # The last run wrote a copy of the project, which is valid until the project changes.
            run = self.runner.run
            if run.state == (choices.output, controller.exporting.state):
                path = run.model
        return command_line(path, *choices) if path else ""

    def _show_run(self, controller: Controller | None) -> None:
        runner = self.runner
        self.form.setEnabled(not runner.is_running)
        choices = self._choices()
        command = self._command(choices, controller) if choices else ""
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
