"""The part of the Segment widget that checks the result against the truth."""

from functools import partial

from napari.layers import Labels
from qtpy.QtWidgets import QSpinBox

from napari_pixelsieve.controller import Controller
from napari_pixelsieve.widgets import controls, dialogs
from napari_pixelsieve.widgets.panel import Panel


class CheckingPanel(Panel):
    """The controls that measure accuracy, at random points or against labels, and save a report."""

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        checking = controller.checking
        tip = "How many random points to check. Four times as many points halve the error."
        self.count = controls.named(QSpinBox(suffix=" points"), "spot_count", tip)
        self.count.setRange(10, 2000)
        self.count.setValue(100)
        tip = "Give the true class of random points. This measures the accuracy and true shares."
        start = self.button("spot_check", "Spot check", tip, self._start)
        tip = "Pause the spot check and show its result, or continue. Your answers are kept."
        self._pause = self.button("pause_spots", "Continue", tip, self._toggle)
        self.prompt = controls.label("spot_prompt")
        self.summary = controls.label("spot_summary")
        self.answers = controls.AnswerTable("answers")
        self.answers.cellClicked.connect(self._answer)
        self._truth: Labels | None = None
        self.truth = controls.LayerChoice(
            "truth",
            "A Labels layer with the true class ids. 0 is unlabelled, unless it is a class.",
            lambda layer: setattr(self, "_truth", layer),
            none="none",
        )
        tip = "Compare the current result with the layer of true labels."
        score = self.button("score", "Score", tip, lambda: checking.score(self._truth))
        tip = (
            "IoU is the overlap of result and truth, divided by their union. Precision is the "
            "share of the result that is right. Recall is the share of the truth that was found."
        )
        headers = ["Class", "IoU", "Precision", "Recall"]
        self.scores = controls.TextTable("scores", tip, headers, wide=0, most=8)
        self._scored = controls.label("scored")
        tip = "Save a web page on the model, with a methods paragraph and this spot check."
        save = partial(controller.saving.save_report, further=controller.structures.sentences)
        report = self.save_button("save_report", save, "HTML (*.html)", tip)
        self.add(controls.row(start, self.count, self._pause), self.prompt, self.answers)
        self.add(self.summary, controls.field("Truth", controls.row(self.truth, score)))
        self.add(self._scored, self.scores, report)

    def refresh(self) -> None:
        if self.isHidden():
            return
        checking = self.controller.checking
        session = self.session
        spots = checking.spots
        is_running = checking.is_running
        prompt = ""
        if spots and is_running:
            prompt = f"Point {spots.seen + 1} of {len(spots.check['points'])}. Press B to go back."
        controls.show_text(self.prompt, prompt)
        controls.show_text(self.summary, checking.summary)
        self._pause.setText("Pause" if is_running else "Continue")
        self._pause.setEnabled(spots is not None)
        self.answers.offer(session.classes[class_id].name for class_id in sorted(session.classes))
        self.answers.setVisible(is_running)
        offered = [layer for layer in session.labels if layer not in session.stroke_layers]
        self._truth = self._truth if self._truth in offered else None
        self.truth.offer_layers(offered, self._truth)
        self._show_scores()

    def _show_scores(self) -> None:
        name, scores = self.controller.checking.scores
        text = ""
        if scores:
            text = (
                f"Against '{name}': mean IoU {scores.mean_iou:.1%}, "
                f"balanced accuracy {scores.balanced_accuracy:.1%}."
            )
        controls.show_text(self._scored, text)
        rows = scores.classes if scores else []
        self.scores.fill(
            [[x.class_name, *map(_percent, (x.iou, x.precision, x.recall))] for x in rows]
        )
        self.scores.setVisible(bool(rows))

    def _start(self) -> None:
        spots = self.controller.checking.spots
        question = "Delete your answers for this image, and start again with new points?"
        if not (spots and spots.answered) or dialogs.confirmed(self, question):
            self.controller.checking.start(self.count.value())

    def _toggle(self) -> None:
        checking = self.controller.checking
        if checking.is_running:
            checking.stop()
        else:
            checking.resume()

    def _answer(self, row: int) -> None:
        """Record a table row's class as the shown point's true class. The last is "cannot tell"."""
        class_id = [*sorted(self.session.classes), None][row]
        self.controller.attempt(self.controller.checking.answer, class_id)


def _percent(value: float | None) -> str:
    return "" if value is None else f"{value:.1%}"
