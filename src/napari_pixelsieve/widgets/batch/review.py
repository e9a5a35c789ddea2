"""The review of a results folder: a thumbnail of each image, and tools to correct its result."""

import html
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from qtpy.QtCore import QAbstractListModel, QModelIndex, QSize, Qt
from qtpy.QtGui import QColor, QIcon, QPainter, QPixmap, QPixmapCache, QResizeEvent
from qtpy.QtWidgets import QListView, QVBoxLayout, QWidget

from napari_pixelsieve.actions.batch import Runner
from napari_pixelsieve.controller import Controller
from napari_pixelsieve.storage.project_copy import LAYERS
from napari_pixelsieve.widgets import controls
from napari_pixelsieve.widgets.numbers import percent
from pixelsieve.report import Review, ReviewEntry

_LEAST_SIDE = 120  # of a thumbnail, in pixels
_GAP = 8  # pixels between two thumbnails
_CAPTION_LINES = 3
_Role = Qt.ItemDataRole


@dataclass(frozen=True)
class Order:
    """A way to sort the thumbnails, by a `key` of each entry.

    The captions give the share of the class `class_id`. If the order `compares`, each image's
    previous thumbnail is shown beside its new one.
    """

    title: str
    key: Callable[[ReviewEntry], Any] = lambda entry: 0
    class_id: int | None = None
    compares: bool = False


def orders_of(review: Review) -> list[Order]:
    """List the sort orders for a batch's thumbnails, such as "worst first", the default first."""
    orders = [Order("worst first"), Order("most familiar first", lambda x: -(x.familiarity or 0))]
    for class_id, (name, _) in review.classes.items():
        for word, sign in [("most", -1), ("least", 1)]:

            def key(entry: ReviewEntry, sign: int = sign, class_id: int = class_id) -> Any:
                return not entry.labels, sign * entry.fractions.get(class_id, 0)

            orders.append(Order(f"{word} {name} first", key, class_id))
    orders.append(Order("unchecked first", lambda entry: entry.checked))
    if any(entry.before for entry in review.entries):
        orders[:0] = [
            Order("changed shares first", lambda entry: -entry.share_change, compares=True),
            Order("changed counts first", lambda entry: -entry.count_change, compares=True),
        ]
    return orders


class Thumbnails(QAbstractListModel):
    """Qt's model of the list of thumbnails, which are `side` pixels wide and read when shown."""

    def __init__(self) -> None:
        super().__init__()
        self.entries: list[ReviewEntry] = []
        self.order = Order("")
        self.side = _LEAST_SIDE
        self._names: dict[int, str] = {}

    def show(self, review: Review, order: Order) -> None:
        """Replace the thumbnails with those of a batch's results, sorted by `order`."""
        self.beginResetModel()
        self.entries = sorted(review.entries, key=order.key)
        self.order = order
        self._names = {class_id: name for class_id, (name, _) in review.classes.items()}
        self.endResetModel()

    def rowCount(self, parent: Any = None) -> int:
        return len(self.entries)

    def data(self, index: QModelIndex, role: int = _Role.DisplayRole) -> Any:
        entry = self.entries[index.row()]
        if role == _Role.DisplayRole:
            return f"{entry.name}\n{self._numbers(entry)}\n{_status(entry)}"
        if role == _Role.ToolTipRole:
            return f"<p>{html.escape(entry.name)}<br>{html.escape(entry.reason)}</p>"
        if role == _Role.ForegroundRole and entry.needs_review and not entry.checked:
            return QColor(controls.ORANGE)
        if role != _Role.DecorationRole:
            return None
        paths = [(entry.before or entry).thumbnail] if self.order.compares else []
        return _icon([*paths, entry.thumbnail], self.side)

    def _numbers(self, entry: ReviewEntry) -> str:
        """Write one class's share and count in an image, for the caption of its thumbnail."""
        if not entry.fractions:
            return " "
        class_id = self.order.class_id
        if class_id is None:
            class_id = _class_to_show(entry)
        share = percent(entry.fractions.get(class_id, 0))
        count = str(entry.counts.get(class_id, ""))
        if not self.order.compares:
            return f"{share}, count {count}" if count else share
        if before := entry.before:
            share = f"{percent(before.fractions.get(class_id, 0))} → {share}"
            if count and class_id in before.counts:
                count = f"{before.counts[class_id]} → {count}"
        return f"{self._names[class_id]} {share}" + (f", count {count}" if count else "")


