"""Between a session and a project: what is kept of it, and how its images are opened again."""

import logging
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from napari.components import ViewerModel
from napari.layers import Layer

from napari_pixelsieve import PLUGIN
from napari_pixelsieve.layers import files, geometry
from napari_pixelsieve.layers.basics import path_of, shape_of
from napari_pixelsieve.state.image_entry import ImageEntry, is_storable
from napari_pixelsieve.state.references import best_match
from napari_pixelsieve.state.result import Result
from napari_pixelsieve.state.session import Session
from pixelsieve.errors import InputError
from pixelsieve.image.image import Image
from pixelsieve.io.paths import FORMATS, ending
from pixelsieve.measurement.spot_check import SpotCheck
from pixelsieve.model.view import View
from pixelsieve.project.layout import stored_axes
from pixelsieve.project.records import Project, Reference, Setup, StoredImage, StoredResult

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
        if entry.collected_count != entry.correction_count or not is_autosave:
            entry.collect_corrections()  # which compares all its pixels
    records = {entry: entry.record(is_current(entry)) for entry in entries}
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
        layers = [x for x in entry.sources if x is not entry.mask or record.mask is None]
        lacking += [x.name for x in layers if not (path_of(x) or x.source.sample)]
    current = entries.index(session.current) if session.current in entries else 0
    classes, images = session.classes, list(records.values())
    project = Project(
        images, dict(classes), session.settings, None, classes.adjustments, current, session.study
    )
    return project, list(dict.fromkeys(lacking))


def entry_from(stored: StoredImage, view: View) -> ImageEntry:
    """A project's image, with its file opened if our own reader gives what its layers showed.

    It reads files, so it is for a worker thread.
    """
    setup = stored.setup
    if stored.marks.spots:
        SpotCheck.from_dict(stored.marks.spots.check)  # refuses a damaged one
    entry = ImageEntry(
        setup,
        axes=setup.axes,
        looks=setup.looks,
        stored_mask=stored.mask,
        stored_strokes=stored.strokes,
        is_unused=setup.is_unused,
        result=stored.result and Result.of(stored.result),
        kept=list(map(Result.of, stored.kept)),
        corrections=stored.corrections,
        marks=stored.marks,
    )
    place = setup.image.path
    is_one_file = all(channel.path == place for channel in setup.channels)
    if not (place and is_one_file and setup.image.reader in (PLUGIN, "napari", None)):
        return entry
    if setup.image.shape is None:
        entry.path = Path(place)
        return entry
    with suppress(InputError, OSError):
        if image := _opened_as(setup, Path(place), view):
            entry.conform(image, image.label_axes)
            entry.path, entry.file, entry.axes = Path(place), image, setup.axes and image.axes
            if setup.channels:  # the reference has the name of one channel's layer
                whole = setup.image.model_copy(update={"name": files.name_of(Path(place))})
                entry.setup = setup.model_copy(update={"image": whole})
    return entry


def _opened_as(setup: Setup, path: Path, view: View) -> Image | None:
    """The file with the axes and the pixel size that it had, or None if it does not fit."""
    image, reference, wanted = None, setup.image, setup.file_axes
    with suppress(InputError):
        image = files.open_file(path, None, view)
    if image is None or (wanted and wanted not in (image.axes, image.label_axes)):
        image = files.open_file(path, wanted, view)
    axes = stored_axes(reference.shape or (), image)
    count = setup.channel_count or len(setup.channels) or image.size("C")
    if axes is None or count != image.size("C"):
        return None
    is_scaled = len(reference.scale) == len(reference.units) == len(axes) and all(reference.scale)
    return (
        geometry.with_steps(image, reference.scale, reference.units, axes) if is_scaled else image
    )


def reopen_layers(viewer: ViewerModel, entry: ImageEntry) -> list[str]:
    """Open what an image needs through napari's readers. Returns the extras that are not there."""
    setup = entry.setup
    assert setup is not None
    own = () if entry.path or entry.is_open else (setup.image, *setup.channels)
    masks = [setup.mask] if setup.mask and entry.stored_mask is None else []
    for reference in (*own, *setup.extras, *masks):
        if best_match(reference, viewer.layers) is None:
            _reopen(viewer, reference)
    entry.extras = _found(setup.extras, viewer)
    entry.mask = next(iter(_found(masks, viewer)), None)
    entry.forget()
    return [x.name for x in (*setup.extras, *masks) if best_match(x, viewer.layers) is None]


def _found(references: Sequence[Reference], viewer: ViewerModel) -> list[Layer]:
    return list(filter(None, (best_match(reference, viewer.layers) for reference in references)))


def _reopen(viewer: ViewerModel, reference: Reference) -> None:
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


def _opened(viewer: ViewerModel, reference: Reference) -> list[Layer]:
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
