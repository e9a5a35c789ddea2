"""The descriptors of a 3 x 3 region in the UCI image segmentation table (Liu and Zhao, 2018).

The table's notes name the descriptors, but do not give formulas for all. The formulas here follow
those notes, and the relations that hold between the table's columns.
"""

import math
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from pixelsieve.features.base import Feature, Quantity
from pixelsieve.features.engine.steps import IDENTITY, Taps
from pixelsieve.features.graph import Graph, Node, apply, fold, mean

Descriptor = Literal[
    "short-line-density-5",
    "short-line-density-2",
    "vedge-mean",
    "vedge-sd",
    "hedge-mean",
    "hedge-sd",
    "intensity-mean",
    "rawred-mean",
    "rawblue-mean",
    "rawgreen-mean",
    "exred-mean",
    "exblue-mean",
    "exgreen-mean",
    "value-mean",
    "saturation-mean",
    "hue-mean",
]
DESCRIPTORS: tuple[Descriptor, ...] = get_args(Descriptor)
GREY_DESCRIPTORS = DESCRIPTORS[:7]

_COLOURS = ("red", "green", "blue")
_THIRDS = Taps((1 / 3,) * 3, before=1)
_FIVE = Taps((1.0,) * 5, before=2)
# The least contrast of a faint and of a strong line, in standard deviations. That is about 1 and 5
# grey levels of an 8-bit photograph.
_LINE_CONTRASTS = (0.02, 0.1)


@dataclass(frozen=True)
class RegionDescriptor(Feature):
    """An edge, line or colour statistic of 3 x 3 pixels, as in the UCI segmentation data set.

    It uses the image's raw values. Channels 1 to 3 are red, green and blue. The region is 3 x 3
    pixels at any pixel size.

    Parameters
    ----------
    descriptor
        The name of the column: one of `DESCRIPTORS`.
    channel
        The signal of the two line densities. The other columns take none.
    depth
        Must be False.

    References
    ----------
    .. [1] H. Liu and H. Zhao, "Multi-task feature selection for advancing performance of image
       segmentation", 2018.
    """

    descriptor: Descriptor

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_plane()
        is_ignored = self.channel is not None and not self.descriptor.startswith("short-line")
        self._refuse(is_ignored, f"takes no channel for {self.descriptor}")

    @property
    def title(self) -> str:
        return self.descriptor

    @property
    def quantity(self) -> Quantity:
        return "number"

    @property
    def least_channels(self) -> int:
        return max(super().least_channels, 1 if self.descriptor in GREY_DESCRIPTORS else 3)

    def build(self, graph: Graph) -> Node:
        kind, _, statistic = self.descriptor.rpartition("-")
        channels = [graph.input(channel, raw=True) for channel in range(graph.channels)]
        if kind == "short-line-density":
            return _region_mean(_on_lines(self.signal(graph), faint=statistic == "5"))
        if kind in ("vedge", "hedge"):
            down, across = (0, 1) if kind == "vedge" else (1, 0)
            grey = mean(channels)
            difference = _shifted(grey, down, across) - _shifted(grey, -down, -across)
            edge = apply(np.absolute, difference)
            average = _region_mean(edge)
            variance = apply(np.maximum, _region_mean(edge * edge) - average * average, 0.0)
            return average if statistic == "mean" else apply(np.sqrt, variance)
        if kind == "intensity":
            return _region_mean(mean(channels))
        return _region_mean(_colour(kind, channels[:3]))


def _region_mean(node: Node) -> Node:
    return node.filtered([IDENTITY, _THIRDS, _THIRDS])


def _shifted(node: Node, down: int, across: int) -> Node:
    """Return the image in which each pixel has the value that lies `down` and `across` from it."""

    def taps(shift: int) -> Taps:
        offsets = range(-abs(shift), abs(shift) + 1)
        weights = tuple(float(offset == shift) for offset in offsets)
        return Taps(weights, before=abs(shift)) if shift else IDENTITY

    return node.filtered([IDENTITY, taps(down), taps(across)])


def _colour(kind: str, rgb: list[Node]) -> Node:
    """Return the image that `kind` names, from RGB: "hue", "value", "saturation" or a colour.

    A colour is a channel ("rawred"), or twice that channel minus the other two ("exred").
    """
    red, green, blue = rgb
    if kind == "hue":
        return apply(np.arctan2, (green - blue) * math.sqrt(3), red * 2 - green - blue)
    if kind == "value":
        return fold(np.maximum, rgb)
    if kind == "saturation":
        value = fold(np.maximum, rgb)
        return (value - fold(np.minimum, rgb)) / apply(np.maximum, apply(np.absolute, value), 1e-30)
    channel = rgb[_COLOURS.index(kind.removeprefix("raw").removeprefix("ex"))]
    return channel if kind.startswith("raw") else channel * 3 - fold(np.add, rgb)


def _least_along(node: Node, down: int, across: int) -> Node:
    """Return the minimum over a line of 5 pixels in the direction (`down`, `across`)."""
    if down and across:
        line = [_shifted(node, step * down, step * across) for step in (-2, -1, 1, 2)]
        return fold(np.minimum, [node, *line])
    return node.filtered([IDENTITY, *(_FIVE if n else IDENTITY for n in (down, across))], "min")


def _on_lines(grey: Node, faint: bool) -> Node:
    """Return an image that is 1 on short lines, and 0 elsewhere.

    A line is 5 pixels that are all brighter, or all darker, than both their sides. `faint` marks
    the lines of low contrast, in place of those of high contrast.
    """
    contrasts = []
    for down, across in ((0, 1), (1, 0), (1, 1), (1, -1)):
        sides = [_shifted(grey, sign * across, -sign * down) for sign in (1, -1)]
        for excess in (grey - fold(np.maximum, sides), fold(np.minimum, sides) - grey):
            contrasts.append(_least_along(excess, down, across))
    contrast = fold(np.maximum, contrasts)
    visible, strong = (apply(np.greater, contrast, least) for least in _LINE_CONTRASTS)
    return visible - strong if faint else strong
