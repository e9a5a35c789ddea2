"""Finds the labelled pixels of an image, and the strokes that they form.

A *stroke* is a connected patch of one class. An *area* is a patch that is too large for a stroke,
or a part of a full mask. Areas are cut into blocks, which then count as strokes.
"""

import math
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from pixelsieve.errors import InputError
from pixelsieve.features.inputs import read_mask
from pixelsieve.image.boxes import Region, Span, extent, split, whole
from pixelsieve.image.image import AXES, Image

MAX_CLASSES = 64
MAX_ID = 2**32 - 2
DENSE = 40_000
"""A class with more pixels on one image is a dense mask, of which this many are kept."""
LONGEST_STROKE = 4_000
"""A connected patch with more pixels is an area, which is cut into blocks to give folds."""
BLOCK = (8, 64, 64)
"""The ZYX shape of the blocks into which an area is cut."""

_FULL = 0.9  # labels that cover more than this share of an image are a full mask
_SCAN = (4, 1024, 1024)  # the ZYX shape of the parts in which labels are read


@dataclass(frozen=True, eq=False)
class Strokes:
    """The labelled pixels of one image, in raster order.

    `points` holds their (4, n) TZYX positions, `ids` their class ids, and `strokes` the number of
    each one's stroke. Masks and large patches are cut into blocks that count as strokes, and
    `in_area` marks their pixels. `Segmenter.fit` takes a `Strokes` in place of the `labels`, and
    then does not search again.
    """

    labels: Image
    points: np.ndarray
    ids: np.ndarray
    strokes: np.ndarray
    in_area: np.ndarray

    @cached_property
    def counts(self) -> Counter[int]:
        """The number of strokes of each class id."""
        _, first_pixels = np.unique(self.strokes, return_index=True)
        return Counter(self.ids[first_pixels].tolist())


