"""The sums from which objects are measured: taken block by block, then joined."""

from collections.abc import Iterable
from functools import partial
from itertools import product, starmap
from typing import NamedTuple

import numpy as np

from pixelsieve._compiled.threads import thread_map
from pixelsieve.image.boxes import Box, Region, Triple, extent, grown, within
from pixelsieve.image.image import Image
from pixelsieve.objects.arrays import read_objects, values_inside
from pixelsieve.objects.grid import Grid, padded
from pixelsieve.objects.hulls import corners_of, hulls_of
from pixelsieve.objects.perimeters import MARGIN, perimeters
from pixelsieve.objects.regions import joined_boxes, region_properties, runs_of
from pixelsieve.objects.relations import lacks_data
from pixelsieve.objects.surfaces import CUT, margins_of, surface_areas
from pixelsieve.progress import Progress


class Tally(NamedTuple):
    """The sums from which objects are measured, with a row for each object.

    `RegionProperties` describes `sizes`, `boxes`, `centres` and `scatters`. `outlines` are the
    perimeters or surface areas, in the grid's unit. A surface leaves out the `cuts`: the area of
    the faces towards the image's edge and towards pixels without data. The last five fields have a
    column for each channel: the `counts` of the pixels that hold data, their `sums`, their summed
    `squares` about the mean, and their minima and maxima, `lows` and `highs`.
    """

    ids: np.ndarray
    sizes: np.ndarray
    boxes: np.ndarray
    centres: np.ndarray
    scatters: np.ndarray
    outlines: np.ndarray
    cuts: np.ndarray
    counts: np.ndarray
    sums: np.ndarray
    squares: np.ndarray
    lows: np.ndarray
    highs: np.ndarray


class Convexity(NamedTuple):
    """The measurements of each object's convex hull.

    `sizes` are the hulls' pixel counts, `concavities` the depths of the objects' deepest dents, and
    `ferets` the maximum and minimum Feret diameters, (n, 2). Lengths are in the grid's unit.
    """

    sizes: np.ndarray
    concavities: np.ndarray
    ferets: np.ndarray


class _Outlines(NamedTuple):
    """The outline pixels of the objects in one block.

    `places` has their flat indices in the block, object by object, and `counts` how many belong to
    each object.
    """

    block: Box
    counts: np.ndarray
    places: np.ndarray

    @classmethod
    def of(cls, ids: np.ndarray, names: np.ndarray, block: Box, margins: Triple) -> "_Outlines":
        """Find the pixels of a block that share a face with another id.

        `ids` holds the block with `margins` around it. `names` are the block's ids, in rising
        order.
        """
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
        """Return the outline pixels as rows (label, z, y, x), given a label for each object."""
        points = np.transpose(np.unravel_index(self.places, extent(self.block)))
        corner = [start for start, _ in self.block]
        return np.column_stack([np.repeat(labels, self.counts), points + corner])


def tally(
    objects: Image, image: Image | None, sources: list[Image], time: int, progress: Progress
) -> tuple[Tally, Convexity]:
    """Sum up the sizes, moments, outlines and intensities of one time point's objects.

    Return those sums and the measures of the objects' convex hulls, both in the order of the ids.
    Faces against pixels without data in any of the `sources` are summed apart from the surface.
    """
    grid = Grid.of(objects)
    blocks = grid.blocks()
    by_block: list[Tally] = []
    outlines = []
    for sums, outline in thread_map(partial(_tally_block, objects, image, sources, time), blocks):
        progress(0.7 * len(by_block) / len(blocks), "Measuring the objects")
        by_block.append(sums)
        outlines.append(outline)
    pieces = Tally(*map(np.concatenate, zip(*by_block, strict=True)))
    del by_block
    ids, owners = np.unique(pieces.ids, return_inverse=True)
    return _joined(pieces, ids, owners), _convexity(outlines, owners, grid, progress)


