"""From labelled pixels to a table of feature values, with the origin of each row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pixelsieve._compiled.threads import thread_map
from pixelsieve.dataset.row_cache import RowCache
from pixelsieve.dataset.strokes import (
    cell_numbers,
)
from pixelsieve.features.base import Feature, plan_for
from pixelsieve.features.inputs import FeatureInput
from pixelsieve.image.boxes import Region, Span
from pixelsieve.progress import Progress

CELL = (16, 256, 256)
"""Features are computed within the cells of this grid that hold strokes, and nowhere else."""

_PLANE_GAP = 2  # painted planes that lie further apart are visited one by one


class Site(NamedTuple):
    """The rows that lie in one cell of one image, and the tight region around them."""

    image: int
    region: Region
    rows: np.ndarray


@dataclass(frozen=True, eq=False)
class Samples:
    """Labelled pixels, each of which becomes a row of the training table.

    Parameters
    ----------
    labels, images, strokes
        The index of each one's class and training image, and the number of its stroke.
    in_area
        Whether it lies in a dense mask or a large patch, whose blocks count as strokes.
    on_rim
        The share of its sides at which its class's paint ends. A thin brush leaves more rim.
    points
        The (4, rows) positions along T, Z, Y and X.
    """

    labels: np.ndarray
    images: np.ndarray
    strokes: np.ndarray
    in_area: np.ndarray
    on_rim: np.ndarray
    points: np.ndarray

    def subset(self, rows: np.ndarray) -> "Samples":
        """Some of the rows."""
        return Samples(*(getattr(self, field.name)[..., rows] for field in fields(self)))

    def joined(self, other: "Samples") -> "Samples":
        """These rows, then those."""
        pairs = ((getattr(self, f.name), getattr(other, f.name)) for f in fields(self))
        return Samples(*(np.concatenate(pair, axis=-1) for pair in pairs))

    @property
    def is_dense(self) -> bool:
        """Whether all rows are from masks, which show the borders, and none from strokes."""
        return bool(self.in_area.all())

    @property
    def frames(self) -> np.ndarray:
        """For each row, the number of its image and time point, from 0."""
        keys = self.images * (self.points[0].max() + 1) + self.points[0]
        return np.unique(keys, return_inverse=True)[1]

    def cells(self, shape: tuple[int, ...]) -> np.ndarray:
        """For each row, the number of its cell in a grid over its image."""
        return cell_numbers(self.points, shape) * (self.images.max() + 1) + self.images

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
            sites.append(Site(int(self.images[rows[0]]), Region(int(low[0]), box), rows))
        return sites

    def within(self, rows: np.ndarray, region: Region) -> tuple[np.ndarray, ...]:
        """The index of some rows in an array that covers a region."""
        return tuple(self.points[1 + axis, rows] - region.box[axis].start for axis in range(3))


def rows_by_number(numbers: np.ndarray) -> list[np.ndarray]:
    """For each number from 0 to the highest, the places that hold it."""
    return np.split(np.argsort(numbers, kind="stable"), np.bincount(numbers).cumsum()[:-1])


def feature_values(
    sources: Sequence[FeatureInput],
    samples: Samples,
    features: tuple[Feature, ...],
    progress: Progress,
    caches: Mapping[int, RowCache],
) -> np.ndarray:
    """The float32 table of (features, rows). Only the strokes' surroundings are read.

    An image whose index is in `caches` is not read at all if its cache holds its rows.
    """
    table = np.empty((len(features), len(samples.labels)), np.float32)
    rows = {
        index: own for index, own in enumerate(rows_by_number(samples.images)) if index in caches
    }
    known = set()
    for index, own in rows.items():
        if (
            values := caches[index].get(sources[index], features, samples.points[:, own])
        ) is not None:
            table[:, own] = values
            known.add(index)
    sites = [site for site in samples.sites if site.image not in known]

    def fill(site: Site) -> None:
        source = sources[site.image]
        plan = plan_for(features, source.channels, source.pixel)
        index = samples.within(site.rows, site.region)
        window = source.read_for(plan, site.region)
        table[:, site.rows] = plan.values_at(window, site.region.box, index)

    for done, _ in enumerate(thread_map(fill, sites), 1):
        progress(done / len(sites), "Computing features")
    for index in caches.keys() & {site.image for site in sites}:
        caches[index].put(
            sources[index], features, samples.points[:, rows[index]], table[:, rows[index]]
        )
    return table
