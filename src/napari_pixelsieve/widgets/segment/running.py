"""The middle of the Segment widget: the method, the Segment button, and what is going on."""

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QProgressBar

from napari_pixelsieve.controller import Controller
from napari_pixelsieve.widgets import controls
from napari_pixelsieve.widgets.panel import Panel
from pixelsieve.recipes import METHODS

_KEYS = {method.title: key for key, method in METHODS.items()}


class RunningPanel(Panel):
    """Starts the work, and shows its progress, its result or its problem."""

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        results = controller.results
        self.method = controls.DropDown(
            "method",
            "How the filters are chosen, and what learns from them.",
            lambda title: controller.attempt(self.session.configure, method=_KEYS[title]),
        )
        self.method.offer(_KEYS, None)
        for number, method in enumerate(METHODS.values()):
            self.method.setItemData(number, method.description, Qt.ItemDataRole.ToolTipRole)
        self._trainer = controls.checkbox(
            "live_preview",
            "Live preview",
            "Update the visible part of the image after each stroke.",
            controller.preview.switch,
        )
        guide = self.button(
            "where_to_paint",
            "Show me where to paint",
            "Move the view to where the model is least sure. Click again for the next place.",
            results.show_where_to_paint,
        )
        self.segment = self.button(
            "segment", "Segment", "Label the whole image, in a new layer.", results.segment
        )
        self.segment.setStyleSheet("font-weight: bold; padding: 6px")
        self._bar = QProgressBar()
        cancel = controls.button("cancel", "Cancel", "Stop this work.", controller.cancel)
        self._progress = controls.row(self._bar, cancel)
        policy = self._progress.sizePolicy()
        policy.setRetainSizeWhenHidden(True)  # so that nothing jumps after each stroke
        self._progress.setSizePolicy(policy)
        self._status, self._problem = controls.label("status"), controls.label("problem")
        self._problem.setStyleSheet("border-left: 3px solid #e5484d; padding-left: 4px")
        self.add(controls.field("Method", self.method), controls.row(self._trainer, guide))
        self.add(self.segment, self._problem, self._status, self._progress)

    def refresh(self) -> None:
        session = self.session
        self.method.offer(_KEYS, METHODS[session.settings.method].title)
        controls.tick(self._trainer, self.controller.preview.is_on)
        controls.say(self._problem, session.problem)
        controls.say(self._status, f"{self.controller.status}\n{session.note}".strip())

    def show_progress(self) -> None:
        """Follow the running job."""
        self._progress.setVisible((job := self.controller.job) is not None)
        if job and (now := (5 * round(20 * job.fraction), job.step)) != self._shown():
            self._bar.setUpdatesEnabled(False)  # or it would repaint the window on the spot
            self._bar.setValue(now[0])
            self._bar.setFormat(now[1])
            self._bar.setUpdatesEnabled(True)

    def _shown(self) -> tuple[int, str]:
        return self._bar.value(), self._bar.format()
