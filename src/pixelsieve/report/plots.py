"""What all plots share: their colours, their axes, and how they are saved."""

import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pixelsieve.errors import InputError
from pixelsieve.storage.atomic import replacing

TEXT_SIZE = 8
_INCHES = (6, 3.5)
_PRINT_DPI = 300
_WITHOUT_DATE: dict[str, Any] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": None}


class Theme(NamedTuple):
    """The matplotlib colours of a plot: its background, its text and axes, and its data."""

    background: str = "white"
    text: str = "#222222"
    accent: str = "#0072b2"


LIGHT = Theme()


def save_plot(path: str | os.PathLike[str], draw: Callable[..., None], *arguments: Any) -> None:
    """Draw a plot on white, and save it. The file appears only when it is complete.

    Parameters
    ----------
    path
        A file that ends in ``.svg``, ``.pdf`` or ``.png``.
    draw, *arguments
        A function such as `draw_profile`, and what it takes after the figure.
    """
    kind = Path(path).suffix.lower()[1:]
    if kind not in _WITHOUT_DATE:
        raise InputError(f"Cannot save a plot as {Path(path).name}. Use .svg, .pdf or .png.")
    figure = Figure(_INCHES)
    draw(figure, *arguments)
    with replacing(path) as temporary, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure.savefig(temporary, format=kind, dpi=_PRINT_DPI, metadata=_WITHOUT_DATE[kind])


def add_legend(axes: Axes, theme: Theme, lines: list[Any], names: list[str], **place: Any) -> None:
    """Add a legend that names some lines. Dollar signs in the names are not read as mathematics."""
    legend = axes.legend(
        lines, names, fontsize=TEXT_SIZE, frameon=False, labelcolor=theme.text, **place
    )
    for text in legend.get_texts():
        text.set_parse_math(False)


def new_axes(figure: Figure, theme: Theme, place: tuple[int, int, int] = (1, 1, 1)) -> Axes:
    """Add axes in a theme's colours to a figure. `place` is (rows, columns, index), from 1."""
    figure.set(facecolor=theme.background, layout_engine="constrained")
    axes = figure.add_subplot(*place, facecolor=theme.background)
    axes.tick_params(colors=theme.text, labelsize=TEXT_SIZE)
    axes.spines[:].set_color(theme.text)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def draw_message(figure: Figure, theme: Theme, text: str) -> None:
    """Write a text in the middle of a figure, in place of a plot."""
    figure.set_facecolor(theme.background)
    figure.text(
        0.5, 0.5, text, ha="center", va="center", wrap=True, color=theme.text, size=TEXT_SIZE
    )


def label_axes(axes: Axes, theme: Theme, x: str, y: str) -> None:
    """Set the titles of the X axis and the Y axis, in a theme's colour."""
    axes.set_xlabel(x, color=theme.text, size=TEXT_SIZE, parse_math=False)
    axes.set_ylabel(y, color=theme.text, size=TEXT_SIZE, parse_math=False)
