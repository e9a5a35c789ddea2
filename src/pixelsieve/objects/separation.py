"""`label_objects`: from a class to its separate objects, at any size of image.

A first pass finds the clumps, block by block. A second parts each clump in a window that holds
all of it. A third numbers the objects. Arrays in memory take the same way as those on disk.
"""

import itertools
import math
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from pixelsieve._compiled.threads import thread_map
from pixelsieve.errors import InputError
from pixelsieve.image.axes import Spacing
from pixelsieve.image.boxes import Box, Span, grown, within
from pixelsieve.image.image import Image, from_czyx
from pixelsieve.model.objects import Separation
from pixelsieve.objects.frames import Grid, paired, read_ids, slices
from pixelsieve.objects.parting import Recipe, holes_of, part
from pixelsieve.objects.pieces import Stitcher, connected, groups_of
from pixelsieve.objects.regions import box_pixels, joined_boxes, regions_of, runs_of
from pixelsieve.objects.survey import survey
from pixelsieve.progress import Progress, portion, shared_out, silent

IN_MEMORY_PIXELS = 2**25
MAX_PIECES = 10**7

_SHARED_WINDOW_PIXELS = 2**22
"""Larger windows are parted one at a time."""


def label_objects(
    labels: Any,
    class_id: int,
    image: Any = None,
    *,
    axes: str | None = None,
    spacing: Spacing = None,
    separation: Separation | None = None,
    out: Any = None,
    progress: Progress = silent,
    **settings: Any,
) -> Any:
    """Give each object of a class an id: fill holes, drop specks and part touching objects.

    Parameters
    ----------
    labels : array or Image
        Class ids. A lazy array is read in blocks. A stack counts as a volume.
    class_id
        The class to separate.
    image : array or Image, optional
        The image that was segmented. Its seams help to part objects.
    axes, spacing
        Letters of TCZYX and the pixel size, in place of those of `image`, or else of `labels`.
        Bare labels are taken as YX, ZYX or TZYX.
    separation
        The settings, such as those that a model keeps. By default all are automatic.
    out : array, optional
        Where to write the ids, such as a zarr array. It has the labels' shape and type uint32.
    progress
        Called with the fraction done and the step's name. It cancels by raising.
    **settings
        Single settings in place of those of `separation`: `diameter`, `min_size`, `max_hole`,
        `neck`, `use_image`, `keep_long`, `drop_edge`, `border`, `units` and `max_clump_pixels`.
        `pixelsieve.model.objects.Separation` describes them.

    Returns
    -------
    array of uint32
        The labels' shape, with 0 outside the objects. Ids count from 1 in the order of the
        objects' first pixels, and go on from one time point to the next. For large lazy labels
        it is a compressed zarr array in memory.

    Examples
    --------
    >>> y, x = np.ogrid[:30, :50]
    >>> touching = (np.hypot(y - 15, x - 16) < 10) | (np.hypot(y - 15, x - 33) < 10)
    >>> label_objects(touching, 1)[15, [0, 16, 33]].tolist()
    [0, 1, 2]
    """
    labels, image = paired(labels, image, axes, spacing)
    separation = _with_settings(separation or Separation(), settings, class_id)
    result = replace(labels, data=_output(labels, out))
    count = 0
    for time, share in shared_out(progress, range(labels.size("T"))):
        frame = _Frame(labels, image, time, class_id, separation)
        recipe = frame.recipe(portion(share, 0, 0.1))
        with _scratch(recipe.grid) as scratch:
            clumps, owners = _find_clumps(frame, recipe, scratch, portion(share, 0.1, 0.3))
            objects = _part_clumps(frame, recipe, scratch, clumps, owners, portion(share, 0.3, 0.9))
            ids = _ids(*objects, recipe, separation, count)
            _write(frame, recipe, scratch, ids, result, portion(share, 0.9, 1))
        count = max(count, int(ids.max()))
    return result.data


def resolve_separation(
    labels: Any,
    class_id: int,
    image: Any = None,
    separation: Separation | None = None,
    time: int = 0,
) -> Separation:
    """The sizes that `label_objects` chooses, to show them or to use them on a part of the image.

    Parameters
    ----------
    labels, class_id, image, separation
        As for `label_objects`.
    time
        The time point.

    Returns
    -------
    Separation
        With `diameter` and `min_size` in the image's unit. An automatic `max_hole` follows from
        the diameter, and stays "auto".
    """
    labels, image = paired(labels, image, None, None)
    separation = separation or Separation()
    recipe = _Frame(labels, image, time, class_id, separation).recipe(silent)
    grid = Grid.of(labels)
    side = min(grid.spacing)
    return replace(
        separation,
        diameter=2 * recipe.radius * side,
        min_size=recipe.min_size * side**grid.ndim,
        max_hole="auto" if separation.max_hole == "auto" else recipe.max_hole * side,
        units=grid.unit or None,
    )


def _with_settings(separation: Separation, settings: dict[str, Any], class_id: int) -> Separation:
    known = [field.name for field in fields(Separation)]
    if unknown := settings.keys() - known:
        raise InputError(f"There is no setting {min(unknown)!r}. Use {', '.join(known)}.")
    separation = replace(separation, **settings)
    if not isinstance(class_id, Integral) or class_id == separation.border:
        raise InputError(f"class_id is {class_id!r}. Give the id of a class other than the border.")
    return separation


