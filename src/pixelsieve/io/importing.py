"""Take over strokes and classes from ilastik and Labkit."""

import os
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np

from pixelsieve.colours import default_colours
from pixelsieve.errors import InputError, as_input_error
from pixelsieve.image.image import Image
from pixelsieve.io._subprocess import read_in_child
from pixelsieve.io.importers.base import ListedStrokes
from pixelsieve.io.paths import IMPORTERS
from pixelsieve.io.reading import read_beside, read_image, read_labels


@dataclass(frozen=True, eq=False)
class ImportedStrokes:
    """Strokes, with a name and a ``"#rrggbb"`` colour for each class id.

    `source` is where the file says its image is, as a path for `read_image`.
    """

    strokes: Image
    names: dict[int, str]
    colours: dict[int, str]
    source: Path | None


def import_strokes(
    path: str | os.PathLike[str], image: Image | None = None, index: int | None = None
) -> ImportedStrokes:
    """Read the strokes of an ilastik ``.ilp`` project or a Labkit ``.labeling`` file.

    Parameters
    ----------
    image
        The image that was painted on. The strokes get its shape and its order of axes.
    index
        Which image of an ilastik project is meant, from 0. The default is the one that has the
        name of `image`, or else the only one with strokes.

    Raises
    ------
    InputError
        If the file is damaged, or its strokes do not fit `image`.
    """
    file = Path(path)
    if file.suffix.lower() not in IMPORTERS:
        raise InputError(
            f"Cannot import strokes from {file}. Give an ilastik .ilp or a Labkit .labeling file."
        )
    importer = import_module(f"pixelsieve.io.importers.{IMPORTERS[file.suffix.lower()]}")
    with as_input_error(file):
        listed: ListedStrokes = importer.read(file, image and image.name, index)
        if image is None and listed.shape is None and listed.source:
            image = _linked_image(file, listed.source)
        strokes = listed.alone(file.name) if image is None else listed.on(image, file.name)
    usual = default_colours(listed.names)
    colours = {class_id: listed.colours.get(class_id, usual[class_id]) for class_id in usual}
    return ImportedStrokes(strokes, listed.names, colours, listed.source)


def labels_for(image: Image, path: Path, axes_first: bool = False) -> ImportedStrokes:
    """The strokes or labels in any file that may hold some, checked to fit an image."""
    if path.suffix.lower() in IMPORTERS:
        return import_strokes(path, image)
    read = partial(read_labels, path, not isinstance(image.data, np.ndarray))
    return ImportedStrokes(read_beside(image, read, path.name, axes_first), {}, {}, None)


def _linked_image(file: Path, source: Path) -> Image:
    """A blank image like the linked one, which may lie inside the same damaged file."""
    try:
        pixel, shape = read_in_child(_outline, source)
    except InputError as error:
        raise InputError(
            f"{file} does not state the size of its image, and its link to {source} cannot be "
            "read. Give the image as well."
        ) from error
    return replace(pixel, data=np.broadcast_to(pixel.data, shape))


def _outline(source: Path) -> tuple[Image, tuple[int, ...]]:
    image = read_image(source, lazy=True)
    return replace(image, data=np.zeros((1,) * image.data.ndim, np.uint8)), image.data.shape
