"""What the record keeps about a file of labels, when it is made and after it has changed."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pixelsieve.batch.fingerprints import pixel_fingerprint
from pixelsieve.batch.naming import stem_of
from pixelsieve.batch.record import Result, Row
from pixelsieve.errors import InputError
from pixelsieve.image.image import Image
from pixelsieve.image.no_data import NoData
from pixelsieve.image.surround import Surround
from pixelsieve.io.reading import read_beside, read_labels
from pixelsieve.measurement.classes import class_ids, measure_with_profile
from pixelsieve.measurement.profiles import Profile
from pixelsieve.progress import Progress, silent
from pixelsieve.segmenter import Segmenter

MEASUREMENTS = "measurements.csv"
PROFILES = "profiles.csv"
REVIEW = "review.html"

_GEOMETRY = ("axes", "spacing", "units", "time_step")
_COUNTS = ("time", "class_id", "class_name", "pixels", "objects")
_READ_AT_ONCE = 1 << 24


def described(
    labels: Image, model: Segmenter, surround: Surround | None, progress: Progress = silent
) -> dict[str, Any]:
    """The fields of a `Result` that follow from the labels that a model gave."""
    measured = measured_fields(labels, model.class_names_, model.background_, surround, progress)
    return measured | {
        "pixels": pixel_fingerprint(labels),
        "geometry": geometry_of(labels, surround),
    }


def geometry_of(labels: Image, surround: Surround | None = None) -> dict[str, Any]:
    """What is needed to measure labels besides their pixels."""
    no_data = labels.no_data and labels.no_data.values
    geometry = {name: getattr(labels, name) for name in _GEOMETRY}
    left_out = {"surround": surround.spans} if surround else {}
    return geometry | {"shape": labels.label_shape, "no_data": no_data} | left_out


def surround_of(labels: Result) -> Surround | None:
    """What is left out of a result's rows."""
    return Surround(spans) if (spans := labels.geometry.get("surround")) else None


def profile_of(labels: Result, name: str = "") -> Profile:
    """The profile of a stack's result."""
    names = {row["class_id"]: row["class_name"] for row in labels.tables[MEASUREMENTS]}
    return Profile.of(_blank(labels.geometry, name), names, np.array(labels.planes))


def is_prediction(path: Path) -> bool:
    """Whether a file is named like a result and, as only results do, states a no-data id."""
    with suppress(InputError):
        return stem_of(path.name).endswith("_labels") and bool(read_labels(path, True).no_data)
    return False


def reexamined(path: Path, written: Result) -> Result:
    """The entry for the labels that a file holds now, given the entry of those that were written.

    A file that was only saved again is not edited. An id that was painted in gets rows too.
    """
    rows = written.tables[MEASUREMENTS]
    labels = on_geometry(path, written.geometry) if written.geometry else _on_rows(path, rows)
    if written.pixels and pixel_fingerprint(labels) == written.pixels:
        return written
    names = found_names(labels) | {row["class_id"]: row["class_name"] for row in rows}
    background = next((row["class_id"] for row in rows if row["objects"] is None), None)
    fields = measured_fields(labels, names, background, surround_of(written))
    if not written.pixels and same_measurements(fields["tables"][MEASUREMENTS], rows):
        return written
    return replace(written, edited=True, geometry=written.geometry or geometry_of(labels), **fields)


def found_names(labels: Image) -> dict[int, str]:
    """A name for each id that labels hold."""
    return {label: f"class {label}" for label in class_ids(labels)}


def same_measurements(rows: list[Row], others: list[Row]) -> bool:
    """Whether two lists of rows have the same classes, counts and sizes."""
    return len(rows) == len(others) and all(
        all(a[column] == b[column] for column in (*_COUNTS, "unit"))
        and math.isclose(a["size"] or 0, b["size"] or 0)
        for a, b in zip(rows, others, strict=True)
    )


def measured_fields(
    labels: Image,
    names: Mapping[int, str],
    background: int | None = None,
    surround: Surround | None = None,
    progress: Progress = silent,
) -> dict[str, Any]:
    """The `tables` and the `planes` of a `Result`."""
    found, profile = measure_with_profile(
        labels, names or None, progress, background=background, surround=surround
    )
    rows = [dict(zip(row._fields[1:], row[1:], strict=True)) for row in found]
    planes = profile.pixels.tolist() if rows and labels.size("Z") > 1 else []
    return {"tables": {MEASUREMENTS: rows}, "planes": planes}


def _blank(geometry: dict[str, Any], name: str) -> Image:
    return Image(
        np.broadcast_to(np.uint8(0), geometry["shape"]),
        name=name,
        no_data=geometry["no_data"] and NoData(tuple(geometry["no_data"])),
        **{name: geometry[name] for name in _GEOMETRY},
    )


def on_geometry(path: Path, geometry: dict[str, Any]) -> Image:
    """The file's pixels, with the axes, pixel size and no-data id that they were written with."""
    blank = _blank(geometry, "its image")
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
