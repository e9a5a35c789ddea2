"""Measure and plot the structure and the object sizes of stored labels.

Batches use this, and so do the commands ``structure`` and ``mesh``.
"""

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
    """Measure a class's connectivity, surface and thickness. Return a table row per time point.

    If `plot` is a path, the thickness distribution over all time points is drawn there.
    """
    from pixelsieve.report.distributions import draw_thickness
    from pixelsieve.report.plots import save_plot
    from pixelsieve.structure.measures import measure_structure

    rows = []
    thicknesses = []
    for time, share in shared_out(progress, range(labels.size("T"))):
        structure = measure_structure(labels, class_id, mask=mask, time=time, progress=share)
        rows.append({"class_id": class_id, "class_name": name, "time": time} | structure.row())
        thicknesses.append(structure.thickness)
    if plot:
        values = np.concatenate([thickness.values for thickness in thicknesses])
        weights = np.concatenate([thickness.weights for thickness in thicknesses])
        pooled = Distribution(values, weights)
        save_plot(plot, draw_thickness, pooled, structure.unit)
    return rows


def sizes_rows(objects: ClassObjects, labels: Image, name: str, plot: Path) -> Rows:
    """Draw the size distribution of a class's objects into `plot`. Return its one table row."""
    from pixelsieve.report.distributions import draw_sizes
    from pixelsieve.report.plots import save_plot
    from pixelsieve.structure.sizes import size_distribution

    sizes = size_distribution(objects.table, labels)
    save_plot(plot, draw_sizes, sizes)
    return [{"class_id": objects.class_id, "class_name": name} | sizes.row()]


def open_measured(
    path: Path, reading: Reading, voids: Sequence[int], progress: Progress
) -> tuple[Image, Any, Mapping[int, str]]:
    """Open a file of labels. Return the labels, the mask to measure in or None, and class names.

    If a batch wrote the file, the pixels that it did not measure become no-data. `voids` are the
    ids of the pores and the air: if any are given, the mask is the specimen.
    """
    from pixelsieve.measurement.specimen import find_specimen

    if voids and reading.mask:
        raise InputError("Both --specimen and --mask say where to measure. Give only one of them.")
    mask = Path(reading.mask) if reading.mask else None
    opened = ImageFiles(Item(path, path.name, path.stem), reading, mask, {}).open_labels()
    labels = opened.image
    check_size(labels)
    names = {}
    entry = Record(path.parent).entries.get(path.name)
    if isinstance(entry, LabelsEntry):
        labels = stored_segmentation(path, entry, labels).measured_labels
        names = entry.names
    inside = find_specimen(labels, voids, progress=progress) if voids else opened.mask
    return labels, inside, names
