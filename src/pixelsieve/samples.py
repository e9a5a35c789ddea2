"""From labelled pixels to a table of feature values, with the origin of each row."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.features.base import Feature, plan_for
from pixelsieve.image import Image, Span
from pixelsieve.painted import cell_numbers, check_class_count, find_painted, scrambled
from pixelsieve.parallel import thread_map
from pixelsieve.progress import Progress
from pixelsieve.scene import Region, Scene

MAX_ROWS = 20_000
CELL = (16, 256, 256)
"""Features are computed within the cells of this grid that hold strokes, and nowhere else."""

_AREA_CELLS = (16, 128)  # the least and the most cells from which one class's areas are sampled
_AREA_ROWS = 1_000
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


def gather(
    scenes: Sequence[Scene], scribbles: Sequence[Image], zero_is_class: bool
) -> tuple[np.ndarray, Samples]:
    """The class ids, and a bounded, even sample of each class's usable pixels."""
    found = [find_painted(labels, zero_is_class) for labels in scribbles]
    points, ids, strokes, in_area = (np.concatenate(p, axis=-1) for p in zip(*found, strict=True))
    origins = np.repeat(np.arange(len(found)), [len(painted.ids) for painted in found])
    _check_classes(np.unique(ids), in_area.any(), zero_is_class)
    samples = _thinned(Samples(ids, origins, strokes * len(found) + origins, in_area, points))
    usable = np.ones(len(samples.labels), bool)
    for index, region, rows in samples.sites:
        scene = scenes[index]
        if (gaps := scene.missing(region)) is not None:
            usable[rows] = ~gaps[samples.within(rows, region)]
    if lost := sorted(set(ids.tolist()) - set(samples.labels[usable].tolist())):
        raise InputError(
            f"All strokes of class {lost[0]} lie outside the mask or on pixels that are not finite. "
            "Paint that class where the image has values."
        )
    samples = samples.subset(usable)
    classes, labels = np.unique(samples.labels, return_inverse=True)
    return classes, Samples(
        labels, samples.scenes, samples.strokes, samples.in_area, samples.points
    )


def _check_classes(classes: np.ndarray, is_dense: bool, zero_is_class: bool) -> None:
    check_class_count(len(classes), "the training images")
    if not len(classes):
        raise InputError(
            "There are no strokes. Paint a few strokes for each of two or more classes."
        )
    if len(classes) == 1:
        mask = (
            " If this is a full mask whose 0 is the background, make 0 a class "
            "(zero_is_class=True, --zero-is-class)."
        )
        raise InputError(
            f"Only one class ({classes[0]}) is labelled. Paint a second one, such as the background."
            + mask * (not zero_is_class)
        )


def _thinned(samples: Samples) -> Samples:
    """Bound each class's rows, and the cells that its areas are drawn from."""
    cells = scrambled(samples.cells(CELL))
    pixels = scrambled(
        np.dot([1 << 54, 1 << 42, 1 << 21, 1], samples.points) ^ samples.scenes << 36
    )
    classes, kept = np.unique(samples.labels), []
    for label in classes:
        rows = np.flatnonzero(samples.labels == label)
        order, counts = np.unique(cells[rows[samples.in_area[rows]]], return_counts=True)
        enough = np.clip(np.searchsorted(np.cumsum(counts), _AREA_ROWS) + 1, *_AREA_CELLS)
        if len(order) > enough:
            rows = rows[~samples.in_area[rows] | (cells[rows] < order[enough])]
        kept.append(rows[np.argsort(pixels[rows])[: max(MAX_ROWS // max(len(classes), 4), 500)]])
    return samples.subset(np.sort(np.concatenate(kept)))


def measure(
    scenes: Sequence[Scene], samples: Samples, features: tuple[Feature, ...], progress: Progress
) -> np.ndarray:
    """The float32 table of (features, rows). Only the strokes' surroundings are read."""
    table = np.empty((len(features), len(samples.labels)), np.float32)

    def fill(site: Site) -> None:
        scene, (time, box) = scenes[site.scene], site.region
        plan = plan_for(features, scene.channels, scene.pixel)
        window = scene.read(Region(time, plan.input_box(box, scene.image.volume)))
        index = samples.within(site.rows, site.region)
        values = np.empty((len(features), len(site.rows)), np.float32)
        for column, image in plan.run(window, box):
            values[column] = image[index]
        table[:, site.rows] = values

    for done, _ in enumerate(thread_map(fill, samples.sites), 1):
        progress(done / len(samples.sites), "Computing features")
    return table
