"""Drawing the training rows: a bounded, even sample of each class's labelled pixels."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from pixelsieve.dataset.samples import CELL, Samples
from pixelsieve.dataset.strokes import (
    Strokes,
    check_class_count,
    scrambled,
)
from pixelsieve.errors import InputError
from pixelsieve.features.inputs import FeatureInput
from pixelsieve.image.boxes import Region, grown
from pixelsieve.image.image import Image

MAX_ROWS = 20_000

_AREA_CELLS = (16, 128)  # the least and the most cells from which one class's areas are sampled

_AREA_ROWS = 1_000

_ACROSS = 3  # how far from a row the other side of a border is looked for


def gather(
    sources: Sequence[FeatureInput], found: Sequence[Strokes], zero_is_class: bool
) -> tuple[np.ndarray, Samples]:
    """The class ids, and a bounded, even sample of each class's usable pixels."""
    painted = [_painted_rows(one, index) for index, one in enumerate(found)]
    ids = np.unique([label for one in painted for label in one.ranked])
    _check_classes(ids, zero_is_class, any(source.mask for source in sources))
    parts = [one.samples for one in painted]
    if not any(one.in_area.any() for one in found):  # only then do the keys alone decide
        parts = _lowest(painted, ids.tolist())
    samples = Samples(
        *(np.concatenate([getattr(one, f.name) for one in parts], -1) for f in fields(Samples))
    )
    samples = _thinned(replace(samples, strokes=samples.strokes * len(found) + samples.images))
    samples = samples.joined(_across_borders(samples, [one.labels for one in found]))
    usable = np.ones(len(samples.labels), bool)
    for index, region, rows in samples.sites:
        source = sources[index]
        if (gaps := source.missing(region)) is not None:
            usable[rows] = ~gaps[samples.within(rows, region)]
    if lost := sorted(set(ids.tolist()) - set(samples.labels[usable].tolist())):
        raise InputError(
            f"All strokes of class {lost[0]} lie on pixels that hold no data. "
            "Paint that class where the image has values."
        )
    samples = samples.subset(usable)
    classes, labels = np.unique(samples.labels, return_inverse=True)
    return classes, replace(samples, labels=labels)


class _Painted(NamedTuple):
    """One image's labelled pixels. `ranked` has each class's rising keys, and their rows."""

    image: int
    samples: Samples
    ranked: dict[int, tuple[np.ndarray, np.ndarray]]


_painted: WeakKeyDictionary[Strokes, _Painted] = WeakKeyDictionary()


def _painted_rows(found: Strokes, index: int) -> _Painted:
    """They are kept while the strokes live, so a stroke costs little for the other images."""
    if (known := _painted.get(found)) is None or known.image != index:
        origins = np.broadcast_to(np.int64(index), len(found.ids))
        own = Samples(
            found.ids, origins, found.strokes, found.in_area, _on_rim(found), found.points
        )
        order = np.argsort(keys := _pixel_keys(own))
        rows = {label: order[found.ids[order] == label] for label in np.unique(found.ids).tolist()}
        ranked = {label: (keys[some], some) for label, some in rows.items()}
        known = _painted[found] = _Painted(index, own, ranked)
    return known


def _lowest(painted: list[_Painted], ids: list[int]) -> list[Samples]:
    """Each image's rows whose keys are among the lowest of their class on all images."""
    most, bounds = _most_rows(len(ids)), {}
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
    return max(MAX_ROWS // max(classes, 4), 500)


def _pixel_keys(samples: Samples) -> np.ndarray:
    return scrambled(np.dot([1 << 54, 1 << 42, 1 << 21, 1], samples.points) ^ samples.images << 36)


def _on_rim(found: Strokes) -> np.ndarray:
    """For each pixel, the share of its next pixels along Y and X that lack its paint."""
    shape = found.points.max(axis=1, initial=0) + 2
    flat = np.ravel_multi_index(tuple(found.points), tuple(shape))
    wanted = flat + np.array([[1], [shape[3]]])
    others = np.minimum(np.searchsorted(flat, wanted), len(flat) - 1)
    is_linked = (flat[others] == wanted) & (found.ids[others] == found.ids)
    return np.where(found.in_area, 0, 1 - is_linked.mean(axis=0))


def _check_classes(classes: np.ndarray, zero_is_class: bool, is_masked: bool) -> None:
    where = " within the mask" if is_masked else ""
    check_class_count(len(classes), "the training images")
    if not len(classes):
        raise InputError(
            f"There are no strokes{where}. Paint a few strokes for each of two or more classes."
        )
    if len(classes) == 1:
        mask = (
            " If this is a full mask whose 0 is the background, make 0 a class "
            "(tick '0 is a class', or pass zero_is_class=True or --zero-is-class)."
        )
        raise InputError(
            f"Only one class ({classes[0]}) is labelled{where}. Paint a second, "
            "such as the background." + ("" if zero_is_class else mask)
        )


def _thinned(samples: Samples) -> Samples:
    """Bound each class's rows, and the cells that its areas are drawn from."""
    cells = scrambled(samples.cells(CELL))
    pixels = _pixel_keys(samples)
    classes, kept = np.unique(samples.labels), []
    for label in classes:
        rows = np.flatnonzero(samples.labels == label)
        order, counts = np.unique(cells[rows[samples.in_area[rows]]], return_counts=True)
        enough = np.clip(np.searchsorted(np.cumsum(counts), _AREA_ROWS) + 1, *_AREA_CELLS)
        if len(order) > enough:
            rows = rows[~samples.in_area[rows] | (cells[rows] < order[enough])]
        kept.append(rows[np.argsort(pixels[rows])[: _most_rows(len(classes))]])
    return samples.subset(np.sort(np.concatenate(kept)))


def _across_borders(samples: Samples, scribbles: Sequence[Image]) -> Samples:
    """Pixels of large areas that lie close to the rows of other classes.

    An even sample of a large class holds next to none of the pixels around a rare one, which would
    then be predicted too wide.
    """
    moved = replace(samples, points=samples.points.copy(), labels=samples.labels.copy())
    moved = replace(moved, in_area=np.ones_like(moved.in_area), on_rim=0 * moved.on_rim)
    large = np.unique(samples.labels[samples.in_area])
    steps = np.random.default_rng(0).integers(-_ACROSS, _ACROSS + 1, (2, len(samples.labels)))
    for index, (time, box), rows in samples.sites if len(large) else ():
        volume = scribbles[index].volume
        last = np.array(volume)[1:, None] - 1
        moved.points[2:, rows] = (samples.points[2:, rows] + steps[:, rows]).clip(0, last)
        region = Region(time, grown(box, (0, _ACROSS, _ACROSS), volume))
        moved.labels[rows] = scribbles[index].read(*region)[0][moved.within(rows, region)]
    return moved.subset((moved.labels != samples.labels) & np.isin(moved.labels, large))
