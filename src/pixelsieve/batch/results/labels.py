"""Read and measure the files of labels in a results folder, and make their entries."""

import math
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pixelsieve.batch.results.entries import Geometry, LabelsEntry
from pixelsieve.batch.results.record import HIDDEN
from pixelsieve.errors import InputError
from pixelsieve.image.boxes import Region
from pixelsieve.image.image import Image
from pixelsieve.image.label_digest import pixel_fingerprint
from pixelsieve.io.lazy.computed import computed
from pixelsieve.io.paths import stem_of
from pixelsieve.io.reading import read_beside, read_labels
from pixelsieve.io.writing import write_image
from pixelsieve.measurement.classes import Measurement, class_ids
from pixelsieve.model.adjustments import Adjustments
from pixelsieve.progress import Progress, silent
from pixelsieve.segmentation.segmentation import Segmentation

REGIONS = Path(HIDDEN, "regions")
"""The subfolder that keeps which pixels of each result are measured, and in which region."""

_READ_AT_ONCE = 1 << 24  # pixels; larger labels stay on disk


def measured_fields(result: Segmentation, progress: Progress = silent) -> dict[str, Any]:
    """Measure a segmentation. Return its `geometry`, table `rows` and counts by plane as a dict."""
    rows, profile = result.measure_with_profile(progress=progress)
    is_stack = rows and result.labels.size("Z") > 1
    geometry = replace(
        Geometry.of(result.labels, result.left_out),
        specimen_void=result.adjustments.specimen_void,
        left_out={i: name for i, name in result.classes.items() if i not in profile.names},
        regions=result.regions.names if result.regions else {},
    )
    return {
        "geometry": geometry,
        "rows": rows,
        "planes": profile.pixels.tolist() if is_stack else [],
    }


def save_regions(folder: Path, task: str, result: Segmentation) -> None:
    """Save where a segmentation was measured, so that corrected labels are measured there too.

    The image holds the ids of the mask's regions, and 0 outside them or outside the specimen. It is
    named after `task`, the hash of the model, inputs and options.
    """
    specimen = result.specimen
    regions = result.regions
    if not (specimen or regions):
        return

    def read(region: Region) -> np.ndarray:
        ids = regions.read(region) if regions else 1
        return np.asarray(ids * specimen.read(*region)[0] if specimen else ids)

    dtype = np.min_scalar_type(max(regions.names) if regions else 1)
    (folder / REGIONS).mkdir(exist_ok=True)
    write_image(folder / REGIONS / f"{task}.ome.tif", computed(result.labels, dtype, read))


def stored_segmentation(path: Path, entry: LabelsEntry, image: Image | None = None) -> Segmentation:
    """Read a label file as a `Segmentation`, with the classes, pixel size and mask logged for it.

    Without the source `image`, the classes can be measured, but the objects cannot.
    """
    geometry = entry.geometry
    labels = on_geometry(path, geometry)
    background = next((row.class_id for row in entry.rows if row.objects is None), None)
    void = geometry.specimen_void
    result = Segmentation(
        image or labels,
        labels,
        entry.names,
        adjustments=Adjustments(
            background=background, specimen_void=void, left_out=tuple(geometry.left_out)
        ),
        surround=geometry.surround,
    )
    if void is None and not geometry.regions:
        return result
    regions_path = path.parent / REGIONS / f"{entry.task}.ome.tif"
    ids = on_geometry(regions_path, replace(geometry, no_data=None))
    specimen = None
    if void is not None:
        specimen = computed(ids, bool, lambda region: ids.read(*region)[0] != 0)
    return replace(result, found_specimen=specimen, region_ids=ids, region_names=geometry.regions)


def measured_again(path: Path, entry: LabelsEntry, content: str) -> LabelsEntry:
    """Measure a file of labels whose bytes have changed, and return its new log entry.

    `content` is the file's new checksum. A new id that was painted in gets rows too. A file that
    was only saved again, with the same ids, does not count as changed.
    """
    result = stored_segmentation(path, entry)
    result = replace(result, names=_default_names(result.labels) | entry.names)
    fields = measured_fields(result)
    pixels = pixel_fingerprint(result.labels)
    if not entry.pixels and same_measurements(fields["rows"], entry.earlier_rows):
        entry = replace(entry, pixels=pixels)  # version 1 of the record knew only the rows
    return replace(entry, content=content, is_changed=pixels != entry.pixels, **fields)


def copied_in(path: Path, content: str) -> LabelsEntry:
    """Measure a label file copied from another results folder, and return its log entry."""
    labels = read_labels(path, lazy=True)
    result = Segmentation(labels, labels, _default_names(labels), surround=None)
    return LabelsEntry(file=path.name, content=content, **measured_fields(result))


def is_prediction(path: Path) -> bool:
    """Return whether a file seems to be a batch's labels: it is named so, and has a no-data id."""
    with suppress(InputError):
        return stem_of(path.name).endswith("_labels") and bool(read_labels(path, True).no_data)
    return False


def _default_names(labels: Image) -> dict[int, str]:
    """Return a name such as "class 2" for each id that the labels hold."""
    return {label: f"class {label}" for label in class_ids(labels)}


def same_measurements(rows: list[Measurement], others: list[Measurement]) -> bool:
    """Return whether two lists of measurements have the same classes, pixel counts and sizes."""
    return len(rows) == len(others) and all(
        (a.time, a.class_id, a.class_name, a.pixels, a.unit)
        == (b.time, b.class_id, b.class_name, b.pixels, b.unit)
        and math.isclose(a.size or 0, b.size or 0)
        for a, b in zip(rows, others, strict=True)
    )


def on_geometry(path: Path, geometry: Geometry) -> Image:
    """Read a file of ids, and give it the axes, pixel size and no-data id of `geometry`."""
    blank = geometry.blank("its image")
    is_lazy = blank.data.size > _READ_AT_ONCE
    ids = read_beside(blank, partial(read_labels, path, is_lazy), path.name)
    return replace(blank.rearranged(ids.data, ids.axes), name=path.name)
