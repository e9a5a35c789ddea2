"""Take over strokes and classes from ilastik, Labkit, Fiji and QuPath."""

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
    """Read the strokes of another program.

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
    """Paint shapes, such as those of a napari Shapes layer.

    Parameters
    ----------
    drawn
        The shapes, in the image's pixels.
    image
        The image that they were drawn on.
    source
        What messages call them.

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
    """The strokes or labels in any file that may hold some, checked to fit an image.

    `axes_first` is as for `read_beside`, and `index` as for `import_strokes`.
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
    """Find images in an ilastik project, by their paths.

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
        What the files hold. One without names of classes keeps its ids.
    known
        The ids that some names must get, such as those of a model.

    Returns
    -------
    list of ImportedStrokes
        A new name keeps the id that it has in its first file, unless another name has taken it.
    """
    ids = {key: class_id for class_id, key in _name_keys(known or {}).items()}
    matched: list[ImportedStrokes] = []
    for one in imported:
        keys = _name_keys(one.names)
        # Known ids whose names are other words altogether, such as "class 1", go by number.
        if known and not matched and not ids.keys() & set(keys.values()):
            ids = {}
        for old, key in keys.items():
            if key not in ids:
                taken = set(ids.values())
                spare = (n for n in itertools.count(1) if n not in taken)
                ids[key] = next(spare) if old in taken else old
        matched.append(_renumbered(one, {old: ids[key] for old, key in keys.items()}))
    return matched


def _name_keys(names: Mapping[int, str]) -> dict[int, tuple[str, int]]:
    """Two classes of one file stay two, even if they have the same name."""
    seen: Counter[str] = Counter()
    keys = {}
    for class_id, name in names.items():
        word = name.strip().casefold()
        seen[word] += 1
        keys[class_id] = word, seen[word]
    return keys


def _renumbered(one: ImportedStrokes, new: dict[int, int]) -> ImportedStrokes:
    if all(old == class_id for old, class_id in new.items()):
        return one
    table = np.zeros(max(new) + 1, np.min_scalar_type(max(new.values())))
    table[list(new)] = list(new.values())
    return replace(
        one,
        strokes=replace(one.strokes, data=table[np.asarray(one.strokes.data)]),
        names={new[old]: name for old, name in one.names.items()},
        colours={new[old]: colour for old, colour in one.colours.items() if old in new},
    )


def _listed(file: Path, image: Image | None, index: int | None) -> ListedStrokes:
    if file.suffix.lower() == ".labeling":
        return labkit.read(file)
    from pixelsieve.io.importers import ilastik

    name = None if image is None or image.name == Image.name else image.name
    return ilastik.read(file, lanes.chosen(file, ilastik.lanes(file), name, index))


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
