"""Drawn shapes as strokes: Fiji's ROIs and QuPath's GeoJSON."""

import itertools
import json
import re
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.image.image import Image
from pixelsieve.io.importers.base import MAX_CLASSES

MAX_BYTES = 2**28


class Shape(NamedTuple):
    """One drawn shape.

    Parameters
    ----------
    name
        Its class.
    paths
        (n, 2) arrays of X and Y, in which the first pixel reaches from 0 to 1.
    width
        That of a line, in pixels, or None for an area, whose rings are filled by even-odd.
    time, plane
        Where it lies in a stack, from 0, or None if the file does not say.
    colour, class_id
        Those of its class, if the file has them.
    """

    name: str
    paths: Sequence[np.ndarray]
    width: float | None = None
    time: int | None = None
    plane: int | None = None
    colour: str | None = None
    class_id: int | None = None


def painted(
    shapes: Sequence[Shape], image: Image, source: str
) -> tuple[np.ndarray, dict[int, str]]:
    """The strokes that shapes make on an image, and the name of each id.

    Classes without an id are numbered by name. Larger shapes are drawn first, so that one inside
    another shows.
    """
    ids = {shape.name: shape.class_id for shape in shapes if shape.class_id}
    spare = (n for n in itertools.count(1) if n not in ids.values())
    for name in sorted({shape.name for shape in shapes} - ids.keys()):
        ids[name] = next(spare)
    if not 0 < len(ids) <= MAX_CLASSES:
        raise InputError(
            f"{source} has shapes of {len(ids)} classes. Give each shape its class: a "
            "classification in QuPath, and a group or a name such as pore-1 in Fiji."
        )
    strokes = np.zeros(image.label_shape, np.uint8)
    for shape in sorted(shapes, key=lambda s: -np.ptp(np.concatenate(s.paths), axis=0).prod()):
        place = _place(shape, image, source)
        points, size = np.concatenate(shape.paths), np.array(image.volume[:0:-1])
        is_near = (np.abs(points) < 4 * size.max() + 2**16).all()  # and finite
        if not is_near or (points.min(axis=0) > size).any():
            raise InputError(
                f"A shape in {source} lies outside {image.name}. Give the image that it was "
                "drawn on, at its full resolution."
            )
        rows, columns = _pixels(shape, image.volume[1:])
        index = place | {"Y": rows, "X": columns}
        strokes[tuple(index[axis] for axis in image.label_axes)] = ids[shape.name]
    return strokes, dict(sorted((class_id, name) for name, class_id in ids.items()))


def _place(shape: Shape, image: Image, source: str) -> dict[str, int]:
    time, plane = shape.time or 0, shape.plane or 0
    if (image.size("Z") == 1 and not time) or (image.size("T") == 1 and not plane):
        # Programs differ on whether a plain stack is Z or T.
        time, plane = (time + plane, 0) if image.size("Z") == 1 else (0, time + plane)
    is_unplaced = shape.time is shape.plane is None and image.size("T") * image.size("Z") > 1
    if is_unplaced or not (0 <= time < image.size("T") and 0 <= plane < image.size("Z")):
        raise InputError(
            f"A shape in {source} lies on none of the planes of {image.name}. Give the image "
            "that it was drawn on, and in Fiji associate the ROIs with their slices."
        )
    return {"T": time, "Z": plane}


