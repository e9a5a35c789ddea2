"""The part of the Objects widget that says how a class is split into objects."""

from functools import partial

from qtpy.QtWidgets import QLineEdit

from napari_pixelsieve.controller import Controller
from napari_pixelsieve.widgets import controls
from napari_pixelsieve.widgets.panel import Panel
from pixelsieve.errors import InputError
from pixelsieve.model import Separation
from pixelsieve.objects import Grid

_NUMBERS = {
    "diameter": (
        "Diameter",
        "The width of a typical object. It sets the automatic minimum size and hole size.",
    ),
    "min_size": ("Minimum size", "Objects of a smaller area or volume are removed. 0 keeps all."),
    "max_hole": ("Fill holes up to", "Holes up to this width are filled. 0 fills none."),
    "neck": (
        "Watershed strength",
        "From 0, which never splits, to 1, which splits at the slightest neck. "
        "0.9 splits where the neck is less than 90% as wide as the smaller object.",
    ),
    "max_clump_pixels": (
        "Largest clump to split",
        "A clump whose bounding box has more pixels is not split. This limits the memory used.",
    ),
}
"""The title and the tooltip of each number in a `Separation`."""

_SWITCHES = {
    "use_image": ("Keep clearly visible holes", "Do not fill a hole that the image shows clearly."),
    "keep_long": ("Keep long objects whole", "Do not split long objects, such as vessels."),
    "drop_edge": ("Exclude objects on edges", "Remove the objects that touch the image's edge."),
}


class SeparatingPanel(Panel):
    """The fields that set how a class is split into objects. An empty field keeps its default."""

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        fields = {}
        self.numbers: dict[str, QLineEdit] = {}
        self._units = {}
        for name, (title, tip) in _NUMBERS.items():
            edit = controls.named(QLineEdit(), name, tip)
            edit.editingFinished.connect(partial(self._set_number, name))
            unit = controls.label(f"{name}_unit")
            unit.setFixedWidth(36)
            self.numbers[name] = edit
            self._units[name] = unit
            fields[title] = controls.row(edit, unit)
        self.border = controls.DropDown(
            "border",
            "A class that you painted between the objects. Its pixels are added to the objects.",
            lambda at: self._set("border", None if at is None else self._borders[at]),
            none="none",
        )
        fields["Border class"] = self.border
        self._switches = {
            name: controls.checkbox(name, text, tip, partial(self._set, name))
            for name, (text, tip) in _SWITCHES.items()
        }
        self.add(controls.form(fields), *self._switches.values())

    @property
    def _borders(self) -> list[int]:
        """The ids of the classes that can be borders between objects: all but the selected one."""
        return sorted(set(self.session.classes) - {self.controller.objects.class_id})

    def refresh(self) -> None:
        objects = self.controller.objects
        defaults = Separation()
        separation = objects.settings.separation
        unit = objects.unit
        found = objects.found
        power = "³" if found and found.objects.size("Z") > 1 else "²"
        units = {"min_size": unit and unit + power, "neck": "", "max_clump_pixels": "px"}
        for name, edit in self.numbers.items():
            value = getattr(separation, name)
            default = getattr(defaults, name)
            if not edit.isModified():
                edit.setText("" if value == default else f"{value:.10g}")
            edit.setPlaceholderText(str(default))
            self._units[name].setText(units.get(name, unit))
        if found and Grid.of(found.objects).unit == unit:
            self.numbers["min_size"].setPlaceholderText(f"auto: {found.separated.specks.below:.3g}")
        for name, box in self._switches.items():
            controls.set_checked(box, getattr(separation, name))
        ids = self._borders
        border = separation.border
        names = (self.session.classes[class_id].name for class_id in ids)
        self.border.offer(names, ids.index(border) if border in ids else None)

    def _set(self, name: str, value: object) -> None:
        self.controller.attempt(self.controller.objects.configure, **{name: value})

    def _set_number(self, name: str) -> None:
        edit = self.numbers[name]
        if edit.isModified():
            edit.setModified(False)
            configure = self.controller.objects.configure
            self.controller.attempt(lambda: configure(**{name: _number(name, edit.text())}))


def _number(name: str, text: str) -> object:
    """Read the number that the user typed for a setting. An empty text gives the default."""
    if text.strip().lower() in ("", "auto"):
        return getattr(Separation(), name)
    try:
        return int(text) if name == "max_clump_pixels" else float(text.replace(",", "."))
    except ValueError:
        raise InputError(f"Cannot read '{text}'. Type a number, or leave it empty.") from None
