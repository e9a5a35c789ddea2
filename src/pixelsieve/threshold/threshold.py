"""The threshold of a model, and the steps from an image to its class scores.

1. The channels are mixed into a few axes and blurred, and uneven light is undone.
2. Each pixel goes to the nearest tone. That shows each class's cores.
3. Each pixel is scored by its distance from each class's plateau. So a border lies halfway between
   the plateaus on its two sides. A class with no cores nearby keeps its learnt tone. Borders are
   sharpened first, or blur would shrink round objects.
4. The blurred border between a dark and a bright class is taken from a class of a tone in between.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from pixelsieve.features.base import Channel, Feature
from pixelsieve.features.engine.plan import Plan
from pixelsieve.features.engine.steps import IDENTITY, Taps
from pixelsieve.features.engine.weighted_sum import weighted_sum
from pixelsieve.features.graph import Graph, Node, PixelSize, apply, fold
from pixelsieve.features.intensity import Gaussian, Intensity
from pixelsieve.threshold.shading import Shading

LEAD = 5.0
"""The log odds of a class at its own tone, against the class of the nearest other tone."""

VALID = "\0valid"
"""The key of the input that is 1 at valid pixels, else 0. Only those affect their neighbours."""

_PLATEAU_WINDOW = 8.0  # the sigma within which cores give the plateau
_LEARNT_WEIGHT = 0.02  # the learnt tone counts as much as cores in this share of that window
_UNSHARP_WIDTH = 1.5  # in sigmas of the edge
_UNSHARP_WEIGHT = 0.67  # 1 / 1.5 ** 2 would do for wide curves; small objects need a little more
_EXACT_BLUR = 4.0  # a blur moves to a coarser grid only if it spans so many of its pixels
_LEAST_GAP = 1e-6  # in standardised values; it keeps scores finite if two tones are equal
_LEAST_SIGMA = 0.3  # that of `Gaussian`; a narrower blur does next to nothing
_STEEP = 1e6  # turns "has the best score" into 1, and any other score into 0
_LEAST_VALID = 1e-3  # keeps a division finite where no pixel nearby is valid


@dataclass(frozen=True)
class Threshold:
    """Tells groups of classes apart by brightness or colour. Forests decide within a group.

    Parameters
    ----------
    channels
        The signals that are read: channels, their mean, or differences, as in `Feature`.
    mix
        The weights that mix the signals into colour axes. A grey image has one, its brightness.
    tones
        For each class, its typical value along each axis.
    groups
        For each class, the number of its group: the classes that it is not told apart from.
    bias
        What is added to each class's score, in log odds. It moves the borders away from halfway.
    sigma
        The sigma of the blur against noise, in pixels of the training image.
    edge
        The sigma with which borders are then blurred, by the instrument too, in the same unit.
    is_deep
        Whether the blur and the other filters extend along Z.
    shading
        The uneven light that is undone, if any.
    has_exceptions
        Whether some paint lies on another class's brightness on purpose. Then the forests decide,
        and the threshold only places the borders that both see.
    extra_smoothing
        The sigma of one more blur, of the scores.
    """

    channels: tuple[Channel, ...]
    mix: tuple[tuple[float, ...], ...]
    tones: tuple[tuple[float, ...], ...]
    groups: tuple[int, ...]
    bias: tuple[float, ...]
    sigma: float = 0.0
    edge: float = 0.0
    is_deep: bool = False
    shading: Shading | None = None
    has_exceptions: bool = False
    extra_smoothing: float = 0.0

    @property
    def features(self) -> tuple[Feature, ...]:
        """The blurred channels that the threshold reads, as features to show to users."""
        if self.sigma < _LEAST_SIGMA:
            return tuple(Intensity(channel=channel) for channel in self.channels)
        return tuple(
            Gaussian(self.sigma, channel=channel, depth=self.is_deep) for channel in self.channels
        )

    @property
    def decides_all(self) -> bool:
        """Whether the threshold alone tells all classes apart, so that no forest is needed."""
        return len(set(self.groups)) == len(self.groups) and not self.has_exceptions

    @property
    def rim(self) -> float:
        """The width of the blurred zone inside a class's border, in the training image's pixels."""
        return max(1.0, self.edge)

    @property
    def distances(self) -> np.ndarray:
        """The (classes, classes) differences in brightness or colour; infinite within a group."""
        tones = np.array(self.tones)
        groups = np.array(self.groups)
        distances = np.linalg.norm(tones[:, None] - tones, axis=2).clip(_LEAST_GAP)
        return np.where(groups[:, None] != groups, distances, np.inf)

    @property
    def gaps(self) -> np.ndarray:
        """For each class, the distance in colour to the nearest class that it is told from."""
        return self.distances.min(axis=1)

    def plan(self, channels: int, pixel: PixelSize, has_gaps: bool) -> Plan:
        """Return the filter steps that compute each class's threshold score from an image.

        With `has_gaps` it leaves out masked and no-data pixels. Where there are none, the scores
        are the same either way.
        """
        return _scores_plan(self, channels, pixel, has_gaps)

    def values_plan(self, channels: int, pixel: PixelSize, has_gaps: bool) -> Plan:
        """Return the filter steps that give the blurred, evenly lit values to be thresholded.

        They give one map for each colour axis, and then the illumination if that is uneven.
        """
        return _values_plan(self, channels, pixel, has_gaps)


class _Values(NamedTuple):
    """Lazy maps of the evenly lit colour values, the illumination, and the pixels with data."""

    axes: list[Node]
    light: Node | None
    valid: Node | None


@lru_cache(maxsize=4)
def _values_plan(threshold: Threshold, channels: int, pixel: PixelSize, has_gaps: bool) -> Plan:
    graph = Graph(channels, pixel)
    values, light, _ = _even_values(threshold, graph, has_gaps)
    return Plan(graph, values if light is None else [*values, light])


@lru_cache(maxsize=16)
def _scores_plan(threshold: Threshold, channels: int, pixel: PixelSize, has_gaps: bool) -> Plan:
    """Build the filter steps that score each class by a pixel's nearness to its local colour."""
    graph = Graph(channels, pixel)
    values, _, valid = _even_values(threshold, graph, has_gaps)
    areas = _nearest(values, threshold.tones)
    if valid is not None:
        areas = [area * valid for area in areas]
    cores = [_box_filter(area, threshold.rim, threshold.is_deep, "min") for area in areas]
    scale = LEAD / float(threshold.gaps.min()) ** 2
    bordering = _bordering(threshold)
    on_rim = _complement(fold(np.add, [cores[label] for label in bordering]))
    sharp = [_sharpened(value, valid, on_rim, threshold) for value in values]
    scores = []
    for label, tone in enumerate(threshold.tones):
        if label in bordering:
            plateau = _plateau(values, cores[label], tone, float(threshold.gaps[label]) / 2)
            # This is `_nearness`, with the plateau in place of the tone.
            pairs = zip(sharp, plateau, strict=True)
            terms = [((value - usual * 0.5) * usual, 2 * scale) for value, usual in pairs]
            scores.append(weighted_sum(terms))
        else:
            scores.append(_nearness(sharp, tone, 2 * scale))
    scores = _without_shells(scores, areas, cores, threshold)
    results = []
    for score, bias in zip(scores, threshold.bias, strict=True):
        biased = weighted_sum([(score, 1.0)], bias)
        results.append(biased.blurred(threshold.extra_smoothing, threshold.is_deep))
    return Plan(graph, results)


