"""Find the clumps of one time point block by block, and part each in a window that holds it.

The work is kept in a scratch array, which holds twice each pixel's provisional number, plus 1 in
a hole that may stay open.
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

_SHARED_WINDOW_PIXELS = 2**23
"""Larger windows are parted one at a time."""


@dataclass(frozen=True)
class TimePoint:
    """The labels and the image at one time point, with the classes to separate and their seeds."""

    labels: Image
    image: Image | None
    time: int
    class_ids: tuple[int, ...]
    separation: Separation
    seeds: Image | None

    def ids(self, box: Box) -> np.ndarray:
        return read_ids(self.labels, self.time, box)

    def mask(self, ids: np.ndarray, box: Box) -> np.ndarray:
        """Return where the objects are, given the class ids in a box. A seed is in its object."""
        mask = np.logical_or.reduce([ids == class_id for class_id in self.class_ids])
        if self.seeds is not None:
            mask |= read_objects(self.seeds, self.time, box) > 0
        return np.asarray(mask)

    def has_no_data(self, box: Box) -> np.ndarray | bool:
        if self.labels.no_data is None:
            return False
        return self.labels.no_data.where(Region(self.time, box), self.labels.read(self.time, box))

    def channels(self, box: Box) -> Iterable[np.ndarray]:
        """Return the channels that may tell a lumen from a flaw."""
        if self.image is None or not self.separation.use_image:
            return ()
        return self.image.read(self.time, box)


class Extents(NamedTuple):
    """Regions' pixel counts, their first pixels' flat indices, and their boxes."""

    sizes: np.ndarray
    firsts: np.ndarray
    boxes: np.ndarray

    @classmethod
    def of(cls, labels: np.ndarray, count: int, box: Box, grid: Grid) -> "Extents":
        """For the labels 1 to `count` of an array that covers a box."""
        regions = region_properties(runs_of(labels), count + 1).placed(box)
        firsts = np.ravel_multi_index(tuple(regions.firsts[1:].T), grid.shape)
        return cls(regions.sizes[1:], firsts, regions.boxes[1:].astype(np.int32))

    @classmethod
    def joined(cls, parts: list["Extents"]) -> "Extents":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def find_clumps(
    time_point: TimePoint, parameters: PartingParameters, scratch: Any, progress: Progress
) -> tuple[Extents, np.ndarray]:
    """Number each block's pieces from 1 in `scratch`. Return the clumps, and each piece's clump."""
    grid, stitcher = parameters.grid, Stitcher(parameters.grid.shape)

    def label(block: Box) -> tuple[np.ndarray, np.ndarray, Extents]:
        box = stitcher.overlapping(block)
        filled, holes = _filled(time_point, parameters, box)
        pieces, count = connected(filled)
        core = within(block, box)
        sizes = np.bincount(pieces[core][filled[core] & ~holes[core]], minlength=count + 1)
        return pieces, holes[core], Extents.of(pieces, count, box, grid)._replace(sizes=sizes[1:])

    blocks, total = grid.blocks(), 0
    found: list[Extents] = []
    for block, (pieces, holes, own) in zip(blocks, thread_map(label, blocks), strict=True):
        progress(len(found) / len(blocks), "Finding the objects")
        names = np.arange(total, total + len(own.sizes) + 1, dtype=np.uint32)
        names[0], total = 0, total + len(own.sizes)
        if total > MAX_PIECES:
            raise InputError(
                f"The class {time_point.class_ids[0]} of {time_point.labels.name} has more than "
                f"{MAX_PIECES:,} separate pieces. Smooth the result, or work on parts of the image."
            )
        stitcher.add(block, pieces, names)
        scratch[slices(block)] = (2 * names)[pieces[within(block, block)]] + holes
        found.append(own)
    every, owners = Extents.joined(found), groups_of(stitcher.links() - 1, total)
    count = owners.max(initial=-1) + 1
    firsts = np.full(count, math.prod(grid.shape))
    np.minimum.at(firsts, owners, every.firsts)
    sizes = np.bincount(owners, every.sizes, count).astype(np.int64)
    return Extents(sizes, firsts, joined_boxes(every.boxes, owners, count)), owners


def _filled(
    time_point: TimePoint, parameters: PartingParameters, box: Box
) -> tuple[np.ndarray, np.ndarray]:
    """The class with its holes filled, and those holes that may yet prove to be gaps.

    A hole without data is filled too, or one dead pixel would part its object in two. It is
    emptied again when the ids are written.
    """
    grid, separation = parameters.grid, time_point.separation
    widest = tuple(int(parameters.max_hole / size + 1e-6) for size in grid.spacing)
    around = grown(box, widest, grid.shape)
    ids, inner = time_point.ids(around), within(box, around)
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
    """Give the parts further numbers in `scratch`. Return all objects, and each number's object."""
    grid = parameters.grid
    is_parted = box_pixels(clumps.boxes) <= time_point.separation.max_clump_pixels
    homes, windows = _windows(clumps.boxes, is_parted, grid)
    # By piece. Numbers past the last are the parts of other windows, and are clipped to -1.
    homes = np.concatenate([[-1], homes[owners], [-1]]).astype(np.int32)

    def read(window: int) -> tuple[Box, np.ndarray, np.ndarray]:
        box = grown(tuple(Span(*span) for span in windows[window].tolist()), (1, 1, 1), grid.shape)
        codes = scratch[slices(box)]
        filled = codes > 0
        filled[filled] = homes.take(codes[filled] >> 1, mode="clip") == window
        return box, filled, filled & (codes & 1 == 1)

    def run(job: tuple[Box, np.ndarray, np.ndarray]) -> tuple[Box, np.ndarray, np.ndarray, Extents]:
        box, filled, holes = job
        parts, count = part_with_holes(filled, holes, parameters)
        if time_point.seeds is not None:
            seeds = read_objects(time_point.seeds, time_point.time, box) * filled
            parts, count = divide_among_seeds(parts, filled, seeds, grid)
        if holes.any():
            fill_flaws(parts, count, holes, time_point.channels(box))
        own = Extents.of(parts, count, box, grid)
        kept = own.sizes > 0
        numbers = np.concatenate([[0], np.cumsum(kept)]).astype(np.uint32)
        return box, filled, numbers[parts[filled]], Extents(*(column[kept] for column in own))

    # Only this thread touches `scratch`: it feeds the workers and stores their results.
    is_large = box_pixels(windows) > _SHARED_WINDOW_PIXELS
    results = itertools.chain(
        thread_map(run, map(read, np.flatnonzero(~is_large).tolist())),
        map(run, map(read, np.flatnonzero(is_large).tolist())),
    )
    found, last = [clumps._replace(sizes=np.where(is_parted, 0, clumps.sizes))], len(owners)
    for done, (box, filled, parts, own) in enumerate(results):
        progress(done / len(windows), "Parting the objects")
        codes = scratch[slices(box)]
        codes[filled] = np.where(parts > 0, 2 * (parts + last), 0)
        scratch[slices(box)] = codes
        found.append(own)
        last += len(own.sizes)
    further = len(clumps.sizes) + np.arange(last - len(owners))
    return Extents.joined(found), np.concatenate([owners, further])


def _windows(boxes: np.ndarray, is_parted: np.ndarray, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """Each clump's window or -1, and the windows' boxes. A block's small clumps share one."""
    own = boxes[is_parted]
    is_small = (2 * (own[..., 1] - own[..., 0] - 1) <= grid.block).all(axis=1)
    blocks = np.ravel_multi_index(tuple((own[..., 0] // grid.block).T), grid.shape)
    keys = np.where(is_small, blocks, -1 - np.arange(len(own)))
    distinct, numbers = np.unique(keys, return_inverse=True)
    homes = np.full(len(boxes), -1)
    homes[is_parted] = numbers
    return homes, joined_boxes(own, numbers, len(distinct))
