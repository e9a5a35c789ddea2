"""The part of the Segment widget that explains the model."""

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from napari.utils.theme import get_theme
from qtpy.QtCore import Qt
from qtpy.QtGui import QFontDatabase, QImage, QPixmap
from qtpy.QtWidgets import QHeaderView, QLabel, QPlainTextEdit, QSizePolicy

from napari_pixelsieve.controller import Controller
from napari_pixelsieve.jobs import JobQueue
from napari_pixelsieve.state.filter_families import responds_to
from napari_pixelsieve.widgets import controls
from napari_pixelsieve.widgets.panel import Panel


class ExplanationPanel(Panel):
    """The kept filters, the plots, the rules, and the probabilities."""

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        explaining = controller.explaining
        self.features = controls.TextTable(
            "features",
            "The filters that were kept, best first, what each responds to, and the classes that "
            "it helps to part from the rest. "
            "Click one to see it as a layer.",
            ["Filter", "Tells apart"],
            wide=0,
            most=6,
        )
        self.features.verticalHeader().setDefaultSectionSize(3 * self.fontMetrics().height() + 4)
        self.features.horizontalHeader().setSectionResizeMode(1, QHeaderView.ResizeMode.Fixed)
        self.features.setColumnWidth(1, 80)
        self.features.setWordWrap(True)
        self.features.setTextElideMode(Qt.TextElideMode.ElideRight)
        self.features.cellClicked.connect(
            lambda row: controller.attempt(explaining.show_feature, row)
        )
        self.kind = controls.DropDown("plot_kind", "Which plot to show.", lambda _: self.follow())
        self.kind.offer(PLOTS, 0)
        self.plot = QLabel()
        self.plot.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.rules = controls.named(QPlainTextEdit(readOnly=True), "rules", "The model's rules.")
        self.rules.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        self.rules.setFixedHeight(260)
        probabilities = self.button(
            "probabilities",
            "Probabilities",
            "Show how likely each class is, as one layer for each.",
            partial(explaining.show_map, "probabilities"),
        )
        uncertainty = self.button(
            "uncertainty",
            "Uncertainty",
            "Show where the two likeliest classes are close.",
            partial(explaining.show_map, "uncertainty"),
        )
        self._drawing = JobQueue(self.session.fail)
        self._drawn: object = None
        self.add(self.features, controls.row(probabilities, uncertainty))
        self.add(self.kind, self.plot, self.rules)

    def refresh(self) -> None:
        trained, rows, rules = self.controller.trainer.trained, [], ""
        if trained is not None:
            model = self.controller.trainer.styled(trained.model)
            own, rules = model.class_features_, model.rules_
            for feature in model.model_.encoding.features:
                users = [model.class_names_[i] for i in own if feature.name in own[i]]
                rows.append([f"{feature.name}\n{responds_to(feature)}", ", ".join(users)])
        self.features.fill(rows)
        self.rules.setVisible(bool(rules))
        if rules != self.rules.toPlainText():
            self.rules.setPlainText(rules)

    def follow(self) -> None:
        """Have the plot drawn again if it is in sight and out of date, and show it when it is."""
        self._drawing.deliver()
        trainer, theme = self.controller.trainer, self.session.viewer.theme
        title = self.kind.currentText()
        wanted = trainer.trained, title, theme, self.width() // 16, dict(self.session.classes)
        if not self.isVisible() or wanted == self._drawn:
            return
        self._drawn = wanted
        if trainer.trained is None:
            self._drawing.cancel()
            return self.plot.clear()
        palette = get_theme(theme)
        colours = palette.background.as_hex(), palette.text.as_hex(), palette.current.as_hex()
        look = Look(self.width() // 16 * 16, self.devicePixelRatioF(), colours)
        model = trainer.styled(trainer.trained.model)
        self._drawing.restart(lambda _: render(title, model, look), self._show)

    def _show(self, rgba: np.ndarray) -> None:
        height, width, _ = rgba.shape
        image = QImage(rgba.tobytes(), width, height, QImage.Format.Format_RGBA8888).copy()
        image.setDevicePixelRatio(self.devicePixelRatioF())
        self.plot.setPixmap(QPixmap.fromImage(image))


if TYPE_CHECKING:
    from pixelsieve.segmenter import Segmenter

PLOTS = {
    "Filters of each class": "draw_class_features",
    "Error as filters are added": "draw_errors",
    "Gabor filters by frequency": "draw_gabor_plane",
    "Confusion between classes": "draw_confusion",
}
"""The function of `pixelsieve.report.figures` that draws each title."""

_DPI = 90


class Look(NamedTuple):
    """A width in logical pixels, the screen's pixel ratio, and a `Theme`'s colours."""

    width: int
    ratio: float
    colours: tuple[str, str, str]


def render(title: str, model: "Segmenter", look: Look) -> np.ndarray:
    """An RGBA picture."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    from pixelsieve.report import figures

    draw = getattr(figures, PLOTS[title])
    rows = min(len(model.selected_features_), figures.GRID_ROWS)
    height = 1 + 0.16 * rows if draw is figures.draw_class_features else 2.7
    figure = Figure((look.width / _DPI, height), _DPI * look.ratio)
    draw(figure, model, figures.Theme(*look.colours))
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.array(canvas.buffer_rgba())
