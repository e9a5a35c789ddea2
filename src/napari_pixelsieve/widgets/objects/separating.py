"""The part of the Objects widget that says how a class is parted into objects."""

from functools import partial

from qtpy.QtWidgets import QFormLayout, QLineEdit, QWidget

from napari_pixelsieve.controller import Controller
from napari_pixelsieve.widgets import controls
from napari_pixelsieve.widgets.panel import Panel
from pixelsieve.errors import InputError
from pixelsieve.model import Separation
from pixelsieve.objects import Grid

_NUMBERS = {
    "diameter": ("Diameter", "The width of a typical object. The next two follow from it."),
    "min_size": ("Minimum size", "Objects of a smaller area or volume are dropped. 0 keeps all."),
    "max_hole": ("Fill holes up to", "The width of the holes that are filled. 0 fills none."),
    "neck": ("Watershed strength", "From 0, which parts nothing, to 1, for the slightest."),
    "max_clump_pixels": (
        "Largest clump to split",
        "One whose box has more pixels stays whole, for memory.",
    ),
}
_SWITCHES = {
    "use_image": ("Keep clearly visible holes", "Do not fill a hole that the image shows clearly."),
    "keep_long": ("Keep long objects whole", "Do not chop up vessels and cracks."),
    "drop_edge": ("Exclude objects on edges", "They may be cut off."),
}


class SeparatingPanel(Panel):
    """Each field of a `Separation`. An empty one is automatic, and shows what that comes to."""

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        form = QFormLayout(fields := QWidget())
        form.setContentsMargins(0, 0, 0, 0)
        self.numbers, self._units = {}, {}
        for name, (title, tip) in _NUMBERS.items():
            edit = self.numbers[name] = controls.named(QLineEdit(), name, tip)
            edit.editingFinished.connect(partial(self._set_number, name))
            unit = self._units[name] = controls.label(f"{name}_unit")
            unit.setFixedWidth(36)
            form.addRow(title, controls.row(edit, unit))
        self.border = controls.DropDown(
            "border",
            "A class that you painted between the objects. They share out its pixels.",
            lambda at: self._set("border", None if at is None else self._borders[at]),
            none="none",
        )
        form.addRow("Border class", self.border)
        self._switches = {
            name: controls.checkbox(name, text, tip, partial(self._set, name))
            for name, (text, tip) in _SWITCHES.items()
        }
        self.add(fields, *self._switches.values())

    @property
    def _borders(self) -> list[int]:
        return sorted(set(self.session.classes) - {self.controller.objects.class_id})

    def refresh(self) -> None:
        objects, usual = self.controller.objects, Separation()
        separation, unit, found = objects.settings.separation, objects.unit, objects.found
        power = "³" if found and found.objects.size("Z") > 1 else "²"
        units = {"min_size": unit and unit + power, "neck": "", "max_clump_pixels": "px"}
        for name, edit in self.numbers.items():
            value, default = getattr(separation, name), getattr(usual, name)
            if not edit.isModified():
                edit.setText("" if value == default else f"{value:.10g}")
            edit.setPlaceholderText(str(default))
            self._units[name].setText(units.get(name, unit))
        if found and Grid.of(found.objects).unit == unit:
            self.numbers["min_size"].setPlaceholderText(f"auto: {found.separated.specks.below:.3g}")
        for name, box in self._switches.items():
            controls.tick(box, getattr(separation, name))
        ids, border = self._borders, separation.border
        names = (self.session.classes[class_id].name for class_id in ids)
        self.border.offer(names, ids.index(border) if border in ids else None)

    def _set(self, name: str, value: object) -> None:
        self.controller.attempt(self.controller.objects.configure, **{name: value})

    def _set_number(self, name: str) -> None:
        if (edit := self.numbers[name]).isModified():
            edit.setModified(False)
            configure = self.controller.objects.configure
            self.controller.attempt(lambda: configure(**{name: _number(name, edit.text())}))


def _number(name: str, text: str) -> object:
    if text.strip().lower() in ("", "auto"):
        return getattr(Separation(), name)
    try:
        return int(text) if name == "max_clump_pixels" else float(text.replace(",", "."))
    except ValueError:
        raise InputError(f"Cannot read '{text}'. Type a number, or leave it empty.") from None
