"""QuPath's annotations, in GeoJSON, as shapes."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.io.importers.shapes import Shape, check_size

_REGION = "Region*"  # QuPath's class for a region of interest, on which it never trains


def read_geojson(path: Path) -> list[Shape]:
    """Read the annotations that have a class. Those with only a name count if none has one."""
    annotations = _annotations(path)
    properties = [feature.get("properties") or {} for feature in annotations]
    classes = [one.get("classification") or {} for one in properties]
    shapes = []
    for feature, stated in zip(annotations, classes if any(classes) else properties, strict=True):
        stated = {"name": stated} if isinstance(stated, str) else stated
        name = _name(stated)
        if name and name != _REGION and feature["geometry"]:
            colour = stated.get("color")
            parts = colour[:3] if isinstance(colour, list) else []
            colour = "#" + bytes(map(int, parts)).hex() if len(parts) == 3 else None
            shapes += _shapes(feature["geometry"], name, colour)
    return shapes


def read_all_annotations(path: Path) -> list[Shape]:
    """Read every annotation, with its name or else its class as its title."""
    shapes = []
    for feature in _annotations(path):
        stated = feature.get("properties") or {}
        title = _name(stated) or _name(stated.get("classification") or {})
        if feature["geometry"]:
            shapes += _shapes(feature["geometry"], "" if title == _REGION else title)
    return shapes


def _annotations(path: Path) -> list[dict[str, Any]]:
    check_size(path, path.stat().st_size)
    content = json.loads(path.read_bytes())
    features = content if isinstance(content, list) else content.get("features", [content])
    annotations = list(filter(_is_annotation, features))
    if features and not annotations:
        raise InputError(
            f"{path} holds only detections or cells. Export the annotations from QuPath."
        )
    return annotations


def _name(stated: str | dict[str, Any]) -> str:
    if isinstance(stated, str):
        return stated
    return str(stated.get("name") or ": ".join(stated.get("names", ())))


def _shapes(geometry: dict[str, Any], name: str, colour: str | None = None) -> list[Shape]:
    place = [int(geometry.get("plane", {}).get(axis, 0)) for axis in "tz"]
    return [
        Shape(
            name,
            [np.array(p, float)[:, :2] for p in paths],
            width,
            place[0],
            place[1],
            colour,
            title=name,
        )
        for paths, width in _parts(geometry)
    ]


def _is_annotation(feature: dict[str, Any]) -> bool:
    """QuPath has named the kind of an object in three ways. Other programs do not name it."""
    properties = feature.get("properties") or {}
    if kind := properties.get("objectType") or properties.get("object_type"):
        return bool(kind == "annotation")
    return feature.get("id") not in ("PathDetectionObject", "PathCellObject", "PathTileObject")


def _parts(geometry: dict[str, Any]) -> Iterator[tuple[list[Any], float | None]]:
    kind = geometry["type"]
    for inner in geometry.get("geometries", ()):
        yield from _parts(inner)
    if coordinates := geometry.get("coordinates"):
        for part in coordinates if kind.startswith("Multi") else [coordinates]:
            if kind.endswith("Polygon"):
                yield part, None
            else:
                yield [[part] if kind.endswith("Point") else part], 1
