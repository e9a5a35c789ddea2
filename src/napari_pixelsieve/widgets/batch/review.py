"""A results folder at a glance: each image's thumbnail with its outlines, the worst first."""

import html
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from qtpy.QtCore import QAbstractListModel, QModelIndex, QSize, Qt
from qtpy.QtGui import QColor, QIcon, QPainter, QPixmap, QPixmapCache
from qtpy.QtWidgets import QListView, QVBoxLayout, QWidget

from napari_pixelsieve.widgets import controls

if TYPE_CHECKING:
    from pixelsieve.report.review import Review, ReviewEntry

_SIDE = 132
_Role = Qt.ItemDataRole


class Thumbnails(QAbstractListModel):
    """Reads only the pictures in sight. `class_id` is the class whose share is shown."""

    def __init__(self) -> None:
        super().__init__()
        self.entries: list[ReviewEntry] = []
        self.class_id: int | None = None

    def show(self, entries: "list[ReviewEntry]", class_id: int | None) -> None:
        """List other entries."""
        self.beginResetModel()
        self.entries, self.class_id = entries, class_id
        self.endResetModel()

    def rowCount(self, parent: Any = None) -> int:
        return len(self.entries)

    def data(self, index: QModelIndex, role: int = _Role.DisplayRole) -> Any:
        entry = self.entries[index.row()]
        if role == _Role.DisplayRole:
            return f"{entry.name}\n{self._caption(entry)}"
        if role == _Role.ToolTipRole:
            return f"<p>{html.escape(entry.name)}<br>{html.escape(entry.reason)}</p>"
        if role == _Role.ForegroundRole and entry.needs_review:
            return QColor("#e69f00")
        return _icon(entry) if role == _Role.DecorationRole else None

    def _caption(self, entry: "ReviewEntry") -> str:
        figure = "" if entry.familiarity is None else f"{entry.familiarity:.0%} familiar"
        if self.class_id is not None and entry.fractions:
            figure = f"{entry.fractions.get(self.class_id, 0):.1%}"
        marks = {"refused": not entry.labels, "review": entry.needs_review, "edited": entry.edited}
        return f"{figure}\n{next((mark for mark, holds in marks.items() if holds), ' ')}"


class Gallery(QWidget):
    """The thumbnails, and their order. `chosen` gets the entry that is clicked."""

    def __init__(self, chosen: "Callable[[ReviewEntry], object]") -> None:
        super().__init__()
        self.thumbnails = Thumbnails()
        self._review: Review | None = None
        self._orders: list[tuple[int | None, int]] = []
        self.order = controls.DropDown("order", "The order of the images.", self._arrange)
        tip = "Click an image to add it to the project, and see it with its labels."
        self.view = view = controls.named(QListView(), "thumbnails", tip)
        view.setViewMode(view.ViewMode.IconMode)
        view.setMovement(view.Movement.Static)
        view.setResizeMode(view.ResizeMode.Adjust)
        view.setUniformItemSizes(True)
        view.setIconSize(QSize(_SIDE, _SIDE))
        view.setGridSize(cell := QSize(_SIDE + 10, _SIDE + 3 * self.fontMetrics().height() + 12))
        view.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        view.setMinimumHeight(2 * cell.height() + 8)
        view.setModel(self.thumbnails)
        view.clicked.connect(lambda index: chosen(self.thumbnails.entries[index.row()]))
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(controls.field("Order", self.order))
        layout.addWidget(view)

    def follow(self, review: "Review | None") -> bool:
        """Show a folder's review, if it has one. Returns whether new thumbnails have come."""
        self.setVisible(bool(review and review.entries))
        if review is self._review:
            return False
        self._review, classes = review, review.classes if review else {}
        titles = {(None, 1): "worst first", (None, -1): "most familiar first"} | {
            (class_id, sign): f"{word} {name} first"
            for class_id, (name, _) in classes.items()
            for sign, word in [(-1, "most"), (1, "least")]
        }
        self._orders = list(titles)
        self.order.offer(titles.values(), 0)
        self._arrange(0)
        return bool(self.thumbnails.entries)

    def _arrange(self, index: int) -> None:
        class_id, sign = self._orders[index]
        entries = self._review.entries if self._review else []
        if class_id is None:
            entries = entries[::sign]
        else:
            entries = sorted(
                entries, key=lambda x: (not x.labels, sign * x.fractions.get(class_id, 0))
            )
        self.thumbnails.show(entries, class_id)


def _icon(entry: "ReviewEntry") -> QIcon:
    """All are squares of one size, so that the view need not read them to lay them out."""
    key = f"pixelsieve {entry.thumbnail}"
    if (square := QPixmapCache.find(key)) is None:
        (square := QPixmap(_SIDE, _SIDE)).fill(Qt.GlobalColor.transparent)
        if entry.thumbnail and not (picture := QPixmap(str(entry.thumbnail))).isNull():
            smooth = Qt.TransformationMode.SmoothTransformation
            picture = picture.scaled(_SIDE, _SIDE, Qt.AspectRatioMode.KeepAspectRatio, smooth)
            painter = QPainter(square)
            painter.drawPixmap((_SIDE - picture.width()) // 2, _SIDE - picture.height(), picture)
            painter.end()
            QPixmapCache.insert(key, square)
    return QIcon(square)
