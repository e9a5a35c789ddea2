"""The top of the Segment widget: the image, its strokes and the classes."""

from functools import partial

from qtpy.QtGui import QColor, QPixmap
from qtpy.QtWidgets import QColorDialog, QTableWidgetItem
from superqt.utils import signals_blocked

from napari_pixelsieve.controller import Controller
from napari_pixelsieve.widgets import controls, dialogs
from napari_pixelsieve.widgets.panel import Panel

# The columns of the table of classes.
_COLOUR = 0
_NAME = 1


class PaintingPanel(Panel):
    """The choice of the image and its layer of strokes, and the table of classes."""

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        painting = controller.painting
        session = controller.session
        self.image = controls.DropDown(
            "image",
            "The image to paint and to segment. The model learns from the strokes on all images.",
            lambda at: controller.attempt(controller.images.choose, session.entries[at]),
        )
        step = controller.images.step
        back = self.button("previous_image", "◂", "Previous image (Page Up).", partial(step, -1))
        forward = self.button("next_image", "▸", "Next image (Page Down).", partial(step, 1))
        self.strokes = controls.LayerChoice(
            "strokes",
            "The Labels layer that holds your strokes on this image. 0 is unlabelled.",
            partial(controller.attempt, session.choose_strokes),
            none="none yet",
        )
        self._summary = controls.label("image_summary")
        self._summary.setWordWrap(False)
        self.classes = controls.TextTable(
            "classes",
            "Click a class to paint it, or press N for the next class, or Alt and its number. "
            "Double-click a colour or a name to change it. Recall is the share of the class's "
            "painted pixels that the model gets right when it is trained without them.",
            ["Id", "Class", "Strokes", "Recall"],
            wide=_NAME,
            most=4,
            least=4,
        )
        self.classes.cellPressed.connect(lambda: self._choose())
        self.classes.itemSelectionChanged.connect(self._choose)
        self.classes.cellDoubleClicked.connect(self._recolour)
        self.classes.itemChanged.connect(self._rename)
        tip = "Make the selected class the background. It is transparent, and has no objects."
        self.background = controls.checkbox("background", "Background", tip, self._set_background)
        self._editing = controls.row(
            self.button(
                "add_class", "Add class", "Add one more class to paint.", painting.add_class
            ),
            self.button(
                "remove_class",
                "Remove class",
                "Remove the selected class and its strokes.",
                self._remove,
            ),
            self.background,
        )
        start = self.button(
            "start_painting",
            "Start painting",
            "Add a layer for strokes and select the brush. Paint a few strokes for each class.",
            painting.start,
        )
        self.add(
            start, controls.field("Image", controls.row(self.image, back, forward)), self._summary
        )
        self.add(controls.field("Strokes", self.strokes), self.classes, self._editing)

    def refresh(self) -> None:
        session = self.session
        entry = self.session.current
        names = (other.name for other in session.entries)
        self.image.offer(names, session.entries.index(entry) if entry else None)
        self.strokes.offer_layers(session.labels, entry and entry.strokes)
        self._summary.setText((entry and entry.summary) or " ")
        self._show_classes()

    def _show_classes(self) -> None:
        classes = self.session.classes
        trainer = self.controller.trainer
        counts = trainer.request.counts
        recall = trainer.trained.model.estimate_.recall if trainer.trained else {}
        ids = sorted(classes)
        rows = [
            [str(i), classes[i].name, str(counts[i]) if i else "", _recall_text(recall, i)]
            for i in ids
        ]
        self.classes.fill(rows, editable=_NAME)
        for row, class_id in enumerate(ids):
            swatch = QPixmap(14, 14)
            swatch.fill(QColor(classes[class_id].colour))
            with signals_blocked(self.classes):
                self.classes.item(row, _COLOUR).setIcon(controls.untinted_icon(swatch))
        brush = self.controller.painting.brush_class
        with signals_blocked(self.classes):
            if brush in ids and self._row != ids.index(brush):
                self.classes.selectRow(ids.index(brush))
            elif brush is not None and brush not in ids:
                self.classes.clearSelection()
        self._editing.setEnabled(bool(ids))
        self._show_background()

    @property
    def _row(self) -> int:
        """The index of the selected row in the table of classes, or -1."""
        return next((index.row() for index in self.classes.selectedIndexes()), -1)

    def _show_background(self) -> None:
        row = self._row
        background = self.session.classes.background
        controls.set_checked(self.background, row >= 0 and self._id(row) == background)

    def _set_background(self, is_on: bool) -> None:
        if (row := self._row) >= 0:
            chosen = self._id(row) if is_on else None
            self.controller.attempt(self.controller.painting.set_background, chosen)

    def _id(self, row: int) -> int:
        return int(self.classes.item(row, _COLOUR).text())

    def _choose(self) -> None:
        if self._row >= 0:
            self.controller.attempt(self.controller.painting.choose_class, self._id(self._row))
        self.session.changed()

    def _rename(self, item: QTableWidgetItem) -> None:
        if item.column() == _NAME:
            self.controller.painting.restyle(self._id(item.row()), name=item.text())

    def _recolour(self, row: int, column: int) -> None:
        if column == _COLOUR:
            colour = QColorDialog.getColor(QColor(self.session.classes[self._id(row)].colour), self)
            if colour.isValid():
                self.controller.painting.restyle(self._id(row), colour=colour.name())

    def _remove(self) -> None:
        if (row := self._row) < 0:
            return
        class_id = self._id(row)
        request = self.controller.trainer.request
        question = f"Remove '{self.session.classes[class_id].name}' and its strokes on all images?"
        if class_id not in request.counts or dialogs.confirmed(self, question):
            self.controller.painting.remove_class(class_id)


def _recall_text(recall: dict[int, float | None], class_id: int) -> str:
    if (share := recall.get(class_id)) is not None:
        return f"{share:.0%}"
    return "unknown" if class_id in recall else ""
