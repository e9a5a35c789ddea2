"""Plots of a model and its results. Each `draw_` function draws on an empty matplotlib figure."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Patch, Wedge
from matplotlib.ticker import MaxNLocator

from pixelsieve.features.gabor import NYQUIST, Gabor, GaborEnergy
from pixelsieve.measurement.means import ClassMean
from pixelsieve.measurement.profiles import Profile
from pixelsieve.measurement.spot_check import SpotResult
from pixelsieve.measurement.stratified import Interval
from pixelsieve.report.plots import (
    LIGHT,
    TEXT_SIZE,
    Theme,
    add_legend,
    draw_message,
    label_axes,
    new_axes,
)
from pixelsieve.segmenter import Segmenter

GRID_ROWS = 24
"""The most filters that `draw_class_features` shows."""

_LONGEST_NAME = 16  # characters; a longer name of a class is cut
_MOST_NUMBERED_CLASSES = 12  # With more classes, the confusion matrix has no room for numbers.


def draw_errors(figure: Figure, model: Segmenter, theme: Theme = LIGHT) -> None:
    """Plot the held-out error as filters are added, with a line for each run of the selection."""
    explanation = model.explanation_
    if not explanation.errors:
        return draw_message(figure, theme, "This method does not add filters one by one.")
    axes = new_axes(figure, theme)
    for curve in explanation.errors:
        axes.plot(np.arange(len(curve)) + 1, curve, "o-", color=theme.accent, ms=3, lw=1)
    if len(explanation.errors) == 1:
        axes.axvline(len(model.model_.stages[0].encoding.features), color=theme.text, ls=":", lw=1)
    axes.set(xlim=(0.5, max(map(len, explanation.errors)) + 0.5), ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    label_axes(axes, theme, "number of filters", f"held-out {explanation.error_name}")


def draw_class_features(figure: Figure, model: Segmenter, theme: Theme = LIGHT) -> None:
    """Draw a grid of filters and classes, with a larger dot where a class relies more on one."""
    explanation = model.explanation_
    relevance = np.array(explanation.relevance)
    support = np.array(explanation.support)
    shown = np.sort(np.argsort(-relevance.max(axis=0), kind="stable")[:GRID_ROWS])
    axes = new_axes(figure, theme)
    for column, class_id in enumerate(model.classes_.tolist()):
        rows = np.flatnonzero(support[column, shown])
        sizes = 10 + 60 * relevance[column, shown[rows]] / (relevance[column].max() or 1)
        axes.scatter(np.full(len(rows), column), rows, sizes, model.class_colours_[class_id])
    features = [model.selected_features_[index] for index in shown]
    _ticks(axes, _class_names(model), features)
    axes.set(xlim=(-0.5, len(model.classes_) - 0.5), ylim=(len(shown) - 0.5, -0.5), axisbelow=True)
    axes.grid(color=theme.text, alpha=0.15)
    hidden = relevance.shape[1] - len(shown)
    if hidden:
        label_axes(axes, theme, f"{hidden} more filters are not shown", "")


def draw_histograms(figure: Figure, model: Segmenter, theme: Theme = LIGHT) -> None:
    """Draw histograms of the pixel values of each class and of the image, with the thresholds."""
    histograms = model.explanation_.histograms
    threshold = model.model_.threshold
    if threshold is None or not histograms:
        return draw_message(figure, theme, "This model has no threshold.")
    names = dict(zip(model.classes_.tolist(), _class_names(model), strict=True))
    for number, histogram in enumerate(histograms, 1):
        axes = new_axes(figure, theme, (len(histograms), 1, number))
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
        shown_names = [names[label] for label in histogram.classes]
        if len(threshold.channels) > 1:
            title = f"colour, from {shown_names[0]} (0) to {shown_names[1]} (100)"
            label_axes(axes, theme, title, "pixels")
        else:
            label_axes(axes, theme, "brightness", "pixels")
            above = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "ncols": 3}
            add_legend(axes, theme, lines, shown_names, **above)


def _peaked(counts: Sequence[int]) -> np.ndarray:
    """Scale counts to a peak of 1, so that a rare class shows as well as a common one."""
    return np.divide(counts, max(*counts, 1))


def draw_gabor_plane(figure: Figure, model: Segmenter, theme: Theme = LIGHT) -> None:
    """Draw the frequencies and directions that the model's Gabor filters respond to.

    A filter for one direction is a pair of discs, and a filter for all directions is a ring.
    """
    features = model.model_.encoding.features
    bands = [feature for feature in features if isinstance(feature, Gabor | GaborEnergy)]
    if not bands:
        return draw_message(figure, theme, "No Gabor filter was chosen.")
    axes = new_axes(figure, theme)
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
    label_axes(axes, theme, "cycles per pixel along X", "cycles per pixel along Y")


def draw_confusion(figure: Figure, model: Segmenter, theme: Theme = LIGHT) -> None:
    """Draw the confusion matrix: the percentage of each class's held-out pixels by prediction."""
    counts = np.array(model.estimate_.confusion, float)
    if not counts.any():
        return draw_message(figure, theme, model.estimate_.summary)
    totals = counts.sum(axis=1, keepdims=True)
    shares = 100 * counts / np.where(totals, totals, np.nan)
    axes = new_axes(figure, theme)
    shades = LinearSegmentedColormap.from_list("", [theme.background, theme.accent])
    axes.imshow(shares, cmap=shades, vmin=0, vmax=150, aspect="auto")
    if len(shares) <= _MOST_NUMBERED_CLASSES:
        for (row, column), share in np.ndenumerate(shares):
            text = "?" if math.isnan(share) else f"{share:.0f}"
            axes.text(column, row, text, ha="center", va="center", color=theme.text, size=TEXT_SIZE)
    _ticks(axes, _class_names(model), _class_names(model))
    label_axes(axes, theme, "predicted (%)", "painted")