def _pixels(shape: Shape, size: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns whose centres lie in a shape."""
    from scipy.ndimage import distance_transform_edt

    paths = [path[:, ::-1] - 0.5 for path in shape.paths]
    reach, points = (shape.width or 0) / 2 + 1, np.concatenate(paths)
    low = np.clip(np.floor(points.min(axis=0) - reach), 0, size).astype(int)
    mask = np.zeros(
        np.clip(np.ceil(points.max(axis=0) + reach) + 1, 0, size).astype(int) - low, bool
    )
    if shape.width is None:
        mask = _filled([path - low for path in paths], mask.shape)
    else:
        for path in paths:
            ends = path - low
            for start, stop in zip(ends, [*ends[1:], ends[-1]], strict=True):
                steps = int(np.abs(stop - start).max()) + 2
                line = np.floor(np.linspace(start, stop, steps) + 0.5).astype(int)
                mask[tuple(line[((line >= 0) & (line < mask.shape)).all(axis=1)].T)] = True
        if shape.width > 1 and mask.any():
            mask = distance_transform_edt(~mask) <= shape.width / 2
    rows, columns = np.nonzero(mask)
    return rows + low[0], columns + low[1]


def _filled(rings: list[np.ndarray], size: tuple[int, ...]) -> np.ndarray:
    """Even-odd filling by scan lines, in time that grows with the area plus the outline.

    scikit-image's `polygon` takes their product, and has no holes.
    """
    starts, stops = np.concatenate(rings), np.concatenate([np.roll(r, -1, axis=0) for r in rings])
    first, last = np.sort(
        np.clip(np.ceil([starts[:, 0], stops[:, 0]]), 0, size[0]).astype(int), axis=0
    )
    edges = np.repeat(np.arange(len(starts)), last - first)
    rows = first[edges] + np.arange(len(edges)) - np.searchsorted(edges, edges)
    (y, x), (dy, dx) = starts[edges].T, (stops - starts)[edges].T
    crossings = np.zeros((size[0], size[1] + 1), bool)
    columns = np.clip(np.ceil(x + (rows - y) * dx / dy), 0, size[1]).astype(int)
    np.logical_xor.at(crossings, (rows, columns), True)
    return np.logical_xor.accumulate(crossings, axis=1)[:, :-1]


def read_geojson(path: Path) -> list[Shape]:
    """The features that have a class. Those with only a name count if none has one."""
    _check_size(path, path.stat().st_size)
    content = json.loads(path.read_bytes())
    features = content if isinstance(content, list) else content.get("features", [content])
    properties = [feature.get("properties") or {} for feature in features]
    classes = [one.get("classification") or {} for one in properties]
    shapes = []
    for feature, stated in zip(features, classes if any(classes) else properties, strict=True):
        stated = {"name": stated} if isinstance(stated, str) else stated
        name = stated.get("name") or ": ".join(stated.get("names", ()))
        if name and feature["geometry"]:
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


def read_rois(path: Path, channels: int) -> list[Shape]:
    """A ROI's class is its group, or else its name without numbers, or else its colour.

    ImageJ counts the `channels` of an image in the position of a ROI on a plain stack.
    """
    from roifile import ROI_TYPE, ImagejRoi

    shapes = []
    group_names: dict[int, str] = {}
    for stem, encoded in _roi_files(path):
        roi = ImagejRoi.frombytes(encoded)
        colour = "#" + roi.stroke_color[1:].hex() if any(roi.stroke_color or b"") else None
        name = re.sub(r"^[\d-]+$|([-_ ]\d+)+$", "", roi.name or stem) or colour or "unnamed"
        if roi.group:
            is_telling = name != "unnamed" and name not in group_names.values()
            name = group_names.setdefault(roi.group, name if is_telling else f"group {roi.group}")
        is_line = roi.roitype in {
            ROI_TYPE.LINE,
            ROI_TYPE.POLYLINE,
            ROI_TYPE.FREELINE,
            ROI_TYPE.ANGLE,
        }
        if roi.roitype == ROI_TYPE.OVAL:
            turn = np.linspace(0, 2 * np.pi, 256)[:, None] + np.array([np.pi / 2, 0])
            half = np.array([roi.right - roi.left, roi.bottom - roi.top]) / 2
            paths = [(np.sin(turn) + 1) * half + np.array([roi.left, roi.top])]
        else:
            paths = [np.array(one, float) for one in roi.coordinates(multi=True)]
        width = None
        if is_line or roi.roitype == ROI_TYPE.POINT:  # ImageJ puts these on the pixels' centres.
            paths = [one + 0.5 for one in (paths if is_line else paths[0][:, None])]
            width = max(1, roi.float_stroke_width or roi.stroke_width) if is_line else 1
        z = roi.z_position or (roi.position and (roi.position - 1) // channels + 1)
        time, plane = (n - 1 if n else None for n in (roi.t_position, z))
        shapes.append(Shape(name, paths, width, time, plane, colour, roi.group or None))
    return shapes


def _roi_files(path: Path) -> Iterator[tuple[str, bytes]]:
    """Each ROI with its file's name, which is the only name that older ones have."""
    if path.suffix.lower() == ".roi":
        _check_size(path, path.stat().st_size)
        yield path.stem, path.read_bytes()
        return
    with zipfile.ZipFile(path) as archive:
        _check_size(path, sum(entry.file_size for entry in archive.infolist()))
        for entry in archive.infolist():
            name = Path(entry.filename)
            if name.suffix.lower() == ".roi" and not name.name.startswith("._"):
                yield name.stem, archive.read(entry)


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{path} holds more than {MAX_BYTES >> 20} MB of shapes. Export only the annotations, "
            "or export them as an image of labels."
        )
