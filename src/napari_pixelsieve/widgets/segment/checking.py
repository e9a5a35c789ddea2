"""The part of the Segment widget that checks the result against the truth."""

from functools import partial

from napari.layers import Labels
from qtpy.QtWidgets import QSpinBox

from napari_pixelsieve.controller import Controller
from napari_pixelsieve.widgets import controls, dialogs
from napari_pixelsieve.widgets.panel import Panel


class CheckingPanel(Panel):
    """The spot check, the scores against a layer of true labels, and the report."""

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        checking = controller.checking
        tip = "How many random points to judge. Four times as many halve the intervals."
        self.count = controls.named(QSpinBox(suffix=" points"), "spot_count", tip)
        self.count.setRange(10, 2000)
        self.count.setValue(100)
        tip = "Say what is really there at random points, for the true accuracy and shares."
        start = self.button("spot_check", "Spot check", tip, self._start)
        tip = "Stop for now and show the result, or go on. The answers stay."
        self._pause = self.button("pause_spots", "Continue", tip, self._toggle)
        self.prompt, self.summary = controls.label("spot_prompt"), controls.label("spot_summary")
        tip = "Press the key, or click the class, of the pixel that the four arms point at."
        self.answers = controls.TextTable("answers", tip, ["Key", "True class"], wide=1, most=10)
        self.answers.cellClicked.connect(self._answer)
        self._truth: Labels | None = None
        self.truth = controls.LayerChoice(
            "truth",
            "A Labels layer with the true class ids. 0 is unlabelled, unless it is a class.",
            lambda layer: setattr(self, "_truth", layer),
            none="none",
        )
        tip = "Compare the result that is shown with that layer."
        score = self.button("score", "Score", tip, lambda: checking.score(self._truth))
        tip = "IoU is the overlap over the union. Recall is the share of a class that was found."
        headers = ["Class", "IoU", "Precision", "Recall"]
        self.scores = controls.TextTable("scores", tip, headers, wide=0, most=8)
        self._scored = controls.label("scored")
        tip = "Save a page on the model, with a methods paragraph and this image's spot check."
        save = partial(controller.saving.save_report, further=controller.structures.sentences)
        report = self.saver("save_report", save, "HTML (*.html)", tip)
        self.add(controls.row(start, self.count, self._pause), self.prompt, self.answers)
        self.add(self.summary, controls.field("Truth", controls.row(self.truth, score)))
        self.add(self._scored, self.scores, report)

    def refresh(self) -> None:
        if self.isHidden():
            return
        checking, session = self.controller.checking, self.session
        spots, is_running, prompt = checking.spots, checking.is_running, ""
        if spots and is_running:
            prompt = f"Point {spots.seen + 1} of {len(spots.check['points'])}. Press B to go back."
        controls.say(self.prompt, prompt)
        controls.say(self.summary, checking.summary)
        self._pause.setText("Pause" if is_running else "Continue")
        self._pause.setEnabled(spots is not None)
        names = [session.classes[class_id].name for class_id in sorted(session.classes)]
        rows = [[str(n) if n < 10 else "", name] for n, name in enumerate(names, 1)]
        self.answers.fill([*rows, ["0", "cannot tell"]])
        self.answers.clearSelection()
        self.answers.setVisible(is_running)
        offered = [layer for layer in session.labels if layer not in session.stroke_layers]
        self._truth = self._truth if self._truth in offered else None
        self.truth.offer_layers(offered, self._truth)
        self._show_scores()

    def _show_scores(self) -> None:
        name, scores = self.controller.checking.scores
        text = scores and (
            f"Against '{name}': mean IoU {scores.mean_iou:.1%}, "
            f"balanced accuracy {scores.balanced_accuracy:.1%}."
        )
        controls.say(self._scored, text or "")
        rows = scores.classes if scores else []
        self.scores.fill(
            [[x.class_name, *map(_share, (x.iou, x.precision, x.recall))] for x in rows]
        )
        self.scores.setVisible(bool(rows))

    def _start(self) -> None:
        spots = self.controller.checking.spots
        question = "Drop the answers of this image's spot check, and draw new points?"
        if not (spots and spots.answered) or dialogs.confirmed(self, question):
            self.controller.checking.start(self.count.value())

    def _toggle(self) -> None:
        checking = self.controller.checking
        checking.stop() if checking.is_running else checking.resume()

    def _answer(self, row: int) -> None:
        class_id = [*sorted(self.session.classes), None][row]
        self.controller.attempt(self.controller.checking.answer, class_id)


def _share(value: float | None) -> str:
    return "" if value is None else f"{value:.1%}"
