"""What the parts of the Segment widget have in common."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from qtpy.QtWidgets import QPushButton, QVBoxLayout, QWidget

from napari_pixelsieve.controller import Controller
from napari_pixelsieve.widgets import controls


class Panel(QWidget):
    """A column of controls that shows a part of a controller's state."""

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self.controller, self.session = controller, controller.session
        self._column = QVBoxLayout(self)
        self._column.setContentsMargins(0, 0, 0, 0)
        self._column.setSpacing(4)

    def refresh(self) -> None:
        """Show the state as it is now."""

    def add(self, *widgets: QWidget) -> None:
        """Put controls below the others."""
        for widget in widgets:
            self._column.addWidget(widget)

    def button(self, name: str, text: str, tip: str, action: Callable[[], object]) -> QPushButton:
        """A button whose action may be refused."""
        return controls.button(name, text, tip, lambda: self.controller.attempt(action))

    def opening(self, action: Callable[[Path], object], kinds: str) -> Callable[[], object]:
        """An action that first asks for a file."""
        return lambda: (path := controls.file_to_open(self, "Open", kinds)) and action(path)

    def saving(
        self, action: Callable[[Path], object], kinds: str, end: str
    ) -> Callable[[], object]:
        """An action that first asks where to save."""
        return lambda: (path := controls.file_to_save(self, "Save", kinds, end)) and action(path)

    def with_layer(self, action: Callable[[Any], object]) -> Callable[[str | None], None]:
        """An action on a layer, for a list that holds the layers' names."""
        layers = self.session.viewer.layers
        return lambda name: self.controller.attempt(action, None if name is None else layers[name])
