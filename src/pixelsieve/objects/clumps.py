"""Find the clumps of one time point block by block, and split each in a window that holds it.

A *clump* is a connected part of the mask, with its holes filled. A *piece* is what one block holds
of a clump. A *window* is a box that is read at once, around one large clump or many small ones.

The work is kept in a uint32 *scratch* array. Each piece, and later each object, has a provisional
number there. A pixel holds twice its number, plus 1 in a hole that may stay open.
"""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pixelsieve._compiled.threads import thread_map
from pixelsieve.errors import InputError
from pixelsieve.image.boxes import Box, Region, Span, grown, within
from pixelsieve.image.image import Image
from pixelsieve.model.objects import Separation
from pixelsieve.objects.arrays import read_ids, read_objects
from pixelsieve.objects.grid import Grid, slices
from pixelsieve.objects.holes import fill_flaws, holes_of, part_with_holes
from pixelsieve.objects.parting import PartingParameters
from pixelsieve.objects.pieces import Stitcher, connected, groups_of
from pixelsieve.objects.regions import box_pixels, joined_boxes, region_properties, runs_of
from pixelsieve.objects.seeds import divide_among_seeds
from pixelsieve.progress import Progress

MAX_PIECES = 10**7
"""The most pieces of one time point. The size and the box of each are kept in memory."""
_SHARED_WINDOW_PIXELS = 2**23
"""Larger windows are split one at a time, to bound the memory."""
_ROUNDING = 1e-6  # keeps a width of a whole number of pixels from being rounded down


@dataclass(frozen=True)
class TimePoint:
    """The input for separating objects at one time point: labels, image, classes and seeds."""

    labels: Image
    image: Image | None
    time: int
    class_ids: tuple[int, ...]
    separation: Separation
    seeds: Image | None

    def ids(self, box: Box) -> np.ndarray:
        """Return the ZYX class ids in a box."""
        return read_ids(self.labels, self.time, box)

    def mask(self, ids: np.ndarray, box: Box) -> np.ndarray:
        """Return a box's mask of the classes to separate and of the seeds, given its class ids."""
        mask = np.logical_or.reduce([ids == class_id for class_id in self.class_ids])
        if self.seeds is not None:
            mask |= read_objects(self.seeds, self.time, box) > 0
        return np.asarray(mask)

    def has_no_data(self, box: Box) -> np.ndarray | bool:
        """Return which ZYX pixels of a box are no-data, or False if the labels have no such."""
        if self.labels.no_data is None:
            return False
        return self.labels.no_data.where(Region(self.time, box), self.labels.read(self.time, box))

    def channels(self, box: Box) -> Iterable[np.ndarray]:
        """Return the image's channels in a box, or none if the settings do not use the image."""
        if self.image is None or not self.separation.use_image:
            return ()
        return self.image.read(self.time, box)


