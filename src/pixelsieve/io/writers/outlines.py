"""Trace the outlines of labels, and write them for Fiji or QuPath."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from pixelsieve.image.image import Image
from pixelsieve.io.importers.as_shown import shown_order
from pixelsieve.io.writers.palettes import rgb
from pixelsieve.io.writers.volumes import each_plane
from pixelsieve.progress import Progress

MAX_OUTLINED = 2**28  # Tracing takes about 20 bytes for each.


class _Outline(NamedTuple):
    """One id in one plane. Each polygon is its outer ring and then its holes, as X and Y."""

    label: int
    time: int
    plane: int
    polygons: list[list[np.ndarray]]


def _outlines(
    labels: Image, names: Mapping[int, str], scale: tuple[float, float], progress: Progress
) -> Iterator[_Outline]:
    """Rings pass midway between pixel centres, so filling them gives the same pixels back."""
    from contourpy import contour_generator
    from scipy.ndimage import find_objects

    ids = np.array(sorted(names))
    for time, z, (plane,) in each_plane(labels, progress):
        ranks = np.where(np.isin(plane, ids), np.searchsorted(ids, plane) + 1, 0)
        for rank, box in enumerate(find_objects(ranks), start=1):
            if box is not None:
                mask = np.pad(ranks[box] == rank, 1)
                # Just below a half, pixels that share a corner are one object.
                contours: Any = contour_generator(z=mask, fill_type="OuterOffset")
                points, starts = contours.filled(0.499, 2)
                corner = np.array([box[1].start, box[0].start]) - 0.5
                placed = ((np.round(2 * ring) / 2 + corner) * scale[::-1] for ring in points)
                polygons = [np.split(p, s[1:-1]) for p, s in zip(placed, starts, strict=True)]
                yield _Outline(int(ids[rank - 1]), time, z, polygons)


def _as_shown(outline: _Outline, labels: Image, program: str) -> _Outline:
    polygons = outline.polygons
    if height := labels.placement.flipped_height:
        polygons = [[(ring * (1, -1) + (0, height))[::-1] for ring in rings] for rings in polygons]
    time = shown_order(labels, "T", program)[outline.time]
    plane = shown_order(labels, "Z", program)[outline.plane]
    return _Outline(outline.label, time, plane, polygons)


def _feature(outline: _Outline, name: str, colour: str | None, is_object: bool) -> dict[str, Any]:
    geometry = {
        "type": "MultiPolygon",
        "coordinates": [[ring.tolist() for ring in polygon] for polygon in outline.polygons],
        "plane": {"c": -1, "z": outline.plane, "t": outline.time},
    }
    properties = {
        "objectType": "detection" if is_object else "annotation",
        "name": str(outline.label) if is_object else name,
        "classification": {"name": name} | ({"color": rgb(colour)} if colour else {}),
    }
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def _roi(outline: _Outline, labels: Image, name: str, colour: str | None, is_object: bool) -> Any:
    """A composite ROI, whose path has Java's codes: 0 moves, 1 draws and 4 closes."""
    from roifile import ROI_TYPE, ImagejRoi

    from pixelsieve.io.importers.fiji import COUNTS_PLANES

    rings = [ring[:-1] for polygon in outline.polygons for ring in polygon]
    steps = (np.c_[np.arange(len(ring)) > 0, ring].ravel() for ring in rings)
    path = np.concatenate([np.append(step, 4) for step in steps]).astype(np.float32)
    points = np.concatenate(rings)
    word = re.sub(r'[\\/:*?"<>|\0-\x1f]', "_", name).lstrip(".")
    roi = ImagejRoi(
        roitype=ROI_TYPE.RECT,
        version=228,
        name=f"{word}-{outline.label}-{outline.time + 1:04}-{outline.plane + 1:04}",
        multi_coordinates=path,
        shape_roi_size=len(path),
        group=outline.label if not is_object and outline.label < 256 else 0,
        stroke_color=bytes([255, *rgb(colour)]) if colour else bytes(4),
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
