"""A field for a pixel size, with its unit."""

from collections.abc import Callable, Sequence

from qtpy.QtWidgets import QHBoxLayout, QLineEdit, QWidget

from napari_pixelsieve.widgets import controls
from napari_pixelsieve.widgets.numbers import sizes_in
from pixelsieve.image import MICROMETRES


class SizeField(QWidget):
    """Some numbers and a unit. `changed` is called when the user has set either."""

    def __init__(self, name: str, units_name: str, tip: str, changed: Callable[[], object]) -> None:
        super().__init__()
        self._changed = changed
        self.edit = controls.named(QLineEdit(), name, tip)
        self.edit.editingFinished.connect(self._finish)
        self.units = controls.DropDown(units_name, "The unit of the pixel size.", self._choose_unit)
        self.units.offer(MICROMETRES, list(MICROMETRES).index("µm"))
        self.units.setFixedWidth(64)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        layout.addWidget(self.edit)
        layout.addWidget(self.units)

    @property
    def sizes(self) -> list[float]:
        """The numbers that are typed. Other text is refused."""
        return sizes_in(self.edit.text())

    @property
    def unit(self) -> str:
        """The unit that is chosen."""
        return self.units.currentText()

    def show_size(self, sizes: Sequence[float | None], unit: str | None) -> None:
        """Set the field, unless it is being edited."""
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
