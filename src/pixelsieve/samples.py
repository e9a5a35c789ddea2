"""From labelled pixels to a table of feature values, with the origin of each row."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pixelsieve.features.base import Feature, plan_for
from pixelsieve.image import Span
from pixelsieve.painted import cell_numbers
from pixelsieve.parallel import thread_map
from pixelsieve.progress import Progress
from pixelsieve.scene import Region, Scene

CELL = (16, 256, 256)
"""Features are computed within the cells of this grid that hold strokes, and nowhere else."""

_PLANE_GAP = 2  # painted planes that lie further apart are visited one by one


class Site(NamedTuple):
    """The rows that lie in one cell of one scene, and the tight region around them."""

    scene: int
    region: Region
    rows: np.ndarray


@dataclass(frozen=True, eq=False)
class Samples:
    """Labelled pixels. `labels` index the class ids, and `points` are (4, rows) TZYX positions."""

    labels: np.ndarray
    scenes: np.ndarray
    strokes: np.ndarray
    in_area: np.ndarray
    points: np.ndarray

    def subset(self, rows: np.ndarray) -> "Samples":
        """Some of the rows."""
        return Samples(*(getattr(self, field.name)[..., rows] for field in fields(self)))

    def joined(self, other: "Samples") -> "Samples":
        """These rows, then those."""
        pairs = ((getattr(self, f.name), getattr(other, f.name)) for f in fields(self))
        return Samples(*(np.concatenate(pair, axis=-1) for pair in pairs))

    def cells(self, shape: tuple[int, ...]) -> np.ndarray:
        """For each row, the number of its cell in a grid over its scene."""
        return cell_numbers(self.points, shape) * (self.scenes.max() + 1) + self.scenes

    @cached_property
    def sites(self) -> list[Site]:
        """The rows, cell by cell."""
        cells = self.cells(CELL)
        order = np.lexsort([self.points[1], cells])
        sites = []
        ends = (np.diff(cells[order]) != 0) | (np.diff(self.points[1, order]) > _PLANE_GAP)
        for rows in np.split(order, np.flatnonzero(ends) + 1):
            low, high = self.points[:, rows].min(axis=1), self.points[:, rows].max(axis=1) + 1
            box = tuple(map(Span, low[1:].tolist(), high[1:].tolist()))
            sites.append(Site(int(self.scenes[rows[0]]), Region(int(low[0]), box), rows))
        return sites

    def within(self, rows: np.ndarray, region: Region) -> tuple[np.ndarray, ...]:
        """The index of some rows in an array that covers a region."""
        return tuple(self.points[1 + axis, rows] - region.box[axis].start for axis in range(3))


def feature_values(
    scenes: Sequence[Scene], samples: Samples, features: tuple[Feature, ...], progress: Progress
) -> np.ndarray:
    """The float32 table of (features, rows). Only the strokes' surroundings are read."""
    table = np.empty((len(features), len(samples.labels)), np.float32)

    def fill(site: Site) -> None:
        scene = scenes[site.scene]
        plan = plan_for(features, scene.channels, scene.pixel)
        index = samples.within(site.rows, site.region)
        window = scene.read_for(plan, site.region)
        table[:, site.rows] = plan.values_at(window, site.region.box, index)

    for done, _ in enumerate(thread_map(fill, samples.sites), 1):
        progress(done / len(samples.sites), "Computing features")
    return table