def draw_profile(
    figure: Figure, profile: Profile, colours: Mapping[int, str], theme: Theme = LIGHT
) -> None:
    """Plot each class's fraction against the depth, with fainter lines for earlier time points."""
    axes = new_axes(figure, theme)
    series = 100 * profile.fractions
    depths = np.arange(series.shape[1]) * (profile.step or 1)
    lines = []
    for index, label in enumerate(profile.names):
        for time, shares in enumerate(series[..., index], start=1):
            (line,) = axes.plot(depths, shares, color=colours.get(label), alpha=time / len(series))
        lines.append(line)
    axes.set(ylim=(0, 100))
    add_legend(axes, theme, lines, list(profile.names.values()))
    label_axes(axes, theme, f"depth ({profile.unit})" if profile.step else "plane", "fraction (%)")


def draw_time_course(
    figure: Figure, profile: Profile, colours: Mapping[int, str], theme: Theme = LIGHT
) -> None:
    """Draw each class's fraction of the whole frame or volume against time."""
    axes = new_axes(figure, theme)
    shares = 100 * profile.fractions_by_time
    times = np.arange(len(shares)) * (profile.time_step or 1)
    lines = [
        axes.plot(times, shares[:, index], ".-", color=colours.get(label))[0]
        for index, label in enumerate(profile.names)
    ]
    axes.set(ylim=(0, 100))
    add_legend(axes, theme, lines, list(profile.names.values()))
    label_axes(axes, theme, "time (s)" if profile.time_step else "frame", "fraction (%)")


def draw_means(
    figure: Figure,
    means: Sequence[ClassMean],
    checked: SpotResult | None,
    colours: Mapping[int, str],
    theme: Theme = LIGHT,
) -> None:
    """Plot each class's fraction in each image, with the mean and its 95% interval.

    `checked` adds the fractions that were estimated from points that the user labelled by hand.
    """
    axes = new_axes(figure, theme)
    shown = [mean for mean in means if mean.region is None]
    marks: dict[str, Any] = {}

    def bar(x: float, share: Interval, marker: str) -> Any:
        value, low, high = 100 * np.array(share)
        errors = [[value - low], [high - value]]
        return axes.errorbar(x, value, errors, fmt=marker, color=theme.text, capsize=3, ms=4)

    for index, mean in enumerate(shown):
        xs = index + np.linspace(-0.3, -0.1, len(mean.fractions))
        dots = axes.scatter(xs, 100 * np.array(mean.fractions), 12, colours.get(mean.class_id))
        marks.setdefault("one image", dots)
        marks["mean, 95% interval"] = bar(index, mean.mean, "o")
        if checked and mean.class_id in checked.fractions:
            marks["by the spot check"] = bar(index + 0.2, checked.fractions[mean.class_id], "x")
    axes.set_xticks(range(len(shown)), [mean.class_name for mean in shown], parse_math=False)
    axes.set(xlim=(-0.6, len(shown) - 0.4), ylim=(0, None))
    # Inside the axes, the legend's marks would look like data.
    above = {"loc": "lower left", "bbox_to_anchor": (0, 1)}
    add_legend(axes, theme, list(marks.values()), list(marks), **above)
    label_axes(axes, theme, "", "fraction (%)")


def _ticks(axes: Axes, columns: Sequence[str], rows: Sequence[str]) -> None:
    axes.set_xticks(range(len(columns)), columns, rotation=45, ha="right", parse_math=False)
    axes.set_yticks(range(len(rows)), rows, parse_math=False)


def _class_names(model: Segmenter) -> list[str]:
    """List the names of a model's classes, cut to a length that fits an axis."""
    names = [model.class_names_[class_id] for class_id in model.classes_.tolist()]
    return [n if len(n) <= _LONGEST_NAME else n[: _LONGEST_NAME - 1] + "…" for n in names]


def overview(
    model: Segmenter, picture: np.ndarray, strokes: np.ndarray, labels: np.ndarray
) -> Figure:
    """Make a figure of the strokes and the labels side by side, over a grey or RGB picture."""
    figure = Figure((10, 5.8), layout="constrained")
    panels = (("Painted strokes", strokes, 1.0), ("Segmentation", labels, 0.5))
    for axes, (title, ids, opacity) in zip(figure.subplots(1, 2), panels, strict=True):
        overlay = np.zeros((*ids.shape, 4))
        for label, colour in model.class_colours_.items():
            overlay[ids == label] = to_rgba(colour, opacity)
        axes.imshow(picture, cmap="gray")
        axes.imshow(overlay)
        axes.set(title=title, xticks=[], yticks=[])
    names = model.class_names_
    colours = model.class_colours_
    patches = [Patch(color=colours[label], label=names[label]) for label in names]
    figure.legend(handles=patches, loc="outside lower center", ncols=len(patches), frameon=False)
    return figure
