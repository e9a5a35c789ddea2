"""Making a `Project` record from the session, and opening the layers that a record refers to."""

import logging
import math
from collections.abc import Callable, Sequence
from pathlib import Path

from napari.components import ViewerModel
from napari.layers import Layer

from napari_pixelsieve import PLUGIN
from napari_pixelsieve.layers.basics import path_of, shape_of
from napari_pixelsieve.state.image_entry import ImageEntry, is_storable
from napari_pixelsieve.state.references import best_match
from napari_pixelsieve.state.session import Session
from napari_pixelsieve.storage.images import stored_image
from pixelsieve.errors import InputError
from pixelsieve.io import FORMATS, ending
from pixelsieve.project import LayerReference, Project, StoredImage, StoredResult

RESULT_BYTES = 512 << 20
"""A project holds results up to this total size, uncompressed. Corrections are always saved."""


def project_of(
    session: Session, is_current: Callable[[ImageEntry], bool], is_autosave: bool = False
) -> tuple[Project, list[str]]:
    """Return the open project as a record to save, and the names of the layers left out of it.

    The record lacks the model, segmentations that are too large, and layers that have no file.
    `is_current` tells whether an image's segmentation is up to date. An autosave holds only the
    segmentations that the user has corrected.
    """
    entries = session.listed
    for entry in entries:
        entry.collect_corrections(is_thorough=not is_autosave)
    records = {entry: stored_image(entry, is_current(entry)) for entry in entries}
    free_bytes = RESULT_BYTES
    lacking = []

    def if_room(result: StoredResult | None) -> StoredResult | None:
        nonlocal free_bytes
        if result is None:
            return None
        size = math.prod(result.labels.shape) * result.labels.dtype.itemsize
        if is_storable(result.labels.shape) and size <= free_bytes:
            free_bytes -= size
            return result
        lacking.append(result.name)
        return None

    corrected_first = sorted(entries, key=lambda entry: not entry.is_corrected)
    for entry in corrected_first:
        record = records[entry]
        is_edited = entry.is_corrected or (record.result and record.result.is_edited)
        result = if_room(record.result if is_edited or not is_autosave else None)
        kept = () if is_autosave else tuple(filter(None, map(if_room, record.kept)))
        records[entry] = record._replace(result=result, kept=kept)
        layers = [x for x in entry.sources if x is not entry.layers.mask or record.mask is None]
        lacking += [x.name for x in layers if not (path_of(x) or x.source.sample)]
    project = Project(
        images=list(records.values()),
        classes=dict(session.classes),
        settings=session.settings,
        adjustments=session.classes.adjustments,
        current=entries.index(session.current) if session.current in entries else 0,
        study=session.study,
    )
    return project, list(dict.fromkeys(lacking))


def frozen(project: Project) -> Project:
    """Return a project with copies of its painted arrays, which later painting cannot change."""
    return project._replace(images=list(map(StoredImage.copied, project.images)))


def check_no_input(session: Session, target: Path) -> None:
    """Raise `InputError` if writing `target` would overwrite an image, feature layer or mask."""
    if not target.exists():
        return
    locations = {entry.location for entry in session.entries}
    locations |= {path_of(layer) for entry in session.entries for layer in entry.sources}
    for source in map(Path, filter(None, locations)):
        if any(x.exists() and x.samefile(target) for x in (source, *source.parents)):
            raise InputError(
                f"{target.name} is one of the inputs, and would be overwritten. "
                "Choose another name."
            )
        if source.is_dir() and target.resolve().is_relative_to(source.resolve()):
            raise InputError(
                f"{target.name} is part of the input {source.name}, and would be overwritten. "
                "Choose another name."
            )


def reopen_layers(viewer: ViewerModel, entry: ImageEntry) -> list[str]:
    """Open the layers that a loaded project records for an image, and attach them to `entry`.

    Return the names of the extra feature layers and the mask that could not be found.
    """
    setup = entry.origin.setup
    assert setup is not None
    images = () if entry.origin.path or entry.is_open else (setup.image, *setup.channels)
    masks = [setup.mask] if setup.mask and entry.work.mask is None else []
    for reference in (*images, *setup.extras, *masks):
        if best_match(reference, viewer.layers) is None:
            _reopen(viewer, reference)
    entry.set_up(extras=_matching_layers(setup.extras, viewer))
    for mask in _matching_layers(masks, viewer):
        entry.set_up(mask=mask, regions=entry.marks.regions)
    return [x.name for x in (*setup.extras, *masks) if best_match(x, viewer.layers) is None]


def _matching_layers(references: Sequence[LayerReference], viewer: ViewerModel) -> list[Layer]:
    return list(filter(None, (best_match(reference, viewer.layers) for reference in references)))


def _reopen(viewer: ViewerModel, reference: LayerReference) -> None:
    """Open a layer again, with the name and the scale that it had. A failure is only logged."""
    try:
        alike = [x for x in _opened(viewer, reference) if shape_of(x) == reference.shape]
        if len(alike) != 1:
            return
        layer = alike[0]
        layer.name = reference.name
        if len(reference.scale) == len(reference.units) == layer.ndim and all(reference.scale):
            layer.scale = reference.scale
            layer.units = reference.units
    except Exception:  # any plugin's reader may raise anything, and the strokes wait for the image
        logging.getLogger(__name__).exception("Cannot open %s", reference.name)


def _opened(viewer: ViewerModel, reference: LayerReference) -> list[Layer]:
    """Open the sample data or local image file of a recorded layer, and return the new layers.

    Any other file is left closed, because napari's own reader would run a Python file.
    """
    if reference.sample and reference.sample[0] == PLUGIN:
        return viewer.open_sample(*reference.sample, strokes=False)
    if reference.sample and reference.sample[0] == "napari":
        return viewer.open_sample(*reference.sample)
    if not reference.path:
        return []
    path = Path(reference.path)
    if path.exists() and (path.is_dir() or ending(path) in FORMATS):
        kind = "labels" if reference.is_labels else None
        return viewer.open(path, plugin=reference.reader, layer_type=kind)
    return []
