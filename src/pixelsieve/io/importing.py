"""Import strokes and classes from ilastik, Labkit, Fiji and QuPath."""

import itertools
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pixelsieve.colours import default_colours
from pixelsieve.errors import InputError, as_input_error
from pixelsieve.image.image import Image
from pixelsieve.io.formats.child_process import read_in_child
from pixelsieve.io.importers import labkit, lanes, qupath, shapes
from pixelsieve.io.importers.as_shown import from_shown
from pixelsieve.io.importers.base import ListedStrokes
from pixelsieve.io.paths import IMPORTERS
from pixelsieve.io.reading import read_beside, read_coloured_labels, read_image


@dataclass(frozen=True, eq=False)
class ImportedStrokes:
    """Strokes read from a file, as a label image, with each class's name and ``"#rrggbb"`` colour.

    `source` is the path of the image that was painted on, if the file states it.
    """

    strokes: Image
    names: dict[int, str]
    colours: dict[int, str]
    source: Path | None


def import_strokes(
    path: str | os.PathLike[str], image: Image | None = None, index: int | None = None
) -> ImportedStrokes:
    """Read the strokes that were painted in ilastik, Labkit, Fiji or QuPath.

    Parameters
    ----------
    path
        An ilastik ``.ilp``, a Labkit ``.labeling``, Fiji's ``.roi`` or ``.zip`` of ROIs, or
        QuPath's ``.geojson``. The last two need `image`.
    image
        The image that was painted on. The strokes get its shape and its order of axes.
    index
        Which image of an ilastik project is meant, from 0. The default is the one that has the
        name of `image`. Without an image, or with one that has no name, it is the only one with
        strokes.

    Returns
    -------
    ImportedStrokes
        The strokes, with the names and colours of their classes.

    Raises
    ------
    InputError
        If the file is damaged, does not hold `image`, or its strokes do not fit it.
    """
    file = Path(path)
    if file.suffix.lower() not in IMPORTERS:
        raise InputError(
            f"Cannot import strokes from {file}. Give an ilastik .ilp, a Labkit .labeling, "
            "a Fiji ROI set or a GeoJSON file."
        )
    with as_input_error(file):
        if IMPORTERS[file.suffix.lower()] in {"fiji", "qupath"}:
            return _from_shapes(file, image)
        listed = _listed(file, image, index)
        if image is None and listed.shape is None and listed.source:
            image = _linked_image(file, listed.source)
        strokes = listed.alone(file.name) if image is None else listed.on(image, file.name)
    if file.suffix.lower() == ".labeling":  # Labkit runs in Fiji.
        strokes = from_shown(strokes, "fiji")
    usual = default_colours(listed.names)
    colours = {class_id: listed.colours.get(class_id, usual[class_id]) for class_id in usual}
    return ImportedStrokes(strokes, listed.names, colours, listed.source)


def strokes_from_shapes(
    drawn: Sequence[shapes.Shape], image: Image, source: str
) -> ImportedStrokes:
    """Convert drawn shapes, such as those of a napari Shapes layer, to strokes.

    Parameters
    ----------
    drawn
        The shapes, in the image's pixels.
    image
        The image that the shapes were drawn on.
    source
        What messages call the shapes.

    Returns
    -------
    ImportedStrokes
        The pixels whose centres lie in a shape get its class.
    """
    strokes, names = shapes.painted(drawn, image, source)
    stated = {shape.name: shape.colour for shape in drawn if shape.colour}
    colours = {i: stated.get(names[i], usual) for i, usual in default_colours(names).items()}
    return ImportedStrokes(replace(image.like(strokes), name=source), names, colours, None)


def _from_shapes(file: Path, image: Image | None) -> ImportedStrokes:
    """Read Fiji's ROIs or QuPath's annotations from a file, as strokes on an image."""
    if image is None:
        raise InputError(f"{file} does not state the size of its image. Give the image as well.")
    if file.suffix.lower() == ".geojson":
        drawn = qupath.read_geojson(file)
    else:
        from pixelsieve.io.importers.fiji import read_rois

        drawn = read_rois(file, image)
    imported = strokes_from_shapes(drawn, image, file.name)
    return replace(imported, strokes=from_shown(imported.strokes, IMPORTERS[file.suffix.lower()]))


