"""What a project keeps of a session."""

import logging
from pathlib import Path

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer

from napari_pixelsieve import PLUGIN
from napari_pixelsieve.layers import derived
from napari_pixelsieve.layers.adapter import pixels, shape_of
from napari_pixelsieve.layers.results import new_result
from napari_pixelsieve.state.image_entry import ImageEntry, has_origin, is_storable
from napari_pixelsieve.state.session import Session
from pixelsieve.io.paths import FORMATS
from pixelsieve.project.file import PaintedImage, Project, Reference, Result


def project_of(session: Session, waiting: list[PaintedImage]) -> Project:
    """The work in use, and that which waits for its image."""
    images = []
    for entry in session.entries:
        result = _corrected(session, entry)
        if result is not None and is_storable(result):
            kept = Result(
                result.name, tuple(derived.plugin_metadata(result)["ids"]), pixels(result)
            )
            images.append(entry.record()._replace(result=kept))
        elif entry.strokes is not None:
            images.append(entry.record())
    return Project(images + waiting, dict(session.classes), session.settings)


def with_inactive(session: Session, project: Project) -> Project:
    """The same with the work that was set aside, for the autosave."""
    removed = [
        image._replace(setup=image.setup.model_copy(update={"is_removed": True}))
        for image in session.inactive_strokes.values()
    ]
    return project._replace(images=project.images + removed)


def left_out(session: Session) -> str:
    """A sentence on the layers that a project can neither hold nor open again."""
    names = {}
    for entry in session.entries:
        result, mask = _corrected(session, entry), entry.mask
        lost = [x for x in (result, mask) if x is not None and not is_storable(x)]
        if result is not None or entry.strokes is not None:
            lost += [x for x in entry.sources if x is not mask and not has_origin(x)]
        names.update(dict.fromkeys(f"'{layer.name}'" for layer in lost))
    return f" It lacks {', '.join(names)}: save that yourself, or make it again." if names else ""


def _corrected(session: Session, entry: ImageEntry) -> Layer | None:
    """An image's newest segmentation that has been painted in."""
    results = reversed(derived.find(session.viewer, "result", entry.image))
    return next((x for x in results if x.unique_id in session.corrections), None)


def reopen(viewer: ViewerModel, reference: Reference) -> None:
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
    if path.is_dir() or path.suffix.lower() in FORMATS:
        kind = "labels" if reference.is_labels else None
        return viewer.open(path, plugin=reference.reader, layer_type=kind)
    return []


def restore_labels(session: Session, entry: ImageEntry, image: PaintedImage) -> None:
    """Bring back a stored mask and a corrected result, unless such a layer is there already."""
    parent, result = entry.layer_image, image.result
    if image.setup.mask and image.mask is not None and entry.fits(image.mask.shape):
        mask, name = np.asarray(image.mask), image.setup.mask.name
        entry.mask = _present(session, name, mask) or session.viewer.add_layer(
            derived.new_labels(
                parent.for_array(mask), "mask", derived.Patch(mask), name=name, visible=False
            )
        )
        entry.forget()
    if result and result.labels.shape == parent.shape:
        session.classes.include(result.ids)
        labels = np.asarray(result.labels)
        colours = {i: session.classes[i].colour for i in result.ids}
        layer = _present(session, result.name, labels) or session.viewer.add_layer(
            new_result(parent, labels, result.name, colours)
        )
        session.corrections[layer.unique_id] += 1


def _present(session: Session, name: str, labels: np.ndarray) -> Layer | None:
    named = (layer for layer in session.labels if layer.name == name)
    return next((layer for layer in named if np.array_equal(pixels(layer), labels)), None)
