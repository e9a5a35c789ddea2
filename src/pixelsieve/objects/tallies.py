"""The sums from which objects are measured: taken block by block, then joined."""

from collections.abc import Iterable
from functools import partial
from itertools import product, starmap
from typing import NamedTuple

import numpy as np

from pixelsieve._compiled.threads import thread_map
from pixelsieve.image.boxes import Box, Region, Span, Triple, extent, grown, within
from pixelsieve.image.image import Image
from pixelsieve.objects.arrays import read_objects
from pixelsieve.objects.grid import Grid
from pixelsieve.objects.hulls import corners_of, hulls_of
from pixelsieve.objects.medians import values_inside
from pixelsieve.objects.perimeters import MARGIN, perimeters
from pixelsieve.objects.regions import joined_boxes, region_properties, runs_of
from pixelsieve.objects.surfaces import margins_of, surface_areas
from pixelsieve.progress import Progress


class Tally(NamedTuple):
    """A row for each object. `RegionProperties` describes the fields that it has too.

    `outlines` are in the grid's unit. The last five have a column for each channel: the
    `counts` of the pixels that hold data, their `sums`, their summed `squares` about the mean,
    and their `lows` and `highs`.
    """

    ids: np.ndarray
    sizes: np.ndarray
    boxes: np.ndarray
    centres: np.ndarray
    scatters: np.ndarray
    outlines: np.ndarray
    counts: np.ndarray
    sums: np.ndarray
    squares: np.ndarray
    lows: np.ndarray
    highs: np.ndarray


class Convexity(NamedTuple):
    """The pixels in each object's convex hull, its deepest dent, and its Feret length and width."""

    sizes: np.ndarray
    dents: np.ndarray
    ferets: np.ndarray


class _Outlines(NamedTuple):
    """The outline pixels in a block: their number for each object, and their flat indices."""

    block: Box
    counts: np.ndarray
    places: np.ndarray

    @classmethod
    def of(cls, ids: np.ndarray, names: np.ndarray, block: Box, margins: Triple) -> "_Outlines":
        """`ids` has the margins, and `names` are those within the block, rising."""
        inner = tuple(slice(m, size - m) for m, size in zip(margins, ids.shape, strict=True))
        core = ids[inner]
        is_outline = np.zeros(core.shape, bool)
        for axis, step in product(np.flatnonzero(margins), (-1, 1)):
            beside = list(inner)
            beside[axis] = slice(inner[axis].start + step, inner[axis].stop + step)
            is_outline |= core != ids[tuple(beside)]
        is_outline &= core > 0
        labels = np.searchsorted(names, core[is_outline])
        places = np.flatnonzero(is_outline)[np.argsort(labels, kind="stable")]
        return cls(block, np.bincount(labels, minlength=len(names)), places.astype(np.int32))

    def points(self, labels: np.ndarray) -> np.ndarray:
        """As rows (label, z, y, x), given the label of each of the block's objects."""
        points = np.transpose(np.unravel_index(self.places, extent(self.block)))
        corner = [start for start, _ in self.block]
        return np.column_stack([np.repeat(labels, self.counts), points + corner])


def tally(
    objects: Image, image: Image | None, time: int, progress: Progress
) -> tuple[Tally, Convexity]:
    """The sums for the objects of one time point in order of id, and their convexity."""
    grid = Grid.of(objects)
    blocks, ends = grid.blocks(), []
    pieces: list[Tally] = []
    for own, packed in thread_map(partial(_tally_block, objects, image, time), blocks):
        progress(0.7 * len(pieces) / len(blocks), "Measuring the objects")
        pieces.append(own)
        ends.append(packed)
    every = Tally(*map(np.concatenate, zip(*pieces, strict=True)))
    del pieces
    ids, owners = np.unique(every.ids, return_inverse=True)
    return _joined(every, ids, owners), _convexity(ends, owners, grid, progress)


def _tally_block(
    objects: Image, image: Image | None, time: int, block: Box
) -> tuple[Tally, _Outlines]:
    grid = Grid.of(objects)
    margins = margins_of(grid) if grid.ndim == 3 else (0, MARGIN, MARGIN)
    around = grown(block, margins, grid.shape)
    padded = tuple(Span(a - m, b + m) for (a, b), m in zip(block, margins, strict=True))
    ids = np.zeros(extent(padded), np.int64)
    ids[within(around, padded)] = read_objects(objects, time, around)
    core = ids[within(block, padded)]
    runs = runs_of(core)
    names, runs[:, 0] = np.unique(runs[:, 0], return_inverse=True)
    count = len(names)
    sizes, _, boxes, centres, scatters = region_properties(runs, count).placed(block)
    outlines = (surface_areas if grid.ndim == 3 else perimeters)(ids, runs, count, grid)
    intensities = _intensity_sums(image, Region(time, block), core > 0, runs, count)
    return (
        Tally(names, sizes, boxes.astype(np.int32), centres, scatters, outlines, *intensities),
        _Outlines.of(ids, names, block, margins),
    )


