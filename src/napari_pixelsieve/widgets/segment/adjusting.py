"""The part of the Segment widget that steers the model: sliders, outlines, and other methods."""

from functools import partial

from qtpy.QtWidgets import QFormLayout, QLabel, QWidget

from napari_pixelsieve.controller import Controller
from napari_pixelsieve.widgets import controls
from napari_pixelsieve.widgets.panel import Panel
from napari_pixelsieve.workers.training import Trial
from pixelsieve.recipes import METHODS

_MOST_BIAS = 3  # log odds
_MOST_SMOOTHING = 8  # a Gaussian's sigma, in pixels


class AdjustingPanel(Panel):
    """Sliders for smoothing and for more or less of each class, and a table comparing methods."""

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        painting = controller.painting
        tip = "Show the preview and the result as outlines, and not as filled areas."
        self._outlines = controls.checkbox("outlines", "Outlines", tip, painting.show_outlines)
        self.smoothing = controls.Slider(
            "extra_smoothing",
            f"Smooth the borders more, with a sigma of up to {_MOST_SMOOTHING} pixels.",
            0,
            _MOST_SMOOTHING,
            lambda sigma: painting.adjust(extra_smoothing=sigma),
        )
        sliders = QWidget()
        self._form = QFormLayout(sliders)
        self._form.setContentsMargins(0, 0, 0, 0)
        self._form.addRow("Smoother", self.smoothing)
        self._rows: dict[int, tuple[QLabel, controls.Slider]] = {}
        tip = "Train every method on your strokes. This does not change the current model."
        compare = self.button(
            "compare", "Compare the methods", tip, controller.explaining.compare_methods
        )
        self.table = controls.TextTable(
            "methods",
            "Each method's number of filters, its estimated accuracy, and its training time. "
            "Click a method to use it.",
            ["Method", "Filters", "Accuracy", "Seconds"],
            wide=0,
            most=len(METHODS),
        )
        self.table.cellClicked.connect(
            lambda row: controller.attempt(self.session.configure, method=list(METHODS)[row])
        )
        self.add(self._outlines, sliders, compare, self.table)

    def refresh(self) -> None:
        if self.isHidden():
            return
        classes = self.session.classes
        trials = self.controller.explaining.trials
        if list(self._rows) != sorted(classes):
            self._lay_sliders(sorted(classes))
        for class_id, (title, slider) in self._rows.items():
            title.setText(f"More {classes[class_id].name}")
            slider.show_value(classes.adjustments.class_bias.get(class_id, 0))
        self.smoothing.show_value(classes.adjustments.extra_smoothing)
        controls.set_checked(self._outlines, self.session.display.has_outlines)
        self.table.fill(list(map(_cells, trials)))
        self.table.setVisible(bool(trials))

    def _lay_sliders(self, ids: list[int]) -> None:
        """Rebuild the sliders that give more or less of a class, with one for each class id."""
        while self._form.rowCount() > 1:
            self._form.removeRow(1)
        tip = "Drag to the right to get more of this class, and to the left to get less."
        self._rows = {}
        for class_id in ids:
            moved = partial(self._set_bias, class_id)
            slider = controls.Slider(f"bias_{class_id}", tip, -_MOST_BIAS, _MOST_BIAS, moved)
            title = controls.label("bias_title")
            title.setFixedWidth(120)
            self._rows[class_id] = title, slider
            self._form.addRow(title, slider)

    def _set_bias(self, class_id: int, bias: float) -> None:
        old = self.session.classes.adjustments.class_bias
        self.controller.painting.adjust(class_bias=old | {class_id: bias})


def _cells(trial: Trial) -> list[str]:
    """Return a training method's table row: its title, number of filters, accuracy and seconds."""
    title = METHODS[trial.method].title
    if trial.problem:
        return [f"{title}: {trial.problem}", "", "", ""]
    accuracy = "unknown" if trial.accuracy is None else f"{trial.accuracy:.0%}"
    if trial.interval:
        accuracy = f"{100 * trial.interval[0]:.0f} to {trial.interval[1]:.0%}"
    return [title, str(trial.filters), accuracy, f"{trial.seconds:.1f}"]
