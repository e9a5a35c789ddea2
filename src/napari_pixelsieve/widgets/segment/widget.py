"""The Segment widget."""

from napari.components import ViewerModel

from napari_pixelsieve.widgets.controls import Section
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
    """The dock in which the user paints strokes, watches the preview, and segments."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        controller = self.controller
        self.painting = PaintingPanel(controller)
        self.running = RunningPanel(controller)
        self.images = ImagesPanel(controller)
        self.adjusting = AdjustingPanel(controller)
        self.measuring = MeasuringPanel(controller)
        self.exporting = ExportingPanel(controller)
        self.checking = CheckingPanel(controller)
        self.options = OptionsPanel(controller)
        self.why = ExplanationPanel(controller)
        self._lay_out()
        events = controller.session.viewer.layers.events
        for event in (events.inserted, events.removed):
            event.connect(self._refresh, position="last")

    def _lay_out(self) -> None:
        files = FilesPanel(self.controller)
        sections = [
            Section("images", "Images", "List the project's images, and add more.", self.images),
            Section(
                "adjust",
                "Adjust and compare",
                "Get more or less of a class, smooth the result, or compare the methods.",
                self.adjusting,
            ),
            Section(
                "result",
                "Measure and save",
                "Correct the result, measure each class's area or volume, and save the labels.",
                self.measuring,
            ),
            Section(
                "export",
                "Export and review",
                "Write the labels and the tables of all images, and look through the results.",
                self.exporting,
            ),
            Section(
                "check",
                "Check",
                "Measure the result's accuracy, at random points or against true labels.",
                self.checking,
            ),
            Section(
                "options",
                "Image and options",
                "Set the axes, the pixel size, the channels, a mask and the filters.",
                self.options,
            ),
            Section("files", "Project and model", "Save and open your work.", files),
        ]
        why = Section("why", "Why", "See which filters the model uses, and what for.", self.why)
        self.running.segment.clicked.connect(lambda: why.heading.setChecked(True))
        recovery = RecoveryPanel(self.controller)
        self._start(self.running.messages, self.painting, self.running, *sections, recovery, why)

    def _pause(self) -> None:
        """Stop all running work too when this dock is closed, as it is the main one."""
        self._quit()
