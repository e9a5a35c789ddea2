"""Pictures of why a model decides as it does, each drawn on an empty matplotlib figure."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Patch, Wedge
from matplotlib.ticker import MaxNLocator

from pixelsieve.features.gabor import NYQUIST, Gabor, GaborEnergy
from pixelsieve.measurement.profiles import Profile
from pixelsieve.segmenter import Segmenter

GRID_ROWS = 24
_LONGEST_NAME = 16
_SIZE = 8


class Theme(NamedTuple):
    """Three matplotlib colours."""

    background: str = "white"
    text: str = "#222222"
    accent: str = "#0072b2"


LIGHT = Theme()


def draw_errors(figure: Figure, model: Segmenter, theme: Theme = LIGHT) -> None:
    """The held-out error against the number of features, with one line for each wrapper."""
    explanation = model.explanation_
    if not explanation.errors:
        return _draw_message(figure, theme, "This method does not add features one by one.")
    axes = _axes(figure, theme)
    for curve in explanation.errors:
        axes.plot(np.arange(len(curve)) + 1, curve, "o-", color=theme.accent, ms=3, lw=1)
    if len(explanation.errors) == 1:
        axes.axvline(len(model.model_.stages[0].encoding.features), color=theme.text, ls=":", lw=1)
    axes.set(xlim=(0.5, max(map(len, explanation.errors)) + 0.5), ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    _label(axes, theme, "number of features", f"held-out {explanation.error_name}")


def draw_class_features(figure: Figure, model: Segmenter, theme: Theme = LIGHT) -> None:
    """A dot wherever a class relies on a feature, the larger the more. The best 24 are shown."""
    explanation = model.explanation_
    relevance, support = np.array(explanation.relevance), np.array(explanation.support)
    shown = np.sort(np.argsort(-relevance.max(axis=0), kind="stable")[:GRID_ROWS])
    axes = _axes(figure, theme)
    for column, class_id in enumerate(model.classes_.tolist()):
        rows = np.flatnonzero(support[column, shown])
        sizes = 10 + 60 * relevance[column, shown[rows]] / (relevance[column].max() or 1)
        axes.scatter(np.full(len(rows), column), rows, sizes, model.class_colours_[class_id])
    features = [model.selected_features_[index] for index in shown]
    _ticks(axes, _class_names(model), features)
    axes.set(xlim=(-0.5, len(model.classes_) - 0.5), ylim=(len(shown) - 0.5, -0.5), axisbelow=True)
    axes.grid(color=theme.text, alpha=0.15)
    if hidden := relevance.shape[1] - len(shown):
        _label(axes, theme, f"and {hidden} more", "")


def draw_histograms(figure: Figure, model: Segmenter, theme: Theme = LIGHT) -> None:
    """Draw the values under each class's paint, those of the image in grey, and the cuts."""
    histograms, threshold = model.explanation_.histograms, model.model_.threshold
    if threshold is None or not histograms:
        return _draw_message(figure, theme, "This model has no threshold.")
    names = dict(zip(model.classes_.tolist(), _class_names(model), strict=True))
    for number, histogram in enumerate(histograms, 1):
        axes = _axes(figure, theme, (len(histograms), 1, number))
        edges = np.linspace(*histogram.span, len(histogram.image) + 1)
        axes.stairs(_peaked(histogram.image), edges, fill=True, color=theme.text, alpha=0.15)
        lines = [
            axes.stairs(_peaked(counts), edges, color=model.class_colours_[label], lw=1.5)
            for label, counts in zip(histogram.classes, histogram.paint, strict=True)
        ]
        for cut in histogram.cuts:
            if cut is not None:
                axes.axvline(cut, color=theme.text, ls="--", lw=1)
        axes.set(yticks=[], xlim=histogram.span, ylim=(0, 1.05))
        own = [names[label] for label in histogram.classes]
        if len(threshold.channels) > 1:
            _label(axes, theme, f"colour, from {own[0]} (0) to {own[1]} (100)", "pixels")
        else:
            _label(axes, theme, "brightness", "pixels")
            _legend(axes, theme, lines, own, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)


def _peaked(counts: Sequence[int]) -> np.ndarray:
    """Scale counts to a peak of 1, so that a rare class shows as well as a common one."""
    return np.divide(counts, max(*counts, 1))


def draw_gabor_plane(figure: Figure, model: Segmenter, theme: Theme = LIGHT) -> None:
    """The chosen Gabor filters' pass bands: discs, and rings for those pooled over directions."""
    features = model.model_.encoding.features
    bands = [feature for feature in features if isinstance(feature, Gabor | GaborEnergy)]
    if not bands:
        return _draw_message(figure, theme, "No Gabor filter was chosen.")
    axes = _axes(figure, theme)
    for band in bands:
        radius = band.frequency * (2**band.bandwidth - 1) / (2**band.bandwidth + 1)
        if isinstance(band, GaborEnergy):
            ring = Wedge((0, 0), band.frequency + radius, 0, 360, width=2 * radius)
            axes.add_patch(ring).set(facecolor=theme.text, alpha=0.1)
            continue
        _, y, x = (band.frequency * part for part in band.direction)
        for centre in ((x, y), (-x, -y)):
            axes.add_patch(Circle(centre, radius, color=theme.accent, alpha=0.45))
    limit = min(NYQUIST, 1.6 * max(band.frequency for band in bands))
    axes.set(xlim=(-limit, limit), ylim=(limit, -limit), aspect="equal")
    axes.grid(color=theme.text, alpha=0.15)
    _label(axes, theme, "cycles per pixel along X", "cycles per pixel along Y")


