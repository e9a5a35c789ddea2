"""Between a session and a project: what is kept of it, and how its images are opened again."""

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
from pixelsieve.io import FORMATS, ending
from pixelsieve.project import LayerReference, Project, StoredResult

RESULT_BYTES = 512 << 20
"""How much of a project its results may take up. Corrections are kept beyond that."""


def project_of(
    session: Session, is_current: Callable[[ImageEntry], bool], is_autosave: bool = False
) -> tuple[Project, list[str]]:
    """The project as it is now, and the names of what it can neither hold nor open again.

    An autosave holds only those results that have been corrected.
    """
    entries, room = session.listed, RESULT_BYTES
    for entry in entries:
        entry.collect_corrections(is_thorough=not is_autosave)
    records = {entry: stored_image(entry, is_current(entry)) for entry in entries}
    lacking = []

    def if_room(result: StoredResult | None) -> StoredResult | None:
        nonlocal room
        if result is None:
            return None
        size = math.prod(result.labels.shape) * result.labels.dtype.itemsize
        if is_storable(result.labels.shape) and size <= room:
            room -= size
            return result
        lacking.append(result.name)
        return None

    for entry in sorted(entries, key=lambda entry: not entry.is_corrected):
        record = records[entry]
        is_edited = entry.is_corrected or (record.result and record.result.is_edited)
        result = if_room(record.result if is_edited or not is_autosave else None)
        kept = () if is_autosave else tuple(filter(None, map(if_room, record.kept)))
        records[entry] = record._replace(result=result, kept=kept)
        layers = [x for x in entry.sources if x is not entry.layers.mask or record.mask is None]
        lacking += [x.name for x in layers if not (path_of(x) or x.source.sample)]
    current = entries.index(session.current) if session.current in entries else 0
    classes, images = session.classes, list(records.values())
    project = Project(
        images, dict(classes), session.settings, None, classes.adjustments, current, session.study
    )
    return project, list(dict.fromkeys(lacking))


def reopen_layers(viewer: ViewerModel, entry: ImageEntry) -> list[str]:
    """Open what an image needs through napari's readers. Returns the extras that are not there."""
    setup = entry.origin.setup
    assert setup is not None
    own = () if entry.origin.path or entry.is_open else (setup.image, *setup.channels)
    masks = [setup.mask] if setup.mask and entry.work.mask is None else []
    for reference in (*own, *setup.extras, *masks):
        if best_match(reference, viewer.layers) is None:
            _reopen(viewer, reference)
    entry.set_up(extras=_found(setup.extras, viewer))
    for mask in _found(masks, viewer):
        entry.set_up(mask=mask, regions=entry.marks.regions)
    return [x.name for x in (*setup.extras, *masks) if best_match(x, viewer.layers) is None]


def _found(references: Sequence[LayerReference], viewer: ViewerModel) -> list[Layer]:
    return list(filter(None, (best_match(reference, viewer.layers) for reference in references)))


def _reopen(viewer: ViewerModel, reference: LayerReference) -> None:
    """Open a layer again, with the name and the scale that it had. It is no error if that fails."""
    try:
        alike = [
            layer for layer in _opened(viewer, reference) if shape_of(layer) == reference.shape
        ]
        for layer in alike[:1] if len(alike) == 1 else ():
            layer.name = reference.name
            if len(reference.scale) == len(reference.units) == layer.ndim and all(reference.scale):
                layer.scale, layer.units = reference.scale, reference.units
    except Exception:  # any plugin's reader may raise anything, and the strokes wait for the image
        logging.getLogger(__name__).exception("Cannot open %s", reference.name)


def _opened(viewer: ViewerModel, reference: LayerReference) -> list[Layer]:
    """Only images on this computer are opened: napari's own reader would run a Python file."""
    if reference.sample and reference.sample[0] == PLUGIN:
        return viewer.open_sample(*reference.sample, strokes=False)
    if reference.sample and reference.sample[0] == "napari":
        return viewer.open_sample(*reference.sample)
    if not (reference.path and (path := Path(reference.path)).exists()):
        return []
    if path.is_dir() or ending(path) in FORMATS:
        kind = "labels" if reference.is_labels else None
        return viewer.open(path, plugin=reference.reader, layer_type=kind)
    return []
