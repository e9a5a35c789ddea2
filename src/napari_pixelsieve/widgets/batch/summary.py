"""A batch's means as a plot, and one spot check across its images."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from qtpy.QtGui import QKeyEvent, QPixmap
from qtpy.QtWidgets import QLabel, QSpinBox

from napari_pixelsieve.actions.batch import Runner
from napari_pixelsieve.controller import Controller
from napari_pixelsieve.widgets import controls
from napari_pixelsieve.widgets.panel import Panel
from napari_pixelsieve.widgets.plot import Plot
from pixelsieve.batch import MOST_POINTS

if TYPE_CHECKING:
    from napari_pixelsieve.actions.answering import Answering
    from pixelsieve.batch import Summary


class SummaryPanel(Panel):
    """The plot of a batch's mean class fractions, and a spot check of its accuracy.

    In a spot check, the user gives the true class of random points. `run_again` runs the batch with
    a summary. It takes the number of new points, which may be 0.
    """

    def __init__(
        self, controller: Controller, runner: Runner, run_again: Callable[[int], object]
    ) -> None:
        super().__init__(controller)
        self._runner = runner
        self._run_again = run_again
        self._summary: Summary | None = None
        self.answering: Answering | None = None
        tip = "Write each class's mean over the images, its plot, and a methods paragraph."
        summarise = self.button("summarise", "Summarise", tip, lambda: run_again(0))
        self.count = controls.named(
            QSpinBox(suffix=" points"), "folder_points", "How many random points to check."
        )
        self.count.setRange(20, MOST_POINTS)
        self.count.setValue(200)
        tip = "Give the true class of random points in all images, to measure the accuracy."
        draw = self.button("check_folder", "Spot check", tip, lambda: run_again(self.count.value()))
        self.prompt = controls.label("folder_prompt")
        self.picture = QLabel()
        self.answers = controls.AnswerTable("folder_answers")
        self.answers.cellClicked.connect(self._answer)
        self._question = controls.column(self.prompt, self.picture, self.answers)
        self.plot = Plot(self.session)
        self._result = controls.column(self.plot, self.save_plot_button("save_means", self.plot))
        self.add(controls.row(summarise, draw, self.count), self._question, self._result)
        self._show_point()

    def follow(self) -> None:
        summary = self._runner.summary
        self.setVisible(bool(self._runner.run.outcomes))
        self.setEnabled(not self._runner.is_running)
        if summary is not self._summary:
            from napari_pixelsieve.actions.answering import Answering  # slow to import

            self._summary = summary
            self.answering = Answering(summary.check) if summary and summary.check else None
            self._show_point()
        self._result.setVisible(summary is not None)
        content = (summary.means, summary.checked, summary.colours) if summary else ()
        self.plot.follow("draw_means", summary, lambda: content)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Take a digit as the true class of the point being checked, and B as a step back."""
        text = event.text().lower()
        rows = self.answers.rowCount()
        if self.answering and text == "b":
            self.answering.back()
            self._show_point()
        elif self.answering and text.isdecimal() and int(text) < rows:
            self._answer((int(text) - 1) % rows)
        else:
            super().keyPressEvent(event)

    def _answer(self, row: int) -> None:
        """Record a table row's class as the shown point's true class. Summarise after the last."""
        answering = self.answering
        if answering and answering.picture:
            self.controller.attempt(answering.answer, [*answering.check.names, None][row])
            self._show_point()
            if answering.picture is None:
                self.controller.attempt(self._run_again, 0)

    def _show_point(self) -> None:
        answering = self.answering
        self._question.setVisible(bool(answering and answering.picture))
        if answering and answering.picture:
            place = answering.place + 1
            count = len(answering.answers)
            self.prompt.setText(f"Point {place} of {count}. Press B to go back.")
            self.picture.setPixmap(QPixmap(str(answering.picture)))
            self.answers.offer(answering.check.names.values())
            self.setFocus()
