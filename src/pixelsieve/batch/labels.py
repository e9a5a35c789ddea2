"""What the record keeps about a file of labels, when it is made and after it has changed."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pixelsieve.batch.fingerprints import pixel_fingerprint
from pixelsieve.batch.record import Result, Row
from pixelsieve.image.image import Image
from pixelsieve.image.no_data import NoData
from pixelsieve.io.reading import read_beside, read_labels
from pixelsieve.measurement.classes import class_ids, measure
from pixelsieve.progress import Progress, silent
from pixelsieve.segmenter import Segmenter

MEASUREMENTS = "measurements.csv"

_GEOMETRY = ("axes", "spacing", "units", "time_step")
_COUNTS = ("time", "class_id", "class_name", "pixels", "objects")
_READ_AT_ONCE = 1 << 24


def described(labels: Image, model: Segmenter, progress: Progress = silent) -> dict[str, Any]:
    """The fields of a `Result` that follow from the labels that a model gave."""
    return {
        "tables": _tables(labels, model.class_names_, model.background_, progress),
        "pixels": pixel_fingerprint(labels),
        "geometry": geometry_of(labels),
    }


def geometry_of(labels: Image) -> dict[str, Any]:
    """What is needed to measure labels besides their pixels."""
    no_data = labels.no_data and labels.no_data.values
    geometry = {name: getattr(labels, name) for name in _GEOMETRY}
    return geometry | {"shape": labels.label_shape, "no_data": no_data}


def reexamined(path: Path, written: Result) -> Result:
    """The entry for the labels that a file holds now, given the entry of those that were written.

    A file that was only saved again is not edited. An id that was painted in gets rows too.
    """
    rows = written.tables[MEASUREMENTS]
    labels = on_geometry(path, written.geometry) if written.geometry else _on_rows(path, rows)
    if written.pixels and pixel_fingerprint(labels) == written.pixels:
        return written
    names = {label: f"class {label}" for label in class_ids(labels)}
    names |= {row["class_id"]: row["class_name"] for row in rows}
    background = next((row["class_id"] for row in rows if row["objects"] is None), None)
    tables = _tables(labels, names, background)
    if not written.pixels and same_measurements(tables[MEASUREMENTS], rows):
        return written
    return replace(written, edited=True, tables=tables)


def same_measurements(rows: list[Row], others: list[Row]) -> bool:
    """Whether two lists of rows have the same classes, counts and sizes."""
    return len(rows) == len(others) and all(
        all(a[column] == b[column] for column in (*_COUNTS, "unit"))
        and math.isclose(a["size"] or 0, b["size"] or 0)
        for a, b in zip(rows, others, strict=True)
    )


def _tables(
    labels: Image, names: Mapping[int, str], background: int | None, progress: Progress = silent
) -> dict[str, list[Row]]:
    rows = (row._asdict() for row in measure(labels, names, progress, background=background))
    return {MEASUREMENTS: [{k: v for k, v in row.items() if k != "image"} for row in rows]}


def on_geometry(path: Path, geometry: dict[str, Any]) -> Image:
    """The file's pixels, with the axes, pixel size and no-data id that they were written with."""
    blank = Image(
        np.broadcast_to(np.uint8(0), geometry["shape"]),
        name="its image",
        no_data=geometry["no_data"] and NoData(tuple(geometry["no_data"])),
        **{name: geometry[name] for name in _GEOMETRY},
    )
    read = partial(read_labels, path, blank.data.size > _READ_AT_ONCE)
    found = read_beside(blank, read, path.name)
    return replace(blank.rearranged(found.data, found.axes), name=path.name)


def _on_rows(path: Path, rows: list[Row]) -> Image:
    """The same for a result of version 1, whose rows are all that is known of its geometry."""
    labels, ids = read_labels(path, lazy=True), [row["class_id"] for row in rows]
    if rows[-1]["time"] and labels.size("T") == 1 and "Z" in labels.axes:
        labels = Image(labels.data, labels.axes.replace("Z", "T"), name=labels.name)
    no_data = int(np.iinfo(np.min_scalar_type(max(ids) + 1)).max) if 0 in ids else 0
    labels = replace(labels, no_data=NoData((no_data, no_data)))
    if sized := next((row for row in rows if row["size"]), None):
        count = len(labels.spatial_axes)
        side = (sized["size"] / sized["pixels"]) ** (1 / count)
        return replace(labels, spacing=(side,) * count, units=sized["unit"][:-1])
    return replace(labels, spacing=None)
