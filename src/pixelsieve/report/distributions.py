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
    """Draw the histogram of a class's local thickness, and its cumulative curve."""
    _draw(figure, theme, {"D50": thickness}, "local thickness", unit)


def draw_sizes(figure: Figure, sizes: SizeDistribution, theme: Theme = LIGHT) -> None:
    """Draw histograms and cumulative curves of the objects' diameters, by number and by volume."""
    named = {"by number: D50": sizes.by_number, f"by {sizes.amount}: D50": sizes.by_volume}
    _draw(figure, theme, named, "equivalent diameter", sizes.unit)


def _draw(
    figure: Figure, theme: Theme, named: Mapping[str, Distribution], title: str, unit: str
) -> None:
    """Draw each distribution's histogram, above its cumulative curve with D10, D50 and D90."""
    largest = max(distribution.values.max(initial=0) for distribution in named.values())
    if not largest:
        return draw_message(figure, theme, f"There is no {title} to show.")
    bars = new_axes(figure, theme, (2, 1, 1))
    curves = new_axes(figure, theme, (2, 1, 2))
    edges = np.linspace(0, 1.05 * largest, _BARS + 1)
    lines = []
    for distribution, colour in zip(named.values(), (theme.accent, _SECOND_COLOUR), strict=False):
        shares = 100 * distribution.weights / distribution.weights.sum()
        bars.hist(distribution.values, edges.tolist(), weights=shares, color=colour, alpha=0.6)
        order = np.argsort(distribution.values)
        steps = (
            np.r_[0, distribution.values[order], edges[-1]],
            np.r_[0, shares[order].cumsum(), 100],
        )
        lines += curves.step(*steps, where="post", color=colour)
        curves.plot(list(distribution.percentiles.values()), [10, 50, 90], "o", color=colour, ms=4)
    bars.set(xlim=(0, edges[-1]))
    bars.tick_params(labelbottom=False)
    curves.set(xlim=(0, edges[-1]), ylim=(0, 103), yticks=[10, 50, 90])
    medians = {name: distribution.percentile(50) for name, distribution in named.items()}
    names = [f"{name} {median:.3g} {unit}" for name, median in medians.items()]
    add_legend(bars, theme, lines, names, loc="lower left", bbox_to_anchor=(0, 1))
    label_axes(bars, theme, "", "share (%)")
    label_axes(curves, theme, f"{title} ({unit})" if unit else title, "cumulative (%)")
