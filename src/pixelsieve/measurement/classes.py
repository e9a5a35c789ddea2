"""How much of an image each class takes up, and in how many objects."""

import csv
import itertools
import math
import os
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.image.boxes import Span
from pixelsieve.image.image import Image
from pixelsieve.io.blocks import block_shape
from pixelsieve.measurement.components import ObjectCounter
from pixelsieve.progress import Progress, shared_out, silent
from pixelsieve.storage.atomic import replacing

_COUNTED_AT_ONCE = 2**22


class Measurement(NamedTuple):
    """One class at one time point of one image.

    `size` is its area or volume in `unit`, or None if the pixel size is unknown. `fraction` is its
    share of the pixels that belong to any class. Pixels that share a corner are one object.
    """

    image: str
    time: int
    class_id: int
    class_name: str
    pixels: int
    size: float | None
    unit: str | None
    fraction: float
    objects: int


def measure(
    labels: Image, classes: Mapping[int, str] | Iterable[int], progress: Progress = silent
) -> list[Measurement]:
    """Measure each class at each time point. Lazy labels are read once, in blocks.

    Parameters
    ----------
    labels
        Class ids, with the axes and the pixel size of their image. A stack counts as a volume.
    classes
        The class ids, or their names by id. Pixels of any other value count as no data.
    progress
        Called with the fraction done and the step's name. It cancels by raising.

    Returns
    -------
    list of Measurement
        A row for each time point and class, in that order.

    Examples
    --------
    >>> labels = Image(np.array([[1, 2, 1], [1, 2, 0]]), "YX", (0.5, 0.5), "µm", "a.tif")
    >>> cell = measure(labels, {1: "cell", 2: "gap"})[0]
    >>> cell.size, cell.unit, cell.fraction, cell.objects
    (0.75, 'µm²', 0.6, 2)
    """
    names = dict(classes) if isinstance(classes, Mapping) else {i: f"Class {i}" for i in classes}
    if labels.size("C") > 1 or not names:
        raise InputError(
            f"Cannot measure {len(names)} classes in the {labels.size('C')} channels of "
            f"{labels.name}. Give labels with one class id per pixel, and at least one class."
        )
    ids = np.array(sorted(names), np.int64)
    pixel, unit = _pixel(labels.squeezed())
    rows = []
    for time, share in shared_out(progress, range(labels.size("T"))):
        counter = _counted(labels, time, ids, share)
        total = max(1, int(counter.pixels.sum()))
        counts = zip(ids.tolist(), counter.pixels.tolist(), counter.objects().tolist(), strict=True)
        rows += [
            Measurement(labels.name, time, i, names[i], n, pixel and n * pixel, unit, n / total, k)
            for i, n, k in counts
        ]
    return rows


def write_measurements(path: str | os.PathLike[str], rows: Iterable[Measurement]) -> None:
    """Write rows as CSV, atomically, in UTF-8 that spreadsheets recognise.

    Text that a spreadsheet would run as a formula, such as ``=1+1``, gets a leading apostrophe.

    Parameters
    ----------
    path
        The CSV file.
    rows
        What `measure` returned, for one image or several.
    """
    with (
        replacing(path) as temporary,
        temporary.open("w", encoding="utf-8-sig", errors="replace", newline="") as file,
    ):
        table = csv.writer(file)
        table.writerow(Measurement._fields)
        table.writerows(map(_cell, row) for row in rows)


def _cell(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.10g}"
    if isinstance(value, str) and (value[:1].isspace() or value.startswith(tuple("=+-@"))):
        return "'" + value
    return value


def _pixel(labels: Image) -> tuple[float | None, str | None]:
    """The area or volume of one pixel, and its unit."""
    sizes = [size for size in labels.spacing or () if size is not None]
    if labels.units is None or len(sizes) < len(labels.spatial_axes):
        return None, None
    return math.prod(sizes), labels.units + {2: "²", 3: "³"}[len(sizes)]


def _counted(labels: Image, time: int, ids: np.ndarray, progress: Progress) -> ObjectCounter:
    shape = block_shape(labels.data, labels.axes, (1,) * len(labels.axes), _COUNTED_AT_ONCE)
    steps = dict(zip(labels.axes, shape, strict=True))
    planes, rows, columns = (_spans(labels.size(axis), steps.get(axis, 1)) for axis in "ZYX")
    counter = ObjectCounter(ids, (len(planes), len(rows), len(columns)))
    places = list(itertools.product(range(len(planes)), range(len(rows)), range(len(columns))))
    for done, (z, y, x) in enumerate(places):
        progress(done / len(places), "Measuring")
        counter.add((z, y, x), labels.read(time, (planes[z], rows[y], columns[x]))[0])
    return counter


def _spans(size: int, step: int) -> list[Span]:
    return [Span(start, min(start + step, size)) for start in range(0, size, step)]
