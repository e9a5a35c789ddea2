"""Finding the labelled pixels of an image, and the strokes that they form."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from pixelsieve.errors import InputError
from pixelsieve.features.inputs import read_mask
from pixelsieve.image.boxes import Region, Span, split, whole
from pixelsieve.image.image import AXES, Image

MAX_CLASSES = 64
MAX_ID = 2**32 - 2
DENSE = 40_000
"""A class with more pixels on one image is a dense mask, of which this many are kept."""
LONGEST_STROKE = 4_000
"""A connected patch with more pixels is an area, which is cut into blocks to give folds."""
BLOCK = (8, 64, 64)

_FULL = 0.9
_SCAN = (4, 1024, 1024)


@dataclass(frozen=True, eq=False)
class Strokes:
    """Labelled pixels in raster order: their (4, n) TZYX positions, ids and stroke numbers.

    The blocks of an area count as strokes, and `in_area` marks them. `Segmenter.fit` takes these in
    place of `labels`, and then does not search again.
    """

    labels: Image
    points: np.ndarray
    ids: np.ndarray
    strokes: np.ndarray
    in_area: np.ndarray


def scrambled(numbers: np.ndarray) -> np.ndarray:
    """A fixed pseudo-random key for each number. The smallest keys make an even sample."""
    keys = (numbers.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    keys ^= keys >> np.uint64(29)
    return keys * np.uint64(0xBF58476D1CE4E5B9)


def cell_numbers(points: np.ndarray, cell: tuple[int, ...]) -> np.ndarray:
    """Number the cells of a ZYX grid that hold TZYX points, from 0, in raster order."""
    cells = points // np.array([1, *cell])[:, None]
    flat = np.ravel_multi_index(tuple(cells), tuple(cells.max(axis=1, initial=0) + 1))
    return np.unique(flat, return_inverse=True)[1]


def find_strokes(
    labels: Image, zero_is_class: bool = False, mask: Image | None = None, warn: bool = False
) -> Strokes:
    """Scan labels, within a mask, in bounded memory.

    The result does not depend on how they are stored. An array that knows where it holds anything
    may have a method ``painted_slices()``. Only the disjoint slices that it gives are read.
    With `warn`, strokes of a stack that lie outside the mask give a warning: on the other planes
    nobody sees that the mask is empty.
    """
    shape = (labels.size("T"), *(size + 2 for size in labels.volume))  # a gap around each frame
    found: dict[int, np.ndarray] = {}
    thinned: dict[int, np.uint64] = {}
    labelled = 0
    outside = 0
    for time, box in _regions(labels, zero_is_class):
        block = labels.read(time, box)[0]
        places = np.arange(block.size) if zero_is_class else np.flatnonzero(block != 0)
        if len(places) and labels.no_data is not None:
            places = places[~labels.no_data.where(Region(time, box), block[None]).ravel()[places]]
        if len(places) and mask is not None:
            is_inside = read_mask(mask, Region(time, box)).ravel()[places] != 0
            outside += len(places) - int(np.count_nonzero(is_inside))
            places = places[is_inside]
        if not len(places):
            continue
        values, labelled = block.ravel()[places], labelled + len(places)
        rows = np.indices(block.shape[:2]).reshape(2, -1) + np.array([[box[0][0]], [box[1][0]]])
        starts = np.ravel_multi_index((time, *rows, box[2][0]), shape)
        places += (starts - np.arange(len(starts)) * block.shape[2])[places // block.shape[2]]
        for label in _ids(values, set(found), labels.name):
            own = places[values == label]
            if label in thinned:
                own = own[scrambled(own) <= thinned[label]]
            found[label] = own = np.concatenate([found.get(label, own[:0]), own])
            if len(own) > DENSE:
                keys = scrambled(own)
                thinned[label] = np.partition(keys, DENSE - 1)[DENSE - 1]
                found[label] = own[keys <= thinned[label]]
    if warn and outside and not zero_is_class and labels.size("T") * labels.size("Z") > 1:
        warnings.warn(
            f"{outside:,} painted pixels of {labels.name} lie outside the mask, and are not learnt "
            "from. If one plane of the mask is to serve all planes, give that plane alone.",
            stacklevel=2,
        )
    flat = np.concatenate([np.empty(0, np.int64), *found.values()])
    ids = np.repeat(np.array(list(found), np.int64), [len(own) for own in found.values()])
    order = np.argsort(flat)
    flat, ids = flat[order], ids[order]
    points = np.array(np.unravel_index(flat, shape))
    patches = _patches(flat, ids, shape)
    in_area = (np.bincount(patches)[patches] > LONGEST_STROKE) | np.isin(ids, list(thinned))
    if zero_is_class or labelled > _FULL * math.prod(labels.label_shape):
        in_area[:] = True  # the small objects of a full mask are no brush strokes either
    blocks = cell_numbers(points, BLOCK) * MAX_CLASSES + np.searchsorted(sorted(found), ids)
    strokes = np.unique(np.where(in_area, -1 - blocks, patches), return_inverse=True)[1]
    return Strokes(labels, points, ids, strokes, in_area)


def _regions(labels: Image, everywhere: bool) -> Iterator[Region]:
    if everywhere or not hasattr(labels.data, "painted_slices"):
        boxes = split(whole(labels.volume), _SCAN)
        yield from (Region(time, box) for time in range(labels.size("T")) for box in boxes)
        return
    for cuts in labels.data.painted_slices():
        named = dict(zip(labels.axes, cuts, strict=True))
        spans = [Span(*named.get(a, slice(None)).indices(labels.size(a))[:2]) for a in AXES]
        yield from (Region(time, tuple(spans[2:])) for time in range(*spans[0]))


def _ids(values: np.ndarray, known: set[int], name: str) -> list[int]:
    """The class ids among some label values, which are checked."""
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
    """Refuse more classes than the limit."""
    if count > MAX_CLASSES:
        raise InputError(
            f"The labels of {name} hold more than {MAX_CLASSES} ids, so they look like an instance "
            "mask with one id per object. Give all objects of one kind the same id."
        )


def _patches(flat: np.ndarray, ids: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Number the connected patches of each id, given the pixels' sorted flat indices."""
    if not len(flat):
        return flat
    width, plane = shape[3], shape[2] * shape[3]
    wanted = flat + np.array([1, width - 1, width, width + 1, plane])[:, None]
    others = np.minimum(np.searchsorted(flat, wanted), len(flat) - 1)
    linked = (flat[others] == wanted) & (ids[others] == ids)
    ends = np.nonzero(linked)[1], others[linked]
    links = coo_array((np.ones(len(ends[0]), bool), ends), shape=(len(flat),) * 2)
    return connected_components(links, directed=False)[1]
