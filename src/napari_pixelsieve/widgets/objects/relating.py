"""The part of the Objects widget that links a class's objects to other classes, and over time."""

from functools import partial

from qtpy.QtCore import QSignalBlocker, Qt
from qtpy.QtWidgets import QFormLayout, QListWidget, QListWidgetItem, QWidget

from napari_pixelsieve.controller import Controller
from napari_pixelsieve.widgets import controls
from napari_pixelsieve.widgets.panel import Panel

_State = Qt.CheckState
_LINKS = {
    "seeds": ("One for each", "Each object of that class gets one of these: a cell for a nucleus."),
    "parent": ("Count them in", "The objects of that class count these: the spots in a nucleus."),
}


class RelatingPanel(Panel):
    """The fields of `ObjectSettings` that name other classes, and tracking."""

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        fields = QWidget()
        form = QFormLayout(fields)
        form.setContentsMargins(0, 0, 0, 0)
        tip = "Classes that are part of these objects too, as foci are part of a nucleus."
        self.with_classes = controls.named(QListWidget(), "with_classes", tip)
        self.with_classes.setFixedHeight(4 * self.fontMetrics().height())
        self.with_classes.itemChanged.connect(self._include)
        form.addRow("Together with", self.with_classes)
        self.links = {}
        for name, (title, tip) in _LINKS.items():
            self.links[name] = controls.DropDown(name, tip, partial(self._link, name), none="none")
            form.addRow(title, self.links[name])
        tip = "An object keeps its id while it overlaps itself from one time point to the next."
        self._track = controls.checkbox(
            "track", "Track over time", tip, partial(self._set, "track")
        )
        self.add(fields, self._track)

    @property
    def _others(self) -> list[int]:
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
        controls.tick(self._track, settings.track)

    def _set(self, name: str, value: object) -> None:
        self.controller.attempt(self.controller.objects.relate, **{name: value})

    def _link(self, name: str, place: int | None) -> None:
        self._set(name, None if place is None else self._others[place])

    def _include(self) -> None:
        pairs = zip(self._others, self._items, strict=True)
        self._set("with_classes", [i for i, item in pairs if item.checkState() == _State.Checked])
