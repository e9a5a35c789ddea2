"""The top of the Segment widget: the image, its strokes and the classes."""

from qtpy.QtGui import QColor, QIcon, QPixmap
from qtpy.QtWidgets import QColorDialog, QTableWidgetItem

from napari_pixelsieve.controller import Controller
from napari_pixelsieve.widgets import controls
from napari_pixelsieve.widgets.panel import Panel

_COLOUR, _NAME = 0, 1


class PaintingPanel(Panel):
    """Chooses what to paint on, and with which class."""

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        painting, session = controller.painting, controller.session
        self.image = controls.DropDown(
            "image",
            "The image to paint on and to segment. Strokes on the other images still count.",
            self.with_layer(session.choose_image),
        )
        self.strokes = controls.DropDown(
            "strokes",
            "The Labels layer that holds your strokes on this image. 0 is unlabelled.",
            self.with_layer(session.choose_strokes),
            none="none yet",
        )
        self._summary = controls.label("image_summary")
        self.classes = controls.TextTable(
            "classes",
            "Click a class to paint it, or press N or Alt and its number. Double-click its colour "
            "or its name to change that. Accuracy is the share of its pixels that were found on "
            "strokes which the model had not seen.",
            ["Id", "Class", "Strokes", "Accuracy"],
            wide=_NAME,
            most=8,
        )
        self.classes.cellPressed.connect(self._choose)
        self.classes.cellDoubleClicked.connect(self._recolour)
        self.classes.itemChanged.connect(self._rename)
        self._editing = controls.row(
            self.button("add_class", "Add class", "Paint one more kind.", painting.add_class),
            self.button(
                "remove_class",
                "Remove class",
                "Remove the chosen class and its strokes.",
                self._remove,
            ),
        )
        start = self.button(
            "start_painting",
            "Start painting",
            "Make a layer for strokes and pick up the brush. Paint a few strokes for each class.",
            painting.start,
        )
        self.add(start, controls.field("Image", self.image), self._summary)
        self.add(controls.field("Strokes", self.strokes), self.classes, self._editing)

    def refresh(self) -> None:
        session, entry = self.session, self.session.current
        image, strokes = (entry.image, entry.strokes) if entry else (None, None)
        self.image.offer((layer.name for layer in session.images), image and image.name)
        self.strokes.offer((layer.name for layer in session.labels), strokes and strokes.name)
        controls.say(self._summary, entry.summary if entry else "")
        self._show_classes()

    def _show_classes(self) -> None:
        classes, trainer = self.session.classes, self.controller.trainer
        counts = trainer.request.counts
        recall = trainer.trained.model.estimate_.recall if trainer.trained else {}
        ids, brush = sorted(classes), self.controller.painting.brush_class
        rows = [
            [str(i), classes[i].name, str(counts[i]) if i else "", _share(recall, i)] for i in ids
        ]
        self.classes.fill(rows, editable=_NAME)
        for number, class_id in enumerate(ids):
            swatch = QPixmap(14, 14)
            swatch.fill(QColor(classes[class_id].colour))
            icon = QIcon(swatch)
            icon.addPixmap(swatch, QIcon.Mode.Selected)
            self.classes.item(number, _COLOUR).setIcon(icon)
        if brush in ids and self.classes.currentRow() != ids.index(brush):
            self.classes.selectRow(ids.index(brush))
        self.classes.setVisible(bool(ids))
        self._editing.setVisible(bool(ids))

    def _id(self, row: int) -> int:
        return int(self.classes.item(row, _COLOUR).text())

    def _choose(self, row: int, column: int) -> None:
        self.controller.attempt(self.controller.painting.choose_class, self._id(row))

    def _rename(self, item: QTableWidgetItem) -> None:
        if item.column() == _NAME:
            self.controller.painting.restyle(self._id(item.row()), name=item.text())

    def _recolour(self, row: int, column: int) -> None:
        if column == _COLOUR:
            colour = QColorDialog.getColor(QColor(self.session.classes[self._id(row)].colour), self)
            if colour.isValid():
                self.controller.painting.restyle(self._id(row), colour=colour.name())

    def _remove(self) -> None:
        if (row := self.classes.currentRow()) < 0:
            return
        class_id, request = self._id(row), self.controller.trainer.request
        question = f"Remove '{self.session.classes[class_id].name}' and its strokes on all images?"
        if class_id not in request.counts or controls.confirmed(self, question):
            self.controller.painting.remove_class(class_id)


def _share(recall: dict[int, float | None], class_id: int) -> str:
    if (share := recall.get(class_id)) is not None:
        return f"{share:.0%}"
    return "unknown" if class_id in recall else ""
