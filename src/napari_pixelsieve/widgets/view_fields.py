"""The two fields that say at which resolution, and on which channels, files are read."""

import re

from qtpy.QtWidgets import QLabel, QLineEdit, QVBoxLayout, QWidget

from napari_pixelsieve.widgets import controls
from pixelsieve.errors import InputError
from pixelsieve.image import MICROMETRES, View
from pixelsieve.io import standard_unit


class ViewFields(QWidget):
    """A level or a pixel size, and some channels."""

    def __init__(self, usual_level: str, usual_channels: str) -> None:
        super().__init__()
        tip = "Work coarser: at a level of the file's pyramid such as 2, or a size such as 1.5 µm."
        self.level = controls.named(QLineEdit(placeholderText=usual_level), "level", tip)
        tip = "Work on some of the file's channels: their names or numbers from 1, such as 1, 3."
        self.channels = controls.named(
            QLineEdit(placeholderText=usual_channels), "on_channels", tip
        )
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        fields = controls.row(self.level, QLabel("Channels"), self.channels)
        layout.addWidget(fields)

    @property
    def view(self) -> View:
        """What is typed."""
        return view_from(self.level.text(), self.channels.text())

    def show_view(self, view: View) -> None:
        """Set the fields that are not being edited."""
        level = f"{view.pixel_size:g} µm" if view.pixel_size else str(view.level or "")
        for edit, text in [
            (self.level, level),
            (self.channels, ", ".join(map(str, view.channels))),
        ]:
            if not edit.isModified():
                edit.setText(text)


def view_from(level: str, channels: str) -> View:
    """The view for what the user typed.

    >>> view_from("1,5 um", "DAPI, 3")
    View(level=0, pixel_size=1.5, channels=('DAPI', 3))
    """
    words = filter(None, map(str.strip, channels.split(",")))
    chosen = tuple(int(word) if word.isdecimal() else word for word in words)
    if (level := level.strip() or "0").isdecimal():
        return View(int(level), None, chosen)
    size = re.fullmatch(r"(\d*\.?\d+)\s*([^\d\s.]+)", level.replace(",", "."))
    if not (size and (unit := standard_unit(size[2]))):
        raise InputError(
            f"Cannot read '{level}'. Type a level such as 2, or a size such as 1.5 µm."
        )
    return View(0, float(size[1]) * MICROMETRES[unit], chosen)
