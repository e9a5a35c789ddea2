"""How much of an image each class takes up, and in how many objects."""

import math
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from pixelsieve.dataset.strokes import check_class_count
from pixelsieve.errors import InputError
from pixelsieve.image.boxes import Box, split, whole
from pixelsieve.image.image import Image
from pixelsieve.io.blocks import block_shape
from pixelsieve.measurement.counting import PartCounter
from pixelsieve.measurement.tables import write_table
from pixelsieve.objects.frames import read_ids
from pixelsieve.progress import Progress, shared_out, silent

_COUNTED_AT_ONCE = 2**22
_NO_DATA = -1


class Measurement(NamedTuple):
    """One class at one time point of one image.

    `size` is its area or volume in `unit`, or None if the pixel size is unknown. `fraction` is its
    share of the pixels that belong to any class. `objects` counts its connected parts, in which
    pixels that share a corner belong together. It is None for the background.
    `seconds` is the time since the first time point, or None if the time step is unknown.
    """

    image: str
    time: int
    class_id: int
    class_name: str
    pixels: int
    size: float | None
    unit: str | None
    fraction: float
    objects: int | None
    seconds: float | None = None


def measure(
    labels: Image,
    classes: Mapping[int, str] | Iterable[int] | None = None,
    progress: Progress = silent,
    *,
    background: int | None = None,
) -> list[Measurement]:
    """Measure each class at each time point. Lazy labels are read once, in blocks.

    Parameters
    ----------
    labels
        Class ids, with the axes and the pixel size of their image. A stack counts as a volume.
        Its `no_data` is left out.
    classes
        The class ids, or their names by id. Pixels of any other value count as no data. The
        default is every id that the labels hold, except their no-data id, or 0 if they state none.
    progress
        Called with the fraction done and the step's name. It cancels by raising.
    background
        The id of a class that has no objects, such as a model's `background_`.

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
    if classes is None and not (classes := class_ids(labels)):
        return []
    names = dict(classes) if isinstance(classes, Mapping) else {i: f"Class {i}" for i in classes}
    if labels.size("C") > 1 or not names:
        raise InputError(
            f"Cannot measure {len(names)} classes in the {labels.size('C')} channels of "
            f"{labels.name}. Give labels with one class id per pixel, and at least one class."
        )
    if not (kept := _with_data(labels, names)):
        return []
    ids = np.array(kept, np.int64)
    pixel, unit = _pixel(labels.squeezed())
    rows = []
    for time, share in shared_out(progress, range(labels.size("T"))):
        counter = PartCounter(ids, labels.volume)
        for box, block in _blocks(labels, time, share):
            counter.add(box, block)
        total = max(1, int(counter.pixels.sum()))
        parts = [
            None if i == background else int(n) for i, n in zip(ids, counter.parts(), strict=True)
        ]
        counts = zip(ids.tolist(), counter.pixels.tolist(), parts, strict=True)
        seconds = labels.time_step and time * labels.time_step
        rows += [
            Measurement(
                labels.name, time, i, names[i], n, pixel and n * pixel, unit, n / total, k, seconds
            )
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
    write_table(path, Measurement._fields, (row._asdict() for row in rows))


def class_ids(labels: Image) -> list[int]:
    """The ids that labels hold, without their no-data id, or without 0 if they state none."""
    found: set[int] = set()
    for time in range(labels.size("T")):
        for _, block in _blocks(labels, time, silent):
            found.update(np.unique(block).tolist())
            check_class_count(len(found - {0, _NO_DATA}), labels.name)
    return _with_data(labels, found - {_NO_DATA}, (0, 0))


def _with_data(
    labels: Image, ids: Iterable[int], default: tuple[int, int] = (_NO_DATA, _NO_DATA)
) -> list[int]:
    """Those of the ids that are not no-data values, in rising order."""
    low, high = (labels.no_data and labels.no_data.values) or default
    return sorted(int(label) for label in ids if not low <= label <= high)


def _pixel(labels: Image) -> tuple[float | None, str | None]:
    """The area or volume of one pixel, and its unit."""
    sizes = [size for size in labels.spacing or () if size is not None]
    if labels.units is None or len(sizes) < len(labels.spatial_axes):
        return None, None
    return math.prod(sizes), labels.units + {2: "²", 3: "³"}[len(sizes)]


def _blocks(labels: Image, time: int, progress: Progress) -> Iterator[tuple[Box, np.ndarray]]:
    """Each block's box and its ZYX ids, in C order."""
    shape = block_shape(labels.data, labels.axes, (1,) * len(labels.axes), _COUNTED_AT_ONCE)
    steps = dict(zip(labels.axes, shape, strict=True))
    boxes = split(whole(labels.volume), tuple(steps.get(axis, 1) for axis in "ZYX"))
    for done, box in enumerate(boxes):
        progress(done / len(boxes), "Measuring")
        yield box, read_ids(labels, time, box)
