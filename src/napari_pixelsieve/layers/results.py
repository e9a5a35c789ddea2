"""Reading segmentations from files."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from napari_pixelsieve.layers.adapter import LayerImage
from napari_pixelsieve.layers.strokes import DENSE_PIXELS
from pixelsieve.colours import default_colours
from pixelsieve.image import Image
from pixelsieve.io import label_colours, read_beside, read_labels
from pixelsieve.measurement import class_ids

OPACITY = 0.4
"""The opacity of a layer that shows a segmentation."""


def read_result(path: Path, parent: LayerImage) -> tuple[Any, dict[int, str]]:
    """Read a segmentation of an image. Return its array for a layer, and each class id's colour."""
    is_large = math.prod(parent.shape) > DENSE_PIXELS
    labels = read_beside(parent.image, lambda axes: read_labels(path, is_large, axes), path.name)
    return parent.laid_out(labels), classes_in(labels, path)


def classes_in(labels: Image, path: Path) -> dict[int, str]:
    """Return each class id in a file's labels, with its colour. Labels of objects are refused."""
    stored = label_colours(path) or {}
    if labels.no_data is None and 0 in stored:
        # Files of release 0.1.0 do not name their id for no data. It is the largest value of
        # the pixel type, unless that value is the only id besides 0.
        ids = {0, *class_ids(labels)}
        largest = int(np.iinfo(labels.data.dtype).max)
        if len(ids) > 2:
            ids.discard(largest)
    else:
        ids = set(class_ids(labels))
    return {i: stored.get(i, colour) for i, colour in default_colours(ids).items()}