def _output(labels: Image, out: Any) -> Any:
    shape = tuple(labels.data.shape)
    if out is not None:
        if tuple(out.shape) != shape or not np.can_cast(np.uint32, out.dtype):
            raise InputError(
                f"`out` holds {out.dtype} in the shape {tuple(out.shape)}. "
                f"Give an array of uint32 in the labels' shape, {shape}."
            )
        return out
    if isinstance(labels.data, np.ndarray) or math.prod(shape) <= IN_MEMORY_PIXELS:
        return np.zeros(shape, np.uint32)
    import zarr

    return zarr.create_array({}, shape=shape, chunks=object_chunks(labels), dtype=np.uint32)


def object_chunks(labels: Image) -> tuple[int, ...]:
    """The chunks in which `label_objects` writes, along the labels' axes."""
    sides = dict(zip("ZYX", Grid.of(labels).block, strict=True))
    return tuple(min(sides.get(axis, 1), labels.size(axis)) for axis in labels.axes)


@contextmanager
def _scratch(grid: Grid) -> Iterator[Any]:
    """An array of twice each pixel's provisional number, plus 1 in a hole that may stay open."""
    if math.prod(grid.shape) <= IN_MEMORY_PIXELS:
        yield np.zeros(grid.shape, np.uint32)
        return
    import zarr

    with tempfile.TemporaryDirectory(prefix="pixelsieve-") as folder:
        codec = zarr.codecs.BloscCodec(cname="lz4", shuffle="noshuffle")
        chunks = tuple(map(min, grid.block, grid.shape))
        yield zarr.create_array(
            folder, shape=grid.shape, chunks=chunks, dtype=np.uint32, compressors=codec
        )


@dataclass(frozen=True)
class _Frame:
    """One time point of the work."""

    labels: Image
    image: Image | None
    time: int
    class_id: int
    separation: Separation

    def ids(self, box: Box) -> np.ndarray:
        return read_ids(self.labels, self.time, box)

    def mask(self, box: Box) -> np.ndarray:
        return np.ascontiguousarray(self.ids(box) == self.class_id)

    def pixels(self, box: Box) -> np.ndarray:
        assert self.image is not None
        return self.image.read(self.time, box)

    def recipe(self, progress: Progress) -> Recipe:
        pixels = self.pixels if self.image else None
        return survey(self.mask, pixels, Grid.of(self.labels), self.separation, progress)


class _Found(NamedTuple):
    """Regions' pixel counts, their first pixels' flat indices, and their boxes."""

    sizes: np.ndarray
    firsts: np.ndarray
    boxes: np.ndarray

    @classmethod
    def of(cls, labels: np.ndarray, count: int, box: Box, grid: Grid) -> "_Found":
        """For the labels 1 to `count` of an array that covers a box."""
        regions = regions_of(runs_of(labels), count + 1).placed(box)
        firsts = np.ravel_multi_index(tuple(regions.firsts[1:].T), grid.shape)
        return cls(regions.sizes[1:], firsts, regions.boxes[1:].astype(np.int32))

    @classmethod
    def joined(cls, parts: list["_Found"]) -> "_Found":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def _find_clumps(
    frame: _Frame, recipe: Recipe, scratch: Any, progress: Progress
) -> tuple[_Found, np.ndarray]:
    """Number each block's pieces from 1 in `scratch`. Return the clumps, and each piece's clump."""
    grid, stitcher = recipe.grid, Stitcher(recipe.grid.shape)

    def label(block: Box) -> tuple[np.ndarray, np.ndarray, _Found]:
        box = stitcher.overlapping(block)
        filled, holes = _filled(frame, recipe, box)
        pieces, count = connected(filled)
        core = within(block, box)
        sizes = np.bincount(pieces[core][filled[core] & ~holes[core]], minlength=count + 1)
        return pieces, holes[core], _Found.of(pieces, count, box, grid)._replace(sizes=sizes[1:])

    blocks, found, total = grid.blocks(), [], 0
    for block, (pieces, holes, own) in zip(blocks, thread_map(label, blocks), strict=True):
        progress(len(found) / len(blocks), "Finding the objects")
        names = np.arange(total, total + len(own.sizes) + 1, dtype=np.uint32)
        names[0], total = 0, total + len(own.sizes)
        if total > MAX_PIECES:
            raise InputError(
                f"The class {frame.class_id} of {frame.labels.name} has more than {MAX_PIECES:,} "
                "separate pieces. Smooth the result, or work on parts of the image."
            )
        stitcher.add(block, pieces, names)
        scratch[slices(block)] = (2 * names)[pieces[within(block, block)]] + holes
        found.append(own)
    every, owners = _Found.joined(found), groups_of(stitcher.links() - 1, total)
    count = owners.max(initial=-1) + 1
    firsts = np.full(count, math.prod(grid.shape))
    np.minimum.at(firsts, owners, every.firsts)
    sizes = np.bincount(owners, every.sizes, count).astype(np.int64)
    return _Found(sizes, firsts, joined_boxes(every.boxes, owners, count)), owners