def _intensity_sums(
    image: Image | None, region: Region, is_inside: np.ndarray, runs: np.ndarray, count: int
) -> np.ndarray:
    """`Tally`'s counts, sums, squares, lows and highs, as (5, objects, channels)."""
    result = np.zeros((5, count, image.size("C") if image else 0))
    if image is None or not count:
        return result
    owners = np.repeat(runs[:, 0], runs[:, 4])
    for channel, values in enumerate(values_inside(image, region, is_inside)):
        has_data = ~np.isnan(values)
        labels = owners[has_data]
        values = values[has_data]
        counts = np.bincount(labels, None, count)
        sums = np.bincount(labels, values, count)
        with np.errstate(invalid="ignore", over="ignore"):
            squares = np.bincount(labels, (values - (sums / counts)[labels]) ** 2, count)
        lows = _extremes(np.minimum, values, labels, count)
        highs = _extremes(np.maximum, values, labels, count)
        result[..., channel] = counts, sums, squares, lows, highs
    return result


def _extremes(choose: np.ufunc, values: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """Return each label's `np.minimum` or `np.maximum`. It is infinite if there are no values."""
    result = np.full((count, *values.shape[1:]), np.inf if choose is np.minimum else -np.inf)
    choose.at(result, labels, values)
    return result


def _joined(pieces: Tally, ids: np.ndarray, owners: np.ndarray) -> Tally:
    """Add up each object's pieces. Spreads are joined as Chan, Golub and LeVeque do."""

    def total(values: np.ndarray) -> np.ndarray:
        result = np.zeros((len(ids), *values.shape[1:]), values.dtype)
        np.add.at(result, owners, values)
        return result

    sizes, weights = total(pieces.sizes), pieces.sizes[:, None]
    centres = total(pieces.centres * (weights / sizes[owners, None]))
    offsets = pieces.centres - centres[owners]
    scatters = total(pieces.scatters + (weights * offsets)[:, :, None] * offsets[:, None, :])
    with np.errstate(invalid="ignore", over="ignore"):
        counts, sums = total(pieces.counts), total(pieces.sums)
        shifts = pieces.sums / pieces.counts.clip(1) - (sums / counts.clip(1))[owners]
        squares = total(pieces.squares + pieces.counts * shifts**2)
    boxes = joined_boxes(pieces.boxes, owners, len(ids))
    outlines = total(pieces.outlines)
    lows = _extremes(np.minimum, pieces.lows, owners, len(ids))
    highs = _extremes(np.maximum, pieces.highs, owners, len(ids))
    return Tally(ids, sizes, boxes, centres, scatters, outlines, counts, sums, squares, lows, highs)


def _convexity(
    ends: list[_Outlines], owners: np.ndarray, grid: Grid, progress: Progress
) -> Convexity:
    """Objects within one block are done block by block, and the others together at the end."""
    is_shared = np.bincount(owners) > 1
    count = len(is_shared)
    result = Convexity(np.zeros(count, np.int64), np.zeros(count), np.zeros((count, 2)))

    def measure(corners: np.ndarray, points: Iterable[np.ndarray]) -> None:
        hulls = hulls_of(corners, grid.ndim)
        result.sizes[hulls.labels] = hulls.sizes
        result.ferets[hulls.labels] = hulls.ferets(corners, grid.spacing, grid.ndim)
        hulls.deepen(result.dents, points, grid.spacing)

    def alone(job: tuple[_Outlines, np.ndarray]) -> np.ndarray:
        points = _Outlines.points(*job)
        own = points[~is_shared[points[:, 0]]]
        measure(corners_of(own), [own])
        return corners_of(points[is_shared[points[:, 0]]])

    bounds = np.cumsum([len(packed.counts) for packed in ends])[:-1]
    jobs = list(zip(ends, np.split(owners, bounds), strict=True))
    shared: list[np.ndarray] = []
    for corners in thread_map(alone, jobs):
        progress(0.7 + 0.3 * len(shared) / len(ends), "Measuring the objects")
        shared.append(corners)
    corners = np.concatenate(shared)
    parts = (points[is_shared[points[:, 0]]] for points in starmap(_Outlines.points, jobs))
    measure(corners[np.argsort(corners[:, 0], kind="stable")], parts)
    return result