class ThumbnailView(QListView):
    """A grid of thumbnails that fills its width."""

    def __init__(self, thumbnails: Thumbnails) -> None:
        super().__init__()
        self._thumbnails = thumbnails
        self.setViewMode(self.ViewMode.IconMode)
        self.setMovement(self.Movement.Static)
        self.setResizeMode(self.ResizeMode.Adjust)
        self.setUniformItemSizes(True)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.setVerticalScrollMode(self.ScrollMode.ScrollPerPixel)
        self.setMinimumHeight(2 * (_LEAST_SIDE + _CAPTION_LINES * self.fontMetrics().height()) + 48)
        self.setModel(thumbnails)
        thumbnails.modelReset.connect(self._fit)

    def resizeEvent(self, event: QResizeEvent) -> None:
        """Resize the thumbnails so that they fill the new width."""
        super().resizeEvent(event)
        self._fit()

    def _fit(self) -> None:
        pictures = 2 if self._thumbnails.order.compares else 1
        width = self.viewport().width() - _GAP
        cell = width // max(1, width // (pictures * (_LEAST_SIDE + _GAP)))
        side = max(cell // pictures - _GAP, 1)
        self._thumbnails.side = side
        self.setIconSize(QSize(pictures * (side + _GAP) - _GAP, side))
        self.setGridSize(QSize(cell, side + _CAPTION_LINES * self.fontMetrics().height() + _GAP))


class _ShownImage(NamedTuple):
    """The name of the project's current image, and the path of its file if it has one."""

    name: str
    location: str | None


class Gallery(QWidget):
    """The thumbnails of a batch's results, with buttons to correct or tick the open image.

    `chosen` shows an entry's image with its result. It is called when a thumbnail is clicked, or
    the viewer goes to one of these images. `is_shown` tells whether that result is on screen.
    """

    def __init__(
        self,
        runner: Runner,
        chosen: Callable[[ReviewEntry], object],
        is_shown: Callable[[ReviewEntry], bool],
    ) -> None:
        super().__init__()
        self._runner = runner
        self._chosen = chosen
        self._is_shown = is_shown
        self._opened: str | None = None  # the name of the last image that was opened in this review
        self._controller: Controller | None = None
        self._review: Review | None = None
        self._orders: list[Order] = []
        self._is_awaited = False
        self._in_viewer: _ShownImage | None = None
        self.thumbnails = Thumbnails()
        self.order = controls.DropDown("order", "The order of the images.", self._arrange)
        tip = "Click an image to see it with its labels. This also adds it to the project."
        self.view = controls.named(ThumbnailView(self.thumbnails), "thumbnails", tip)
        self.view.clicked.connect(self._open)
        self._tools = self._make_tools()
        layout = QVBoxLayout(self)
        controls.lay_out(layout, controls.field("Order", self.order), self._tools)
        layout.addWidget(self.view, 1)

    def _make_tools(self) -> QWidget:
        tip = "The class to paint. Press N for the next class."
        self._brush = controls.DropDown("brush_class", tip, self._choose_class)
        tip = "Paint strokes where the result is wrong. The model learns from them, for all images."
        paint = controls.button("mend_paint", "Paint", tip, self._paint)
        tip = "Paint into this image's result. The model does not learn from corrections."
        correct = controls.button("mend_correct", "Correct", tip, self._correct)
        tip = (
            "Note that you have looked at this image's result. If the box is grey, click the "
            "thumbnail to show that result. A new result removes the tick."
        )
        self.checked = controls.checkbox("checked", "Checked", tip, self._set_checked)
        return controls.row(self._brush, paint, correct, self.checked)

    def follow(self, controller: Controller | None) -> bool:
        """Show the thumbnails of the batch's latest results. Return whether new ones arrived.

        `controller` holds the plugin's state for this viewer. It is None until a widget needs it.
        """
        self._controller = controller
        self.setEnabled(not self._runner.awaits_review)
        if self._runner.awaits_review:  # The last review stays, so that the dock does not jump.
            self._is_awaited = True
            self.setVisible(bool(self.thumbnails.entries))
            return False
        review = self._runner.review
        self.setVisible(bool(review and review.entries))
        is_new = review is not None and (self._is_awaited or self._review is None)
        self._is_awaited = False
        if is_new:
            self._opened = None
        if review is not self._review:
            self._review = review
            self._orders = orders_of(review or Review())
            index = 0 if is_new else min(self.order.currentIndex(), len(self._orders) - 1)
            self.order.offer((order.title for order in self._orders), index)
            self._arrange(index, keeps_scroll=not is_new)
        self._follow_viewer()
        self._show_tools()
        return is_new and bool(self.thumbnails.entries)

    @property
    def _selected(self) -> ReviewEntry | None:
        row = self.view.currentIndex().row()
        return self.thumbnails.entries[row] if row >= 0 else None

    def _arrange(self, index: int, keeps_scroll: bool = False) -> None:
        """Sort the thumbnails by the entry with this index in the drop-down list of orders."""
        bar = self.view.verticalScrollBar()
        scroll = bar.value() if keeps_scroll else 0
        self.thumbnails.show(self._review or Review(), self._orders[index])
        self._select_image_in_viewer()
        self.view.doItemsLayout()
        bar.setValue(scroll)

    def _follow_viewer(self) -> None:
        """Select the thumbnail and open the result of the image that the viewer has moved to."""
        controller = self._controller
        current = controller.session.current if controller else None
        shown = _ShownImage(current.name, current.location) if current else None
        if controller is None or shown == self._in_viewer:
            return
        self._in_viewer = shown
        self._select_image_in_viewer()
        entry = self._selected
        is_moving_on = controller.images.queue.job is not None  # opening would cancel that move
        if entry and entry.name != self._opened and self.isVisible() and not is_moving_on:
            self._open(self.view.currentIndex())

    def _is_in_viewer(self, entry: ReviewEntry) -> bool:
        if self._in_viewer is None or entry.path is None:
            return False
        if str(entry.path.absolute()) == self._in_viewer.location:
            return True
        # An export writes a copy of each layer that has no file, under the layer's name.
        return entry.name == self._in_viewer.name and entry.path.match(f"{LAYERS.as_posix()}/*/*")

    def _select_image_in_viewer(self) -> None:
        entries = self.thumbnails.entries
        row = next((row for row, entry in enumerate(entries) if self._is_in_viewer(entry)), -1)
        self.view.setCurrentIndex(self.thumbnails.index(row))

    def _show_tools(self) -> None:
        """Enable Paint and Correct for the open image, and Checked once its result is shown."""
        entry = self._selected
        self._tools.setEnabled(entry is not None and self._is_in_viewer(entry))
        self.checked.setEnabled(
            entry is not None and entry.name == self._opened and self._is_shown(entry)
        )
        controls.set_checked(self.checked, bool(entry and entry.checked))
        if controller := self._controller:
            classes = controller.session.classes
            ids = sorted(classes)
            brush = controller.painting.brush_class
            names = (classes[class_id].name for class_id in ids)
            self._brush.offer(names, ids.index(brush) if brush in ids else None)

    def _open(self, index: QModelIndex) -> None:
        self.view.setCurrentIndex(index)
        entry = self.thumbnails.entries[index.row()]
        self._opened = entry.name
        self._chosen(entry)

    def _choose_class(self, index: int) -> None:
        if controller := self._controller:
            if controller.painting.brush_class is None:
                self._paint()
            class_id = sorted(controller.session.classes)[index]
            controller.attempt(controller.painting.choose_class, class_id)

    def _paint(self) -> None:
        if controller := self._controller:
            controller.attempt(controller.painting.start)

    def _correct(self) -> None:
        if controller := self._controller:
            controller.attempt(controller.exporting.correct)

    def _set_checked(self, is_on: bool) -> None:
        if self._controller and self._selected:
            self._controller.attempt(self._runner.set_checked, self._selected, is_on)


def _status(entry: ReviewEntry) -> str:
    """Return a thumbnail's status: "refused", "✓ checked", "review", "edited", or else a space."""
    marks = {
        "refused": not entry.labels,
        "✓ checked": entry.checked,
        "review": entry.needs_review,
        "edited": entry.edited,
    }
    return next((mark for mark, holds in marks.items() if holds), " ")


def _class_to_show(entry: ReviewEntry) -> int:
    """Choose the class for a caption: the one whose share changed most, or else the smallest.

    If the objects of some classes were counted, only those classes are considered.
    """
    before = (entry.before or entry).fractions

    def rank(class_id: int) -> tuple[float, float]:
        share = entry.fractions[class_id]
        return -round(abs(share - before.get(class_id, 0)), 9), share

    return min(entry.counts or entry.fractions, key=rank)


def _icon(paths: list[Path | None], side: int) -> QIcon:
    """Draw some thumbnail files side by side as one icon, each in a square of `side` pixels.

    All icons have one size, so that the view can lay them out without reading their files.
    """
    key = f"pixelsieve {paths} {side}"
    icon = QPixmapCache.find(key)
    if icon is None:
        icon = QPixmap(len(paths) * (side + _GAP) - _GAP, side)
        icon.fill(Qt.GlobalColor.transparent)
        painter = QPainter(icon)
        for number, path in enumerate(paths):
            picture = QPixmap(str(path)) if path else QPixmap()
            if not picture.isNull():
                smooth = Qt.TransformationMode.SmoothTransformation
                picture = picture.scaled(side, side, Qt.AspectRatioMode.KeepAspectRatio, smooth)
                left = number * (side + _GAP) + (side - picture.width()) // 2
                painter.drawPixmap(left, side - picture.height(), picture)
        painter.end()
        QPixmapCache.insert(key, icon)
    return controls.untinted_icon(icon)
