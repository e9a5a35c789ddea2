"""The base class of the Segment, Objects and Structure widgets."""

import inspect

from napari.components import ViewerModel
from qtpy.QtCore import QEvent, QSize, Qt, QTimer
from qtpy.QtGui import QResizeEvent, QShowEvent
from qtpy.QtWidgets import QApplication, QScrollArea, QWidget

from napari_pixelsieve.controller import Controller
from napari_pixelsieve.widgets import controls
from napari_pixelsieve.widgets.keys import install_keys
from napari_pixelsieve.widgets.panel import MessageBox, Panel

TICK_MILLISECONDS = 10


class Dock(QScrollArea):
    """A scrolling column of panels, whose timer drives the viewer's controller while it is open.

    The messages lie below the panels, and do not scroll with them. So they are always visible, and
    a long message moves no button.
    """

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__()
        # napari passes a proxy, but the controller is looked up by the viewer's identity.
        self.controller = Controller.of(inspect.unwrap(napari_viewer))
        self._panels: list[Panel] = []
        self._messages: MessageBox | None = None
        self._revision: int | None = None
        self._timer = QTimer(self, interval=TICK_MILLISECONDS)
        self._timer.timeout.connect(self._tick)

    def sizeHint(self) -> QSize:
        """Ask for a size that is wide enough for the plots."""
        return QSize(350, 560)

    def showEvent(self, event: QShowEvent) -> None:
        """Install the shortcuts, and refresh the panels, whose heights napari has now set."""
        install_keys(self, self.controller)
        self._refresh()

    def resizeEvent(self, event: QResizeEvent) -> None:
        """Keep the box of status and error messages at the bottom of the resized dock."""
        super().resizeEvent(event)
        self._place_messages()

    def changeEvent(self, event: QEvent) -> None:
        """Pause when napari closes the dock, which it does by removing this widget's parent."""
        if event.type() == QEvent.Type.ParentChange:
            if self.parent():
                self._timer.start()
            else:
                self._pause()
        super().changeEvent(event)

    def _start(self, messages: MessageBox, *parts: QWidget, fills: QWidget | None = None) -> None:
        """Lay the parts out from the top down, and start the timer.

        The part `fills` gets all the spare height.
        """
        self._messages = messages
        content = controls.column(*parts)
        content.layout().setContentsMargins(6, 4, 6, 4)
        content.layout().setSpacing(2)
        if fills is None:
            content.layout().addStretch(1)
        else:
            content.layout().setStretchFactor(fills, 1)
        self.setWidget(content)
        messages.setParent(self)
        self.setWidgetResizable(True)
        self.setMinimumWidth(320)
        self.setFrameShape(self.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        for section in self.findChildren(controls.Section):
            section.heading.toggled.connect(self._refresh)
        self._panels = self.findChildren(Panel)
        self._refresh()
        self._timer.start()
        QApplication.instance().aboutToQuit.connect(self._quit)

    def _tick(self) -> None:
        """Let the controller advance its background work, and bring the panels up to date."""
        self.controller.tick()
        if self._revision != self.controller.session.revision:
            self._refresh()
        for panel in self._panels:
            panel.follow()
        self._place_messages()

    def _place_messages(self) -> None:
        if self._messages is None:
            return
        height = self._messages.fit_into(self.viewport().width(), self.height())
        if height != self.viewportMargins().bottom():
            self.setViewportMargins(0, 0, 0, height)
        self._messages.move(0, self.height() - height)

    def _refresh(self) -> None:
        self._revision = self.controller.session.revision
        for panel in self._panels:
            panel.refresh()

    def _pause(self) -> None:
        """Stop the timer and autosave the project. Running work goes on."""
        self._timer.stop()
        self.controller.projects.keep()

    def _quit(self) -> None:
        """Stop the timer and all running work, and autosave the project."""
        self._timer.stop()
        self.controller.pause()
