"""The small controls that the panels are made of.

Each control takes a `name`, by which tests find it, and a `tip`, which is its tooltip. Text is
never read as HTML. A callback is called only for the user's changes, and not when a panel shows the
state with `offer`, `fill` or the like.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from qtpy.QtCore import Qt
from qtpy.QtGui import QIcon, QMouseEvent, QPixmap, QWheelEvent
from qtpy.QtWidgets import (
    QBoxLayout,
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

ORANGE = "#e69f00"
"""The colour of what is selected or needs the user's attention."""

_SPACING = 4  # pixels between two controls
_LONGEST_SHORT_TITLE = "Strokes"
_MOST_LIST_ROWS = 7  # A longer `CheckList` scrolls.
_DIGIT_KEYS = 9  # Only so many classes can be answered with a key.


def named(widget: W, name: str, tip: str) -> W:
    """Give a control its object name and its tooltip, and return the control."""
    widget.setObjectName(name)
    widget.setToolTip(f"<p>{tip}</p>")
    return widget


def button(name: str, text: str, tip: str, clicked: Callable[[], object]) -> QPushButton:
    """Make a push button. A click on it leaves the keyboard focus with napari's canvas."""
    made = named(QPushButton(text), name, tip)
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    made.clicked.connect(lambda: clicked())
    return made


def emphasised(main_button: QPushButton) -> QPushButton:
    """Make a button bold and tall, as the main one of its panel, and return the button."""
    main_button.setStyleSheet("font-weight: bold; padding: 6px")
    return main_button


def checkbox(name: str, text: str, tip: str, toggled: Callable[[bool], object]) -> QCheckBox:
    """Make a check box. `toggled` is called with its new state."""
    made = named(QCheckBox(text), name, tip)
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    made.toggled.connect(toggled)
    return made


def set_checked(box: QCheckBox, checked: bool) -> None:
    """Tick or untick a check box without calling its callback."""
    with signals_blocked(box):
        box.setChecked(checked)


def label(name: str) -> QLabel:
    """Make an empty label for plain text that wraps and can be copied."""
    made = QLabel()
    made.setObjectName(name)
    made.setTextFormat(Qt.TextFormat.PlainText)
    made.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    made.setWordWrap(True)
    made.setMinimumWidth(1)
    return made


def problem_label() -> QLabel:
    """Make an empty label with a red bar on its left, for error messages."""
    made = label("problem")
    made.setStyleSheet("border-left: 3px solid #e5484d; padding-left: 4px")
    return made


def show_text(where: QLabel, text: str) -> None:
    """Show a text in a label. Hide the label if the text is empty."""
    where.setText(text)
    where.setVisible(bool(text))


def show_lines(where: QLabel, *lines: str) -> None:
    """Show the lines that are not empty in a label. Hide the label if all are empty."""
    show_text(where, "\n".join(filter(None, lines)))


def untinted_icon(picture: QPixmap) -> QIcon:
    """Make an icon that keeps its colours while its row is selected."""
    icon = QIcon(picture)
    icon.addPixmap(picture, QIcon.Mode.Selected)
    return icon


def row(*widgets: QWidget) -> QWidget:
    """Put controls side by side in a new widget."""
    box = QWidget()
    lay_out(QHBoxLayout(box), *widgets)
    return box


def column(*widgets: QWidget) -> QWidget:
    """Put controls one below the other in a new widget."""
    box = QWidget()
    lay_out(QVBoxLayout(box), *widgets)
    return box


def field(title: str, control: QWidget) -> QWidget:
    """Put a title on the left of a control. Short titles get one width, so that they line up."""
    text = QLabel(title)
    text.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Preferred)
    if len(title) <= len(_LONGEST_SHORT_TITLE):
        text.setFixedWidth(text.fontMetrics().horizontalAdvance(_LONGEST_SHORT_TITLE) + 10)
    return row(text, control)


