"""Which labelled pixels become rows of the training table."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.image import Image, grown
from pixelsieve.painted import check_class_count, find_painted, scrambled
from pixelsieve.samples import CELL, Samples
from pixelsieve.scene import Region, Scene

MAX_ROWS = 20_000

_AREA_CELLS = (16, 128)  # the least and the most cells from which one class's areas are sampled
_AREA_ROWS = 1_000
_ACROSS = 3  # how far from a row the other side of a border is looked for


def gather(
    scenes: Sequence[Scene], scribbles: Sequence[Image], zero_is_class: bool
) -> tuple[np.ndarray, Samples]:
    """The class ids, and a bounded, even sample of each class's usable pixels."""
    found = [
        find_painted(labels, zero_is_class, scene.mask)
        for scene, labels in zip(scenes, scribbles, strict=True)
    ]
    points, ids, strokes, in_area = (np.concatenate(p, axis=-1) for p in zip(*found, strict=True))
    origins = np.repeat(np.arange(len(found)), [len(painted.ids) for painted in found])
    _check_classes(np.unique(ids), zero_is_class, any(scene.mask for scene in scenes))
    samples = _thinned(Samples(ids, origins, strokes * len(found) + origins, in_area, points))
    samples = samples.joined(_across_borders(samples, scribbles))
    usable = np.ones(len(samples.labels), bool)
    for index, region, rows in samples.sites:
        scene = scenes[index]
        if (gaps := scene.missing(region)) is not None:
            usable[rows] = ~gaps[samples.within(rows, region)]
    if lost := sorted(set(ids.tolist()) - set(samples.labels[usable].tolist())):
        raise InputError(
            f"All strokes of class {lost[0]} lie on pixels that are not finite. "
            "Paint that class where the image has values."
        )
    samples = samples.subset(usable)
    classes, labels = np.unique(samples.labels, return_inverse=True)
    return classes, replace(samples, labels=labels)


def _check_classes(classes: np.ndarray, zero_is_class: bool, is_masked: bool) -> None:
    where = " within the mask" * is_masked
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
            "such as the background." + mask * (not zero_is_class)
        )


def _thinned(samples: Samples) -> Samples:
    """Bound each class's rows, and the cells that its areas are drawn from."""
    cells = scrambled(samples.cells(CELL))
    pixels = scrambled(
        np.dot([1 << 54, 1 << 42, 1 << 21, 1], samples.points) ^ samples.scenes << 36
    )
    classes, kept = np.unique(samples.labels), []
    for label in classes:
        rows = np.flatnonzero(samples.labels == label)
        order, counts = np.unique(cells[rows[samples.in_area[rows]]], return_counts=True)
        enough = np.clip(np.searchsorted(np.cumsum(counts), _AREA_ROWS) + 1, *_AREA_CELLS)
        if len(order) > enough:
            rows = rows[~samples.in_area[rows] | (cells[rows] < order[enough])]
        kept.append(rows[np.argsort(pixels[rows])[: max(MAX_ROWS // max(len(classes), 4), 500)]])
    return samples.subset(np.sort(np.concatenate(kept)))


def _across_borders(samples: Samples, scribbles: Sequence[Image]) -> Samples:
    """Pixels of large areas that lie close to the rows of other classes.

    An even sample of a large class holds next to none of the pixels around a rare one, which would
    then be predicted too wide.
    """
    moved = replace(samples, points=samples.points.copy(), labels=samples.labels.copy())
    large = np.unique(samples.labels[samples.in_area])
    steps = np.random.default_rng(0).integers(-_ACROSS, _ACROSS + 1, (2, len(samples.labels)))
    for index, (time, box), rows in samples.sites if len(large) else ():
        volume = scribbles[index].volume
        last = np.array(volume)[1:, None] - 1
        moved.points[2:, rows] = (samples.points[2:, rows] + steps[:, rows]).clip(0, last)
        region = Region(time, grown(box, (0, _ACROSS, _ACROSS), volume))
        moved.labels[rows] = scribbles[index].read(*region)[0][moved.within(rows, region)]
    return moved.subset((moved.labels != samples.labels) & np.isin(moved.labels, large))
