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

    def opener(
        self, name: str, action: Callable[[Path], object], kinds: str, tip: str, text: str = ""
    ) -> QPushButton:
        """A button that asks for a file of these kinds. Its text is its name, unless given."""
        return self._file_button(
            name, text, tip, lambda: controls.file_to_open(self, kinds), action
        )

    def saver(
        self, name: str, action: Callable[[Path], object], kinds: str, tip: str, text: str = ""
    ) -> QPushButton:
        """A button that asks where to save. The first of the `kinds` gives the usual ending."""
        return self._file_button(
            name, text, tip, lambda: controls.file_to_save(self, kinds), action
        )

    def _file_button(self, name: str, text: str, tip: str, ask: Any, action: Any) -> QPushButton:
        text = text or name.replace("_", " ").capitalize()
        return self.button(name, f"{text}…", tip, lambda: (path := ask()) and action(path))
