"""Paint drawn shapes, such as Fiji's ROIs or QuPath's annotations, as strokes."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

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
    title
        The name of this very shape, or else of its class. It is empty if it was given neither.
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
    samples = [path[-1:]]
    for start, stop in itertools.pairwise(path):
        samples.append(np.linspace(start, stop, int(np.abs(stop - start).max()) + 2))
    pixels = np.floor(np.concatenate(samples) + 0.5).astype(int)
    return np.asarray(pixels[((pixels >= 0) & (pixels < size)).all(axis=1)].T)


def _band(path: np.ndarray, width: float) -> Iterator[np.ndarray]:
    """Yield a wide line as quadrangles. Its ends are flat and cover their pixels, as in ImageJ."""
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
    points = np.concatenate(rings)
    low = np.clip(np.floor(points.min(axis=0)), 0, size).astype(int)
    high = np.clip(np.ceil(points.max(axis=0)) + 1, 0, size).astype(int)
    mask = _filled([ring - low for ring in rings], tuple(high - low))
    return np.array(np.nonzero(mask)) + low[:, None]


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


def check_size(path: Path, size: int) -> None:
    """Refuse a file whose shapes take `size` bytes, if that is too much to read."""
    if size > MAX_BYTES:
        raise InputError(
            f"{path} holds more than {MAX_BYTES >> 20} MB of shapes. Export only the annotations, "
            "or export them as an image of labels."
        )
