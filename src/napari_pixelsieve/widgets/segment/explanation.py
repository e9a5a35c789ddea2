"""The part of the Segment widget that explains the model."""

from functools import partial
from typing import TYPE_CHECKING

from qtpy.QtCore import Qt
from qtpy.QtGui import QFontDatabase
from qtpy.QtWidgets import QHeaderView, QPlainTextEdit

from napari_pixelsieve.controller import Controller
from napari_pixelsieve.widgets import controls
from napari_pixelsieve.widgets.panel import Panel
from napari_pixelsieve.widgets.plot import Plot
from pixelsieve.project import responds_to

if TYPE_CHECKING:
    from pixelsieve.segmenter import Segmenter

PLOTS = {
    "What decides each class": "draw_class_features",
    "Histogram and threshold": "draw_histograms",
    "Error as filters are added": "draw_errors",
    "Gabor filters by frequency": "draw_gabor_plane",
    "Confusion between classes": "draw_confusion",
}
"""For each title in the list of plots, the function in `pixelsieve.report.figures`."""


class ExplanationPanel(Panel):
    """The Why section: the model's filters, its plots and rules, and its probabilities."""

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        explaining = controller.explaining
        self.features = controls.TextTable(
            "features",
            "The selected filters, best first, and then the narrow filters. Each row says what "
            "the filter measures, and which classes it helps to find. Click a row to see the "
            "filtered image as a layer.",
            ["Filter", "Useful for"],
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
        self.plot = Plot(self.session)
        tip = "How the model decides. The sigma is that of a Gaussian blur of the class's score."
        self.scales = controls.named(controls.label("scales"), "scales", tip)
        self.rules = controls.named(QPlainTextEdit(readOnly=True), "rules", "The model's rules.")
        self.rules.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        self.rules.setFixedHeight(260)
        probabilities = self.button(
            "probabilities",
            "Probabilities",
            "Add a layer for each class that shows its probability.",
            partial(explaining.show_map, "probabilities"),
        )
        uncertainty = self.button(
            "uncertainty",
            "Uncertainty",
            "Add a layer that is bright where the model cannot decide between two classes.",
            partial(explaining.show_map, "uncertainty"),
        )
        self.add(self.features, self.scales, controls.row(probabilities, uncertainty))
        self.add(self.kind, self.plot, self.rules)

    def refresh(self) -> None:
        trainer = self.controller.trainer
        rows: list[list[str]] = []
        sentences: list[str] = []
        rules = ""
        if trainer.trained is not None:
            from pixelsieve.report import class_sentences, findings  # slow to import

            model = trainer.styled(trainer.trained.model)
            rows = _filter_rows(model)
            sentences = findings(model) + class_sentences(model)
            rules = model.rules_
        self.features.fill(rows)
        controls.show_lines(self.scales, *sentences)
        self.rules.setVisible(bool(rules))
        if rules != self.rules.toPlainText():
            self.rules.setPlainText(rules)

    def follow(self) -> None:
        trainer = self.controller.trainer
        trained = trainer.trained
        function = PLOTS[self.kind.currentText()]
        if trained and not trained.model.model_.stages and function == "draw_class_features":
            function = "draw_histograms"  # A threshold alone has no filters to compare.
        self.plot.follow(function, trained, lambda: (trained and trainer.styled(trained.model),))


def _filter_rows(model: "Segmenter") -> list[list[str]]:
    """Write a row for each filter: its name with what it measures, and the classes that use it."""
    filters_by_class = model.class_features_
    stages = [set(stage.encoding.features) for stage in model.model_.stages]
    narrow = stages[-1] - stages[0] if stages else set()
    rows = []
    for feature in model.model_.encoding.features:
        title = f"Narrow: {feature.name}" if feature in narrow else feature.name
        class_names = [
            model.class_names_[class_id]
            for class_id, names in filters_by_class.items()
            if feature.name in names
        ]
        rows.append([f"{title}\n{responds_to(feature)}", ", ".join(class_names)])
    return rows
