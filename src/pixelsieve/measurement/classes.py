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

_COUNTED_AT_ONCE = 2**22
_NO_DATA = -1


class Measurement(NamedTuple):
    """One class at one time point of one image.

    `size` is its area or volume in `unit`, or None if the pixel size is unknown. `fraction` is its
    share of the pixels that belong to any class. `objects` is None for the background. Otherwise
    `counted_by` says what it counts: "connected parts", in which pixels that share a corner belong
    together, or "separated objects".
    `seconds` is the time since the first time point, or None if the time step is unknown.
    `surround_left_out` counts the pixels of a reconstruction's surround, or is None without one.
    With separated objects, `specks_dropped` counts those below the size `specks_below`. That is in
    `unit`, or else in pixels.
    `in_specimen` says whether the air around the specimen was left out. `region` is the name of one
    of a mask's regions, or None in the rows of all that was measured.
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
    """Like `measure`, and count each plane in the same pass.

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
    for time, share in shared_out(progress, range(labels.size("T") if names else 0)):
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
    """Measure each class in each region, in one pass. `names` are in the order of their ids."""
    shape = len(regions.names), len(names)

    def paired_blocks(time: int, share: Progress) -> Iterator[tuple[Box, np.ndarray]]:
        for box, block in _blocks(labels, time, share):
            own = regions.read(Region(time, box))
            pairs = np.searchsorted(list(regions.names), own) * len(names)
            pairs += np.searchsorted(list(names), block)
            yield box, np.where((own != 0) & np.isin(block, list(names)), pairs, _NO_DATA)

    rows = []
    for time, share in shared_out(progress, range(labels.size("T") if names else 0)):
        every = np.arange(math.prod(shape))
        planes, parts = count_classes(paired_blocks(time, share), every, labels.volume)
        counts = planes.sum(axis=0).reshape(shape), parts.reshape(shape)
        for name, pixels, own in zip(regions.names.values(), *counts, strict=True):
            found = _rows(labels, time, names, pixels, own, background)
            rows += [row._replace(region=name) for row in found]
    return rows


def _rows(
    labels: Image,
    time: int,
    names: dict[int, str],
    pixels: np.ndarray,
    parts: np.ndarray,
    background: int | None,
) -> Iterator[Measurement]:
    """Yield a row for each class, given its numbers of pixels and of connected parts."""
    pixel, unit = _pixel(labels)
    seconds = labels.time_step and time * labels.time_step
    total = max(1, int(pixels.sum()))
    for (label, name), n, count in zip(names.items(), pixels.tolist(), parts.tolist(), strict=True):
        row = Measurement(
            labels.name, time, label, name, n, pixel and n * pixel, unit, n / total, None, seconds
        )
        yield row if label == background else row._replace(objects=count, counted_by=CONNECTED)


def with_object_counts(
    rows: Iterable[Measurement], class_id: int, counts: Sequence[int], specks: Specks | None
) -> list[Measurement]:
    """Return the rows with a class's numbers of separated objects, one for each time point."""

    def counted(row: Measurement) -> Measurement:
        row = row._replace(objects=counts[row.time], counted_by=SEPARATED)
        if specks is None:
            return row
        return row._replace(specks_dropped=specks.counts[row.time], specks_below=specks.below)

    return [counted(row) if row.class_id == class_id and not row.region else row for row in rows]


def _names(labels: Image, classes: Mapping[int, str] | Iterable[int] | None) -> dict[int, str]:
    """The classes to measure, in rising order."""
    if classes is None and not (classes := class_ids(labels)):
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
    """Write rows as CSV, atomically, in UTF-8 that spreadsheets recognise.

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
    """The check covers all time points, so in a series it gets rows of its own, without a time."""
    images = {row["image"] for row in table}
    if len(images) != 1:
        raise InputError(f"A spot check is of one image, and the rows are of {len(images)}.")
    names, is_series = {r["class_id"]: r["class_name"] for r in table}, table[-1]["time"] > 0
    of_regions = [row for row in table if row["region"]]
    rows = {} if is_series else {row["class_id"]: row for row in table if not row["region"]}
    for label, fraction in result.fractions.items():
        own = {"image": table[0]["image"], "class_id": label, "class_name": names.get(label)}
        row = rows.setdefault(label, own)
        for name, share in (("corrected_fraction", fraction), ("accuracy", result.accuracy)):
            row.update(zip((name, f"{name}_low", f"{name}_high"), share, strict=True))
        row["checked_points"] = result.answered
    return [*table, *rows.values()] if is_series else [*rows.values(), *of_regions]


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
    axes = [axis for axis in labels.spatial_axes if axis != "Z" or labels.size("Z") > 1]
    sizes = [size for axis in axes if (size := labels.pixel_size(axis))]
    if labels.units is None or len(sizes) < len(axes):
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
