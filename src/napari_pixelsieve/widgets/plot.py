"""A matplotlib figure that is drawn on a worker thread, in napari's colours."""

from collections.abc import Callable
from importlib import import_module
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
_HEIGHT = 2.7


class Plot(QLabel):
    """Shows what a function in `pixelsieve.report` draws: "module.name", or a name in `figures`."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self._session, self._drawing = session, JobQueue(session.messages.fail)
        self._drawn: object = None
        self._content: tuple[str, tuple[Any, ...]] | None = None

    def follow(
        self, function: str, subject: object, arguments: Callable[[], tuple[Any, ...]]
    ) -> None:
        """Have it drawn again if it is in sight and out of date, and show it when it is.

        The `arguments` lie between the figure and the theme. A `subject` of None shows nothing.
        """
        self._drawing.deliver()
        theme, width = self._session.viewer.theme, self.width() // 16 * 16
        wanted = function, subject, theme, width, dict(self._session.classes)
        if not self.isVisible() or wanted == self._drawn:
            return
        self._drawn = wanted
        if subject is None:
            self._content = None
            self._drawing.cancel()
            return self.clear()
        palette, ratio, given = get_theme(theme), self.devicePixelRatioF(), arguments()
        self._content = function, given
        colours = palette.background.as_hex(), palette.text.as_hex(), palette.current.as_hex()
        self._drawing.restart(lambda _: render(function, given, width, ratio, colours), self._show)

    def writer(self, path: Path) -> Callable[[Progress], None]:
        """Return the work that saves the plot as it is now, on white."""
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
    """An RGBA picture of a width in logical pixels, for a screen of that pixel ratio."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    from pixelsieve.report import Theme, figures

    draw, height = _drawing_function(function), _HEIGHT
    if draw is figures.draw_class_features:
        height = 1 + 0.16 * min(len(arguments[0].selected_features_), figures.GRID_ROWS)
    figure = Figure((width / _DPI, height), _DPI * ratio)
    draw(figure, *arguments, Theme(*colours))
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.array(canvas.buffer_rgba())


def _drawing_function(function: str) -> Any:
    """It is given by its name, because only a worker thread has the time to import matplotlib."""
    module, _, name = function.rpartition(".")
    return getattr(import_module(f"pixelsieve.report.{module or 'figures'}"), name)
