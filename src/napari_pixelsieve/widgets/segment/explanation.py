"""The part of the Segment widget that explains the model."""

from functools import partial

from qtpy.QtCore import Qt
from qtpy.QtGui import QFontDatabase
from qtpy.QtWidgets import QHeaderView, QPlainTextEdit

from napari_pixelsieve.controller import Controller
from napari_pixelsieve.widgets import controls
from napari_pixelsieve.widgets.panel import Panel
from napari_pixelsieve.widgets.plot import Plot
from pixelsieve.project import responds_to

PLOTS = {
    "Filters of each class": "draw_class_features",
    "Histogram and threshold": "draw_histograms",
    "Error as filters are added": "draw_errors",
    "Gabor filters by frequency": "draw_gabor_plane",
    "Confusion between classes": "draw_confusion",
}
"""The function of `pixelsieve.report.figures` that draws each title."""


class ExplanationPanel(Panel):
    """The kept filters, the plots, the rules, and the probabilities."""

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        explaining = controller.explaining
        self.features = controls.TextTable(
            "features",
            "The selected filters, best first, and then the narrow ones: "
            "what each responds to, and the classes that "
            "it helps to part from the rest. "
            "Click one to see it as a layer.",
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
        tip = "Narrow filters see only a few pixels, and keep borders sharp. Widths are sigmas."
        self.scales = controls.named(controls.label("scales"), "scales", tip)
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
        self.add(self.features, self.scales, controls.row(probabilities, uncertainty))
        self.add(self.kind, self.plot, self.rules)

    def refresh(self) -> None:
        trained, rows, rules, scales = self.controller.trainer.trained, [], "", []
        if trained is not None:
            from pixelsieve.report import class_sentences, findings

            model = self.controller.trainer.styled(trained.model)
            own, rules = model.class_features_, model.rules_
            stages = [set(stage.encoding.features) for stage in model.model_.stages]
            narrow = stages[-1] - stages[0] if stages else set()
            scales = findings(model) + class_sentences(model)
            for feature in model.model_.encoding.features:
                users = [model.class_names_[i] for i in own if feature.name in own[i]]
                name = f"Narrow: {feature.name}" if feature in narrow else feature.name
                rows.append([f"{name}\n{responds_to(feature)}", ", ".join(users)])
        self.features.fill(rows)
        controls.say(self.scales, "\n".join(scales))
        self.rules.setVisible(bool(rules))
        if rules != self.rules.toPlainText():
            self.rules.setPlainText(rules)

    def follow(self) -> None:
        trainer = self.controller.trainer
        trained, function = trainer.trained, PLOTS[self.kind.currentText()]
        if trained and not trained.model.model_.stages and function == "draw_class_features":
            function = "draw_histograms"  # a threshold alone has no filters to compare
        self.plot.follow(function, trained, lambda: (trained and trainer.styled(trained.model),))
