"""The layers that hold segmentations: new ones, and those from a file or a project."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Labels

from napari_pixelsieve.layers import derived
from napari_pixelsieve.layers.adapter import LayerImage
from napari_pixelsieve.layers.strokes import DENSE_PIXELS
from pixelsieve.colours import default_colours
from pixelsieve.dataset.strokes import MAX_CLASSES
from pixelsieve.image.image import Image
from pixelsieve.io.label_colours import label_colours
from pixelsieve.io.reading import read_beside, read_labels

OPACITY = 0.4


def new_result(parent: LayerImage, data: Any, name: str, colours: Mapping[int, str]) -> Labels:
    """A segmentation on an image. `colours` has its classes, which are the ones to measure."""
    look = {"name": name, "colormap": derived.colormap(colours), "opacity": OPACITY}
    layer = derived.new_labels(parent, "result", derived.Patch(data), **look)
    derived.plugin_metadata(layer)["ids"] = sorted(colours)
    return layer


def result_from(path: Path, parent: LayerImage) -> Labels:
    """A file of labels as the segmentation of an image, which it has to fit."""
    is_large = math.prod(parent.shape) > DENSE_PIXELS
    labels = read_beside(parent.image, lambda axes: read_labels(path, is_large, axes), path.name)
    return new_result(parent, parent.laid_out(labels), path.name, classes_in(labels, path))


def classes_in(labels: Image, path: Path) -> dict[int, str]:
    """The classes in a file, with its colours. A lazy one has all that it has a colour for."""
    stored = label_colours(path) or {}
    if not isinstance(labels.data, np.ndarray):
        return stored or default_colours(range(1, MAX_CLASSES + 1))
    no_data = np.iinfo(labels.data.dtype).max if 0 in stored else 0
    usual = default_colours(set(np.unique(labels.data).tolist()) - {no_data})
    return {class_id: stored.get(class_id, colour) for class_id, colour in usual.items()}
