"""The sums from which objects are measured: taken block by block, then joined."""

from functools import partial
from typing import NamedTuple

import numpy as np

from pixelsieve._compiled.threads import thread_map
from pixelsieve.errors import InputError
from pixelsieve.image.boxes import Box, Span, extent, grown, within
from pixelsieve.image.image import Image
from pixelsieve.objects.frames import Grid
from pixelsieve.objects.hulls import corners_of, hull_sizes
from pixelsieve.objects.outlines import MARGIN, outline_sizes
from pixelsieve.objects.regions import joined_boxes, regions_of, runs_of
from pixelsieve.progress import Progress


class Tally(NamedTuple):
    """A row for each object. `Regions` describes the fields that it has too.

    `outlines` are in the grid's unit. `sums` and `squares`, the summed squared differences from
    the mean, have a column for each channel.
    """

    ids: np.ndarray
    sizes: np.ndarray
    boxes: np.ndarray
    centres: np.ndarray
    scatters: np.ndarray
    outlines: np.ndarray
    sums: np.ndarray
    squares: np.ndarray


class _Corners(NamedTuple):
    """The corners of the hulls in a block, packed: their number for each row, and flat indices."""

    block: Box
    counts: np.ndarray
    places: np.ndarray

    def rows(self, labels: np.ndarray) -> np.ndarray:
        """As rows (label, z, y, x), given the label of each of the block's objects."""
        points = np.transpose(np.unravel_index(self.places, extent(self.block)))
        corner = [start for start, _ in self.block]
        return np.column_stack([np.repeat(labels, self.counts), points + corner])


def tally(
    objects: Image, image: Image | None, time: int, progress: Progress
) -> tuple[Tally, np.ndarray]:
    """The sums for the objects of one time point in order of id, and their hulls' pixel counts."""
    grid = Grid.of(objects)
    blocks, corners = grid.blocks(), []
    pieces: list[Tally] = []
    for own, packed in thread_map(partial(_tally_block, objects, image, time), blocks):
        progress(0.7 * len(pieces) / len(blocks), "Measuring the objects")
        pieces.append(own)
        corners.append(packed)
    every = Tally(*map(np.concatenate, zip(*pieces, strict=True)))
    del pieces
    ids, owners = np.unique(every.ids, return_inverse=True)
    return _joined(every, ids, owners), _hulls(corners, owners, grid.ndim, progress)


def _tally_block(
    objects: Image, image: Image | None, time: int, block: Box
) -> tuple[Tally, _Corners]:
    grid = Grid.of(objects)
    margins = (MARGIN if grid.ndim == 3 else 0, MARGIN, MARGIN)
    around = grown(block, margins, grid.shape)
    padded = tuple(Span(a - m, b + m) for (a, b), m in zip(block, margins, strict=True))
    ids = np.zeros(extent(padded), np.int64)
    ids[within(around, padded)] = _whole_numbers(objects.read(time, around)[0], objects.name)
    core = ids[within(block, padded)]
    runs = runs_of(core)
    names, runs[:, 0] = np.unique(runs[:, 0], return_inverse=True)
    count, corners = len(names), corners_of(runs)
    sizes, _, boxes, centres, scatters = regions_of(runs, count).placed(block)
    sums, squares = np.zeros((2, count, image.size("C") if image else 0))
    if image and count:
        labels, is_inside = np.repeat(runs[:, 0], runs[:, 4]), core > 0
        for channel, pixels in enumerate(image.read(time, block)):
            values = pixels[is_inside].astype(np.float64)
            with np.errstate(invalid="ignore", over="ignore"):
                sums[:, channel] = np.bincount(labels, values)
                values -= (sums[:, channel] / sizes)[labels]
                squares[:, channel] = np.bincount(labels, values**2)
    outlines = outline_sizes(ids, runs, count, grid)
    places = np.ravel_multi_index(tuple(corners[:, 1:].T), core.shape).astype(np.int32)
    return (
        Tally(names, sizes, boxes.astype(np.int32), centres, scatters, outlines, sums, squares),
        _Corners(block, np.bincount(corners[:, 0]), places),
    )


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
        sums = total(pieces.sums)
        shifts = pieces.sums / weights - (sums / sizes[:, None])[owners]
        squares = total(pieces.squares + weights * shifts**2)
    boxes = joined_boxes(pieces.boxes, owners, len(ids))
    return Tally(ids, sizes, boxes, centres, scatters, total(pieces.outlines), sums, squares)


def _hulls(
    corners: list[_Corners], owners: np.ndarray, ndim: int, progress: Progress
) -> np.ndarray:
    """Objects within one block are done block by block, and the others together at the end."""
    is_shared = np.bincount(owners) > 1
    sizes = np.zeros(len(is_shared), np.int64)
    shared: list[np.ndarray] = []

    def count(job: tuple[_Corners, np.ndarray]) -> np.ndarray:
        packed, labels = job
        rows = packed.rows(labels)
        sizes[labels[~is_shared[labels]]] = hull_sizes(rows[~is_shared[rows[:, 0]]], ndim)
        return np.asarray(rows[is_shared[rows[:, 0]]])

    bounds = np.cumsum([len(packed.counts) for packed in corners])[:-1]
    for rows in thread_map(count, zip(corners, np.split(owners, bounds), strict=True)):
        progress(0.7 + 0.3 * len(shared) / len(corners), "Measuring the objects")
        shared.append(rows)
    rows = np.concatenate(shared)
    sizes[is_shared] = hull_sizes(rows[np.argsort(rows[:, 0], kind="stable")], ndim)
    return sizes
