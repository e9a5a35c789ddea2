"""Text fields for a pixel size, and for the resolution and the channels that are read."""

import re
from collections.abc import Callable, Sequence

from qtpy.QtWidgets import QHBoxLayout, QLabel, QLineEdit, QWidget

from napari_pixelsieve.widgets import controls
from pixelsieve.errors import InputError
from pixelsieve.image import MICROMETRES, View
from pixelsieve.io import standard_unit


class SizeField(QWidget):
    """A text field for a pixel size, with a list of units. It calls `changed` after an edit."""

    def __init__(self, name: str, units_name: str, tip: str, changed: Callable[[], object]) -> None:
        super().__init__()
        self._changed = changed
        self.edit = controls.named(QLineEdit(), name, tip)
        self.edit.editingFinished.connect(self._finish)
        self.units = controls.DropDown(units_name, "The unit of the pixel size.", self._choose_unit)
        self.units.offer(MICROMETRES, list(MICROMETRES).index("µm"))
        self.units.setFixedWidth(64)
        controls.lay_out(QHBoxLayout(self), self.edit, self.units)

    @property
    def sizes(self) -> list[float]:
        """The numbers in the text field. Other text raises an `InputError`."""
        return sizes_in(self.edit.text())

    @property
    def unit(self) -> str:
        """The selected unit of length, such as "µm"."""
        return self.units.currentText()

    def show_size(self, sizes: Sequence[float | None], unit: str | None) -> None:
        """Show a pixel size and its unit, unless the user is typing into the field."""
        if not self.edit.isModified():
            self.edit.setText(" ".join(f"{size:g}" for size in sizes if size))
            if unit and sizes:
                self.units.offer(MICROMETRES, list(MICROMETRES).index(unit))

    def _choose_unit(self, index: int) -> None:
        self.edit.setModified(bool(self.edit.text()))
        self._finish()

    def _finish(self) -> None:
        if self.edit.isModified():
            self.edit.setModified(False)
            self._changed()


def sizes_in(text: str) -> list[float]:
    """Read the numbers of a pixel size that the user typed. A decimal comma is accepted.

    >>> sizes_in("2 x 0,5 x 0,5"), sizes_in("2, 0.5, 0.5"), sizes_in(" ")
    ([2.0, 0.5, 0.5], [2.0, 0.5, 0.5], [])
    """
    words = re.split(
        r"[\sxX\N{MULTIPLICATION SIGN};]+", text.replace(", ", " ").replace(",", ".").strip()
    )
    try:
        return [float(word) for word in words if word]
    except ValueError:
        raise InputError(
            f"Cannot read the pixel size '{text}'. Type numbers such as 2 0.5 0.5."
        ) from None


class ViewFields(QWidget):
    """Two text fields: the resolution at which files are read, and the channels that are read.

    `usual_level` and `usual_channels` are the grey texts that the empty fields show.
    """

    def __init__(self, usual_level: str, usual_channels: str) -> None:
        super().__init__()
        tip = "For a lower resolution, type a pyramid level such as 2, or a size such as 1.5 µm."
        self.level = controls.named(QLineEdit(placeholderText=usual_level), "level", tip)
        tip = "To use only some channels, type their names or numbers, such as 1, 3."
        self.channels = controls.named(
            QLineEdit(placeholderText=usual_channels), "on_channels", tip
        )
        controls.lay_out(QHBoxLayout(self), self.level, QLabel("Channels"), self.channels)

    @property
    def view(self) -> View:
        """The resolution and the channels that the user has typed, as a `View`."""
        return view_from(self.level.text(), self.channels.text())

    def show_view(self, view: View) -> None:
        """Show a view's resolution and channels, except in a field that the user is editing."""
        level = f"{view.pixel_size:g} µm" if view.pixel_size else str(view.level or "")
        if not self.level.isModified():
            self.level.setText(level)
        if not self.channels.isModified():
            self.channels.setText(", ".join(map(str, view.channels)))


def view_from(level: str, channels: str) -> View:
    """Read a typed pyramid level or pixel size, and a typed list of channels, as a `View`.

    >>> view_from("1,5 um", "DAPI, 3")
    View(level=0, pixel_size=1.5, channels=('DAPI', 3))
    """
    words = filter(None, map(str.strip, channels.split(",")))
    chosen = tuple(int(word) if word.isdecimal() else word for word in words)
    level = level.strip() or "0"
    if level.isdecimal():
        return View(int(level), None, chosen)
    size = re.fullmatch(r"(\d*\.?\d+)\s*([^\d\s.]+)", level.replace(",", "."))
    unit = standard_unit(size[2]) if size else None
    if not (size and unit):
        raise InputError(
            f"Cannot read '{level}'. Type a level such as 2, or a size such as 1.5 µm."
        )
    return View(0, float(size[1]) * MICROMETRES[unit], chosen)
