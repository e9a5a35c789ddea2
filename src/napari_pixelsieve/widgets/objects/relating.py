"""The part of the Objects widget that links a class's objects to other classes, and over time."""

from functools import partial

from qtpy.QtCore import QSignalBlocker, Qt
from qtpy.QtWidgets import QListWidget, QListWidgetItem, QWidget

from napari_pixelsieve.controller import Controller
from napari_pixelsieve.widgets import controls
from napari_pixelsieve.widgets.panel import Panel

_State = Qt.CheckState
_LINKS = {
    "seeds": (
        "One for each",
        "Grow one object from each object of this class, such as one cell from each nucleus.",
    ),
    "parent": (
        "Count them in",
        "Count the objects in each object of this class, such as the spots in each nucleus.",
    ),
}


class RelatingPanel(Panel):
    """The controls that link objects to other classes, such as spots to nuclei, and track them."""

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        tip = "Tick other classes that belong to these objects, as spots belong to a nucleus."
        self.with_classes = controls.named(QListWidget(), "with_classes", tip)
        self.with_classes.setFixedHeight(4 * self.fontMetrics().height())
        self.with_classes.itemChanged.connect(self._include)
        fields: dict[str, QWidget] = {"Together with": self.with_classes}
        self.links = {}
        for name, (title, tip) in _LINKS.items():
            self.links[name] = controls.DropDown(name, tip, partial(self._link, name), none="none")
            fields[title] = self.links[name]
        tip = "Give an object the same id at all time points, by its overlap with the last frame."
        self._track = controls.checkbox(
            "track", "Track over time", tip, partial(self._set, "track")
        )
        self.add(controls.form(fields), self._track)

    @property
    def _others(self) -> list[int]:
        """The ids of the classes that can have objects, except the selected class."""
        objects = self.controller.objects
        return [class_id for class_id in objects.class_ids if class_id != objects.class_id]

    @property
    def _items(self) -> list[QListWidgetItem]:
        return [self.with_classes.item(row) for row in range(self.with_classes.count())]

    def refresh(self) -> None:
        settings = self.controller.objects.settings
        ids = self._others
        names = [self.session.classes[class_id].name for class_id in ids]
        for name, box in self.links.items():
            chosen = getattr(settings, name)
            box.offer(names, ids.index(chosen) if chosen in ids else None)
        with QSignalBlocker(self.with_classes):
            if [item.text() for item in self._items] != names:
                self.with_classes.clear()
                self.with_classes.addItems(names)
            for class_id, item in zip(ids, self._items, strict=True):
                is_included = class_id in settings.with_classes
                item.setCheckState(_State.Checked if is_included else _State.Unchecked)
        controls.set_checked(self._track, settings.track)

    def _set(self, name: str, value: object) -> None:
        self.controller.attempt(self.controller.objects.relate, **{name: value})

    def _link(self, name: str, index: int | None) -> None:
        self._set(name, None if index is None else self._others[index])

    def _include(self) -> None:
        pairs = zip(self._others, self._items, strict=True)
        self._set("with_classes", [i for i, item in pairs if item.checkState() == _State.Checked])
