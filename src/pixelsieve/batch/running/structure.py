"""The structure of stored labels: its rows and its plots, for batches and commands."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pixelsieve.batch.inputs.files import ImageFiles
from pixelsieve.batch.inputs.naming import Item
from pixelsieve.batch.options import Reading
from pixelsieve.batch.results.entries import LabelsEntry
from pixelsieve.batch.results.labels import stored_segmentation
from pixelsieve.batch.results.record import Record
from pixelsieve.errors import InputError
from pixelsieve.image.image import Image
from pixelsieve.progress import Progress, shared_out
from pixelsieve.segmentation.class_objects import ClassObjects
from pixelsieve.structure.distribution import Distribution
from pixelsieve.structure.phase import check_size

Rows = list[dict[str, Any]]


def structure_rows(
    labels: Image, mask: Any, class_id: int, name: str, plot: Path | None, progress: Progress
) -> Rows:
    """Measure a class at each time point. The `plot` shows the thickness of all of them."""
    from pixelsieve.report.distributions import draw_thickness
    from pixelsieve.report.plots import save_plot
    from pixelsieve.structure.measures import measure_structure

    rows, values, weights = [], [], []
    for time, share in shared_out(progress, range(labels.size("T"))):
        found = measure_structure(labels, class_id, mask=mask, time=time, progress=share)
        rows.append({"class_id": class_id, "class_name": name, "time": time} | found.row())
        values.append(found.thickness.values)
        weights.append(found.thickness.weights)
    if plot:
        pooled = Distribution(np.concatenate(values), np.concatenate(weights))
        save_plot(plot, draw_thickness, pooled, found.unit)
    return rows


def sizes_rows(objects: ClassObjects, labels: Image, name: str, plot: Path) -> Rows:
    """Plot the size distribution of a class's objects, and return its row."""
    from pixelsieve.report.distributions import draw_sizes
    from pixelsieve.report.plots import save_plot
    from pixelsieve.structure.sizes import size_distribution

    sizes = size_distribution(objects.table, labels)
    save_plot(plot, draw_sizes, sizes)
    return [{"class_id": objects.class_id, "class_name": name} | sizes.row()]


def open_measured(
    path: Path, reading: Reading, voids: Sequence[int], progress: Progress
) -> tuple[Image, Any, Mapping[int, str]]:
    """Open a file of labels. Return them, the region to measure or None, and the classes' names.

    A batch's labels come without all that it left out of their shares. With `voids`, the region
    is the specimen.
    """
    from pixelsieve.measurement.specimen import find_specimen

    if voids and reading.mask:
        raise InputError("Give either --specimen or --mask.")
    mask = Path(reading.mask) if reading.mask else None
    opened = ImageFiles(Item(path, path.name, path.stem), reading, mask, {}).open_labels()
    labels, names = opened.image, {}
    check_size(labels)
    if isinstance(entry := Record(path.parent).entries.get(path.name), LabelsEntry):
        labels = stored_segmentation(path, entry, labels).measured_labels
        names = entry.names
    inside = find_specimen(labels, voids, progress=progress) if voids else opened.mask
    return labels, inside, names
