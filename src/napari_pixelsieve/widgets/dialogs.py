"""Asking for files, folders and consent. A dialog starts in `folder`, if there is one."""

import re
from pathlib import Path

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFileDialog, QMessageBox, QWidget

_Answer = QMessageBox.StandardButton


def file_to_open(parent: QWidget, kinds: str, folder: str = "") -> Path | None:
    """Ask for a file that exists."""
    path, _ = QFileDialog.getOpenFileName(parent, "Open", folder, kinds)
    return Path(path) if path else None


def files_to_open(parent: QWidget, folder: str = "") -> list[Path]:
    """Ask for any number of files."""
    return list(map(Path, QFileDialog.getOpenFileNames(parent, "Add images", folder)[0]))


def folder_to_open(parent: QWidget, folder: str = "") -> list[Path]:
    """Ask for a folder. The list is empty if the user cancels."""
    chosen = QFileDialog.getExistingDirectory(parent, "Choose a folder", folder)
    return [Path(chosen)] if chosen else []


def file_to_save(parent: QWidget, kinds: str, folder: str = "") -> Path | None:
    """Ask where to save. A name without an ending gets that of the chosen kind."""
    text, kind = QFileDialog.getSaveFileName(parent, "Save", folder, kinds)
    endings = tuple(re.findall(r"\*([\w.]+)", kinds))
    if not text or text.lower().endswith(endings):
        return Path(text) if text else None
    path = Path(text + re.findall(r"\*([\w.]+)", kind or kinds)[0])
    return path if not path.exists() or confirmed(parent, f"Replace {path.name}?") else None


def confirmed(parent: QWidget, question: str) -> bool:
    """Ask before something is lost."""
    box = QMessageBox(
        QMessageBox.Icon.Question, "PixelSieve", question, _Answer.Yes | _Answer.No, parent
    )
    box.setTextFormat(Qt.TextFormat.PlainText)
    return box.exec() == _Answer.Yes
