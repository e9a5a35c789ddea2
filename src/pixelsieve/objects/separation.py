"""`label_objects`: from a class to its separate objects, at any size of image.

A first pass finds the connected parts (clumps), block by block. A second splits each clump in a
window that holds all of it. A third numbers the objects. Arrays in memory take the same way as
arrays on disk. `clumps` describes the scratch array that the passes share.
"""

import math
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields, replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from pixelsieve._compiled.threads import thread_map
from pixelsieve.errors import InputError
from pixelsieve.image.axes import Spacing, matched
from pixelsieve.image.boxes import Box, grown, within
from pixelsieve.image.image import Image, from_czyx
from pixelsieve.model.objects import Separation, Specks
from pixelsieve.objects.arrays import paired
from pixelsieve.objects.clumps import Extents, TimePoint, find_clumps, part_clumps
from pixelsieve.objects.grid import Grid, slices
from pixelsieve.objects.parting import PartingParameters, sizes_in_pixels
from pixelsieve.objects.relations import beside_no_data
from pixelsieve.progress import Progress, portion, shared_out, silent

IN_MEMORY_PIXELS = 2**25
"""Above this many pixels, the scratch array and the ids of lazy labels are kept compressed."""
BORDER_REACH = 16
"""How many pixels far an object takes over a class that was painted as its border."""

_NEARLY_ALL = 0.999999  # keeps rounding from dropping an object of exactly the minimum size


class Separated(NamedTuple):
    """The array of object `ids`, and the counts of the `specks`: objects dropped as too small."""

    ids: Any
    specks: Specks


def label_objects(
    labels: Any,
    class_id: int | Sequence[int],
    image: Any = None,
    *,
    seeds: Any = None,
    axes: str | None = None,
    spacing: Spacing = None,
    separation: Separation | None = None,
    out: Any = None,
    progress: Progress = silent,
    **settings: Any,
) -> Any:
    """Give each object of a class an id: fill holes, apply a watershed, and drop tiny objects.

    Parameters
    ----------
    labels : array or Image
        Class ids. A lazy array is read in blocks. A stack counts as a volume.
    class_id
        The class to separate, or several classes that make up the objects together.
    image : array or Image, optional
        The image that was segmented. A hole that stands out in it is not filled.
    seeds : array or Image, optional
        Object ids, such as nuclei. Each seed gets one object, which includes the seed's pixels.
        What is not connected to a seed is left out.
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
    separation = _with_settings(separation or Separation(), settings)
    return separate(labels, class_id, image, seeds, separation, out, progress).ids


def separate(
    labels: Image,
    class_id: int | Sequence[int],
    image: Image | None,
    seeds: Any,
    separation: Separation,
    out: Any,
    progress: Progress,
    resolved_pixels: int = 0,
) -> Separated:
    """Label the objects as `label_objects` does, and also count those dropped as too small.

    `labels` and `image` must have matching axes, as `paired` returns them. `resolved_pixels` raises
    the automatic minimum size.
    """
    class_ids = _class_ids(class_id, separation)
    if seeds is not None:
        seeds = matched(seeds, labels, "The seeds have")
    result = replace(labels, data=output_for(labels, out))
    grid = Grid.of(labels)
    parameters = PartingParameters.of(separation, grid, resolved_pixels)
    count = 0
    specks = []
    for time, share in shared_out(progress, range(labels.size("T"))):
        time_point = TimePoint(labels, image, time, class_ids, separation, seeds)
        with _scratch(grid) as scratch:
            clumps, owners = find_clumps(time_point, parameters, scratch, portion(share, 0, 0.3))
            objects, numbers = part_clumps(
                time_point, parameters, scratch, clumps, owners, portion(share, 0.3, 0.9)
            )
            is_speck = objects.sizes * parameters.grid.pixel < parameters.min_size * _NEARLY_ALL
            is_kept = (objects.sizes > 0) & ~is_speck
            if separation.drop_edge:
                is_kept &= ~_are_cut(time_point, scratch, objects, numbers)
            ids = _final_ids(objects, numbers, is_kept, count)
            _write(time_point, parameters, scratch, ids, result, portion(share, 0.9, 1))
        count = max(count, int(ids.max()))
        specks.append(int(np.count_nonzero(objects.sizes[is_speck])))
    min_size = parameters.min_size * min(grid.spacing) ** grid.ndim
    return Separated(result.data, Specks(specks, min_size))


def resolve_separation(
    labels: Any, class_id: int, image: Any = None, separation: Separation | None = None
) -> Separation:
    """Return the settings of `label_objects` with a number in place of an automatic `min_size`.

    Parameters
    ----------
    labels, class_id, image, separation
        As for `label_objects`. Only the pixel size matters.

    Returns
    -------
    Separation
        With all sizes that are numbers, `min_size` among them, in the image's unit.
    """
    labels, _ = paired(labels, image, None, None)
    separation = separation or Separation()
    _class_ids(class_id, separation)
    grid = Grid.of(labels)
    side = min(grid.spacing)
    sizes: dict[str, Any] = {
        name: size * side for name, size in sizes_in_pixels(separation, grid).items()
    }
    sizes["min_size"] = PartingParameters.of(separation, grid).min_size * side**grid.ndim
    return replace(separation, **sizes, units=grid.unit or None)


def _with_settings(separation: Separation, settings: dict[str, Any]) -> Separation:
    """Return a copy of `separation` with some settings replaced. Refuse an unknown name."""
    known = [field.name for field in fields(Separation)]
    unknown = settings.keys() - known
    if unknown:
        raise InputError(f"There is no setting {min(unknown)!r}. Use {', '.join(known)}.")
    return replace(separation, **settings)


def _class_ids(class_id: Any, separation: Separation) -> tuple[int, ...]:
    """Return one class id or several as a tuple. Refuse anything else, and the border class."""
    ids = tuple(class_id) if np.iterable(class_id) else (class_id,)
    if not ids or not all(isinstance(i, Integral) and i != separation.border for i in ids):
        raise InputError(
            f"class_id is {class_id!r}. Give the ids of one or more classes other than the border."
        )
    return ids


def output_for(labels: Image, out: Any) -> Any:
    """Return the array for the object ids: `out` after a check, or a new array if it is None."""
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
    """Return the shape of the chunks in which `label_objects` writes, along the labels' axes."""
    sides = dict(zip("ZYX", Grid.of(labels).block, strict=True))
    return tuple(min(sides.get(axis, 1), labels.size(axis)) for axis in labels.axes)