class Extents(NamedTuple):
    """For each region: its pixel count, its first pixel's flat index, and its bounding box."""

    sizes: np.ndarray
    firsts: np.ndarray
    boxes: np.ndarray

    @classmethod
    def of(cls, labels: np.ndarray, count: int, box: Box, grid: Grid) -> "Extents":
        """Measure the labels 1 to `count` of an array that covers a box of the grid."""
        regions = region_properties(runs_of(labels), count + 1).placed(box)
        firsts = np.ravel_multi_index(tuple(regions.firsts[1:].T), grid.shape)
        return cls(regions.sizes[1:], firsts, regions.boxes[1:].astype(np.int32))

    @classmethod
    def joined(cls, parts: list["Extents"]) -> "Extents":
        """Concatenate the sizes, first pixels and bounding boxes of several sets of regions."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def find_clumps(
    time_point: TimePoint, parameters: PartingParameters, scratch: Any, progress: Progress
) -> tuple[Extents, np.ndarray]:
    """Find the connected parts (clumps) of one time point's mask, block by block.

    Each block's connected pieces get numbers from 1 in the `scratch` array. Return the extents of
    the clumps, and for each piece the index of its clump. A clump's size leaves out its holes.
    """
    grid = parameters.grid
    stitcher = Stitcher(grid.shape)

    def label(block: Box) -> tuple[np.ndarray, np.ndarray, Extents]:
        box = stitcher.overlapping(block)
        filled, holes = _filled(time_point, parameters, box)
        pieces, count = connected(filled)
        core = within(block, box)
        sizes = np.bincount(pieces[core][filled[core] & ~holes[core]], minlength=count + 1)
        return pieces, holes[core], Extents.of(pieces, count, box, grid)._replace(sizes=sizes[1:])

    blocks = grid.blocks()
    total = 0
    by_block: list[Extents] = []
    for block, (pieces, holes, extents) in zip(blocks, thread_map(label, blocks), strict=True):
        progress(len(by_block) / len(blocks), "Finding the objects")
        names = np.arange(total, total + len(extents.sizes) + 1, dtype=np.uint32)
        names[0] = 0
        total += len(extents.sizes)
        if total > MAX_PIECES:
            raise InputError(
                f"The class {time_point.class_ids[0]} of {time_point.labels.name} has more than "
                f"{MAX_PIECES:,} separate pieces. Smooth the result, or work on parts of the image."
            )
        stitcher.add(block, pieces, names)
        scratch[slices(block)] = (2 * names)[pieces[within(block, block)]] + holes
        by_block.append(extents)

    all_pieces = Extents.joined(by_block)
    owners = groups_of(stitcher.links() - 1, total)
    count = owners.max(initial=-1) + 1
    firsts = np.full(count, math.prod(grid.shape))
    np.minimum.at(firsts, owners, all_pieces.firsts)
    sizes = np.bincount(owners, all_pieces.sizes, count).astype(np.int64)
    return Extents(sizes, firsts, joined_boxes(all_pieces.boxes, owners, count)), owners


def _filled(
    time_point: TimePoint, parameters: PartingParameters, box: Box
) -> tuple[np.ndarray, np.ndarray]:
    """Return two masks of a box: the objects with their holes filled, and the undecided holes.

    Holes are undecided if `max_hole` is "auto": they may be opened again later. A hole without data
    is filled too, or one dead pixel would split its object in two. Such a hole is emptied again
    when the ids are written.
    """
    grid = parameters.grid
    separation = time_point.separation
    widest = tuple(int(parameters.max_hole / size + _ROUNDING) for size in grid.spacing)
    around = grown(box, widest, grid.shape)
    inner = within(box, around)
    ids = time_point.ids(around)
    mask = time_point.mask(ids, around)
    is_auto = separation.max_hole == "auto"
    # Where two balls meet, the crease closes over single voxels. Those are notches, not holes.
    holes = holes_of(mask, widest, grid.ndim, by_corners=is_auto and grid.ndim == 3)[inner]
    if separation.border is not None:
        holes = holes & (ids[inner] != separation.border)
    return mask[inner] | holes, holes & is_auto


def part_clumps(
    time_point: TimePoint,
    parameters: PartingParameters,
    scratch: Any,
    clumps: Extents,
    owners: np.ndarray,
    progress: Progress,
) -> tuple[Extents, np.ndarray]:
    """Split a mask's connected parts (clumps) into objects, and renumber them in `scratch`.

    Return the sizes and bounding boxes of all objects, and for each number in `scratch` the index
    of its object. The first entries are the clumps themselves: one that was too large to split
    counts as an object, and the others have the size 0.
    """
    grid = parameters.grid
    is_parted = box_pixels(clumps.boxes) <= time_point.separation.max_clump_pixels
    clump_windows, windows = _windows(clumps.boxes, is_parted, grid)
    # Each piece's window. Higher numbers are objects of other windows, and are clipped to -1.
    window_of = np.concatenate([[-1], clump_windows[owners], [-1]]).astype(np.int32)

    def read(window: int) -> tuple[Box, np.ndarray, np.ndarray]:
        """Return a window's box, the mask of its clumps, and the mask of their holes."""
        box = grown(tuple(Span(*span) for span in windows[window].tolist()), (1, 1, 1), grid.shape)
        codes = scratch[slices(box)]
        filled = codes > 0
        filled[filled] = window_of.take(codes[filled] >> 1, mode="clip") == window
        return box, filled, filled & (codes & 1 == 1)

    def split(
        job: tuple[Box, np.ndarray, np.ndarray],
    ) -> tuple[Box, np.ndarray, np.ndarray, Extents]:
        """Return a window's box, its mask, the masked pixels' labels, and the labels' extents."""
        box, filled, holes = job
        parts, count = part_with_holes(filled, holes, parameters)
        if time_point.seeds is not None:
            seeds = read_objects(time_point.seeds, time_point.time, box) * filled
            parts, count = divide_among_seeds(parts, filled, seeds, grid)
        if holes.any():
            fill_flaws(parts, count, holes, time_point.channels(box))
        extents = Extents.of(parts, count, box, grid)
        kept = extents.sizes > 0
        numbers = np.concatenate([[0], np.cumsum(kept)]).astype(np.uint32)
        return box, filled, numbers[parts[filled]], Extents(*(column[kept] for column in extents))

    # Only this thread touches `scratch`: it feeds the workers and stores their results.
    is_large = box_pixels(windows) > _SHARED_WINDOW_PIXELS
    results = itertools.chain(
        thread_map(split, map(read, np.flatnonzero(~is_large).tolist())),
        map(split, map(read, np.flatnonzero(is_large).tolist())),
    )
    objects = [clumps._replace(sizes=np.where(is_parted, 0, clumps.sizes))]
    last_number = len(owners)
    for done, (box, filled, parts, extents) in enumerate(results):
        progress(done / len(windows), "Separating touching objects")
        codes = scratch[slices(box)]
        codes[filled] = np.where(parts > 0, 2 * (parts + last_number), 0)
        scratch[slices(box)] = codes
        objects.append(extents)
        last_number += len(extents.sizes)
    new_objects = len(clumps.sizes) + np.arange(last_number - len(owners))
    return Extents.joined(objects), np.concatenate([owners, new_objects])


def _windows(boxes: np.ndarray, is_parted: np.ndarray, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """Group the connected parts to split (clumps) into windows: boxes that are read at once.

    Return each clump's window, or -1 unless `is_parted`, and the windows' boxes. Small clumps that
    start in one block share a window. Each larger clump has a window to itself.
    """
    parted = boxes[is_parted]
    is_small = (2 * (parted[..., 1] - parted[..., 0] - 1) <= grid.block).all(axis=1)
    blocks = np.ravel_multi_index(tuple((parted[..., 0] // grid.block).T), grid.shape)
    keys = np.where(is_small, blocks, -1 - np.arange(len(parted)))
    distinct, numbers = np.unique(keys, return_inverse=True)
    clump_windows = np.full(len(boxes), -1)
    clump_windows[is_parted] = numbers
    return clump_windows, joined_boxes(parted, numbers, len(distinct))
