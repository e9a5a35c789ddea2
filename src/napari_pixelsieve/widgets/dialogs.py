"""Dialogs that ask for files, for folders, and for yes or no.

A file dialog starts in `folder`. Its `kinds` are Qt's filters, such as CSV_FILES.
"""

import re
from pathlib import Path

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFileDialog, QMessageBox, QWidget

_Answer = QMessageBox.StandardButton


def file_to_open(parent: QWidget, kinds: str, folder: str = "") -> Path | None:
    """Ask for a file that exists. Return its path, or None if the user cancels."""
    path, _ = QFileDialog.getOpenFileName(parent, "Open", folder, kinds)
    return Path(path) if path else None


def files_to_open(parent: QWidget, folder: str = "") -> list[Path]:
    """Ask for image files, and return their paths. The list is empty if the user cancels."""
    return list(map(Path, QFileDialog.getOpenFileNames(parent, "Add images", folder)[0]))


def folder_to_open(parent: QWidget, folder: str = "") -> list[Path]:
    """Ask for a folder, and return a list of its one path, or no path if the user cancels."""
    chosen = QFileDialog.getExistingDirectory(parent, "Choose a folder", folder)
    return [Path(chosen)] if chosen else []


def file_to_save(parent: QWidget, kinds: str, folder: str = "") -> Path | None:
    """Ask where to save a file. Return its path, or None if the user cancels.

    A name without a known ending gets the ending of the kind that was chosen in the dialog.
    """
    name, kind = QFileDialog.getSaveFileName(parent, "Save", folder, kinds)
    if not name:
        return None
    if name.lower().endswith(_endings(kinds)):
        return Path(name)
    path = Path(name + _endings(kind or kinds)[0])
    if path.exists() and not confirmed(parent, f"Replace {path.name}?"):
        return None
    return path


def _endings(kinds: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\*([\w.]+)", kinds))


def confirmed(parent: QWidget, question: str) -> bool:
    """Ask a question, and return whether the user answered Yes."""
    box = QMessageBox(
        QMessageBox.Icon.Question, "PixelSieve", question, _Answer.Yes | _Answer.No, parent
    )
    box.setTextFormat(Qt.TextFormat.PlainText)
    return box.exec() == _Answer.Yes
