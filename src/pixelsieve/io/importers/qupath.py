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
    check_size(path, path.stat().st_size)
    content = json.loads(path.read_bytes())
    features = content if isinstance(content, list) else content.get("features", [content])
    annotations = list(filter(_is_annotation, features))
    if features and not annotations:
        raise InputError(
            f"{path} holds only detections or cells. Export the annotations from QuPath."
        )
    properties = [feature.get("properties") or {} for feature in annotations]
    classes = [one.get("classification") or {} for one in properties]
    shapes = []
    for feature, stated in zip(annotations, classes if any(classes) else properties, strict=True):
        stated = {"name": stated} if isinstance(stated, str) else stated
        name = stated.get("name") or ": ".join(stated.get("names", ()))
        if name and name != _REGION and feature["geometry"]:
            plane, colour = feature["geometry"].get("plane", {}), stated.get("color")
            parts = colour[:3] if isinstance(colour, list) else []
            colour = "#" + bytes(map(int, parts)).hex() if len(parts) == 3 else None
            shapes += [
                Shape(
                    str(name),
                    [np.array(p, float)[:, :2] for p in paths],
                    width,
                    int(plane.get("t", 0)),
                    int(plane.get("z", 0)),
                    colour,
                )
                for paths, width in _parts(feature["geometry"])
            ]
    return shapes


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
