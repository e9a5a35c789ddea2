"""Paint drawn shapes, such as Fiji's ROIs or QuPath's annotations, as strokes."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.image.image import Image
from pixelsieve.io.importers.base import MAX_CLASSES

MAX_BYTES = 2**28  # A file of shapes is parsed whole, in memory.

# A shape may reach beyond its image by this many times the image's size, plus this many pixels.
_FARTHEST_SIZES = 4
_FARTHEST_PIXELS = 2**16


class Shape(NamedTuple):
    """One drawn area, line or set of points.

    Parameters
    ----------
    name
        The name of its class.
    paths
        (n, 2) arrays of X and Y, in which the first pixel reaches from 0 to 1.
    width
        A line's width in pixels. None for an area, whose rings are filled by the even-odd rule.
    time, plane
        Where it lies in a stack, from 0, or None if the file does not say.
    colour, class_id
        The colour and the id of its class, if the file has them.
    title
        The name of the shape itself, or else of its class. It is empty if it has neither.
    """

    name: str
    paths: Sequence[np.ndarray]
    width: float | None = None
    time: int | None = None
    plane: int | None = None
    colour: str | None = None
    class_id: int | None = None
    title: str = ""


def painted(
    shapes: Sequence[Shape], image: Image, source: str
) -> tuple[np.ndarray, dict[int, str]]:
    """Draw shapes into an array of class ids that fits `image`. Return it, and each id's name.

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
    size = np.array([image.size("X"), image.size("Y")])
    farthest = _FARTHEST_SIZES * size.max() + _FARTHEST_PIXELS
    for shape in sorted(shapes, key=_box_area, reverse=True):
        place = _place(shape, image, source)
        points = np.concatenate(shape.paths)
        is_near = (np.abs(points) < farthest).all()  # False for NaN, too
        if not is_near or (points.min(axis=0) > size).any():
            raise InputError(
                f"A shape in {source} lies outside {image.name}. Give the image that it was "
                "drawn on, at its full resolution."
            )
        rows, columns = _pixels(shape, image.volume[1:])
        index = place | {"Y": rows, "X": columns}
        strokes[tuple(index[axis] for axis in image.label_axes)] = ids[shape.name]
    return strokes, dict(sorted((class_id, name) for name, class_id in ids.items()))


def _box_area(shape: Shape) -> float:
    return float(np.ptp(np.concatenate(shape.paths), axis=0).prod())


def _place(shape: Shape, image: Image, source: str) -> dict[str, int]:
    """Return the T and Z indices of the plane that a shape lies on. Refuse if there is none."""
    time = shape.time or 0
    plane = shape.plane or 0
    # Programs differ on whether a plain stack is Z or T.
    if (image.size("Z") == 1 and not time) or (image.size("T") == 1 and not plane):
        time, plane = plane, time
    is_unplaced = shape.time is shape.plane is None and image.size("T") * image.size("Z") > 1
    if is_unplaced or not (0 <= time < image.size("T") and 0 <= plane < image.size("Z")):
        raise InputError(
            f"A shape in {source} lies on none of the planes of {image.name}. Give the image "
            "that it was drawn on, and in Fiji associate the ROIs with their slices."
        )
    return {"T": time, "Z": plane}


def _pixels(shape: Shape, size: tuple[int, ...]) -> np.ndarray:
    """Return the rows and the columns of the pixels whose centres lie in a shape."""
    paths = [path[:, ::-1] - 0.5 for path in shape.paths]
    if shape.width is None:
        return _inside(paths, size)
    parts = [_centre_line(path, size) for path in paths]
    if shape.width > 1:
        parts += [_inside([quad], size) for path in paths for quad in _band(path, shape.width)]
    return np.concatenate(parts, axis=1)


def _centre_line(path: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """Return the rows and the columns of the pixels on a line, within a plane of this size."""
    samples = [path[-1:]]
    for start, stop in itertools.pairwise(path):
        samples.append(np.linspace(start, stop, int(np.abs(stop - start).max()) + 2))
    pixels = np.floor(np.concatenate(samples) + 0.5).astype(int)
    return np.asarray(pixels[((pixels >= 0) & (pixels < size)).all(axis=1)].T)


def _band(path: np.ndarray, width: float) -> Iterator[np.ndarray]:
    """Yield (4, 2) arrays of corners, for quadrangles that together draw a line of this width.

    The line's ends are flat and cover their pixels, as in ImageJ.
    """
    before = None
    for start, stop in itertools.pairwise(path):
        if length := np.linalg.norm(stop - start):
            half_pixel = (stop - start) / (2 * length)
            side = half_pixel[::-1] * (1, -1) * width
            first = start - half_pixel
            last = stop + half_pixel
            yield np.array([first + side, last + side, last - side, first - side])
            if before is not None:  # the bevel at a corner
                yield np.array([start + before, start + side, start - side, start - before])
            before = side


def _inside(rings: list[np.ndarray], size: tuple[int, ...]) -> np.ndarray:
    """Return the rows and the columns of the pixels inside a polygon, which may have holes."""
    points = np.concatenate(rings)
    low = np.clip(np.floor(points.min(axis=0)), 0, size).astype(int)
    high = np.clip(np.ceil(points.max(axis=0)) + 1, 0, size).astype(int)
    mask = _filled([ring - low for ring in rings], tuple(high - low))
    return np.array(np.nonzero(mask)) + low[:, None]


def _filled(rings: list[np.ndarray], size: tuple[int, ...]) -> np.ndarray:
    """Return a mask of this size that is True inside the rings, by the even-odd rule.

    It works by scan lines, in a time that grows with the area plus the outline. The time of
    scikit-image's `polygon` grows with their product, and that function knows no holes.
    """
    starts = np.concatenate(rings)
    stops = np.concatenate([np.roll(ring, -1, axis=0) for ring in rings])
    end_rows = np.clip(np.ceil([starts[:, 0], stops[:, 0]]), 0, size[0]).astype(int)
    first, last = np.sort(end_rows, axis=0)
    # Each edge is listed once for every row that it crosses.
    edges = np.repeat(np.arange(len(starts)), last - first)
    rows = first[edges] + np.arange(len(edges)) - np.searchsorted(edges, edges)
    y, x = starts[edges].T
    dy, dx = (stops - starts)[edges].T
    crossings = np.zeros((size[0], size[1] + 1), bool)
    columns = np.clip(np.ceil(x + (rows - y) * dx / dy), 0, size[1]).astype(int)
    np.logical_xor.at(crossings, (rows, columns), True)
    return np.logical_xor.accumulate(crossings, axis=1)[:, :-1]


def check_size(path: Path, size: int) -> None:
    """Refuse a file whose shapes take `size` bytes, if that is too much to read."""
    if size > MAX_BYTES:
        raise InputError(
            f"{path} holds more than {MAX_BYTES >> 20} MB of shapes. Export only the annotations, "
            "or export them as an image of labels."
        )