def _even_values(threshold: Threshold, graph: Graph, has_gaps: bool) -> _Values:
    """Mix the channels into brightness or colour axes, blur those, and undo uneven light."""
    valid = graph.input(VALID, raw=True) if has_gaps else None
    signals = [Intensity(channel=channel).signal(graph) for channel in threshold.channels]
    values = [weighted_sum(list(zip(signals, row, strict=True))) for row in threshold.mix]
    values = [_blurred(value, valid, threshold.sigma, threshold.is_deep) for value in values]
    shading = threshold.shading
    if shading is None:
        return _Values(values, None, valid)
    light = shading.light(values, valid, np.array(threshold.tones), float(threshold.gaps.min()))
    return _Values(shading.undone(values, light), light, valid)


def _blurred(value: Node, valid: Node | None, sigma: float, is_deep: bool) -> Node:
    """Blur a map without its masked and no-data pixels. Those pixels keep their values."""

    def blur(node: Node) -> Node:
        return node.blurred(sigma, is_deep, least=_EXACT_BLUR).enlarged(value.level)

    if valid is None or not sigma:
        return blur(value)
    invalid = _complement(valid)
    weight = apply(np.maximum, _complement(blur(invalid)), _LEAST_VALID)
    return blur(value * valid) / weight * valid + value * invalid


def _sharpened(value: Node, valid: Node | None, on_rim: Node, threshold: Threshold) -> Node:
    """Undo the shrinking of curved borders by blur. A straight border stays where it is.

    A blur moves a curved border by an amount that grows with its variance. An unsharp mask of the
    opposite variance moves it back. It acts only `on_rim`, as elsewhere it would just raise noise.
    """
    if not threshold.edge:
        return value
    wider = _blurred(value, valid, _UNSHARP_WIDTH * threshold.edge, threshold.is_deep)
    return weighted_sum([(value, 1.0), ((value - wider) * on_rim, _UNSHARP_WEIGHT)])