@contextmanager
def _scratch(grid: Grid) -> Iterator[Any]:
    """Yield a uint32 array of zeros for provisional object ids: in memory, or on disk if large."""
    if math.prod(grid.shape) <= IN_MEMORY_PIXELS:
        yield np.zeros(grid.shape, np.uint32)
        return
    import zarr
    from zarr.codecs import BloscCodec

    with tempfile.TemporaryDirectory(prefix="pixelsieve-") as folder:
        codec = BloscCodec(cname="lz4", shuffle="noshuffle")
        chunks = tuple(map(min, grid.block, grid.shape))
        yield zarr.create_array(
            folder, shape=grid.shape, chunks=chunks, dtype=np.uint32, compressors=codec
        )


def _are_cut(
    time_point: TimePoint, scratch: Any, objects: Extents, numbers: np.ndarray
) -> np.ndarray:
    """Return for each object whether it touches the image's edge, or an area without data.

    `numbers` gives the object of each provisional number in `scratch`.
    """
    grid = Grid.of(time_point.labels)
    is_cut = grid.touches_edge(objects.boxes)
    sources = [source for source in (time_point.labels, time_point.image) if source is not None]
    near = beside_no_data(lambda box: scratch[slices(box)] >> 1, sources, time_point.time, grid)
    is_cut[numbers[near[near > 0] - 1]] = True
    return is_cut


def _final_ids(
    objects: Extents, numbers: np.ndarray, is_kept: np.ndarray, before: int
) -> np.ndarray:
    """Return a lookup table from the provisional labels of the pixels to the final object ids.

    The kept objects are numbered from `before` + 1, in the order of their first pixels. All other
    values, and open holes, give 0. `numbers` gives the object of each provisional number.
    """
    kept = np.flatnonzero(is_kept)
    ids = np.zeros(len(is_kept), np.uint32)
    ids[kept[np.argsort(objects.firsts[kept])]] = before + 1 + np.arange(len(kept))
    table = np.zeros(2 * len(numbers) + 2, np.uint32)
    table[2::2] = ids[numbers]
    return table


def _write(
    time_point: TimePoint,
    parameters: PartingParameters,
    scratch: Any,
    ids: np.ndarray,
    result: Image,
    progress: Progress,
) -> None:
    """Write one time point's final object ids into `result`, block by block.

    `ids` is the lookup table for the values in `scratch`. Pixels of the border class go to the
    nearest object, and no-data pixels get 0.
    """
    from skimage.segmentation import expand_labels

    grid = parameters.grid
    border = time_point.separation.border
    margins = tuple(int(BORDER_REACH / size) + 1 for size in grid.spacing)

    def numbered(block: Box) -> np.ndarray:
        if border is None:
            return np.asarray(ids[scratch[slices(block)]])
        around = grown(block, margins, grid.shape)
        inner = within(block, around)
        objects = ids[scratch[slices(around)]]
        wider = expand_labels(objects, BORDER_REACH, grid.spacing)
        return np.where(time_point.ids(block) == border, wider[inner], objects[inner])

    def final(block: Box) -> np.ndarray:
        objects = numbered(block)
        objects[time_point.has_no_data(block)] = 0
        return objects

    blocks = grid.blocks()
    for done, (block, objects) in enumerate(zip(blocks, thread_map(final, blocks), strict=True)):
        progress(done / len(blocks), "Numbering the objects")
        result.data[result.index(time_point.time, block)] = from_czyx(objects[None], result.axes)
