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


def read_result(path: Path, parent: LayerImage) -> tuple[Any, dict[int, str]]:
    """A file's labels along the axes of an image, which they have to fit, and their colours."""
    is_large = math.prod(parent.shape) > DENSE_PIXELS
    labels = read_beside(parent.image, lambda axes: read_labels(path, is_large, axes), path.name)
    return parent.laid_out(labels), classes_in(labels, path)


def classes_in(labels: Image, path: Path) -> dict[int, str]:
    """The classes that a file holds, with its colours. It refuses labels of objects."""
    stored = label_colours(path) or {}
    if labels.no_data is None and 0 in stored:
        # Release 0.1.0 stated no id. It used the largest, unless that is the only one beside 0.
        ids, largest = {0, *class_ids(labels)}, int(np.iinfo(labels.data.dtype).max)
        ids -= {largest} if len(ids) > 2 else set()
    else:
        ids = set(class_ids(labels))
    return {i: stored.get(i, colour) for i, colour in default_colours(ids).items()}