def _bordering(threshold: Threshold) -> list[int]:
    """List the classes that adjoin a threshold: those of a group nearest to another in colour."""
    groups = np.array(threshold.groups)
    bordering = set()
    for group in set(threshold.groups):
        members = np.flatnonzero(groups == group)
        to_others = threshold.distances[np.ix_(members, groups != group)]
        bordering |= set(members[to_others.argmin(axis=0)].tolist())
    return sorted(bordering)


def _nearness(values: list[Node], tone: tuple[float, ...], scale: float = 1.0) -> Node:
    """Score how near each pixel's values are to a class's typical values, `tone`.

    The score is minus half the squared distance, without a term that is the same for all classes.
    """
    terms = [(value, scale * usual) for value, usual in zip(values, tone, strict=True)]
    return weighted_sum(terms, -scale * sum(usual**2 for usual in tone) / 2)


def _nearest(values: list[Node], tones: tuple[tuple[float, ...], ...]) -> list[Node]:
    """Return a map for each class: 1 where its typical values are the nearest, and else 0."""
    scores = [_nearness(values, tone) for tone in tones]
    best = fold(np.maximum, scores)
    return [apply(np.maximum, weighted_sum([(best - score, -_STEEP)], 1), 0) for score in scores]


def _plateau(values: list[Node], core: Node, tone: tuple[float, ...], limit: float) -> list[Node]:
    """Compute maps of a class's local mean colour, from its interior pixels, which `core` marks.

    No value counts as further than `limit` from the class's typical value, `tone`.
    """
    weight = core.blurred(_PLATEAU_WINDOW) + _LEARNT_WEIGHT
    plateau = []
    for value, usual in zip(values, tone, strict=True):
        change = apply(np.minimum, apply(np.maximum, value - usual, -limit), limit)
        plateau.append((change * core).blurred(_PLATEAU_WINDOW) / weight + usual)
    return plateau


def _without_shells(
    scores: list[Node], areas: list[Node], cores: list[Node], threshold: Threshold
) -> list[Node]:
    """Remove the false thin layer of a middle class at borders between a dark and a bright one.

    The middle class's score is lowered where it is thin, and lies between those two.
    """

    def near(node: Node) -> Node:
        return _box_filter(node, threshold.rim + 1, threshold.is_deep, "max")

    result = list(scores)
    for middle, score in enumerate(scores):
        sides = _sides(threshold, middle)
        if all(sides):
            one, other = (near(fold(np.maximum, [areas[i] for i in side])) for side in sides)
            is_shell = one * other * _complement(near(cores[middle]))
            furthest = max(threshold.distances[middle, side[0]] for side in sides)
            largest_lead = LEAD * float(furthest / threshold.gaps.min()) ** 2
            result[middle] = weighted_sum([(score, 1.0), (is_shell, -largest_lead)])
    return result


def _sides(threshold: Threshold, middle: int) -> tuple[list[int], list[int]]:
    """List the classes on either side of `middle` in colour, such as the darker and the brighter.

    Only classes that the threshold tells from `middle` count. Each list starts with the furthest,
    because the classes of a grey image then share most filter steps.
    """
    distances = threshold.distances[middle]
    others = [int(i) for i in np.argsort(-distances, kind="stable") if np.isfinite(distances[i])]
    tones = np.array(threshold.tones)
    directions = (tones[others] - tones[middle]) / distances[others, None]
    are_opposite = directions @ directions.T < 0
    first = int(are_opposite.sum(axis=1).argmax())
    far_side = are_opposite[first]
    near_side = are_opposite[far_side].any(axis=0) & ~far_side
    return np.compress(near_side, others).tolist(), np.compress(far_side, others).tolist()


def _box_filter(node: Node, radius: float, is_deep: bool, mode: str) -> Node:
    """Apply a "min" or "max" box filter of this radius, at least one pixel in the plane."""
    radii = [max(1, round(radius / node.pitch(axis))) for axis in range(3)]
    radii[0] = round(radius / node.pitch(0)) if is_deep else 0
    taps = [Taps((1.0,) * (2 * n + 1), before=n) if n else IDENTITY for n in radii]
    return node.filtered(taps, mode)


def _complement(node: Node) -> Node:
    """Return 1 minus a map."""
    return weighted_sum([(node, -1.0)], 1.0)
