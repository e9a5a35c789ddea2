"""What the Segment and Objects widgets have in common: panels that follow the state."""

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
    """Ticks the viewer's controller for as long as it is open, and refreshes its panels.

    Its messages lie below the panels, and do not scroll with them. So they are always in
    sight, and a long one moves no button.
    """

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__()
        self.controller = Controller.of(inspect.unwrap(napari_viewer))  # proxies defeat `is`
        self._panels: list[Panel] = []
        self._messages: MessageBox | None = None
        self._timer = QTimer(self, interval=TICK_MILLISECONDS)
        self._timer.timeout.connect(self._tick)

    def sizeHint(self) -> QSize:
        """Wide enough for the plots."""
        return QSize(350, 560)

    def showEvent(self, event: QShowEvent) -> None:
        """Tables get their height from napari's style, which applies only now."""
        install_keys(self, self.controller)
        self._refresh()

    def resizeEvent(self, event: QResizeEvent) -> None:
        """Keep the messages at the bottom."""
        super().resizeEvent(event)
        self._place_messages()

    def changeEvent(self, event: QEvent) -> None:
        """napari closes a dock by taking its widget out of it."""
        if event.type() == QEvent.Type.ParentChange:
            self._timer.start() if self.parent() else self._pause()
        super().changeEvent(event)

    def _start(self, messages: MessageBox, *parts: QWidget, fills: QWidget | None = None) -> None:
        """Lay the parts out from the top down, and begin. One that `fills` gets all spare room."""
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
        self._timer.stop()
        self.controller.projects.keep()

    def _quit(self) -> None:
        self._timer.stop()
        self.controller.pause()
