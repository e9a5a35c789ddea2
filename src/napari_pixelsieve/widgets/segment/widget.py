"""The Segment widget."""

import inspect

from napari.components import ViewerModel
from qtpy.QtCore import QEvent, QSize, Qt, QTimer
from qtpy.QtGui import QShowEvent
from qtpy.QtWidgets import QApplication, QScrollArea

from napari_pixelsieve.controller import Controller
from napari_pixelsieve.widgets import controls
from napari_pixelsieve.widgets.panel import Panel
from napari_pixelsieve.widgets.segment.adjusting import AdjustingPanel
from napari_pixelsieve.widgets.segment.explanation import ExplanationPanel
from napari_pixelsieve.widgets.segment.files import FilesPanel, RecoveryPanel
from napari_pixelsieve.widgets.segment.images import ImagesPanel
from napari_pixelsieve.widgets.segment.measuring import MeasuringPanel
from napari_pixelsieve.widgets.segment.options import OptionsPanel
from napari_pixelsieve.widgets.segment.painting import PaintingPanel
from napari_pixelsieve.widgets.segment.running import RunningPanel

TICK_MILLISECONDS = 10


class SegmentWidget(QScrollArea):
    """Paint strokes, watch the preview, and segment."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__()
        viewer = inspect.unwrap(napari_viewer)  # napari's proxies defeat `is`
        self.controller = controller = Controller.of(viewer)
        self.painting, self.running = PaintingPanel(controller), RunningPanel(controller)
        self.why, self.options = ExplanationPanel(controller), OptionsPanel(controller)
        self.measuring, recovery = MeasuringPanel(controller), RecoveryPanel(controller)
        self.images, self.adjusting = ImagesPanel(controller), AdjustingPanel(controller)
        self._lay_out(recovery)
        self._panels = self.findChildren(Panel)
        self._refresh()
        for event in (viewer.layers.events.inserted, viewer.layers.events.removed):
            event.connect(self._refresh, position="last")
        self._timer = QTimer(self, interval=TICK_MILLISECONDS)
        self._timer.timeout.connect(self._tick)
        self._timer.start()
        QApplication.instance().aboutToQuit.connect(self._pause)

    def sizeHint(self) -> QSize:
        """Wide enough for the plots."""
        return QSize(350, 560)

    def showEvent(self, event: QShowEvent) -> None:
        """Tables get their height from napari's style, which applies only now."""
        self._refresh()

    def changeEvent(self, event: QEvent) -> None:
        """napari closes a dock by taking its widget out of it."""
        if event.type() == QEvent.Type.ParentChange:
            self._timer.start() if self.parent() else self._pause()
        super().changeEvent(event)

    def _lay_out(self, recovery: RecoveryPanel) -> None:
        why = controls.Section(
            "why", "Why", "The filters that were kept, and what they do.", self.why
        )
        self.running.segment.clicked.connect(lambda: why.heading.setChecked(True))
        folds = [
            ("images", "Images", "The project's images. Add files or a folder.", self.images),
            (
                "adjust",
                "Adjust and compare",
                "More or less of a class; other methods.",
                self.adjusting,
            ),
            ("result", "Measure and save", "Sizes, shares and counts of objects.", self.measuring),
            ("options", "Image and options", "Axes, channels, extra layers, mask.", self.options),
            ("files", "Project and model", "Save and open your work.", FilesPanel(self.controller)),
        ]
        folded = [controls.Section(*fold) for fold in folds]
        for section in folded:
            section.heading.toggled.connect(self._refresh)
        content = controls.column(self.painting, self.running, *folded, recovery, why)
        content.layout().setContentsMargins(6, 4, 6, 4)
        content.layout().setSpacing(2)
        content.layout().addStretch(1)
        self.setWidget(content)
        self.setWidgetResizable(True)
        self.setMinimumWidth(320)
        self.setFrameShape(self.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    def _tick(self) -> None:
        self.controller.tick()
        if self._revision != self.controller.session.revision:
            self._refresh()
        self.running.show_progress()
        self.why.draw()
        self.images.draw_thumbnails()

    def _refresh(self) -> None:
        self._revision = self.controller.session.revision
        for panel in self._panels:
            panel.refresh()

    def _pause(self) -> None:
        self._timer.stop()
        self.controller.pause()