def scrambled(numbers: np.ndarray) -> np.ndarray:
    """Hash each number to a fixed pseudo-random uint64 key. The lowest keys make an even sample."""
    keys = (numbers.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    keys ^= keys >> np.uint64(29)
    return keys * np.uint64(0xBF58476D1CE4E5B9)


def cell_numbers(points: np.ndarray, cell: tuple[int, ...]) -> np.ndarray:
    """Return the number of each TZYX point's cell, in a grid of cells with the ZYX shape `cell`.

    Only cells that hold a point are counted, from 0 and in raster order.
    """
    cells = points // np.array([1, *cell])[:, None]
    flat = np.ravel_multi_index(tuple(cells), tuple(cells.max(axis=1, initial=0) + 1))
    return np.unique(flat, return_inverse=True)[1]


def find_strokes(
    labels: Image, zero_is_class: bool = False, mask: Image | None = None, warn: bool = False
) -> Strokes:
    """Find the labelled pixels within a mask, and group them into strokes, in bounded memory.

    The result does not depend on how the labels are stored. An array that knows where it holds
    anything may have a method ``painted_slices()``. Only the disjoint slices that it gives are
    read. With `warn`, strokes of a stack that lie outside the mask give a warning: on the other
    planes nobody sees that the mask is empty.
    """
    shape = (labels.size("T"), *(size + 2 for size in labels.volume))  # a gap around each frame
    pixels = _ClassPixels()
    labelled = 0
    outside = 0
    for region in _regions(labels, zero_is_class):
        block = labels.read(*region)[0]
        places = np.arange(block.size) if zero_is_class else np.flatnonzero(block != 0)
        if len(places) and labels.no_data is not None:
            places = places[~labels.no_data.where(region, block[None]).ravel()[places]]
        if len(places) and mask is not None:
            is_inside = read_mask(mask, region).ravel()[places] != 0
            outside += len(places) - int(np.count_nonzero(is_inside))
            places = places[is_inside]
        if not len(places):
            continue
        labelled += len(places)
        values = block.ravel()[places]
        _move_to_image(places, region, shape)
        for label in _ids(values, set(pixels.places), labels.name):
            pixels.add(label, places[values == label])
    if warn and outside and not zero_is_class and labels.size("T") * labels.size("Z") > 1:
        warnings.warn(
            f"{outside:,} painted pixels of {labels.name} lie outside the mask, and are not learnt "
            "from. If one plane of the mask is to serve all planes, give that plane alone.",
            stacklevel=2,
        )
    flat, ids = pixels.in_raster_order()
    points = np.array(np.unravel_index(flat, shape))
    patches = _patches(flat, ids, shape)
    is_large = np.bincount(patches)[patches] > LONGEST_STROKE
    in_area = is_large | np.isin(ids, list(pixels.highest_keys))
    if zero_is_class or labelled > _FULL * math.prod(labels.label_shape):
        in_area[:] = True  # the small objects of a full mask are no brush strokes either
    class_indices = np.searchsorted(sorted(pixels.places), ids)
    blocks = cell_numbers(points, BLOCK) * MAX_CLASSES + class_indices
    strokes = np.unique(np.where(in_area, -1 - blocks, patches), return_inverse=True)[1]
    return Strokes(labels, points, ids, strokes, in_area)


class _ClassPixels:
    """Collects each class's labelled pixels as flat indices, subsampled to at most `DENSE`.

    `highest_keys` holds, for each class that had more pixels, the highest random key that is kept.
    """

    def __init__(self) -> None:
        self.places: dict[int, np.ndarray] = {}
        self.highest_keys: dict[int, np.uint64] = {}

    def add(self, label: int, places: np.ndarray) -> None:
        """Add the flat indices of more pixels of the class id `label`."""
        if label in self.highest_keys:
            places = places[scrambled(places) <= self.highest_keys[label]]
        if label in self.places:
            places = np.concatenate([self.places[label], places])
        if len(places) > DENSE:
            keys = scrambled(places)
            self.highest_keys[label] = np.partition(keys, DENSE - 1)[DENSE - 1]
            places = places[keys <= self.highest_keys[label]]
        self.places[label] = places

    def in_raster_order(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the sorted flat indices of all kept pixels, and the class id of each."""
        flat = np.concatenate([np.empty(0, np.int64), *self.places.values()])
        counts = [len(places) for places in self.places.values()]
        ids = np.repeat(np.array(list(self.places), np.int64), counts)
        order = np.argsort(flat)
        return flat[order], ids[order]


def _move_to_image(places: np.ndarray, region: Region, shape: tuple[int, ...]) -> None:
    """Convert flat indices within a region to flat indices in the whole TZYX `shape`, in place."""
    depth, height, width = extent(region.box)
    z, y, x = (span.start for span in region.box)
    lines = np.indices((depth, height)).reshape(2, -1) + np.array([[z], [y]])
    line_starts = np.ravel_multi_index((region.time, *lines, x), shape)
    shifts = line_starts - np.arange(len(line_starts)) * width
    places += shifts[places // width]


def _regions(labels: Image, everywhere: bool) -> Iterator[Region]:
    """List the regions in which labels may hold paint, or with `everywhere` all regions."""
    if everywhere or not hasattr(labels.data, "painted_slices"):
        boxes = split(whole(labels.volume), _SCAN)
        yield from (Region(time, box) for time in range(labels.size("T")) for box in boxes)
        return
    for cuts in labels.data.painted_slices():
        named = dict(zip(labels.axes, cuts, strict=True))
        spans = [Span(*named.get(a, slice(None)).indices(labels.size(a))[:2]) for a in AXES]
        yield from (Region(time, tuple(spans[2:])) for time in range(*spans[0]))


def _ids(values: np.ndarray, known: set[int], name: str) -> list[int]:
    """List the distinct class ids among label values. Refuse invalid ids, and too many classes."""
    changes = values[np.concatenate([[True], values[1:] != values[:-1]])]
    ids = np.unique(changes)
    if not ((ids >= 0) & (ids <= MAX_ID) & (ids == np.floor(ids))).all():
        raise InputError(
            f"The labels of {name} hold values that are not whole numbers from 0 to {MAX_ID} "
            f"(they run from {ids[0]} to {ids[-1]}). Give class ids, with 0 for unlabelled pixels."
        )
    check_class_count(len(known.union(ids[: 10 * MAX_CLASSES].astype(np.int64).tolist())), name)
    return ids.astype(np.int64).tolist()


def check_class_count(count: int, name: str) -> None:
    """Raise an `InputError` if the labels called `name` have more than `MAX_CLASSES` ids."""
    if count > MAX_CLASSES:
        raise InputError(
            f"The labels of {name} hold more than {MAX_CLASSES} ids, so they look like an instance "
            "mask with one id per object. Give all objects of one kind the same id."
        )


def _patches(flat: np.ndarray, ids: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Number each pixel's connected patch, given the pixels' sorted flat indices and class ids."""
    if not len(flat):
        return flat
    width = shape[3]
    plane = shape[2] * width
    # The neighbours that come later in raster order: four in the plane, and one along Z.
    wanted = flat + np.array([1, width - 1, width, width + 1, plane])[:, None]
    others = np.minimum(np.searchsorted(flat, wanted), len(flat) - 1)
    linked = (flat[others] == wanted) & (ids[others] == ids)
    ends = np.nonzero(linked)[1], others[linked]
    links = coo_array((np.ones(len(ends[0]), bool), ends), shape=(len(flat),) * 2)
    return connected_components(links, directed=False)[1]
