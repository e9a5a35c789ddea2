"""A histogram in the objects' colours, so that it also is their legend."""

from collections.abc import Sequence

import numpy as np
from qtpy.QtCore import QRectF, Qt
from qtpy.QtGui import QColor, QPainter, QPaintEvent
from qtpy.QtWidgets import QWidget

from napari_pixelsieve.layers import object_colours
from napari_pixelsieve.widgets.numbers import three_digits

_MOST_BARS = 40
_PLAIN = (0.45, 0.6, 0.8, 1.0)
_Align = Qt.AlignmentFlag


class ObjectHistogram(QWidget):
    """Bars for the ranges of a number, or for each kind.

    Attributes
    ----------
    counts
        The number of objects in each bar.
    captions
        The texts below the bars, from left to right.
    """

    def __init__(self) -> None:
        super().__init__()
        self.setFixedHeight(6 * self.fontMetrics().height())
        self.clear()

    def clear(self) -> None:
        """Show nothing."""
        self.counts, self._colours = np.zeros(0, int), np.zeros((0, 4))
        self.captions: list[str] = []
        self._values: np.ndarray | None = None
        self._title, self._is_coloured, self._is_range = "", False, False
        self.update()

    def show_values(
        self, values: np.ndarray, title: str, kinds: Sequence[str], is_coloured: bool
    ) -> None:
        """Count numbers, or texts that are among the `kinds`."""
        if values is self._values and is_coloured == self._is_coloured:
            return
        self.clear()
        if values.dtype.kind in "OU":
            self.counts = np.array([np.count_nonzero(values == kind) for kind in kinds], int)
            self._colours = object_colours.by_kind(np.array(kinds, object), kinds)
            self.captions = [f"{kind}: {n}" for kind, n in zip(kinds, self.counts, strict=True)]
        elif (numbers := values.astype(np.float32)[np.isfinite(values)]).size:
            numbers = numbers.astype(float)  # a spread of mere rounding errors has no room for bars
            bars = min(_MOST_BARS, 2 * int(np.sqrt(numbers.size)))
            self.counts, edges = np.histogram(numbers, bars)
            middles, limits = (edges[1:] + edges[:-1]) / 2, object_colours.value_range(numbers)
            plain = np.tile(_PLAIN, (bars, 1))
            self._colours = object_colours.by_value(middles, limits) if is_coloured else plain
            self.captions, self._is_range = [three_digits(edges[0]), three_digits(edges[-1])], True
            median = three_digits(np.median(numbers))
            title = f"{title}: median {median}, highest bar {self.counts.max()}"
        self._title, self._values, self._is_coloured = title, values, is_coloured

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self.counts.any():
            return
        line, width, height = self.fontMetrics().height(), self.width(), self.height()
        step, tallest = width / len(self.counts), height - 2 * line - 4
        painter = QPainter(self)
        painter.drawText(QRectF(0, 0, width, line), _Align.AlignLeft, self._title)
        for number, (count, colour) in enumerate(zip(self.counts, self._colours, strict=True)):
            tall = max(tallest * count / self.counts.max(), 2) if count else 0
            bar = QRectF(number * step, height - line - tall, step - 1, tall)
            painter.fillRect(bar, QColor.fromRgbF(*map(float, colour)))
        room, ends = width / len(self.captions), (_Align.AlignLeft, _Align.AlignRight)
        for number, caption in enumerate(self.captions):
            side = ends[number] if self._is_range else _Align.AlignHCenter
            painter.drawText(QRectF(number * room, height - line, room, line), side, caption)
        painter.end()
