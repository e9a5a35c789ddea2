"""Draws the training rows: a bounded, even sample of each class's labelled pixels.

Each pixel has a *key*: a fixed pseudo-random number that follows from its position. The pixels with
the lowest keys are drawn, so one more stroke leaves most rows the same. An *area* is a full mask,
or a painted patch that is too large for a stroke.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from pixelsieve.dataset.samples import CELL, Samples
from pixelsieve.dataset.strokes import Strokes, check_class_count, scrambled
from pixelsieve.errors import InputError
from pixelsieve.features.inputs import FeatureInput
from pixelsieve.image.boxes import Region, grown
from pixelsieve.image.image import Image

MAX_ROWS = 20_000  # in all; each class gets an equal share
_LEAST_SHARES = 4  # with fewer classes, no class gets more rows than with so many
_LEAST_CLASS_ROWS = 500  # a class's share is never smaller

# A class's areas are sampled in as many cells as hold `_AREA_ROWS` pixels, within these limits.
_AREA_CELLS = (16, 128)
_AREA_ROWS = 1_000

_ACROSS = 3  # how many pixels from a row the other side of a border is looked for


def gather(
    sources: Sequence[FeatureInput], strokes: Sequence[Strokes], zero_is_class: bool
) -> tuple[np.ndarray, Samples]:
    """Return the class ids, and the training pixels: a limited random sample of each class."""
    painted = [_painted_rows(one, index) for index, one in enumerate(strokes)]
    classes = np.unique([label for one in painted for label in one.ranked])
    _check_classes(classes, zero_is_class, any(source.mask for source in sources))
    if any(one.in_area.any() for one in strokes):
        parts = [one.samples for one in painted]
    else:  # the keys alone decide, so most rows can be dropped before they are joined
        parts = _with_lowest_keys(painted, classes.tolist())
    samples = Samples.joined(parts)
    unique_strokes = samples.strokes * len(strokes) + samples.images
    samples = _thinned(replace(samples, strokes=unique_strokes))
    across = _across_borders(samples, [one.labels for one in strokes])
    samples = Samples.joined([samples, across])
    samples = replace(samples, labels=np.searchsorted(classes, samples.labels))  # ids to indices
    return classes, without_missing(sources, samples, classes)


def without_missing(
    sources: Sequence[FeatureInput], samples: Samples, classes: np.ndarray
) -> Samples:
    """Drop masked and no-data training pixels. Raise an `InputError` if a class loses all."""
    if not any(source.may_have_gaps for source in sources):
        return samples
    is_usable = np.ones(len(samples.labels), bool)
    for index, region, rows in samples.sites:
        gaps = sources[index].missing(region)
        if gaps is not None:
            is_usable[rows] = ~gaps[samples.within(rows, region)]
    counts = np.bincount(samples.labels[is_usable], minlength=len(classes))
    if not counts.all():
        raise InputError(
            f"All strokes of class {classes[counts.argmin()]} lie on pixels that hold no data. "
            "Paint that class where the image has values."
        )
    return samples.subset(is_usable)


class _Painted(NamedTuple):
    """All labelled pixels of one image, with a fixed random order in which they are sampled.

    `ranked` holds, by class id, the pixels' random keys in rising order, and those pixels' indices.
    """

    image: int
    samples: Samples
    ranked: dict[int, tuple[np.ndarray, np.ndarray]]


_painted: WeakKeyDictionary[Strokes, _Painted] = WeakKeyDictionary()


def _painted_rows(strokes: Strokes, index: int) -> _Painted:
    """List the labelled pixels of the image `index`, ranked at random within each class.

    The result is cached while `strokes` lives, so that images without new paint cost little.
    """
    cached = _painted.get(strokes)
    if cached is not None and cached.image == index:
        return cached
    ids = strokes.ids
    images = np.broadcast_to(np.int64(index), len(ids))
    on_rim = _on_rim(strokes)
    samples = Samples(ids, images, strokes.strokes, strokes.in_area, on_rim, strokes.points)
    keys = _pixel_keys(samples)
    order = np.argsort(keys)
    ranked = {}
    for label in np.unique(ids).tolist():
        rows = order[ids[order] == label]
        ranked[label] = keys[rows], rows
    painted = _Painted(index, samples, ranked)
    _painted[strokes] = painted
    return painted


def _with_lowest_keys(painted: list[_Painted], ids: list[int]) -> list[Samples]:
    """Subsample each class's labelled pixels by their random keys. Return those kept, by image."""
    most = _most_rows(len(ids))
    bounds = {}
    for label in ids:
        keys = np.concatenate(
            [one.ranked[label][0][:most] for one in painted if label in one.ranked]
        )
        bounds[label] = np.partition(keys, most - 1)[most - 1] if len(keys) > most else keys.max()
    parts = []
    for _, samples, ranked in painted:
        kept = [rows[: keys.searchsorted(bounds[i], "right")] for i, (keys, rows) in ranked.items()]
        parts.append(samples.subset(np.sort(np.concatenate([np.empty(0, int), *kept]))))
    return parts