def draw_confusion(figure: Figure, model: Segmenter, theme: Theme = LIGHT) -> None:
    """For each painted class, the percentage of its held-out pixels that went to each class."""
    counts = np.array(model.estimate_.confusion, float)
    if not counts.any():
        return _draw_message(figure, theme, model.estimate_.summary)
    totals = counts.sum(axis=1, keepdims=True)
    shares = 100 * counts / np.where(totals, totals, np.nan)
    axes = _axes(figure, theme)
    shades = LinearSegmentedColormap.from_list("", [theme.background, theme.accent])
    axes.imshow(shares, cmap=shades, vmin=0, vmax=150, aspect="auto")
    for (row, column), share in np.ndenumerate(shares if len(shares) <= 12 else []):
        text = "?" if math.isnan(share) else f"{share:.0f}"
        axes.text(column, row, text, ha="center", va="center", color=theme.text, size=_SIZE)
    _ticks(axes, _class_names(model), _class_names(model))
    _label(axes, theme, "predicted (%)", "painted")


def draw_profile(
    figure: Figure, profile: Profile, colours: Mapping[int, str], theme: Theme = LIGHT
) -> None:
    """Each class's fraction against the depth. Later time points are drawn over fainter ones."""
    axes, series = _axes(figure, theme), 100 * profile.fractions
    depths = np.arange(series.shape[1]) * (profile.step or 1)
    lines = []
    for place, label in enumerate(profile.names):
        for time, shares in enumerate(series[..., place], start=1):
            (line,) = axes.plot(depths, shares, color=colours.get(label), alpha=time / len(series))
        lines.append(line)
    axes.set(ylim=(0, 100))
    _legend(axes, theme, lines, list(profile.names.values()))
    _label(axes, theme, f"depth ({profile.unit})" if profile.step else "plane", "fraction (%)")


def _legend(axes: Axes, theme: Theme, lines: list[Any], names: list[str], **place: Any) -> None:
    legend = axes.legend(
        lines, names, fontsize=_SIZE, frameon=False, labelcolor=theme.text, **place
    )
    for text in legend.get_texts():
        text.set_parse_math(False)


def _axes(figure: Figure, theme: Theme, place: tuple[int, int, int] = (1, 1, 1)) -> Axes:
    figure.set(facecolor=theme.background, layout_engine="constrained")
    axes = figure.add_subplot(*place, facecolor=theme.background)
    axes.tick_params(colors=theme.text, labelsize=_SIZE)
    axes.spines[:].set_color(theme.text)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _draw_message(figure: Figure, theme: Theme, text: str) -> None:
    figure.set_facecolor(theme.background)
    figure.text(0.5, 0.5, text, ha="center", va="center", wrap=True, color=theme.text, size=_SIZE)


def _label(axes: Axes, theme: Theme, x: str, y: str) -> None:
    axes.set_xlabel(x, color=theme.text, size=_SIZE, parse_math=False)
    axes.set_ylabel(y, color=theme.text, size=_SIZE, parse_math=False)


def _ticks(axes: Axes, columns: Sequence[str], rows: Sequence[str]) -> None:
    axes.set_xticks(range(len(columns)), columns, rotation=45, ha="right", parse_math=False)
    axes.set_yticks(range(len(rows)), rows, parse_math=False)


def _class_names(model: Segmenter) -> list[str]:
    names = [model.class_names_[class_id] for class_id in model.classes_.tolist()]
    return [n if len(n) <= _LONGEST_NAME else n[: _LONGEST_NAME - 1] + "…" for n in names]


def overview(
    model: Segmenter, picture: np.ndarray, strokes: np.ndarray, labels: np.ndarray
) -> Figure:
    """The strokes and the labels side by side, each over a grey or RGB picture."""
    figure = Figure((10, 5.8), layout="constrained")
    panels = (("Painted strokes", strokes, 1.0), ("Segmentation", labels, 0.5))
    for axes, (title, ids, opacity) in zip(figure.subplots(1, 2), panels, strict=True):
        overlay = np.zeros((*ids.shape, 4))
        for label, colour in model.class_colours_.items():
            overlay[ids == label] = to_rgba(colour, opacity)
        axes.imshow(picture, cmap="gray")
        axes.imshow(overlay)
        axes.set(title=title, xticks=[], yticks=[])
    names, colours = model.class_names_, model.class_colours_
    patches = [Patch(color=colours[label], label=names[label]) for label in names]
    figure.legend(handles=patches, loc="outside lower center", ncols=len(patches), frameon=False)
    return figure
