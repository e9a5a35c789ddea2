"""Write a segmentation's classes or objects to a file: as an image of ids, or as outlines."""

from collections.abc import Mapping
from pathlib import Path

from pixelsieve.image.image import Image
from pixelsieve.io import exporting
from pixelsieve.io.lazy.coarser import reduction
from pixelsieve.io.paths import PathLike, ending
from pixelsieve.io.writing import write_image
from pixelsieve.progress import Progress
from pixelsieve.segmentation.class_objects import ClassObjects, named_numbers

_OUTLINE_ENDINGS = (".zip", ".geojson")


def write_classes(
    path: PathLike,
    labels: Image,
    names: dict[int, str],
    colours: dict[int, str],
    full: Image | None,
    progress: Progress,
) -> None:
    """Write class ids as an image, or the named classes as outlines, by the path's ending.

    If the labels are downsampled, `full` is the full-size image on which outlines lie.
    """
    if ending(Path(path)) not in _OUTLINE_ENDINGS:
        write_image(path, labels, colours, progress)
        return
    exporting.write_outlines(path, labels, names, colours, False, progress, _scale(labels, full))


def write_objects(
    path: PathLike,
    objects: ClassObjects,
    class_colours: Mapping[int, str],
    full: Image | None,
    progress: Progress,
) -> None:
    """Write objects as an image of ids, or as outlines with measurements, by the file's extension.

    An outline is named for its object's category, or else its class. If the ids are downsampled,
    `full` is the full-size image on which outlines lie.
    """
    ids = objects.ids
    if ending(Path(path)) not in _OUTLINE_ENDINGS:
        write_image(path, ids, {}, progress)
        return
    kinds = objects.table.get("kind", objects.table["class"])
    names = dict(zip(objects.table["id"].tolist(), kinds, strict=True))
    colours = dict.fromkeys(names, class_colours.get(objects.class_id, "#ffffff"))
    numbers = named_numbers(objects.table)
    exporting.write_outlines(path, ids, names, colours, True, progress, _scale(ids, full), numbers)


def _scale(ids: Image, full: Image | None) -> tuple[float, float]:
    """Return how many pixels of the full-size image one pixel of `ids` spans, along Y and X."""
    return reduction(full or ids, ids, "Y"), reduction(full or ids, ids, "X")
