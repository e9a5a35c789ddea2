"""Read QuPath's annotations from GeoJSON, as shapes."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.io.importers.shapes import Shape, check_size

_REGION = "Region*"  # QuPath's class for a region of interest, on which it never trains


def read_geojson(path: Path) -> list[Shape]:
    """Read QuPath's classified annotations as shapes. If none has a class, names are classes."""
    annotations = _annotations(path)
    properties = [feature.get("properties") or {} for feature in annotations]
    classes = [stated.get("classification") or {} for stated in properties]
    if not any(classes):
        classes = properties
    shapes = []
    for feature, stated in zip(annotations, classes, strict=True):
        name = _name(stated)
        if name and name != _REGION and feature["geometry"]:
            shapes += _shapes(feature["geometry"], name, _colour(stated))
    return shapes


def read_all_annotations(path: Path) -> list[Shape]:
    """Read all QuPath annotations as shapes, each titled by its own name, or else by its class."""
    shapes = []
    for feature in _annotations(path):
        stated = feature.get("properties") or {}
        title = _name(stated) or _name(stated.get("classification") or {})
        if feature["geometry"]:
            shapes += _shapes(feature["geometry"], "" if title == _REGION else title)
    return shapes


def _annotations(path: Path) -> list[dict[str, Any]]:
    """Read the GeoJSON features that are annotations. Refuse a file that has only detections."""
    check_size(path, path.stat().st_size)
    content = json.loads(path.read_bytes())
    features = content if isinstance(content, list) else content.get("features", [content])
    annotations = list(filter(_is_annotation, features))
    if features and not annotations:
        raise InputError(
            f"{path} holds only detections or cells. Export the annotations from QuPath."
        )
    return annotations


def _colour(stated: str | dict[str, Any]) -> str | None:
    """Return the colour of a class or an annotation as ``"#rrggbb"``, or None if it has none."""
    parts = None if isinstance(stated, str) else stated.get("color")
    if not isinstance(parts, list) or len(parts) < 3:
        return None
    return "#" + bytes(map(int, parts[:3])).hex()


def _name(stated: str | dict[str, Any]) -> str:
    if isinstance(stated, str):
        return stated
    return str(stated.get("name") or ": ".join(stated.get("names", ())))


def _shapes(geometry: dict[str, Any], name: str, colour: str | None = None) -> list[Shape]:
    """Convert a GeoJSON geometry to one shape for each of its polygons, lines and points."""
    time = int(geometry.get("plane", {}).get("t", 0))
    plane = int(geometry.get("plane", {}).get("z", 0))
    shapes = []
    for coordinates, width in _parts(geometry):
        paths = [np.array(path, float)[:, :2] for path in coordinates]
        shapes.append(Shape(name, paths, width, time, plane, colour, title=name))
    return shapes


def _is_annotation(feature: dict[str, Any]) -> bool:
    """Return whether a GeoJSON feature is an annotation, and not a detection, a cell or a tile.

    QuPath's versions name the kind of an object in three ways. Other programs do not name it.
    """
    properties = feature.get("properties") or {}
    if kind := properties.get("objectType") or properties.get("object_type"):
        return bool(kind == "annotation")
    return feature.get("id") not in ("PathDetectionObject", "PathCellObject", "PathTileObject")


def _parts(geometry: dict[str, Any]) -> Iterator[tuple[list[Any], float | None]]:
    """Yield the vertex lists and the line width of each polygon, line or point in a geometry.

    The geometry is GeoJSON. The width is None for a polygon, and otherwise 1.
    """
    kind = geometry["type"]
    for inner in geometry.get("geometries", ()):
        yield from _parts(inner)
    coordinates = geometry.get("coordinates")
    if not coordinates:
        return
    parts = coordinates if kind.startswith("Multi") else [coordinates]
    for part in parts:
        if kind.endswith("Polygon"):
            yield part, None
        elif kind.endswith("Point"):
            yield [[part]], 1
        else:
            yield [part], 1
