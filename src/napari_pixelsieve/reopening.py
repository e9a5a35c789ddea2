"""Opening the layers that a project refers to."""

import logging
from pathlib import Path

from napari.components import ViewerModel
from napari.layers import Layer

from napari_pixelsieve import PLUGIN
from napari_pixelsieve.frames import shape_of
from pixelsieve.io.names import FORMATS
from pixelsieve.io.project_file import Reference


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
