"""The part of the Segment widget that explains the model."""

from functools import partial

import numpy as np
from napari.utils.theme import get_theme
from qtpy.QtGui import QFontDatabase, QImage, QPixmap
from qtpy.QtWidgets import QLabel, QPlainTextEdit, QSizePolicy

from napari_pixelsieve import plots
from napari_pixelsieve.controller import Controller
from napari_pixelsieve.jobs import Lane
from napari_pixelsieve.widgets import controls
from napari_pixelsieve.widgets.panel import Panel


class WhyPanel(Panel):
    """The kept filters, the plots, the rules, and the probabilities."""

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        results = controller.results
        self.features = controls.TextTable(
            "features",
            "The filters that were kept, best first, and the classes that rely on each. "
            "Click one to see it as a layer.",
            ["Filter", "Classes"],
            wide=0,
            most=6,
        )
        self.features.cellClicked.connect(lambda row: controller.attempt(results.show_feature, row))
        self.kind = controls.DropDown("plot_kind", "Which plot to show.", lambda _: self.draw())
        self.kind.offer(plots.PLOTS, None)
        self.plot = QLabel()
        self.plot.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.rules = controls.named(QPlainTextEdit(readOnly=True), "rules", "The model's rules.")
        self.rules.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        self.rules.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self.rules.setFixedHeight(160)
        probabilities = self.button(
            "probabilities",
            "Probabilities",
            "Show how likely each class is, as one layer for each.",
            partial(results.show_map, "probabilities"),
        )
        uncertainty = self.button(
            "uncertainty",
            "Uncertainty",
            "Show where the two likeliest classes are close.",
            partial(results.show_map, "uncertainty"),
        )
        self._drawing = Lane(self.session.fail)
        self._drawn: object = None
        self.add(self.features, controls.row(probabilities, uncertainty))
        self.add(self.kind, self.plot, self.rules)

    def refresh(self) -> None:
        trained, rows, rules = self.controller.live.trained, [], ""
        if trained is not None:
            model = self.controller.live.styled(trained)
            own, rules = model.class_features_, model.rules_
            users = ([str(i) for i in own if name in own[i]] for name in model.selected_features_)
            rows = list(zip(model.selected_features_, map(" ".join, users), strict=True))
        self.features.fill(rows)
        self.rules.setVisible(bool(rules))
        if rules != self.rules.toPlainText():
            self.rules.setPlainText(rules)

    def draw(self) -> None:
        """Have the plot drawn again if it is in sight and out of date, and show it when it is."""
        self._drawing.deliver()
        live, title, theme = (
            self.controller.live,
            self.kind.currentText(),
            self.session.viewer.theme,
        )
        wanted = live.trained, title, theme, self.width() // 16, dict(self.session.classes)
        if not self.isVisible() or wanted == self._drawn:
            return
        self._drawn = wanted
        if live.trained is None:
            self._drawing.cancel()
            return self.plot.clear()
        palette = get_theme(theme)
        colours = palette.background.as_hex(), palette.text.as_hex(), palette.current.as_hex()
        look = plots.Look(self.width() // 16 * 16, self.devicePixelRatioF(), colours)
        model = live.styled(live.trained)
        self._drawing.restart(lambda _: plots.render(title, model, look), self._show)

    def _show(self, rgba: np.ndarray) -> None:
        height, width, _ = rgba.shape
        image = QImage(rgba.tobytes(), width, height, QImage.Format.Format_RGBA8888).copy()
        image.setDevicePixelRatio(self.devicePixelRatioF())
        self.plot.setPixmap(QPixmap.fromImage(image))
