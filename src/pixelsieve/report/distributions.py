"""Plots of a class's thickness, and of its objects' diameters."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from pixelsieve.report.plots import LIGHT, Theme, add_legend, draw_message, label_axes, new_axes
from pixelsieve.structure.distribution import Distribution
from pixelsieve.structure.sizes import SizeDistribution

_BARS = 30
_SECOND_COLOUR = "#e69f00"


def draw_thickness(
    figure: Figure, thickness: Distribution, unit: str, theme: Theme = LIGHT
) -> None:
    """Draw the share of a class at each local thickness, and the share up to it."""
    _draw(figure, theme, {"D50": thickness}, "local thickness", unit)


def draw_sizes(figure: Figure, sizes: SizeDistribution, theme: Theme = LIGHT) -> None:
    """Draw the share of the objects at each diameter, and the share up to it."""
    named = {"by number: D50": sizes.by_number, f"by {sizes.amount}: D50": sizes.by_volume}
    _draw(figure, theme, named, "equivalent diameter", sizes.unit)


def _draw(
    figure: Figure, theme: Theme, named: Mapping[str, Distribution], title: str, unit: str
) -> None:
    """Draw bars, and below them cumulative curves with a dot at D10, D50 and D90."""
    largest = max(own.values.max(initial=0) for own in named.values())
    if not largest:
        return draw_message(figure, theme, f"There is no {title} to show.")
    bars = new_axes(figure, theme, (2, 1, 1))
    curves = new_axes(figure, theme, (2, 1, 2))
    edges = np.linspace(0, 1.05 * largest, _BARS + 1)
    lines = []
    for own, colour in zip(named.values(), (theme.accent, _SECOND_COLOUR), strict=False):
        shares = 100 * own.weights / own.weights.sum()
        bars.hist(own.values, edges.tolist(), weights=shares, color=colour, alpha=0.6)
        order = np.argsort(own.values)
        steps = np.r_[0, own.values[order], edges[-1]], np.r_[0, shares[order].cumsum(), 100]
        lines += curves.step(*steps, where="post", color=colour)
        curves.plot(list(own.percentiles.values()), [10, 50, 90], "o", color=colour, ms=4)
    bars.set(xlim=(0, edges[-1]))
    bars.tick_params(labelbottom=False)
    curves.set(xlim=(0, edges[-1]), ylim=(0, 103), yticks=[10, 50, 90])
    names = [f"{name} {own.percentile(50):.3g} {unit}" for name, own in named.items()]
    add_legend(bars, theme, lines, names, loc="lower left", bbox_to_anchor=(0, 1))
    label_axes(bars, theme, "", "share (%)")
    label_axes(curves, theme, f"{title} ({unit})" if unit else title, "cumulative (%)")