def _most_rows(classes: int) -> int:
    """Return how many training pixels each class may have, given the number of classes."""
    return max(MAX_ROWS // max(classes, _LEAST_SHARES), _LEAST_CLASS_ROWS)


def _pixel_keys(samples: Samples) -> np.ndarray:
    """Return a fixed pseudo-random number for each training pixel, from its image and position."""
    packed = np.dot([1 << 54, 1 << 42, 1 << 21, 1], samples.points)
    return scrambled(packed ^ (samples.images << 36))


def _on_rim(strokes: Strokes) -> np.ndarray:
    """Mark the painted pixels at the right or lower edge of a stroke, to measure its thinness.

    The result is 0 for neither side, 0.5 for one and 1 for both. It is 0 in masks and large areas.
    """
    shape = strokes.points.max(axis=1, initial=0) + 2
    flat = np.ravel_multi_index(tuple(strokes.points), tuple(shape))
    wanted = flat + np.array([[1], [shape[3]]])
    others = np.minimum(np.searchsorted(flat, wanted), len(flat) - 1)
    is_linked = (flat[others] == wanted) & (strokes.ids[others] == strokes.ids)
    return np.where(strokes.in_area, 0, 1 - is_linked.mean(axis=0))


def _check_classes(classes: np.ndarray, zero_is_class: bool, is_masked: bool) -> None:
    """Raise an `InputError` if fewer than two classes are painted, or too many."""
    where = " within the mask" if is_masked else ""
    check_class_count(len(classes), "the training images")
    if not len(classes):
        raise InputError(
            f"There are no strokes{where}. Paint a few strokes for each of two or more classes."
        )
    if len(classes) == 1:
        message = (
            f"Only one class ({classes[0]}) is labelled{where}. Paint a second, "
            "such as the background."
        )
        if not zero_is_class:
            message += (
                " If this is a full mask whose 0 is the background, make 0 a class "
                "(tick '0 is a class', or pass zero_is_class=True or --zero-is-class)."
            )
        raise InputError(message)


def _thinned(samples: Samples) -> Samples:
    """Subsample each class's training pixels. Those of masks come from a limited set of tiles."""
    cells = scrambled(samples.cells(CELL))
    pixels = _pixel_keys(samples)
    classes = np.unique(samples.labels)
    kept = []
    for label in classes:
        rows = np.flatnonzero(samples.labels == label)
        order, counts = np.unique(cells[rows[samples.in_area[rows]]], return_counts=True)
        enough = np.clip(np.searchsorted(np.cumsum(counts), _AREA_ROWS) + 1, *_AREA_CELLS)
        if len(order) > enough:
            rows = rows[~samples.in_area[rows] | (cells[rows] < order[enough])]
        kept.append(rows[np.argsort(pixels[rows])[: _most_rows(len(classes))]])
    return samples.subset(np.sort(np.concatenate(kept)))


def _across_borders(samples: Samples, scribbles: Sequence[Image]) -> Samples:
    """Sample more training pixels from masks and large areas, just across the class borders.

    An even sample of a large class holds next to none of the pixels around a rare one, which would
    then be predicted too wide.
    """
    large = np.unique(samples.labels[samples.in_area])
    if not len(large):
        return samples.subset(np.empty(0, int))
    moved = replace(
        samples,
        labels=samples.labels.copy(),
        in_area=np.ones_like(samples.in_area),
        on_rim=np.zeros_like(samples.on_rim),
        points=samples.points.copy(),
    )
    steps = np.random.default_rng(0).integers(-_ACROSS, _ACROSS + 1, (2, len(samples.labels)))
    for index, (time, box), rows in samples.sites:
        volume = scribbles[index].volume
        last = np.array(volume)[1:, None] - 1
        moved.points[2:, rows] = (samples.points[2:, rows] + steps[:, rows]).clip(0, last)
        region = Region(time, grown(box, (0, _ACROSS, _ACROSS), volume))
        moved.labels[rows] = scribbles[index].read(*region)[0][moved.within(rows, region)]
    return moved.subset((moved.labels != samples.labels) & np.isin(moved.labels, large))
