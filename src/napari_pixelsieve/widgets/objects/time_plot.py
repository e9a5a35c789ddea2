"""A plot of one column against time, with a line for each tracked object."""

import numpy as np
from qtpy.QtCore import QPointF, QRectF, Qt
from qtpy.QtGui import QColor, QPainter, QPaintEvent, QPen, QPolygonF
from qtpy.QtWidgets import QWidget

from napari_pixelsieve.widgets.numbers import three_digits

MOST_LINES = 500
"""More lines would hide each other, and would take long to draw."""

_PLAIN = QColor(115, 153, 204, 160)
_PICKED = QColor("#e69f00")


class TimePlot(QWidget):
    """Draws the first `MOST_LINES` tracks, and the picked one on top.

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
        """Plot the numbers of a table's rows, which are in the order of time."""
        if values is self._values:
            return
        self._values = values
        self._title = title
        rows = np.flatnonzero(np.isfinite(values))
        rows = rows[np.argsort(ids[rows], kind="stable")]
        names, starts = np.unique(ids[rows], return_index=True)
        points = np.column_stack([times[rows], values[rows]]).astype(float)
        self.lines = dict(zip(names.tolist(), np.split(points, starts)[1:], strict=True))
        self.update()

    def pick(self, object_id: int | None) -> None:
        """Highlight one object's line."""
        if object_id != self._picked:
            self._picked = object_id
            self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self.lines:
            return
        every = np.concatenate(list(self.lines.values()))
        low = every.min(axis=0)
        high = every.max(axis=0)
        line = self.fontMetrics().height()
        scale = np.array([self.width() - 4, 2 * line + 4 - self.height()])
        scale = scale / np.where(high > low, high - low, 1)
        origin = np.array([2, self.height() - line - 2])
        painter = QPainter(self)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        title = f"{self._title} against time: {three_digits(low[1])} to {three_digits(high[1])}"
        painter.drawText(QRectF(0, 0, self.width(), line), Qt.AlignmentFlag.AlignLeft, title)
        below = QRectF(0, self.height() - line, self.width(), line)
        painter.drawText(below, Qt.AlignmentFlag.AlignLeft, f"frame {low[0]:.0f}")
        painter.drawText(below, Qt.AlignmentFlag.AlignRight, f"frame {high[0]:.0f}")
        drawn = [(points, QPen(_PLAIN, 1)) for points in list(self.lines.values())[:MOST_LINES]]
        if self._picked in self.lines:
            drawn.append((self.lines[self._picked], QPen(_PICKED, 3)))
        for points, pen in drawn:
            painter.setPen(pen)
            corners = QPolygonF([QPointF(*point) for point in origin + (points - low) * scale])
            painter.drawPolyline(corners)
            painter.drawPoints(corners)
        painter.end()
