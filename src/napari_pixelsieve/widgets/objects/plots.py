"""The two small plots of the Objects widget. Qt draws them, which is quicker than matplotlib."""

from collections.abc import Sequence

import numpy as np
from qtpy.QtCore import QPointF, QRectF, Qt
from qtpy.QtGui import QColor, QPainter, QPaintEvent, QPen, QPolygonF
from qtpy.QtWidgets import QWidget

from napari_pixelsieve.layers import object_colours
from napari_pixelsieve.widgets.controls import ORANGE
from napari_pixelsieve.widgets.numbers import three_digits

_MOST_BARS = 40
_MOST_LINES = 500  # More lines would hide each other, and would take long to draw.
_BAR_COLOUR = (0.45, 0.6, 0.8, 1.0)
_LINE_COLOUR = QColor(115, 153, 204, 160)
_Align = Qt.AlignmentFlag


class ObjectHistogram(QWidget):
    """A histogram of one column of the objects' table. It is the legend of their colours too.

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
        """Remove all bars and captions."""
        self.counts = np.zeros(0, int)
        self._colours = np.zeros((0, 4))
        self.captions: list[str] = []
        self._values: np.ndarray | None = None
        self._title = ""
        self._is_coloured = False
        self._is_range = False
        self.update()

    def show_values(
        self, values: np.ndarray, title: str, kinds: Sequence[str], is_coloured: bool
    ) -> None:
        """Show a histogram of the objects' values or, for texts, a bar for each of the `kinds`.

        With `is_coloured`, the bars of numbers get the colours that the objects have in the viewer.
        """
        if values is self._values and is_coloured == self._is_coloured:
            return
        self.clear()
        self._title = title
        self._values = values
        self._is_coloured = is_coloured
        if values.dtype.kind in "OU":
            self._count_kinds(values, kinds)
        elif np.isfinite(values).any():
            # float32 makes values equal that differ only by rounding errors. Their range would be
            # too small to divide into bars.
            self._count_numbers(values.astype(np.float32)[np.isfinite(values)].astype(float))

    def _count_kinds(self, values: np.ndarray, kinds: Sequence[str]) -> None:
        self.counts = np.array([np.count_nonzero(values == kind) for kind in kinds], int)
        self._colours = object_colours.by_kind(np.array(kinds, object), kinds)
        self.captions = [f"{kind}: {n}" for kind, n in zip(kinds, self.counts, strict=True)]

    def _count_numbers(self, numbers: np.ndarray) -> None:
        bars = min(_MOST_BARS, 2 * int(np.sqrt(numbers.size)))
        self.counts, edges = np.histogram(numbers, bars)
        if self._is_coloured:
            middles = (edges[1:] + edges[:-1]) / 2
            self._colours = object_colours.by_value(middles, object_colours.value_range(numbers))
        else:
            self._colours = np.tile(_BAR_COLOUR, (bars, 1))
        self.captions = [three_digits(edges[0]), three_digits(edges[-1])]
        self._is_range = True
        median = three_digits(np.median(numbers))
        self._title += f": median {median}, highest bar {self.counts.max()}"

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self.counts.any():
            return
        line = self.fontMetrics().height()
        width = self.width()
        height = self.height()
        step = width / len(self.counts)
        tallest = height - 2 * line - 4
        painter = QPainter(self)
        painter.drawText(QRectF(0, 0, width, line), _Align.AlignLeft, self._title)
        for number, (count, colour) in enumerate(zip(self.counts, self._colours, strict=True)):
            tall = max(tallest * count / self.counts.max(), 2) if count else 0
            bar = QRectF(number * step, height - line - tall, step - 1, tall)
            painter.fillRect(bar, QColor.fromRgbF(*map(float, colour)))
        room = width / len(self.captions)
        ends = (_Align.AlignLeft, _Align.AlignRight)
        for number, caption in enumerate(self.captions):
            side = ends[number] if self._is_range else _Align.AlignHCenter
            painter.drawText(QRectF(number * room, height - line, room, line), side, caption)
        painter.end()


class TimePlot(QWidget):
    """A plot of one measurement against time, with a line for each tracked object.

    Attributes
    ----------
    lines
        For each id, its points as rows (time point, value).
    """

    def __init__(self) -> None:
        super().__init__()
        self.setFixedHeight(8 * self.fontMetrics().height())
        self.lines: dict[int, np.ndarray] = {}
        self._values: np.ndarray | None = None
        self._title = ""
        self._picked: int | None = None

    def show_values(
        self, ids: np.ndarray, times: np.ndarray, values: np.ndarray, title: str
    ) -> None:
        """Plot `values` against `times`, with a line for each id. The rows are sorted by time."""
        if values is self._values:
            return
        self._values = values
        self._title = title
        rows = np.flatnonzero(np.isfinite(values))
        rows = rows[np.argsort(ids[rows], kind="stable")]
        track_ids, starts = np.unique(ids[rows], return_index=True)
        points = np.column_stack([times[rows], values[rows]]).astype(float)
        self.lines = dict(zip(track_ids.tolist(), np.split(points, starts)[1:], strict=True))
        self.update()

    def pick(self, object_id: int | None) -> None:
        """Highlight the line of the object with this id, or no line for None."""
        if object_id != self._picked:
            self._picked = object_id
            self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self.lines:
            return
        all_points = np.concatenate(list(self.lines.values()))
        low = all_points.min(axis=0)
        high = all_points.max(axis=0)
        line = self.fontMetrics().height()
        # Y points down in Qt, so its scale is negative.
        scale = np.array([self.width() - 4, 2 * line + 4 - self.height()])
        scale = scale / np.where(high > low, high - low, 1)
        origin = np.array([2, self.height() - line - 2])
        painter = QPainter(self)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        title = f"{self._title} against time: {three_digits(low[1])} to {three_digits(high[1])}"
        painter.drawText(QRectF(0, 0, self.width(), line), _Align.AlignLeft, title)
        below = QRectF(0, self.height() - line, self.width(), line)
        painter.drawText(below, _Align.AlignLeft, f"frame {low[0]:.0f}")
        painter.drawText(below, _Align.AlignRight, f"frame {high[0]:.0f}")
        drawn = [
            (points, QPen(_LINE_COLOUR, 1)) for points in list(self.lines.values())[:_MOST_LINES]
        ]
        if self._picked in self.lines:
            drawn.append((self.lines[self._picked], QPen(QColor(ORANGE), 3)))
        for points, pen in drawn:
            painter.setPen(pen)
            corners = QPolygonF([QPointF(*point) for point in origin + (points - low) * scale])
            painter.drawPolyline(corners)
            painter.drawPoints(corners)
        painter.end()