def _filled(frame: _Frame, recipe: Recipe, box: Box) -> tuple[np.ndarray, np.ndarray]:
    """The class with its holes filled, and those holes that may yet prove to be gaps."""
    grid, separation = recipe.grid, frame.separation
    widest = tuple(int(recipe.max_hole / size + 1e-6) for size in grid.spacing)
    around = grown(box, widest, grid.shape)
    ids, inner = frame.ids(around), within(box, around)
    mask = ids == frame.class_id
    holes = holes_of(mask, widest, grid.ndim)[inner]
    no_data = frame.labels.no_data and frame.labels.no_data.values
    for excluded in (-1, separation.border, no_data and no_data[0]):
        if excluded is not None:
            holes = holes & (ids[inner] != excluded)
    return mask[inner] | holes, holes & (separation.max_hole == "auto")


def _part_clumps(
    frame: _Frame,
    recipe: Recipe,
    scratch: Any,
    clumps: _Found,
    owners: np.ndarray,
    progress: Progress,
) -> tuple[_Found, np.ndarray]:
    """Give the parts further numbers in `scratch`. Return all objects, and each number's object."""
    grid = recipe.grid
    is_parted = box_pixels(clumps.boxes) <= frame.separation.max_clump_pixels
    homes, windows = _windows(clumps.boxes, is_parted, grid)
    homes = np.concatenate([[-1], homes[owners], [-1]]).astype(np.int32)

    def read(window: int) -> tuple[Box, np.ndarray, np.ndarray]:
        box = grown(tuple(Span(*span) for span in windows[window].tolist()), (1, 1, 1), grid.shape)
        codes = scratch[slices(box)]
        filled = (homes == window).take(codes >> 1, mode="clip")
        return box, filled, filled & (codes & 1 == 1)

    def run(job: tuple[Box, np.ndarray, np.ndarray]) -> tuple[Box, np.ndarray, np.ndarray, _Found]:
        box, filled, holes = job
        grey = recipe.contrast.grey(frame.pixels(box)) if recipe.contrast else None
        parts, count = part(filled, holes, grey, recipe)
        own = _Found.of(parts, count, box, grid)
        kept = own.sizes > 0
        numbers = np.concatenate([[0], np.cumsum(kept)]).astype(np.uint32)
        return box, filled, numbers[parts], _Found(*(column[kept] for column in own))

    # Only this thread touches `scratch`: it feeds the workers and stores their results.
    is_large = box_pixels(windows) > _SHARED_WINDOW_PIXELS
    results = itertools.chain(
        thread_map(run, map(read, np.flatnonzero(~is_large))),
        map(run, map(read, np.flatnonzero(is_large))),
    )
    found, last = [clumps._replace(sizes=np.where(is_parted, 0, clumps.sizes))], len(owners)
    for done, (box, filled, parts, own) in enumerate(results):
        progress(done / len(windows), "Parting the objects")
        codes = np.where(parts > 0, 2 * (parts + np.uint32(last)), np.uint32(0))
        scratch[slices(box)] = np.where(filled, codes, scratch[slices(box)])
        found.append(own)
        last += len(own.sizes)
    further = len(clumps.sizes) + np.arange(last - len(owners))
    return _Found.joined(found), np.concatenate([owners, further])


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


def _ids(
    objects: _Found, numbers: np.ndarray, recipe: Recipe, separation: Separation, before: int
) -> np.ndarray:
    """The final id for each value in the scratch array."""
    is_kept = (objects.sizes > 0) & (
        objects.sizes * recipe.grid.pixel >= recipe.min_size * 0.999999
    )
    if separation.drop_edge:
        is_kept &= ~recipe.grid.touches_edge(objects.boxes)
    kept, ids = np.flatnonzero(is_kept), np.zeros(len(is_kept), np.uint32)
    ids[kept[np.argsort(objects.firsts[kept])]] = before + 1 + np.arange(len(kept))
    table = np.zeros(2 * len(numbers) + 2, np.uint32)
    table[2::2] = ids[numbers]
    return table


def _write(
    frame: _Frame, recipe: Recipe, scratch: Any, ids: np.ndarray, result: Image, progress: Progress
) -> None:
    from skimage.segmentation import expand_labels

    grid, border = recipe.grid, frame.separation.border

    def final(block: Box) -> np.ndarray:
        if border is None:
            return np.asarray(ids[scratch[slices(block)]])
        reach = min(recipe.radius, 32)
        around = grown(block, tuple(int(reach / size) + 1 for size in grid.spacing), grid.shape)
        objects, inner = ids[scratch[slices(around)]], within(block, around)
        wider = expand_labels(objects, reach, grid.spacing)
        return np.where(frame.ids(block) == border, wider[inner], objects[inner])

    blocks = grid.blocks()
    for done, (block, objects) in enumerate(zip(blocks, thread_map(final, blocks), strict=True)):
        progress(done / len(blocks), "Numbering the objects")
        result.data[result.index(frame.time, block)] = from_czyx(objects[None], result.axes)