def form(fields: Mapping[str, QWidget]) -> QWidget:
    """Put controls one below the other, each with its title on its left."""
    box = QWidget()
    layout = QFormLayout(box)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(_SPACING)
    layout.setFieldGrowthPolicy(layout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    for title, control in fields.items():
        layout.addRow(title, control)
    return box


def lay_out(layout: QBoxLayout, *widgets: QWidget) -> None:
    """Add controls to a layout, with the usual spacing and no margin."""
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(_SPACING)
    for widget in widgets:
        layout.addWidget(widget)


class DropDown(QComboBox):
    """A drop-down list, which calls `chosen` with the index of the user's choice.

    If `none` is given, it is the text of an extra first entry, for which `chosen` gets None.
    """

    def __init__(self, name: str, tip: str, chosen: Callable[..., object], none: str = "") -> None:
        super().__init__()
        self._none = [none] if none else []
        self._entries: list[str] = []
        named(self, name, tip)
        self.setSizeAdjustPolicy(self.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        skipped = len(self._none)
        for signal in (self.currentIndexChanged, self.activated):
            signal.connect(lambda index: chosen(index - skipped if index >= skipped else None))

    def offer(self, texts: Iterable[str], current: int | None) -> None:
        """Set the entries and the index of the current entry, without calling `chosen`."""
        with signals_blocked(self):
            entries = [*self._none, *texts]
            if entries != self._entries:
                self._entries = entries
                self.clear()
                self.addItems(entries)
            self.setCurrentIndex((-1 if current is None else current) + len(self._none))

    def wheelEvent(self, event: QWheelEvent) -> None:
        """Pass the mouse wheel on to the panel, so that scrolling changes no choice."""
        event.ignore()


class LayerChoice(DropDown):
    """A drop-down list of layers. It calls `chosen` with the layer, or with None for no layer."""

    def __init__(self, name: str, tip: str, chosen: Callable[[Any], object], none: str) -> None:
        super().__init__(
            name, tip, lambda index: chosen(None if index is None else self._layers[index]), none
        )
        self._layers: list[Any] = []

    def offer_layers(self, layers: Iterable[Any], current: Any) -> None:
        """List these layers and select `current`, without calling `chosen`."""
        self._layers = list(layers)
        index = self._layers.index(current) if current in self._layers else None
        self.offer((layer.name for layer in self._layers), index)


class Slider(QSlider):
    """A slider from `least` to `most`, in steps of 0.1. A double click resets it to 0."""

    def __init__(
        self, name: str, tip: str, least: int, most: int, moved: Callable[[float], object]
    ) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        named(self, name, f"{tip} Double-click to go back to 0.")
        self.setRange(10 * least, 10 * most)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.valueChanged.connect(lambda tenths: moved(tenths / 10))

    def show_value(self, value: float) -> None:
        """Move the slider to a value, without calling its callback."""
        with signals_blocked(self):
            self.setValue(round(10 * value))

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        """Reset the slider to 0."""
        self.setValue(0)

    def wheelEvent(self, event: QWheelEvent) -> None:
        """Pass the mouse wheel on to the panel, so that scrolling changes no value."""
        event.ignore()


class CheckList(QListWidget):
    """A list of names with check boxes. It calls `changed` with the names that are ticked."""

    def __init__(self, name: str, tip: str, changed: Callable[[list[str]], object]) -> None:
        super().__init__()
        named(self, name, tip)
        self.itemChanged.connect(lambda _: changed(self._ticked()))

    def offer(self, texts: Sequence[str], ticked: Sequence[str]) -> None:
        """List these names and tick some of them, without calling `changed`."""
        with signals_blocked(self):
            if list(texts) != [item.text() for item in self._items()]:
                self.clear()
                self.addItems(texts)
            row_height = max(self.sizeHintForRow(0), 16)
            rows = min(max(len(texts), 1), _MOST_LIST_ROWS)
            self.setFixedHeight(rows * row_height + 8)
            for item in self._items():
                is_ticked = item.text() in ticked
                item.setCheckState(Qt.CheckState.Checked if is_ticked else Qt.CheckState.Unchecked)

    def _items(self) -> list[QListWidgetItem]:
        return [self.item(index) for index in range(self.count())]

    def _ticked(self) -> list[str]:
        return [item.text() for item in self._items() if item.checkState() == Qt.CheckState.Checked]


class TextTable(QTableWidget):
    """A table of text, whose height fits its rows: at least `least`, and at most `most`.

    The column with the index `wide` takes the spare width.
    """

    def __init__(
        self, name: str, tip: str, headers: Sequence[str], wide: int, most: int, least: int = 0
    ) -> None:
        super().__init__(0, len(headers))
        self._least = least
        self._most = most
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
        """Set the cells' texts, and emit no signal. The user may edit the column `editable`."""
        with signals_blocked(self):
            self.setRowCount(len(rows))
            for row_index, texts in enumerate(rows):
                for column_index, text in enumerate(texts):
                    item = self.item(row_index, column_index)
                    if item is None:
                        item = QTableWidgetItem()
                        self.setItem(row_index, column_index, item)
                        if column_index != editable:
                            item.setFlags(item.flags() & ~Qt.ItemFlag.ItemIsEditable)
                    if item.text() != text:
                        item.setText(text)
        shown_rows = min(max(len(rows), self._least), self._most)
        body = shown_rows * self.verticalHeader().defaultSectionSize()
        self.setFixedHeight(self.horizontalHeader().sizeHint().height() + body + 6)


class AnswerTable(TextTable):
    """A table in which the user picks a point's true class, or the last row, "cannot tell"."""

    def __init__(self, name: str) -> None:
        tip = "Which class is the pixel at the centre of the cross? Press its key, or click it."
        super().__init__(name, tip, ["Key", "True class"], wide=1, most=_DIGIT_KEYS + 1)

    def offer(self, class_names: Iterable[str]) -> None:
        """List the classes with their keyboard shortcuts, and select no row."""
        rows = [
            [str(key) if key <= _DIGIT_KEYS else "", name]
            for key, name in enumerate(class_names, 1)
        ]
        self.fill([*rows, ["0", "cannot tell"]])
        self.clearSelection()


class Section(QWidget):
    """A panel below a heading. A click on the heading shows or hides the panel."""

    def __init__(self, name: str, title: str, tip: str, panel: QWidget) -> None:
        super().__init__()
        self._title = title
        self._panel = panel
        self.heading = named(QPushButton(checkable=True), name, tip)
        self.heading.setStyleSheet(
            "text-align: left; background: transparent; font-weight: bold; padding: 1px"
        )
        self.heading.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.heading.toggled.connect(self._unfold)
        lay_out(QVBoxLayout(self), self.heading, panel)
        self._unfold(False)

    def _unfold(self, is_open: bool) -> None:
        self.heading.setText(("▾ " if is_open else "▸ ") + self._title)
        self._panel.setVisible(is_open)
