"""How much of an image each class takes up, and in how many objects."""

import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pixelsieve.dataset.strokes import check_class_count
from pixelsieve.errors import InputError
from pixelsieve.image.boxes import Box, Region, split, whole
from pixelsieve.image.image import Image
from pixelsieve.image.surround import Surround
from pixelsieve.io.lazy.blocks import block_shape
from pixelsieve.measurement.counting import count_classes
from pixelsieve.measurement.profiles import Profile
from pixelsieve.measurement.regions import Regions
from pixelsieve.measurement.spot_check import SpotResult
from pixelsieve.measurement.tables import write_table
from pixelsieve.model.adjustments import background_of
from pixelsieve.model.objects import Specks
from pixelsieve.objects.arrays import read_ids
from pixelsieve.progress import Progress, shared_out, silent

CONNECTED = "connected parts"
SEPARATED = "separated objects"
"""The two values of `Measurement.counted_by`."""

_COUNTED_AT_ONCE = 2**22  # the pixels of a block, which bound each thread's memory
_NO_DATA = -1


class Measurement(NamedTuple):
    """A row of the measurements: the amount of one class at one time point of one image.

    - `size` is the class's area or volume in `unit`, or None if the pixel size is unknown.
    - `fraction` is the class's share of the pixels that belong to any class.
    - `objects` is the number of objects, or None for the background.
    - `counted_by` says what `objects` counts: "connected parts", in which pixels that share a
      corner belong together, or "separated objects".
    - `seconds` is the time since the first time point, or None if the time step is unknown.
    - `surround_left_out` counts the pixels outside a CT reconstruction's circle, or is None.
    - `specks_dropped` counts the separated objects that were dropped for being smaller than
      `specks_below`. That size is in `unit`, or else in pixels.
    - `in_specimen` says whether the air around the specimen was left out.
    - `region` names one of a mask's regions. It is None in the rows of all that was measured.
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
    surround_left_out: int | None = None
    counted_by: str | None = None
    specks_dropped: int | None = None
    specks_below: float | None = None
    in_specimen: bool = False
    region: str | None = None


def measure(
    labels: Image,
    classes: Mapping[int, str] | Iterable[int] | None = None,
    progress: Progress = silent,
    *,
    background: int | None = None,
    surround: Surround | None = None,
) -> list[Measurement]:
    """Measure each class's area or volume, fraction and connected components, at each time point.

    Lazy labels are read once, in blocks.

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
        The id of a class that has no objects, such as a model's `background_`. The default is
        a class named "background".
    surround
        What `find_surround` found in the labels' image. It is left out.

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
    return measure_with_profile(
        labels, classes, progress, background=background, surround=surround
    )[0]


def measure_with_profile(
    labels: Image,
    classes: Mapping[int, str] | Iterable[int] | None = None,
    progress: Progress = silent,
    *,
    background: int | None = None,
    surround: Surround | None = None,
) -> tuple[list[Measurement], Profile]:
    """Measure each class as `measure` does, and also count its pixels in each plane.

    Parameters
    ----------
    labels, classes, progress, background, surround
        As for `measure`.

    Returns
    -------
    rows : list of Measurement
    profile : Profile
        Each class's fraction, plane by plane.
    """
    names = _names(labels, classes)
    background = background_of(names, background)
    left_out = surround.pixels_in(labels) if surround else None
    labels = surround.left_out_of(labels) if surround else labels
    ids = np.array(list(names), np.int64)
    rows: list[Measurement] = []
    planes = np.zeros((labels.size("T"), labels.size("Z"), len(ids)), np.int64)
    if names:
        for time, share in shared_out(progress, range(labels.size("T"))):
            planes[time], parts = count_classes(_blocks(labels, time, share), ids, labels.volume)
            rows += _rows(labels, time, names, planes[time].sum(axis=0), parts, background)
    rows = [row._replace(surround_left_out=left_out) for row in rows]
    return rows, Profile.of(labels, names, planes)


def measure_regions(
    labels: Image,
    names: dict[int, str],
    regions: Regions,
    background: int | None,
    progress: Progress,
) -> list[Measurement]:
    """Measure each class in each region of a mask. Return rows by time point, region and class.

    `names` gives the class names by rising id. The labels are read only once.
    """
    if not names:
        return []
    shape = len(regions.names), len(names)
    all_pairs = np.arange(math.prod(shape))

    def paired_blocks(time: int, share: Progress) -> Iterator[tuple[Box, np.ndarray]]:
        """Yield each block with one number for each pair of a region and a class."""
        for box, block in _blocks(labels, time, share):
            region_ids = regions.read(Region(time, box))
            pairs = np.searchsorted(list(regions.names), region_ids) * len(names)
            pairs += np.searchsorted(list(names), block)
            is_counted = (region_ids != 0) & np.isin(block, list(names))
            yield box, np.where(is_counted, pairs, _NO_DATA)

    rows = []
    for time, share in shared_out(progress, range(labels.size("T"))):
        planes, parts = count_classes(paired_blocks(time, share), all_pairs, labels.volume)
        pixels = planes.sum(axis=0).reshape(shape)
        parts = parts.reshape(shape)
        for index, name in enumerate(regions.names.values()):
            in_region = _rows(labels, time, names, pixels[index], parts[index], background)
            rows += [row._replace(region=name) for row in in_region]
    return rows


