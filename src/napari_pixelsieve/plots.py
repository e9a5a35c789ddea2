"""The figures of a model as pixels, so that a worker thread can draw them."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from pixelsieve.segmenter import Segmenter

PLOTS = {
    "Filters of each class": "draw_class_features",
    "Error as filters are added": "draw_errors",
    "Gabor filters by frequency": "draw_gabor_plane",
    "Confusion between classes": "draw_confusion",
}
"""The function of `pixelsieve.report.figures` that draws each title."""

_DPI = 90


class Look(NamedTuple):
    """A width in logical pixels, the screen's pixel ratio, and a `Theme`'s colours."""

    width: int
    ratio: float
    colours: tuple[str, str, str]


def render(title: str, model: "Segmenter", look: Look) -> np.ndarray:
    """An RGBA picture."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    from pixelsieve.report import figures

    draw = getattr(figures, PLOTS[title])
    rows = min(len(model.selected_features_), figures.GRID_ROWS)
    height = 1 + 0.16 * rows if draw is figures.draw_class_features else 2.7
    figure = Figure((look.width / _DPI, height), _DPI * look.ratio)
    draw(figure, model, figures.Theme(*look.colours))
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.array(canvas.buffer_rgba())
