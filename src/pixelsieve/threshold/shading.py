"""Undoes uneven light, from the neighbourhood of each pixel alone.

Each level of light that occurred in the training image is tried. The level that leaves the fewest
pixels nearby unlike every tone is undone.
"""

from dataclasses import dataclass
from functools import reduce
from operator import iadd

import numpy as np

from pixelsieve.features.engine.steps import Pixels, PythonStep
from pixelsieve.features.graph import Node
from pixelsieve.image.boxes import Box

MAX_LEVELS = 64
"""At most so many levels of light are tried."""

_GRID = (0, 2, 2)  # light changes slowly, so every fourth row and column is enough
_WINDOW = 10.0  # the sigma of the neighbourhood, which should hold pixels of two classes
# A pixel's cost rises from 0 to 1 between these distances from a tone, in least gaps between tones.
_FITS = 0.15
_MISFITS = 0.45
_RARE_COST = 0.25  # a flat area that two levels explain goes to the commonest class
_NEAR_BEST = 0.03  # levels whose costs are this close to the least are averaged


@dataclass(frozen=True)
class Shading:
    """Uneven illumination: at strength s, a value v appears as ``v * (1 + s*gain) + s*shift``.

    Parameters
    ----------
    gain
        How much the light multiplies the values. It is 0 if the light only adds to them.
    shift
        For each colour axis, what an illumination of strength 1 adds to a value of 0.
    levels
        The strengths that are tried.
    commonest
        The index of the class that covered most of the training image.
    """

    gain: float
    shift: tuple[float, ...]
    levels: tuple[float, ...]
    commonest: int

    def slopes(self, tones: np.ndarray) -> np.ndarray:
        """Return how each class's brightness or colour changes per unit of illumination."""
        return np.array(self.shift) + self.gain * tones

    def light(self, values: list[Node], valid: Node | None, tones: np.ndarray, gap: float) -> Node:
        """Estimate a map of the illumination, as that at which nearby pixels best fit a class.

        `tones` holds the classes' typical (classes, colour axes) values, and `gap` the least
        distance between two of them.
        """
        graph = values[0].graph
        samples = [node.sampled(_GRID) for node in values]
        costs = graph.add(_Costs(self, tuple(map(tuple, tones.tolist())), gap), *samples)
        if valid is not None:
            costs = [cost * valid.sampled(_GRID) for cost in costs]
        means = [cost.blurred(_WINDOW) for cost in costs]
        return graph.add(_BestLevel(self.levels), *means)[0]

    def undone(self, values: list[Node], light: Node) -> list[Node]:
        """Correct brightness or colour maps for uneven illumination, given its map `light`."""
        shifted = [node - light * shift for node, shift in zip(values, self.shift, strict=True)]
        return [node / (light * self.gain + 1) for node in shifted]


@dataclass(frozen=True)
class _Costs(PythonStep):
    """Maps how far each pixel is from any class's colour, 0 to 1, for each trial illumination."""

    shading: Shading
    tones: tuple[tuple[float, ...], ...]
    gap: float

    @property
    def outputs(self) -> int:
        return len(self.shading.levels)

    def fill(self, out: np.ndarray, inputs: list[np.ndarray], box: Box, source: Pixels) -> None:
        levels = np.array(self.shading.levels, np.float32).reshape(-1, 1, 1, 1)
        out[...] = 1
        for label, tone in enumerate(np.array(self.tones)):
            slopes = self.shading.slopes(tone)
            axes = zip(inputs, tone.tolist(), slopes.tolist(), strict=True)
            steps = [value - (usual + levels * slope) for value, usual, slope in axes]
            cost = reduce(iadd, [np.square(step, out=step) for step in steps])
            np.sqrt(cost, out=cost)
            cost /= self.gap
            cost -= _FITS
            np.maximum(cost, 0, out=cost)
            cost /= _MISFITS - _FITS
            if label != self.shading.commonest:
                cost += _RARE_COST
            np.minimum(out, cost, out=out)


@dataclass(frozen=True)
class _BestLevel(PythonStep):
    """Maps the illumination: at each pixel, the mean of the trial strengths that fit best."""

    levels: tuple[float, ...]

    def fill(self, out: np.ndarray, inputs: list[np.ndarray], box: Box, source: Pixels) -> None:
        costs = np.array(inputs)
        weights = np.maximum(costs.min(axis=0) + _NEAR_BEST - costs, 0)
        pairs = zip(weights, self.levels, strict=True)
        out[...] = sum(weight * level for weight, level in pairs) / sum(weights)
