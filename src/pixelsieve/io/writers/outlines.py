"""Trace the outlines of labels, and write them for Fiji or QuPath."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pixelsieve.image.image import Image
from pixelsieve.io.importers.as_shown import shown_order
from pixelsieve.io.writers.palettes import rgb
from pixelsieve.io.writers.volumes import each_plane
from pixelsieve.progress import Progress

MAX_OUTLINED = 2**28  # pixels in a plane; tracing takes about 20 bytes for each

_CONTOUR_LEVEL = 0.499  # Just below a half, so that pixels which share a corner are one object.
_CLOSE_PATH = 4  # in the path of a composite ROI, where 0 moves and 1 draws
_ROI_VERSION = 228
_LAST_ROI_GROUP = 255


class Outline(NamedTuple):
    """The outline of one class or object in one plane.

    Each polygon is a list of (n, 2) arrays of X and Y: its outer ring, and then its holes.
    """

    label: int
    name: str
    colour: str | None
    time: int
    plane: int
    polygons: list[list[np.ndarray]]


def trace_outlines(
    labels: Image,
    names: Mapping[int, str],
    colours: Mapping[int, str],
    scale: tuple[float, float],
    progress: Progress,
) -> Iterator[Outline]:
    """Yield an `Outline` for each id in `names` on each plane. `scale` multiplies its Y and X.

    An outline passes midway between pixel centres, so filling it gives the same pixels back.
    """
    from contourpy import contour_generator
    from scipy.ndimage import find_objects

    ids = np.array(sorted(names))
    for time, z, (plane,) in each_plane(labels, progress):
        ranks = np.where(np.isin(plane, ids), np.searchsorted(ids, plane) + 1, 0)
        for rank, box in enumerate(find_objects(ranks), start=1):
            if box is None:
                continue
            mask = np.pad(ranks[box] == rank, 1)
            contours: Any = contour_generator(z=mask, fill_type="OuterOffset")
            corner = np.array([box[1].start, box[0].start]) - 0.5
            polygons = []
            for points, ring_starts in zip(*contours.filled(_CONTOUR_LEVEL, 2), strict=True):
                placed = (np.round(2 * points) / 2 + corner) * scale[::-1]
                polygons.append(np.split(placed, ring_starts[1:-1]))
            label = int(ids[rank - 1])
            yield Outline(label, names[label], colours.get(label), time, z, polygons)


def write_rois(path: Path, outlines: Iterable[Outline], labels: Image, objects: bool) -> None:
    """Write the outlines of `labels` as a zip for Fiji's ROI Manager."""
    from roifile import roiwrite

    shown = (_as_shown(outline, labels, "fiji") for outline in outlines)
    roiwrite(path, (_roi(outline, labels, objects) for outline in shown), mode="w")


def write_geojson(
    path: Path,
    outlines: Iterable[Outline],
    labels: Image,
    objects: bool,
    measurements: Mapping[tuple[int, int], Mapping[str, float]],
) -> None:
    """Write the outlines of `labels` for QuPath, with any measurements by time point and id."""
    features = []
    for outline in outlines:
        feature = _feature(_as_shown(outline, labels, "qupath"), objects)
        if numbers := measurements.get((outline.time, outline.label)):
            feature["properties"]["measurements"] = dict(numbers)
        features.append(feature)
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))


def _as_shown(outline: Outline, labels: Image, program: str) -> Outline:
    """Return an outline with the plane index and the Y flip under which Fiji or QuPath shows it."""
    polygons = outline.polygons
    if height := labels.placement.flipped_height:
        polygons = [[(ring * (1, -1) + (0, height))[::-1] for ring in rings] for rings in polygons]
    time = shown_order(labels, "T", program)[outline.time]
    plane = shown_order(labels, "Z", program)[outline.plane]
    return outline._replace(time=time, plane=plane, polygons=polygons)


def _feature(outline: Outline, is_object: bool) -> dict[str, Any]:
    """Convert an outline to GeoJSON: a QuPath detection for an object, or else an annotation."""
    geometry = {
        "type": "MultiPolygon",
        "coordinates": [[ring.tolist() for ring in polygon] for polygon in outline.polygons],
        "plane": {"c": -1, "z": outline.plane, "t": outline.time},
    }
    classification: dict[str, Any] = {"name": outline.name}
    if outline.colour:
        classification["color"] = rgb(outline.colour)
    properties = {
        "objectType": "detection" if is_object else "annotation",
        "name": str(outline.label) if is_object else outline.name,
        "classification": classification,
    }
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def _roi(outline: Outline, labels: Image, is_object: bool) -> Any:
    """Convert an outline to a composite ImageJ ROI. A class's id becomes the ROI's group."""
    from roifile import ROI_TYPE, ImagejRoi

    from pixelsieve.io.importers.fiji import COUNTS_PLANES

    rings = [ring[:-1] for polygon in outline.polygons for ring in polygon]
    steps = (np.c_[np.arange(len(ring)) > 0, ring].ravel() for ring in rings)
    path = np.concatenate([np.append(step, _CLOSE_PATH) for step in steps]).astype(np.float32)
    points = np.concatenate(rings)
    word = re.sub(r'[\\/:*?"<>|\0-\x1f]', "_", outline.name).lstrip(".")
    roi = ImagejRoi(
        roitype=ROI_TYPE.RECT,
        version=_ROI_VERSION,
        name=f"{word}-{outline.label}-{outline.time + 1:04}-{outline.plane + 1:04}",
        multi_coordinates=path,
        shape_roi_size=len(path),
        group=outline.label if not is_object and outline.label <= _LAST_ROI_GROUP else 0,
        stroke_color=bytes([255, *rgb(outline.colour)]) if outline.colour else bytes(4),
    )
    roi.left, roi.top = np.floor(points.min(axis=0)).astype(int).tolist()
    roi.right, roi.bottom = np.ceil(points.max(axis=0)).astype(int).tolist()
    if labels.size("T") > 1 and labels.size("Z") > 1:
        roi.z_position = outline.plane + 1
        roi.t_position = outline.time + 1
    elif labels.size("T") * labels.size("Z") > 1:
        # ImageJ takes this along the one axis that its stack has, whether that is Z or T.
        roi.position = outline.time + outline.plane + 1
        roi.props = COUNTS_PLANES
    return roi