def _rows(
    labels: Image,
    time: int,
    names: dict[int, str],
    pixels: np.ndarray,
    parts: np.ndarray,
    background: int | None,
) -> Iterator[Measurement]:
    """Yield a `Measurement` for each class, given its numbers of pixels and of connected parts."""
    pixel, unit = _pixel(labels)
    seconds = labels.time_step and time * labels.time_step
    total = max(1, int(pixels.sum()))
    for label, count, part_count in zip(names, pixels.tolist(), parts.tolist(), strict=True):
        size = None if pixel is None else count * pixel
        fraction = count / total
        row = Measurement(
            labels.name, time, label, names[label], count, size, unit, fraction, None, seconds
        )
        yield row if label == background else row._replace(objects=part_count, counted_by=CONNECTED)


def with_object_counts(
    rows: Iterable[Measurement], class_id: int, counts: Sequence[int], specks: Specks | None
) -> list[Measurement]:
    """Return measurements in which one class counts its separated objects, not connected parts.

    `counts` has a number for each time point. The rows of a mask's regions stay as they are.
    """

    def counted(row: Measurement) -> Measurement:
        row = row._replace(objects=counts[row.time], counted_by=SEPARATED)
        if specks is None:
            return row
        return row._replace(specks_dropped=specks.counts[row.time], specks_below=specks.below)

    return [counted(row) if row.class_id == class_id and not row.region else row for row in rows]


def _names(labels: Image, classes: Mapping[int, str] | Iterable[int] | None) -> dict[int, str]:
    """Return the names of the classes to measure, by rising id. Unnamed ones are "Class 1" etc."""
    if classes is None:
        classes = class_ids(labels)
        if not classes:
            return {}
    names = dict(classes) if isinstance(classes, Mapping) else {i: f"Class {i}" for i in classes}
    if labels.size("C") > 1 or not names:
        raise InputError(
            f"Cannot measure {len(names)} classes in the {labels.size('C')} channels of "
            f"{labels.name}. Give labels with one class id per pixel, and at least one class."
        )
    return {label: names[label] for label in _with_data(labels, names)}


def write_measurements(
    path: str | os.PathLike[str], rows: Iterable[Measurement], spot_check: SpotResult | None = None
) -> None:
    """Write class measurements as CSV, atomically, in UTF-8 that spreadsheets recognise.

    Text that a spreadsheet would run as a formula, such as ``=1+1``, gets a leading apostrophe.

    Parameters
    ----------
    path
        The CSV file.
    rows
        What `measure` returned, for one image or several.
    spot_check
        The result of a spot check of the one image in `rows`, which adds its columns.
    """
    table = [row._asdict() for row in rows]
    if spot_check:
        table = _with_spot_check(table, spot_check)
    columns = dict.fromkeys([*Measurement._fields, *(name for row in table for name in row)])
    write_table(path, list(columns), table)


def _with_spot_check(table: list[dict[str, Any]], result: SpotResult) -> list[dict[str, Any]]:
    """Add the accuracy and class fractions estimated from hand-checked points to an image's table.

    They cover all time points together, so a time series gets extra table rows without a time.
    """
    images = {row["image"] for row in table}
    if len(images) != 1:
        raise InputError(
            f"A spot check is of one image, and the rows are of {len(images)}. "
            "Give only the rows of the image that was checked."
        )
    names = {row["class_id"]: row["class_name"] for row in table}
    is_series = table[-1]["time"] > 0
    of_regions = [row for row in table if row["region"]]
    rows = {} if is_series else {row["class_id"]: row for row in table if not row["region"]}
    for label, fraction in result.fractions.items():
        new_row = {"image": table[0]["image"], "class_id": label, "class_name": names.get(label)}
        row = rows.setdefault(label, new_row)
        for name, share in (("corrected_fraction", fraction), ("accuracy", result.accuracy)):
            row.update(zip((name, f"{name}_low", f"{name}_high"), share, strict=True))
        row["checked_points"] = result.answered
    return [*table, *rows.values()] if is_series else [*rows.values(), *of_regions]


def class_ids(labels: Image) -> list[int]:
    """Return the class ids that occur in the labels, in rising order.

    The labels' no-data id is left out. If they state none, 0 is left out.
    """
    ids: set[int] = set()
    for time in range(labels.size("T")):
        for _, block in _blocks(labels, time, silent):
            ids.update(np.unique(block).tolist())
            check_class_count(len(ids - {0, _NO_DATA}), labels.name)
    return _with_data(labels, ids - {_NO_DATA}, (0, 0))


def _with_data(
    labels: Image, ids: Iterable[int], default: tuple[int, int] = (_NO_DATA, _NO_DATA)
) -> list[int]:
    """Return the `ids` in rising order, without the labels' no-data values.

    `default` is the lowest and the highest no-data value, for labels that state none.
    """
    low, high = (labels.no_data and labels.no_data.values) or default
    return sorted(int(label) for label in ids if not low <= label <= high)


def _pixel(labels: Image) -> tuple[float | None, str | None]:
    """Return the area or volume of one pixel with its unit, or (None, None) if it is unknown."""
    axes = [axis for axis in labels.spatial_axes if axis != "Z" or labels.size("Z") > 1]
    sizes = [size for size in map(labels.pixel_size, axes) if size]
    if labels.units is None or len(sizes) < len(axes):
        return None, None
    return math.prod(sizes), labels.units + {2: "²", 3: "³"}[len(sizes)]


def _blocks(labels: Image, time: int, progress: Progress) -> Iterator[tuple[Box, np.ndarray]]:
    """Yield the bounding box and the ZYX class ids of each block of a time point, in C order."""
    shape = block_shape(labels.data, labels.axes, (1,) * len(labels.axes), _COUNTED_AT_ONCE)
    steps = dict(zip(labels.axes, shape, strict=True))
    boxes = split(whole(labels.volume), tuple(steps.get(axis, 1) for axis in "ZYX"))
    for done, box in enumerate(boxes):
        progress(done / len(boxes), "Measuring")
        yield box, read_ids(labels, time, box)
