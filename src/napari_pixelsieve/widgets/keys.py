"""The plugin's keyboard shortcuts. They work in all of napari's window, except in text fields."""

from functools import partial

from qtpy.QtGui import QKeySequence, QShortcut
from qtpy.QtWidgets import QMainWindow, QWidget

from napari_pixelsieve.controller import Controller

_NAME = "pixelsieve_key"
_QT_NAMES = {"PageDown": "PgDown", "PageUp": "PgUp"}


def install_keys(widget: QWidget, controller: Controller) -> None:
    """Add the controller's shortcuts to the main window that holds a widget, only once."""
    window = widget.parentWidget()
    while window is not None and not isinstance(window, QMainWindow):
        window = window.parentWidget()
    if window is None or window.findChild(QShortcut, _NAME):
        return
    for key, action in controller.keys.items():
        shortcut = QShortcut(QKeySequence(_QT_NAMES.get(key, key).replace("-", "+")), window)
        shortcut.setObjectName(_NAME)
        shortcut.activated.connect(partial(controller.attempt, action))
