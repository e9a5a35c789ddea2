"""Opening the layers that a project refers to, or holds beside its strokes."""

import logging
from pathlib import Path

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer

from napari_pixelsieve import PLUGIN, layers
from napari_pixelsieve.frames import pixels, shape_of
from napari_pixelsieve.result_layers import new_result
from napari_pixelsieve.session import Session
from napari_pixelsieve.subjects import Subject
from pixelsieve.io.paths import FORMATS
from pixelsieve.project.file import PaintedImage, Reference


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


def restore_labels(session: Session, subject: Subject, image: PaintedImage) -> None:
    """Bring back a stored mask and a corrected result, unless such a layer is there already."""
    frame, result = subject.frame, image.result
    if image.setup.mask and image.mask is not None and subject.fits(image.mask.shape):
        mask, name = np.asarray(image.mask), image.setup.mask.name
        subject.mask = _present(session, name, mask) or session.viewer.add_layer(
            layers.new_labels(
                frame.for_array(mask), "mask", layers.Patch(mask), name=name, visible=False
            )
        )
        subject.forget()
    if result and result.labels.shape == frame.shape:
        session.classes.include(result.ids)
        labels = np.asarray(result.labels)
        colours = {i: session.classes[i].colour for i in result.ids}
        layer = _present(session, result.name, labels) or session.viewer.add_layer(
            new_result(frame, labels, result.name, colours)
        )
        session.corrections[layer.unique_id] += 1


def _present(session: Session, name: str, labels: np.ndarray) -> Layer | None:
    named = (layer for layer in session.labels if layer.name == name)
    return next((layer for layer in named if np.array_equal(pixels(layer), labels)), None)