def _tally_block(
    objects: Image, image: Image | None, sources: list[Image], time: int, block: Box
) -> tuple[Tally, _Outlines]:
    """Return the sizes, moments, intensity sums and outline pixels of the objects in one block."""
    grid = Grid.of(objects)
    margins = margins_of(grid) if grid.ndim == 3 else (0, MARGIN, MARGIN)
    around = grown(block, margins, grid.shape)
    with_margins = padded(block, margins)
    ids = np.full(extent(with_margins), CUT)
    in_image = ids[within(around, with_margins)]
    in_image[...] = read_objects(objects, time, around)
    core = ids[within(block, with_margins)]
    runs = runs_of(core)
    names, runs[:, 0] = np.unique(runs[:, 0], return_inverse=True)
    count = len(names)
    sizes, _, boxes, centres, scatters = region_properties(runs, count).placed(block)
    if grid.ndim == 3:
        in_image[lacks_data(sources, Region(time, around)) & (in_image == 0)] = CUT
        outlines, cuts = surface_areas(ids, runs, count, grid).T
    else:
        outlines = perimeters(ids, runs, count, grid)
        cuts = np.zeros(count)
    intensities = _intensity_sums(image, Region(time, block), core > 0, runs, count)
    return (
        Tally(
            names, sizes, boxes.astype(np.int32), centres, scatters, outlines, cuts, *intensities
        ),
        _Outlines.of(ids, names, block, margins),
    )


def _intensity_sums(
    image: Image | None, region: Region, is_inside: np.ndarray, runs: np.ndarray, count: int
) -> np.ndarray:
    """Return the intensity statistics of one block's objects, as (5, objects, channels).

    The five are the pixel count, the sum, the summed squares about the mean, the minimum and the
    maximum. Pixels without data are left out.
    """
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
    """Add up the sums of the pieces that each object has in different blocks.

    `owners` gives each piece's index in `ids`. Squares about the mean are joined by the formula of
    Chan, Golub and LeVeque.
    """

    def total(values: np.ndarray) -> np.ndarray:
        result = np.zeros((len(ids), *values.shape[1:]), values.dtype)
        np.add.at(result, owners, values)
        return result

    sizes = total(pieces.sizes)
    weights = pieces.sizes[:, None]
    centres = total(pieces.centres * (weights / sizes[owners, None]))
    offsets = pieces.centres - centres[owners]
    scatters = total(pieces.scatters + (weights * offsets)[:, :, None] * offsets[:, None, :])
    with np.errstate(invalid="ignore", over="ignore"):
        counts = total(pieces.counts)
        sums = total(pieces.sums)
        shifts = pieces.sums / pieces.counts.clip(1) - (sums / counts.clip(1))[owners]
        squares = total(pieces.squares + pieces.counts * shifts**2)
    boxes = joined_boxes(pieces.boxes, owners, len(ids))
    outlines = total(pieces.outlines)
    cuts = total(pieces.cuts)
    lows = _extremes(np.minimum, pieces.lows, owners, len(ids))
    highs = _extremes(np.maximum, pieces.highs, owners, len(ids))
    return Tally(
        ids, sizes, boxes, centres, scatters, outlines, cuts, counts, sums, squares, lows, highs
    )


def _convexity(
    outlines: list[_Outlines], owners: np.ndarray, grid: Grid, progress: Progress
) -> Convexity:
    """Measure each object's convex hull, from the outline pixels of all blocks.

    `owners` gives the object of each piece, block after block. Objects that lie within one block
    are measured block by block, and the others together at the end.
    """
    spans_blocks = np.bincount(owners) > 1
    count = len(spans_blocks)
    result = Convexity(np.zeros(count, np.int64), np.zeros(count), np.zeros((count, 2)))

    def measure(corners: np.ndarray, points: Iterable[np.ndarray]) -> None:
        hulls = hulls_of(corners, grid.ndim)
        result.sizes[hulls.labels] = hulls.sizes
        result.ferets[hulls.labels] = hulls.ferets(corners, grid.spacing, grid.ndim)
        hulls.update_concavities(result.concavities, points, grid.spacing)

    def measure_block(job: tuple[_Outlines, np.ndarray]) -> np.ndarray:
        """Measure the objects that lie within a block. Return the hull corners of the others."""
        points = _Outlines.points(*job)
        inner = points[~spans_blocks[points[:, 0]]]
        measure(corners_of(inner), [inner])
        return corners_of(points[spans_blocks[points[:, 0]]])

    bounds = np.cumsum([len(outline.counts) for outline in outlines])[:-1]
    jobs = list(zip(outlines, np.split(owners, bounds), strict=True))
    spanning: list[np.ndarray] = []
    for corners in thread_map(measure_block, jobs):
        progress(0.7 + 0.3 * len(spanning) / len(outlines), "Measuring the objects")
        spanning.append(corners)
    corners = np.concatenate(spanning)
    parts = (points[spans_blocks[points[:, 0]]] for points in starmap(_Outlines.points, jobs))
    measure(corners[np.argsort(corners[:, 0], kind="stable")], parts)
    return result
