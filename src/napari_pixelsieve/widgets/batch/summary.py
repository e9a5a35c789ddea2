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
    """Follows a runner. `run_again` runs its batch with a summary, and with so many points."""

    def __init__(
        self, controller: Controller, runner: Runner, run_again: Callable[[int], object]
    ) -> None:
        super().__init__(controller)
        self._runner, self._run_again = runner, run_again
        self._summary: Summary | None = None
        self.answering: Answering | None = None
        tip = "Write each class's mean over the images, its plot, and a methods paragraph."
        summarise = self.button("summarise", "Summarise", tip, lambda: run_again(0))
        self.count = controls.named(
            QSpinBox(suffix=" points"), "folder_points", "How many points to draw."
        )
        self.count.setRange(20, MOST_POINTS)
        self.count.setValue(200)
        tip = "Say what is really there at random points of all images. Summarise scores them."
        draw = self.button("check_folder", "Spot check", tip, lambda: run_again(self.count.value()))
        self.prompt, self.picture = controls.label("folder_prompt"), QLabel()
        tip = "Press the key, or click the class, of the pixel that the four arms point at."
        self.answers = controls.TextTable("folder_answers", tip, ["Key", "True class"], 1, 10)
        self.answers.cellClicked.connect(self._answer)
        self._question = controls.column(self.prompt, self.picture, self.answers)
        self.plot = Plot(self.session)
        self._result = controls.column(self.plot, self.plot_saver("save_means", self.plot))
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
        """Take a digit for an answer, and B for going back."""
        text, rows = event.text().lower(), self.answers.rowCount()
        if self.answering and text == "b":
            self.answering.back()
            self._show_point()
        elif self.answering and text.isdecimal() and int(text) < rows:
            self._answer((int(text) - 1) % rows)
        else:
            super().keyPressEvent(event)

    def _answer(self, row: int) -> None:
        if (answering := self.answering) and answering.picture:
            self.controller.attempt(answering.answer, [*answering.check.names, None][row])
            self._show_point()
            if answering.picture is None:
                self.controller.attempt(self._run_again, 0)

    def _show_point(self) -> None:
        answering = self.answering
        self._question.setVisible(bool(answering and answering.picture))
        if answering and answering.picture:
            place, count = answering.place + 1, len(answering.answers)
            self.prompt.setText(f"Point {place} of {count}. Press B to go back.")
            self.picture.setPixmap(QPixmap(str(answering.picture)))
            names = enumerate(answering.check.names.values(), 1)
            rows = [[str(n) if n < 10 else "", name] for n, name in names]
            self.answers.fill([*rows, ["0", "cannot tell"]])
            self.answers.clearSelection()
            self.setFocus()
