"""The Segment widget."""

from napari.components import ViewerModel

from napari_pixelsieve.widgets import controls
from napari_pixelsieve.widgets.dock import Dock
from napari_pixelsieve.widgets.segment.adjusting import AdjustingPanel
from napari_pixelsieve.widgets.segment.checking import CheckingPanel
from napari_pixelsieve.widgets.segment.explanation import ExplanationPanel
from napari_pixelsieve.widgets.segment.exporting import ExportingPanel
from napari_pixelsieve.widgets.segment.files import FilesPanel, RecoveryPanel
from napari_pixelsieve.widgets.segment.images import ImagesPanel
from napari_pixelsieve.widgets.segment.measuring import MeasuringPanel
from napari_pixelsieve.widgets.segment.options import OptionsPanel
from napari_pixelsieve.widgets.segment.painting import PaintingPanel
from napari_pixelsieve.widgets.segment.running import RunningPanel


class SegmentWidget(Dock):
    """Paint strokes, watch the preview, and segment."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        controller = self.controller
        self.painting, self.running = PaintingPanel(controller), RunningPanel(controller)
        self.why, self.options = ExplanationPanel(controller), OptionsPanel(controller)
        self.measuring, recovery = MeasuringPanel(controller), RecoveryPanel(controller)
        self.images, self.adjusting = ImagesPanel(controller), AdjustingPanel(controller)
        self.checking = CheckingPanel(controller)
        self.exporting = ExportingPanel(controller)
        self._lay_out(recovery)
        events = controller.session.viewer.layers.events
        for event in (events.inserted, events.removed):
            event.connect(self._refresh, position="last")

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
            (
                "export",
                "Export and review",
                "The labels and the tables of all images, and their thumbnails.",
                self.exporting,
            ),
            (
                "check",
                "Check",
                "How right the result is: a spot check, or true labels.",
                self.checking,
            ),
            ("options", "Image and options", "Axes, channels, extra layers, mask.", self.options),
            ("files", "Project and model", "Save and open your work.", FilesPanel(self.controller)),
        ]
        folded = [controls.Section(*fold) for fold in folds]
        self._start(self.running.messages, self.painting, self.running, *folded, recovery, why)

    def _pause(self) -> None:
        self._quit()