def labels_for(
    image: Image, path: Path, axes_first: bool = False, index: int | None = None
) -> ImportedStrokes:
    """Read strokes for `image` from a label image, or a file of ilastik, Labkit, Fiji or QuPath.

    With `axes_first`, the image's axes are tried before those that the file states. `index` chooses
    an image of an ilastik project.
    """
    if path.suffix.lower() in IMPORTERS:
        return import_strokes(path, image, index)
    names: dict[int, str] = {}
    colours: dict[int, str] = {}

    def read(axes: str | None) -> Image:
        nonlocal names, colours
        lazy = not isinstance(image.data, np.ndarray)
        labels, names, colours = read_coloured_labels(path, lazy, axes)
        return labels

    strokes = read_beside(image, read, path.name, axes_first)
    return ImportedStrokes(strokes, names, colours, None)


def project_indices(project: Path, images: Sequence[Path]) -> list[int | None]:
    """Find the index that each of some image files has in an ilastik project.

    Parameters
    ----------
    project
        The ``.ilp`` file.
    images
        The paths of images. They may have been moved since they were painted.

    Returns
    -------
    list
        For each image, its `index` for `import_strokes`, or None if the project has no strokes
        for it. No index comes twice.
    """
    from pixelsieve.io.importers import ilastik

    with as_input_error(project):
        return lanes.assigned(project, ilastik.lanes(project), images)


def match_classes(
    imported: Sequence[ImportedStrokes], known: Mapping[int, str] | None = None
) -> list[ImportedStrokes]:
    """Renumber the classes of several files, so that each name has one id in all of them.

    Parameters
    ----------
    imported
        The strokes of each file. A file without class names keeps its ids.
    known
        The ids that some names must get, such as those of a model.

    Returns
    -------
    list of ImportedStrokes
        A new name keeps the id that it has in its first file, unless another name has taken it.
    """
    ids = {key: class_id for class_id, key in _name_keys(known or {}).items()}
    matched: list[ImportedStrokes] = []
    for strokes in imported:
        keys = _name_keys(strokes.names)
        # If the first file has none of the known names, such as "class 1", its ids stay.
        if known and not matched and not ids.keys() & set(keys.values()):
            ids = {}
        for old, key in keys.items():
            if key not in ids:
                taken = set(ids.values())
                spare = (n for n in itertools.count(1) if n not in taken)
                ids[key] = next(spare) if old in taken else old
        matched.append(_renumbered(strokes, {old: ids[key] for old, key in keys.items()}))
    return matched


def _name_keys(names: Mapping[int, str]) -> dict[int, tuple[str, int]]:
    """Return a key for matching each class id by name: (lower-case name, its occurrence from 1).

    The occurrence keeps two classes of one file apart, even if they have the same name.
    """
    seen: Counter[str] = Counter()
    keys = {}
    for class_id, name in names.items():
        word = name.strip().casefold()
        seen[word] += 1
        keys[class_id] = word, seen[word]
    return keys


def _renumbered(imported: ImportedStrokes, new_ids: dict[int, int]) -> ImportedStrokes:
    """Replace each old class id by its new id, in the strokes, the names and the colours."""
    if all(old == new for old, new in new_ids.items()):
        return imported
    table = np.zeros(max(new_ids) + 1, np.min_scalar_type(max(new_ids.values())))
    table[list(new_ids)] = list(new_ids.values())
    colours = imported.colours
    return replace(
        imported,
        strokes=replace(imported.strokes, data=table[np.asarray(imported.strokes.data)]),
        names={new_ids[old]: name for old, name in imported.names.items()},
        colours={new_ids[old]: colour for old, colour in colours.items() if old in new_ids},
    )


def _listed(file: Path, image: Image | None, index: int | None) -> ListedStrokes:
    """Read the painted pixels of a Labkit file, or of one image of an ilastik project."""
    if file.suffix.lower() == ".labeling":
        return labkit.read(file)
    from pixelsieve.io.importers import ilastik

    name = None if image is None or image.name == Image.name else image.name
    return ilastik.read(file, lanes.chosen(file, ilastik.lanes(file), name, index))


def _linked_image(file: Path, source: Path) -> Image:
    """Return a blank image with the shape and metadata of the image that a project links to.

    The image may lie inside the project's file, which may be damaged, so a child process reads it.
    """
    try:
        pixel, shape = read_in_child(_metadata_and_shape, source)
    except InputError as error:
        raise InputError(
            f"{file} does not state the size of its image, and its link to {source} cannot be "
            "read. Give the image as well."
        ) from error
    return replace(pixel, data=np.broadcast_to(pixel.data, shape))


def _metadata_and_shape(source: Path) -> tuple[Image, tuple[int, ...]]:
    """Return an image's metadata, as an `Image` of one pixel, and the image's real shape."""
    image = read_image(source, lazy=True)
    return replace(image, data=np.zeros((1,) * image.data.ndim, np.uint8)), image.data.shape
