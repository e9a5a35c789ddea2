"""The sums from which objects are measured: taken block by block, then joined."""

from functools import partial
from itertools import starmap
from typing import NamedTuple

import numpy as np

from pixelsieve._compiled.threads import thread_map
from pixelsieve.errors import InputError
from pixelsieve.image.boxes import Box, Region, Span, Triple, extent, grown, within
from pixelsieve.image.image import Image
from pixelsieve.objects.frames import Grid
from pixelsieve.objects.hulls import corners_of, hulls_of
from pixelsieve.objects.outlines import MARGIN, outline_sizes
from pixelsieve.objects.regions import joined_boxes, regions_of, runs_of
from pixelsieve.progress import Progress


class Tally(NamedTuple):
    """A row for each object. `Regions` describes the fields that it has too.

    `outlines` are in the grid's unit. The last three have a column for each channel: the
    `counts` of the pixels that hold data, their `sums`, and their summed `squares` about the mean.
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


class Convexity(NamedTuple):
    """The pixels in each object's convex hull, and the depth of its deepest dent."""

    sizes: np.ndarray
    dents: np.ndarray


class _Ends(NamedTuple):
    """The pixels at the ends of runs in a block: their number for each object, and flat indices."""

    block: Box
    counts: np.ndarray
    places: np.ndarray

    @classmethod
    def of(cls, ids: np.ndarray, runs: np.ndarray, block: Box, margins: Triple) -> "_Ends":
        """A run that the block's side cuts does not end there. `ids` has the margins."""
        labels, zs, ys, xs, lengths = runs[np.argsort(runs[:, 0], kind="stable")].T[..., None]
        xs = xs + (lengths - 1) * [0, 1]
        z, y, x = zs + margins[0], ys + margins[1], xs + margins[2]
        is_end = ids[z, y, x] != ids[z, y, x + np.array([-1, 1])]
        places = np.asarray(np.ravel_multi_index((zs, ys, xs), extent(block)), np.int32)[is_end]
        return cls(block, np.bincount(labels[:, 0], is_end.sum(axis=1)).astype(np.int32), places)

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


def _tally_block(objects: Image, image: Image | None, time: int, block: Box) -> tuple[Tally, _Ends]:
    grid = Grid.of(objects)
    margins = (MARGIN if grid.ndim == 3 else 0, MARGIN, MARGIN)
    around = grown(block, margins, grid.shape)
    padded = tuple(Span(a - m, b + m) for (a, b), m in zip(block, margins, strict=True))
    ids = np.zeros(extent(padded), np.int64)
    ids[within(around, padded)] = _whole_numbers(objects.read(time, around)[0], objects.name)
    core = ids[within(block, padded)]
    runs = runs_of(core)
    names, runs[:, 0] = np.unique(runs[:, 0], return_inverse=True)
    count = len(names)
    sizes, _, boxes, centres, scatters = regions_of(runs, count).placed(block)
    outlines = outline_sizes(ids, runs, count, grid)
    intensities = _intensity_sums(image, Region(time, block), core > 0, runs, count)
    return (
        Tally(names, sizes, boxes.astype(np.int32), centres, scatters, outlines, *intensities),
        _Ends.of(ids, runs, block, margins),
    )


def _intensity_sums(
    image: Image | None, region: Region, is_inside: np.ndarray, runs: np.ndarray, count: int
) -> np.ndarray:
    """`Tally`'s counts, sums and squares, as (3, objects, channels)."""
    result = np.zeros((3, count, image.size("C") if image else 0))
    if image is None or not count:
        return result
    pixels, owners = image.read(*region), np.repeat(runs[:, 0], runs[:, 4])
    is_recorded = ~image.no_data.where(region, pixels)[is_inside] if image.no_data else True
    for channel, own in enumerate(pixels):
        values = own[is_inside].astype(np.float64)
        has_data = np.isfinite(values) & is_recorded
        labels, values = owners[has_data], values[has_data]
        counts, sums = np.bincount(labels, None, count), np.bincount(labels, values, count)
        with np.errstate(invalid="ignore", over="ignore"):
            squares = np.bincount(labels, (values - (sums / counts)[labels]) ** 2, count)
        result[..., channel] = counts, sums, squares
    return result


def _whole_numbers(ids: np.ndarray, name: str) -> np.ndarray:
    if ids.dtype.kind == "f" and not (np.isfinite(ids) & (ids == np.rint(ids))).all():
        raise InputError(
            f"There are values in {name} that are not whole numbers. "
            "Give the ids from label_objects first, and the image second."
        )
    return ids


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
    return Tally(ids, sizes, boxes, centres, scatters, outlines, counts, sums, squares)


def _convexity(ends: list[_Ends], owners: np.ndarray, grid: Grid, progress: Progress) -> Convexity:
    """Objects within one block are done block by block, and the others together at the end."""
    is_shared = np.bincount(owners) > 1
    result = Convexity(np.zeros(len(is_shared), np.int64), np.zeros(len(is_shared)))

    def alone(job: tuple[_Ends, np.ndarray]) -> np.ndarray:
        points = _Ends.points(*job)
        own = points[~is_shared[points[:, 0]]]
        hulls = hulls_of(corners_of(own), grid.ndim)
        result.sizes[hulls.labels] = hulls.sizes
        hulls.deepen(result.dents, [own], grid.spacing)
        return corners_of(points[is_shared[points[:, 0]]])

    bounds = np.cumsum([len(packed.counts) for packed in ends])[:-1]
    jobs = list(zip(ends, np.split(owners, bounds), strict=True))
    shared: list[np.ndarray] = []
    for corners in thread_map(alone, jobs):
        progress(0.7 + 0.3 * len(shared) / len(ends), "Measuring the objects")
        shared.append(corners)
    corners = np.concatenate(shared)
    hulls = hulls_of(corners[np.argsort(corners[:, 0], kind="stable")], grid.ndim)
    result.sizes[hulls.labels] = hulls.sizes
    parts = (points[is_shared[points[:, 0]]] for points in starmap(_Ends.points, jobs))
    hulls.deepen(result.dents, parts, grid.spacing)
    return result
