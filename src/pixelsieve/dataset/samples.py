"""The labelled pixels that become the rows of the training table, and their feature values.

A *site* is a small region of one image that holds some of those pixels. Images are read, and
features are computed, site by site.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pixelsieve._compiled.threads import thread_map
from pixelsieve.dataset.row_cache import RowCache
from pixelsieve.dataset.strokes import cell_numbers
from pixelsieve.features.base import Feature, plan_for
from pixelsieve.features.inputs import FeatureInput
from pixelsieve.image.boxes import Region, Span
from pixelsieve.progress import Progress

CELL = (16, 256, 256)
"""Features are computed within the cells of this grid that hold strokes, and nowhere else."""

_PLANE_GAP = 2  # painted planes that lie further apart are visited one by one


class Site(NamedTuple):
    """A group of nearby training pixels: their image's index, bounding region and indices."""

    image: int
    region: Region
    rows: np.ndarray


@dataclass(frozen=True, eq=False)
class Samples:
    """The training pixels: labelled pixels, each of which becomes a row of the training table.

    Parameters
    ----------
    labels, images, strokes
        For each pixel, the index of its class and of its training image, and its stroke's number.
    in_area
        Whether the pixel lies in a dense mask or a large patch, whose blocks count as strokes.
    on_rim
        The share of the pixel's sides at which its class's paint ends. A thin brush has more rim.
    points
        The (4, pixels) positions along T, Z, Y and X.
    """

    labels: np.ndarray
    images: np.ndarray
    strokes: np.ndarray
    in_area: np.ndarray
    on_rim: np.ndarray
    points: np.ndarray

    def subset(self, rows: np.ndarray) -> "Samples":
        """Select some training pixels, by their indices or by a boolean array."""
        return Samples(*(getattr(self, field.name)[..., rows] for field in fields(self)))

    @classmethod
    def joined(cls, parts: Sequence["Samples"]) -> "Samples":
        """Concatenate the training pixels of several `Samples`, in the given order."""
        columns = ([getattr(part, field.name) for part in parts] for field in fields(cls))
        return cls(*(np.concatenate(column, axis=-1) for column in columns))

    @property
    def is_dense(self) -> bool:
        """Whether all training pixels come from masks or large areas, and none from strokes."""
        return bool(self.in_area.all())

    @property
    def frames(self) -> np.ndarray:
        """For each training pixel, the number of its frame (an image's time point), from 0."""
        keys = self.images * (self.points[0].max() + 1) + self.points[0]
        return np.unique(keys, return_inverse=True)[1]

    def cells(self, shape: tuple[int, ...]) -> np.ndarray:
        """Number the ZYX tile of this shape that holds each training pixel, uniquely by image."""
        return cell_numbers(self.points, shape) * (self.images.max() + 1) + self.images

    @cached_property
    def sites(self) -> list[Site]:
        """The training pixels in nearby groups, each with its image and bounding region."""
        cells = self.cells(CELL)
        order = np.lexsort([self.points[1], cells])
        is_new_cell = np.diff(cells[order]) != 0
        is_far_plane = np.diff(self.points[1, order]) > _PLANE_GAP
        firsts = np.flatnonzero(np.append(True, is_new_cell | is_far_plane))
        points = self.points[:, order]
        starts = np.minimum.reduceat(points, firsts, axis=1).T.tolist()
        stops = (np.maximum.reduceat(points, firsts, axis=1).T + 1).tolist()
        sites = []
        for rows, start, stop in zip(np.split(order, firsts[1:]), starts, stops, strict=True):
            box = tuple(map(Span, start[1:], stop[1:]))
            sites.append(Site(int(self.images[rows[0]]), Region(start[0], box), rows))
        return sites

    def within(self, rows: np.ndarray, region: Region) -> tuple[np.ndarray, ...]:
        """Return the Z, Y and X of the training pixels `rows`, relative to a region's corner."""
        return tuple(self.points[1 + axis, rows] - region.box[axis].start for axis in range(3))


def rows_by_number(numbers: np.ndarray) -> list[np.ndarray]:
    """List, for each number from 0 to the highest, the indices at which `numbers` holds it."""
    return np.split(np.argsort(numbers, kind="stable"), np.bincount(numbers).cumsum()[:-1])


def feature_values(
    sources: Sequence[FeatureInput],
    samples: Samples,
    features: tuple[Feature, ...],
    progress: Progress,
    caches: Mapping[int, RowCache],
) -> np.ndarray:
    """Compute the features at the training pixels, as a float32 array of (features, pixels).

    Only the strokes' surroundings are read. Values that an image's entry in `caches` holds are not
    computed again.
    """
    table = np.empty((len(features), len(samples.labels)), np.float32)
    image_rows = rows_by_number(samples.images)
    is_cached = np.zeros(len(samples.labels), bool)
    for index, rows in enumerate(image_rows):
        if index in caches:
            is_found, values = caches[index].get(sources[index], features, samples.points[:, rows])
            table[:, rows[is_found]] = values
            is_cached[rows] = is_found
    missing = np.flatnonzero(~is_cached)
    if not len(missing):
        return table
    needed = samples.subset(missing) if is_cached.any() else samples
    sites = needed.sites

    def fill(site: Site) -> None:
        source = sources[site.image]
        plan = plan_for(features, source.channels, source.pixel)
        index = needed.within(site.rows, site.region)
        window = source.read_for(plan, site.region)
        table[:, missing[site.rows]] = plan.values_at(window, site.region.box, index)

    for done, _ in enumerate(thread_map(fill, sites), 1):
        progress(done / len(sites), "Computing features")
    for index in caches.keys() & {site.image for site in sites}:
        rows = image_rows[index]
        caches[index].put(sources[index], features, samples.points[:, rows], table[:, rows])
    return table
