"""Make a mask of named regions from Fiji's ROIs, QuPath's annotations or napari's shapes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from pixelsieve.errors import InputError, as_input_error
from pixelsieve.image.image import Image
from pixelsieve.image.inputs import ImageInputs
from pixelsieve.io.importers.as_shown import from_shown
from pixelsieve.io.importers.base import MAX_CLASSES
from pixelsieve.io.importers.qupath import read_all_annotations
from pixelsieve.io.importers.shapes import Shape, painted
from pixelsieve.io.paths import IMPORTERS, PathLike

REGION_ENDINGS = (".roi", ".zip", ".geojson")


def with_regions(image: Image, path: PathLike) -> ImageInputs:
    """Read a file of outlines as an image's mask. Each region in it is measured separately.

    Parameters
    ----------
    image
        The image that the outlines were drawn on.
    path
        Fiji's ``.roi`` or ``.zip`` of ROIs, or a ``.geojson``. Areas of the same name are one
        region. If all lie on one plane, they serve all planes.

    Returns
    -------
    ImageInputs
        The image with its `mask` and `region_names`. `Segmentation.of` takes it as the image.
    """
    file = Path(path)
    if file.suffix.lower() not in REGION_ENDINGS:
        raise InputError(f"Cannot read regions from {file}. Give a Fiji ROI set or a GeoJSON file.")
    program = IMPORTERS[file.suffix.lower()]
    with as_input_error(file):
        if program == "fiji":
            from pixelsieve.io.importers.fiji import read_rois

            drawn = read_rois(file, image)
        else:
            drawn = read_all_annotations(file)
        mask, names = painted_regions(drawn, image, file.name)
    return ImageInputs(image, mask=from_shown(mask, program), region_names=names)


def painted_regions(
    drawn: Sequence[Shape], image: Image, source: str
) -> tuple[Image, dict[int, str]]:
    """Draw closed shapes into a mask, with one id for each name. Return it, and each id's name.

    Shapes without a name are numbered within their plane. Where two overlap, the smaller counts.
    """
    areas = []
    untitled: Counter[object] = Counter()
    ids: dict[str, int] = {}
    for shape in drawn:
        if shape.width is not None:  # A line or a point encloses nothing.
            continue
        if not shape.title:
            untitled[shape.time, shape.plane] += 1
        name = shape.title or f"region {untitled[shape.time, shape.plane]}"
        areas.append(shape._replace(name=name, class_id=ids.setdefault(name, len(ids) + 1)))
    if not 0 < len(ids) <= MAX_CLASSES:
        raise InputError(
            f"{source} has {len(ids)} regions. Give from 1 to {MAX_CLASSES} closed shapes, or the "
            "same name to those that belong together."
        )
    if len({(shape.time, shape.plane) for shape in areas}) == 1:  # They serve all planes.
        areas = [shape._replace(time=None, plane=None) for shape in areas]
        axes = "".join(axis for axis in image.axes if axis in "YX")
        image = image.rearranged(np.broadcast_to(np.uint8(0), [image.size(a) for a in axes]), axes)
    mask, names = painted(areas, image, source)
    return replace(image.like(mask), name=source), names
