"""The small controls that the panels are made of. Each has a tooltip, and shows text as text."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from qtpy.QtCore import Qt
from qtpy.QtGui import QIcon, QMouseEvent, QPixmap, QWheelEvent
from qtpy.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFormLayout,
    QHBoxLayout,
    QLabel,
    QListWidget,
    QListWidgetItem,
    QPushButton,
    QSizePolicy,
    QSlider,
    QTableWidget,
    QTableWidgetItem,
    QVBoxLayout,
    QWidget,
)
from superqt.utils import signals_blocked

W = TypeVar("W", bound=QWidget)


def named(widget: W, name: str, tip: str) -> W:
    """Give a control its object name and its tooltip."""
    widget.setObjectName(name)
    widget.setToolTip(f"<p>{tip}</p>")
    return widget


def button(name: str, text: str, tip: str, clicked: Callable[[], object]) -> QPushButton:
    """A push button. It leaves the keyboard with the canvas."""
    made = named(QPushButton(text), name, tip)
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    made.clicked.connect(lambda: clicked())
    return made


def checkbox(name: str, text: str, tip: str, toggled: Callable[[bool], object]) -> QCheckBox:
    """A check box."""
    made = named(QCheckBox(text), name, tip)
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    made.toggled.connect(toggled)
    return made


def tick(box: QCheckBox, checked: bool) -> None:
    """Set a check box without its action."""
    with signals_blocked(box):
        box.setChecked(checked)


def label(name: str) -> QLabel:
    """Plain text that wraps."""
    made = QLabel()
    made.setObjectName(name)
    made.setTextFormat(Qt.TextFormat.PlainText)
    made.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    made.setWordWrap(True)
    made.setMinimumWidth(1)
    return made


def problem_label() -> QLabel:
    """The label for what went wrong."""
    made = label("problem")
    made.setStyleSheet("border-left: 3px solid #e5484d; padding-left: 4px")
    return made


def say(where: QLabel, text: str) -> None:
    """Show text in a label, which takes no room without any."""
    where.setText(text)
    where.setVisible(bool(text))


def untinted(picture: QPixmap) -> QIcon:
    """Make an icon that keeps its colours while it is selected."""
    icon = QIcon(picture)
    icon.addPixmap(picture, QIcon.Mode.Selected)
    return icon


def row(*widgets: QWidget) -> QWidget:
    """Controls side by side."""
    return _boxed(QHBoxLayout, widgets)


def column(*widgets: QWidget) -> QWidget:
    """Controls one below the other."""
    return _boxed(QVBoxLayout, widgets)


def field(title: str, control: QWidget) -> QWidget:
    """Put a title on the left of a control. Short titles get one width, so that they line up."""
    text = QLabel(title)
    width = max(map(text.fontMetrics().horizontalAdvance, (title, "Strokes")))
    text.setFixedWidth(width + 10)
    return row(text, control)


def form(fields: Mapping[str, QWidget]) -> QWidget:
    """Put controls one below the other, each with its title on its left."""
    box = QWidget()
    layout = QFormLayout(box)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    layout.setFieldGrowthPolicy(layout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    for title, control in fields.items():
        layout.addRow(title, control)
    return box


def _boxed(kind: type[QHBoxLayout | QVBoxLayout], widgets: Iterable[QWidget]) -> QWidget:
    box = QWidget()
    layout = kind(box)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for widget in widgets:
        layout.addWidget(widget)
    return box


class DropDown(QComboBox):
    """A drop-down list. `chosen` gets the index, or None for a first entry that stands for none."""

    def __init__(self, name: str, tip: str, chosen: Callable[..., object], none: str = "") -> None:
        super().__init__()
        self._none, self._entries = [none] if none else [], list[str]()
        named(self, name, tip)
        self.setSizeAdjustPolicy(self.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        skip = len(self._none)
        for signal in (self.currentIndexChanged, self.activated):
            signal.connect(lambda at: chosen(at - skip if at >= skip else None))

    def offer(self, texts: Iterable[str], current: int | None) -> None:
        """Set the entries and the index of the current one, without the action."""
        with signals_blocked(self):
            if (entries := [*self._none, *texts]) != self._entries:
                self._entries = entries
                self.clear()
                self.addItems(entries)
            self.setCurrentIndex((-1 if current is None else current) + len(self._none))

    def wheelEvent(self, event: QWheelEvent) -> None:
        """Leave the wheel to the panel, so that scrolling changes no choice."""
        event.ignore()


class LayerChoice(DropDown):
    """A drop-down list of layers, or none. `chosen` gets the layer."""

    def __init__(self, name: str, tip: str, chosen: Callable[[Any], object], none: str) -> None:
        super().__init__(
            name, tip, lambda at: chosen(None if at is None else self._layers[at]), none
        )
        self._layers: list[Any] = []

    def offer_layers(self, layers: Iterable[Any], current: Any) -> None:
        """Set the entries, without the action."""
        self._layers = list(layers)
        index = self._layers.index(current) if current in self._layers else None
        self.offer((layer.name for layer in self._layers), index)


class Slider(QSlider):
    """A slider for a number, in tenths. A double click takes it back to 0."""

    def __init__(
        self, name: str, tip: str, least: int, most: int, moved: Callable[[float], object]
    ) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        named(self, name, f"{tip} Double-click to go back to 0.")
        self.setRange(10 * least, 10 * most)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.valueChanged.connect(lambda tenths: moved(tenths / 10))

    def show_value(self, value: float) -> None:
        """Set the number, without the action."""
        with signals_blocked(self):
            self.setValue(round(10 * value))

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        """Go back to 0."""
        self.setValue(0)

    def wheelEvent(self, event: QWheelEvent) -> None:
        """Leave the wheel to the panel."""
        event.ignore()


class Ticks(QListWidget):
    """A list of names to tick. `changed` gets the ticked ones."""

    def __init__(self, name: str, tip: str, changed: Callable[[list[str]], object]) -> None:
        super().__init__()
        named(self, name, tip)
        self.itemChanged.connect(lambda _: changed(self._ticked()))

    def offer(self, texts: Sequence[str], ticked: Sequence[str]) -> None:
        """Set the entries, without the action."""
        with signals_blocked(self):
            if list(texts) != [item.text() for item in self._items()]:
                self.clear()
                self.addItems(texts)
            self.setFixedHeight(8 + max(self.sizeHintForRow(0), 16) * min(max(len(texts), 1), 7))
            for item in self._items():
                is_ticked = item.text() in ticked
                item.setCheckState(Qt.CheckState.Checked if is_ticked else Qt.CheckState.Unchecked)

    def _items(self) -> list[QListWidgetItem]:
        return [self.item(index) for index in range(self.count())]

    def _ticked(self) -> list[str]:
        return [item.text() for item in self._items() if item.checkState() == Qt.CheckState.Checked]


class TextTable(QTableWidget):
    """Rows of text, as high as they need from `least` rows up to `most`."""

    def __init__(
        self, name: str, tip: str, headers: Sequence[str], wide: int, most: int, least: int = 0
    ) -> None:
        super().__init__(0, len(headers))
        self._least, self._most = least, most
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        named(self, name, tip)
        self.setHorizontalHeaderLabels(headers)
        header = self.horizontalHeader()
        header.setMinimumSectionSize(20)
        header.setSectionResizeMode(header.ResizeMode.ResizeToContents)
        header.setSectionResizeMode(wide, header.ResizeMode.Stretch)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 8)
        self.setSelectionBehavior(self.SelectionBehavior.SelectRows)
        self.setSelectionMode(self.SelectionMode.SingleSelection)
        self.setWordWrap(False)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)

    def fill(self, rows: Sequence[Sequence[str]], editable: int = -1) -> None:
        """Set the cells, without any action."""
        with signals_blocked(self):
            self.setRowCount(len(rows))
            for number, texts in enumerate(rows):
                for place, text in enumerate(texts):
                    if (item := self.item(number, place)) is None:
                        self.setItem(number, place, item := QTableWidgetItem())
                        if place != editable:
                            item.setFlags(item.flags() & ~Qt.ItemFlag.ItemIsEditable)
                    if item.text() != text:
                        item.setText(text)
        body = self.verticalHeader().defaultSectionSize() * min(
            max(len(rows), self._least), self._most
        )
        self.setFixedHeight(self.horizontalHeader().sizeHint().height() + body + 6)


class Section(QWidget):
    """A heading that shows or hides a panel."""

    def __init__(self, name: str, title: str, tip: str, panel: QWidget) -> None:
        super().__init__()
        self._title, self._panel = title, panel
        self.heading = named(QPushButton(checkable=True), name, tip)
        self.heading.setStyleSheet(
            "text-align: left; background: transparent; font-weight: bold; padding: 1px"
        )
        self.heading.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.heading.toggled.connect(self._unfold)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.heading)
        layout.addWidget(panel)
        self._unfold(False)

    def _unfold(self, is_open: bool) -> None:
        self.heading.setText(("▾ " if is_open else "▸ ") + self._title)
        self._panel.setVisible(is_open)
