"""The part of the Objects widget that lists the objects, and shows one column as a histogram."""

import re
from functools import partial
from typing import Any

import numpy as np
from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt
from qtpy.QtWidgets import QTableView

from napari_pixelsieve.controller import Controller
from napari_pixelsieve.widgets import controls
from napari_pixelsieve.widgets.numbers import POWERS, suitable_unit, three_digits
from napari_pixelsieve.widgets.objects.plots import ObjectHistogram, TimePlot
from napari_pixelsieve.widgets.panel import CSV_FILES, LABEL_FILES, Panel
from napari_pixelsieve.workers.objects import FoundObjects

# Columns are named by how their names start. These come first in the table, in this order.
_FIRST = (
    "id",
    "kind",
    "count_of_",
    "parent",
    "area",
    "volume",
    "mean_",
    "equivalent_diameter",
    "roundness",
)
_LAST = ("pixels", "too_large", "time", "centroid")
_SHORT_NAMES = {"equivalent_diameter": "diameter"}
_UNLISTED = ("image", "class", "unit", "start_", "stop_", "specks_")


class ObjectRows(QAbstractTableModel):
    """Qt's model of the table of objects. It formats only the cells that are visible.

    Attributes
    ----------
    columns
        The values of each listed column. Sizes are in a `unit` that suits the objects.
    order
        For each row on the screen, the index of that object in the unsorted table.
    """

    def __init__(self) -> None:
        super().__init__()
        self.found: FoundObjects | None = None
        self.columns: dict[str, np.ndarray] = {}
        self.unit = ""
        self.order = np.zeros(0, int)
        self._sorted_by = "id"
        self._is_falling = False

    def show(self, found: FoundObjects | None) -> None:
        """List these objects, sorted by the same column as before. None empties the table."""
        self.beginResetModel()
        self.found = found
        self.columns = {}
        if found:
            table = found.table
            table_unit = table["unit"].iloc[0] if len(table) else ""
            self.unit, factor = suitable_unit(table["equivalent_diameter"].median(), table_unit)
            listed = (name for name in table if not name.startswith(_UNLISTED))
            names = sorted(listed, key=partial(_rank, part_columns=_part_columns(found)))
            if found.is_tracked:
                names = list(dict.fromkeys(["id", "time", "divided_from", *names]))
            for name in names:
                values = table[name].to_numpy()
                power = _power(name)
                self.columns[name] = values * factor**power if power else values
        self._arrange()
        self.endResetModel()

    def name_of(self, column: str) -> str:
        """Return a column's name for the user, such as "count of spot" for "count_of_3"."""
        match = re.fullmatch(r"(area|volume|count)_of_(\d+)", column)
        if self.found and match:
            classes = self.found.request.source.segmentation.classes
            return f"{match[1]} of {classes.get(int(match[2]), match[2])}"
        return column

    def title(self, name: str) -> str:
        """Return a column's heading with its unit, such as "area (µm²)"."""
        power = _power(name)
        title = _SHORT_NAMES.get(name) or self.name_of(name)
        return f"{title} ({self.unit}{POWERS[power]})" if power and self.unit else title

    def rowCount(self, parent: Any = None) -> int:
        return len(self.order)

    def columnCount(self, parent: Any = None) -> int:
        return len(self.columns)

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        value = list(self.columns.values())[index.column()][self.order[index.row()]]
        return three_digits(value) if isinstance(value, float) else str(value)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> str | None:
        is_title = role == Qt.ItemDataRole.DisplayRole and orientation == Qt.Orientation.Horizontal
        return self.title(list(self.columns)[section]) if is_title else None

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        if 0 <= column < len(self.columns):
            self._sorted_by = list(self.columns)[column]
            self._is_falling = order == Qt.SortOrder.DescendingOrder
            self.show(self.found)

    def _arrange(self) -> None:
        values = self.columns.get(self._sorted_by, self.columns.get("id", self.order[:0]))
        order = np.argsort(values, kind="stable")
        self.order = order[::-1] if self._is_falling else order


def _part_columns(found: FoundObjects) -> set[str]:
    """Name the columns with each class's area or volume, for objects made of several classes."""
    request = found.request
    settings = request.settings[request.class_id]
    class_ids = {request.class_id, settings.seeds, *settings.with_classes} - {None}
    if len(class_ids) == 1:
        return set()
    return {f"{size}_of_{class_id}" for size in ("area", "volume") for class_id in class_ids}


