"""Read ImageJ's ROIs as shapes."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from roifile import ROI_OPTIONS, ROI_TYPE, ImagejRoi

from pixelsieve.image.image import Image
from pixelsieve.io.importers.shapes import Shape, check_size

COUNTS_PLANES = "position: planes\n"
"""A property of the ROIs that this package writes: their position counts planes, not channels."""

_LINES = {ROI_TYPE.LINE, ROI_TYPE.POLYLINE, ROI_TYPE.FREELINE, ROI_TYPE.ANGLE}
_QUARTER_TURN = np.linspace(0, np.pi / 2, 64)  # the angles at which a round corner is sampled
_POINTS_BETWEEN_NODES = 32  # how finely a spline is sampled
_LEAST_KNOT_GAP = 1e-3  # A spline's knots must differ, even where two nodes are equal.
_NUDGE = 1e-6  # A pixel whose centre is on an outline belongs to the shape above it or left of it.


def read_rois(path: Path, image: Image) -> list[Shape]:
    """Read the Fiji ROIs that were drawn on an image, as shapes with a class each.

    A ROI's class is its group, or else its name without numbers, or else its colour. In a
    multi-point ROI, each counter (ImageJ's type of point) is a class.
    """
    shapes: list[Shape] = []
    group_names: dict[int, str] = {}
    for stem, encoded in _roi_files(path):
        roi = ImagejRoi.frombytes(encoded)
        colour = "#" + roi.stroke_color[1:].hex() if any(roi.stroke_color or b"") else None
        name = re.sub(r"^[\d-]+$|([-_ ]\d+)+$", "", roi.name or stem) or colour or "unnamed"
        if roi.group:
            has_unique_name = name != "unnamed" and name not in group_names.values()
            name = group_names.setdefault(
                roi.group, name if has_unique_name else f"group {roi.group}"
            )
        time, plane = _position(roi, image)
        paths = [outline + _NUDGE for outline in _paths(roi)]
        title = re.sub(r"^\d{4,}(-\d+)+$", "", roi.name or stem)  # ImageJ's names are numbers
        shape = Shape(name, paths, None, time, plane, colour, roi.group or None, title)
        if roi.roitype == ROI_TYPE.POINT:
            shapes += _points(roi, shape, image)
        elif roi.roitype in _LINES:
            shapes.append(shape._replace(width=max(1, roi.float_stroke_width or roi.stroke_width)))
        else:
            shapes.append(shape)
    return shapes


def _position(roi: ImagejRoi, image: Image) -> tuple[int | None, int | None]:
    """Return a ROI's time point and plane, counted from 0. Each is None if it is not stated."""
    if roi.z_position or roi.t_position or not roi.position:
        return (
            roi.t_position - 1 if roi.t_position else None,
            roi.z_position - 1 if roi.z_position else None,
        )
    if COUNTS_PLANES in roi.props:
        return divmod(roi.position - 1, image.size("Z"))
    return _in_stack(roi.position, image)


def _in_stack(number: int, image: Image) -> tuple[int, int]:
    """Convert ImageJ's number of a stack's slice to a time point and a plane, counted from 0.

    ImageJ numbers slices from 1, by channel, then plane, then time. An RGB plane is one slice.
    """
    channels = 1 if image.axes.endswith("C") else image.size("C")
    return divmod((number - 1) // channels, image.size("Z"))


def _paths(roi: ImagejRoi) -> list[np.ndarray]:
    """Return a ROI's X and Y coordinates: an area's outlines, or the pixel centres of a line."""
    if roi.roitype == ROI_TYPE.OVAL:
        return [_rounded_box(roi, np.inf)]
    if roi.roitype == ROI_TYPE.RECT and not roi.composite:
        return [_rounded_box(roi, roi.rounded_rect_arc_size)]
    paths = [np.array(path, float) for path in roi.coordinates(multi=True)]
    if roi.options & ROI_OPTIONS.SPLINE_FIT:
        paths = [_spline(path, is_closed=roi.roitype not in _LINES) for path in paths]
    if roi.roitype in {*_LINES, ROI_TYPE.POINT}:
        return [path + 0.5 for path in paths]
    return paths


def _rounded_box(roi: ImagejRoi, corner_diameter: float) -> np.ndarray:
    """Return the outline of a rectangle with round corners. An infinite diameter gives an oval."""
    low = np.array([roi.left, roi.top], float)
    size = np.array([roi.right, roi.bottom]) - low
    if roi.subpixelrect:
        low = np.array([roi.xd, roi.yd])
        size = np.array([roi.widthd, roi.heightd])
    radii = np.minimum(size, corner_diameter) / 2
    arcs = []
    for number, side in enumerate([(1, 1), (0, 1), (0, 0), (1, 0)]):
        centre = low + radii + (size - 2 * radii) * side
        angles = _QUARTER_TURN + number * np.pi / 2
        arcs.append(centre + radii * np.column_stack([np.cos(angles), np.sin(angles)]))
    return np.concatenate(arcs)


def _spline(nodes: np.ndarray, is_closed: bool) -> np.ndarray:
    """Return points along the spline through a ROI's nodes, as ImageJ's ``fitSpline`` draws it.

    Two knots lie apart by the square root of the distance between their nodes.
    """
    from scipy.interpolate import CubicSpline

    if is_closed:
        nodes = np.concatenate([nodes, nodes[:1]])
    gaps = np.sqrt(np.linalg.norm(np.diff(nodes, axis=0), axis=1)).clip(min=_LEAST_KNOT_GAP)
    knots = np.concatenate([[0], np.cumsum(gaps)])
    spline = CubicSpline(knots, nodes, bc_type="periodic" if is_closed else "natural")
    return np.asarray(spline(np.linspace(0, knots[-1], _POINTS_BETWEEN_NODES * len(gaps))))


def _points(roi: ImagejRoi, whole: Shape, image: Image) -> Iterator[Shape]:
    """Split a multi-point ROI into one shape for each counter (type of point) and stack slice."""
    (points,) = whole.paths
    unstated = np.zeros(len(points), int)
    counters = unstated if roi.counters is None else roi.counters
    slices = unstated if roi.counter_positions is None else roi.counter_positions
    groups = defaultdict(list)
    for point, counter, number in zip(points, counters.tolist(), slices.tolist(), strict=True):
        groups[counter, number].append(point[None])
    for (counter, number), paths in groups.items():
        shape = whole._replace(paths=paths, width=1)
        if number:
            time, plane = _in_stack(number, image)
            shape = shape._replace(time=time, plane=plane)
        if counters.any():
            shape = shape._replace(name=f"counter {counter}", colour=None, class_id=None)
        yield shape


def _roi_files(path: Path) -> Iterator[tuple[str, bytes]]:
    """Yield the file name and the bytes of each ROI. Older ROIs have no other name."""
    if path.suffix.lower() == ".roi":
        check_size(path, path.stat().st_size)
        yield path.stem, path.read_bytes()
        return
    with zipfile.ZipFile(path) as archive:
        check_size(path, sum(entry.file_size for entry in archive.infolist()))
        for entry in archive.infolist():
            name = Path(entry.filename)
            if name.suffix.lower() == ".roi" and not name.name.startswith("._"):
                yield name.stem, archive.read(entry)
