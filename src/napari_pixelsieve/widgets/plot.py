"""A matplotlib figure that is drawn on a worker thread, in napari's colours."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from napari.utils.theme import get_theme
from qtpy.QtGui import QImage, QPixmap
from qtpy.QtWidgets import QLabel, QSizePolicy

from napari_pixelsieve.jobs import JobQueue
from napari_pixelsieve.state.session import Session
from pixelsieve.errors import InputError
from pixelsieve.progress import Progress

PLOT_FILES = "SVG (*.svg);;PDF (*.pdf);;PNG (*.png)"
_DPI = 90
_HEIGHT = 2.7  # inches
_ROW_HEIGHT = 0.16  # inches for each filter in the plot of the classes' filters
_WIDTH_STEP = 16  # pixels; a smaller change of the dock's width does not draw the plot again


class Plot(QLabel):
    """A Qt label that shows a matplotlib plot, which is drawn on a worker thread."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self._session = session
        self._drawing = JobQueue(session.messages.fail)
        self._drawn: object = None
        self._content: tuple[str, tuple[Any, ...]] | None = None

    def follow(
        self, function: str, subject: object, arguments: Callable[[], tuple[Any, ...]]
    ) -> None:
        """Redraw the plot in the background if it is visible and out of date.

        `function` names the drawing function. `arguments` returns what that function takes between
        the figure and the theme. The plot is out of date when `subject`, the object that it shows,
        has changed. A subject of None clears the plot.
        """
        self._drawing.deliver()
        theme = self._session.viewer.theme
        width = self.width() // _WIDTH_STEP * _WIDTH_STEP
        wanted = function, subject, theme, width, dict(self._session.classes)
        if not self.isVisible() or wanted == self._drawn:
            return
        self._drawn = wanted
        if subject is None:
            self._content = None
            self._drawing.cancel()
            return self.clear()
        palette = get_theme(theme)
        ratio = self.devicePixelRatioF()
        given = arguments()
        self._content = function, given
        colours = palette.background.as_hex(), palette.text.as_hex(), palette.current.as_hex()
        self._drawing.restart(lambda _: render(function, given, width, ratio, colours), self._show)

    def writer(self, path: Path) -> Callable[[Progress], None]:
        """Return a job that saves the current plot to a file, on a white background."""
        if self._content is None:
            raise InputError("There is no plot yet.")
        function, arguments = self._content

        def write(progress: Progress) -> None:
            from pixelsieve.report import save_plot

            save_plot(path, _drawing_function(function), *arguments)

        return write

    def _show(self, rgba: np.ndarray) -> None:
        height, width, _ = rgba.shape
        image = QImage(rgba.tobytes(), width, height, QImage.Format.Format_RGBA8888).copy()
        image.setDevicePixelRatio(self.devicePixelRatioF())
        self.setPixmap(QPixmap.fromImage(image))


def render(
    function: str, arguments: tuple[Any, ...], width: int, ratio: float, colours: tuple[str, ...]
) -> np.ndarray:
    """Draw a plot with the named function, and return it as an RGBA array.

    `width` is in logical pixels, and `ratio` is the screen's pixels for each of those. The
    `colours` are for the background, the text and the accent.
    """
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    from pixelsieve.report import Theme, figures

    draw = _drawing_function(function)
    height = _HEIGHT
    if draw is figures.draw_class_features:
        rows = min(len(arguments[0].selected_features_), figures.GRID_ROWS)
        height = 1 + _ROW_HEIGHT * rows
    figure = Figure((width / _DPI, height), _DPI * ratio)
    draw(figure, *arguments, Theme(*colours))
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.array(canvas.buffer_rgba())


def _drawing_function(name: str) -> Any:
    """Import a drawing function by its name. matplotlib is slow to import, so a worker does it."""
    from pixelsieve import report
    from pixelsieve.report import figures

    return getattr(figures if hasattr(figures, name) else report, name)