def _rank(name: str, part_columns: set[str]) -> int:
    """Return a column's sort key in the table: `_FIRST` in its order, the others, then `_LAST`."""
    others = len(_FIRST)
    if name.startswith(("area_of_", "volume_of_")) and name not in part_columns:
        return others
    for number, start in enumerate(_FIRST):
        if name.startswith(start):
            return number
    return others + 1 if name.startswith(_LAST) else others


def _power(name: str) -> int:
    """Return 1 for a column of lengths, 2 for areas, 3 for volumes, and 0 for all others."""
    from pixelsieve.objects import length_power

    return 1 if name.startswith("centroid") else length_power(name)


class TablePanel(Panel):
    """The histogram and the table of the objects, and the buttons that save the objects."""

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        objects = controller.objects
        tools = controller.object_tools
        self.rows = ObjectRows()
        self.histogram = ObjectHistogram()
        self.plot = TimePlot()
        self.plot.hide()
        self.column = controls.DropDown(
            "colour_by",
            "The column that colours the objects, and that the plots show.",
            lambda at: controller.attempt(
                tools.colour_by, None if at is None else list(self.rows.columns)[at]
            ),
            none="object id",
        )
        tip = "Click a row to see its object, or a heading to sort by it."
        view = controls.named(QTableView(), "objects", tip)
        self.view = view
        view.setModel(self.rows)
        view.setSelectionBehavior(view.SelectionBehavior.SelectRows)
        view.setSelectionMode(view.SelectionMode.SingleSelection)
        view.verticalHeader().hide()
        view.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        view.horizontalHeader().setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        view.setSortingEnabled(True)
        view.setMinimumHeight(150)
        view.selectionModel().currentRowChanged.connect(self._pick)
        view.clicked.connect(lambda index: self._look_at(int(self.rows.order[index.row()])))
        view.horizontalHeader().sortIndicatorChanged.connect(lambda: self._show_picked())
        tip = "Save a row for each object, for a spreadsheet."
        table = self.save_button(
            "save_objects_table", objects.save_table, CSV_FILES, tip, "Save table"
        )
        tip = "Save the objects as a label image, or as outlines for Fiji or QuPath."
        labels = self.save_result_button("save_objects", objects.save_objects, LABEL_FILES, tip)
        self.add(controls.field("Colour by", self.column), self.histogram, self.plot, view)
        self.add(controls.row(table, labels))
        self.layout().setStretchFactor(view, 1)

    def refresh(self) -> None:
        found = self.controller.objects.found
        column = self.controller.object_tools.column
        if found is not self.rows.found:
            before = list(self.rows.columns)
            self.rows.show(found)
            if before != list(self.rows.columns):
                self._fit_columns()
        names = list(self.rows.columns)
        self.column.offer(
            map(self.rows.name_of, names), names.index(column) if column in names else None
        )
        shown = next((name for name in (column, "area", "volume") if name in names), None)
        if found and shown:
            values = self.rows.columns[shown]
            title = self.rows.title(shown)
            self.histogram.show_values(values, title, found.kinds, is_coloured=shown == column)
        else:
            self.histogram.clear()
        self._show_plot(shown)
        self._show_picked()

    def _fit_columns(self) -> None:
        for number, name in enumerate(self.rows.columns):
            width = self.fontMetrics().horizontalAdvance(self.rows.title(name))
            self.view.setColumnWidth(number, max(width + 24, 40))

    def _show_plot(self, column: str | None) -> None:
        """Plot one measurement of each tracked object against time, or else hide the plot."""
        found = self.rows.found
        columns = self.rows.columns
        if not (found and found.is_tracked and column and columns[column].dtype.kind in "biuf"):
            return self.plot.hide()
        picked = self.controller.object_tools.picked
        self.plot.show_values(
            columns["id"], columns["time"], columns[column], self.rows.title(column)
        )
        self.plot.pick(int(columns["id"][picked]) if picked in range(len(found.table)) else None)
        self.plot.show()

    def _show_picked(self) -> None:
        places = np.flatnonzero(self.rows.order == self.controller.object_tools.picked)
        if not len(places):
            self.view.selectionModel().clear()
        elif self.view.currentIndex().row() != places[0]:
            self.view.selectRow(int(places[0]))

    def _pick(self, index: QModelIndex) -> None:
        row = int(self.rows.order[index.row()]) if index.isValid() else None
        if row is not None and row != self.controller.object_tools.picked:
            self._look_at(row)

    def _look_at(self, row: int) -> None:
        """Select the object in a row of the unsorted table, and move the view to that object."""
        if self.rows.found is self.controller.objects.found:
            self.controller.attempt(self.controller.object_tools.pick, row, look=True)
