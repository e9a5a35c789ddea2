"""DICOM: one picture, a multi-frame file, a slide, or a folder that holds a series."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pixelsieve.errors import InputError, UnsupportedError
from pixelsieve.io.formats.dicom import header as tags
from pixelsieve.io.formats.dicom.pixels import DicomFrame, DicomSource, displayed
from pixelsieve.io.paths import image_files
from pixelsieve.io.raw.geometry import placed
from pixelsieve.io.raw.mosaic import stitched
from pixelsieve.io.raw.raw_image import RawImage
from pixelsieve.io.raw.units import lengths

SAME_PLACE = 1e-3  # mm; slices that are closer lie at the same position
SAME_PLACE_PIXELS = 0.05  # The limit is this share of a pixel, if that is less.
EVEN_GAPS = 0.05  # Positions are rounded, so even gaps between slices differ by up to this share.
_UNKNOWN_PIXEL = 1e-4  # mm; the pixel size for that limit if the file states none
_SAME_DIRECTION = 0.01  # how much the direction cosines of a volume's slices may differ
_SAME_PIXEL_SIZE = 1e-3  # by which share their pixel sizes may differ

Headers = dict[Path, Any]


def read(path: Path, inner: str, lazy: bool) -> RawImage:
    """Open a DICOM file, or a folder's series. `inner` is the series' UID, if there are several."""
    headers = _one_series(path, inner) if path.is_dir() else {path: tags.read_header(path)}
    first = next(iter(headers.values()))
    if "Rows" not in first:
        raise InputError(f"The DICOM file {path} holds no image. Give one that does.")
    frames = [frame for file, header in headers.items() for frame in _frames(file, header)]
    if tags.is_slide(first):
        raw = _slide(_stack(path, headers, frames, "Z"), first)
    else:
        _check_alike(path, headers, frames)
        raw = _volume(path, headers, frames)
    return raw if lazy else replace(raw, data=np.asarray(raw.data))


def images_among(folder: Path, paths: list[Path]) -> list[Path]:
    """List the images in a folder's DICOM files: one path for each series, and each single file."""
    headers = {}
    for path in paths:
        with suppress(InputError):
            headers[path] = tags.read_header(path)
    series = _by_series(headers)
    found = [path for path in paths if path not in headers]  # damaged, and reported when read
    for uid, members in series.items():
        if len(members) > 1 and all("ImagePositionPatient" in h for h in members.values()):
            found.append(folder if len(series) == 1 else folder / uid)
        else:
            found += members
    return found


def _by_series(headers: Headers) -> dict[str, Headers]:
    """Group DICOM headers by series UID, without those of files that have no pixels.

    Of a whole-slide image, only the files of the finest resolution are kept.
    """
    series: dict[str, Headers] = defaultdict(dict)
    for path, header in headers.items():
        if "Rows" in header:  # Reports and DICOMDIR have no pixels.
            series[str(header.get("SeriesInstanceUID", ""))][path] = header
    for uid, members in series.items():
        if all(map(tags.is_slide, members.values())):
            most = max(header.TotalPixelMatrixRows for header in members.values())
            series[uid] = {p: h for p, h in members.items() if h.TotalPixelMatrixRows == most}
    return series


def _one_series(folder: Path, uid: str) -> Headers:
    """Return the header of each file in a folder's DICOM series, sorted by instance number.

    `uid` chooses the series, and may be empty if the folder holds only one.
    """
    paths = [path for path, kind in image_files(folder).items() if kind == "dicom"]
    series = _by_series({path: tags.read_header(path) for path in paths})
    if not uid and len(series) == 1:
        (uid,) = series
    if not series:
        raise InputError(f"No DICOM file in {folder} holds an image. Give the series' own folder.")
    if uid not in series:
        raise InputError(
            f"There are {len(series)} DICOM series in {folder}. Give one file, or choose a "
            f"series by its UID, such as {folder / next(iter(series))}."
        )
    return dict(sorted(series[uid].items(), key=lambda item: item[1].get("InstanceNumber") or 0))


def _frames(path: Path, header: Any) -> list[DicomFrame]:
    """List a DICOM file's frames, each with its Z position and its values' slope and intercept."""
    count = int(header.get("NumberOfFrames") or 1)
    if count > path.stat().st_size:
        raise ValueError(f"it is too small for {count} frames")
    has_positions = count == 1 or "PerFrameFunctionalGroupsSequence" in header
    frames = []
    for number in range(count):
        rescale = partial(tags.frame_value, header, number, "PixelValueTransformationSequence")
        slope = float(rescale("RescaleSlope") or 1)
        intercept = float(rescale("RescaleIntercept") or 0)
        position = tags.depth(header, number) if has_positions else None
        frames.append(DicomFrame(path, number, position, slope, intercept))
    return frames


def _check_alike(path: Path, headers: Headers, frames: list[DicomFrame]) -> None:
    """Refuse slices that differ in their size, direction or pixel size."""
    shapes = {(h.Rows, h.Columns, h.SamplesPerPixel) for h in headers.values()}
    directions = []
    sizes = []
    for frame in frames:
        orientation = tags.orientation(headers[frame.path], frame.number)
        directions.append(np.zeros((3, 3)) if orientation is None else orientation)
        sizes.append(tags.pixel_spacing(headers[frame.path], frame.number))
    if len(shapes) > 1 or np.ptp(directions, axis=0).max() > _SAME_DIRECTION:
        difference = "size or direction"
    elif not np.allclose(sizes, sizes[0], rtol=_SAME_PIXEL_SIZE, atol=0):
        difference = "pixel size"
    else:
        return
    raise InputError(
        f"The DICOM slices in {path} differ in {difference}. "
        "Move the odd ones, such as a localiser, out of the folder."
    )


def _volume(path: Path, headers: Headers, frames: list[DicomFrame]) -> RawImage:
    """Stack DICOM frames as a volume sorted by position, or as a movie. Return a `RawImage`."""
    first = headers[frames[0].path]
    axis, step = _stack_axis(path, first, frames)
    is_sorted_by_position = axis == "Z" and all(frame.position is not None for frame in frames)
    order = list(range(len(frames)))
    if is_sorted_by_position:
        order.sort(key=lambda index: frames[index].position or 0)
    shown_planes = _shown_planes([headers[frame.path] for frame in frames], order)
    frames = [frames[index] for index in order]
    raw = _stack(path, headers, frames, axis)
    sizes = raw.sizes | lengths(axis, [step], "mm" if axis == "Z" else "ms")
    placed_frames = frames if is_sorted_by_position else frames[:1]
    raw = _placed(raw, headers, placed_frames, step if axis == "Z" else 0)
    return replace(
        raw,
        sizes=sizes,
        # A size of 1 mm is real if positions are stated. In a converted picture it is a default.
        calibrated=frames[0].position is not None,
        placement=replace(raw.placement, shown_planes=shown_planes),
    )


def _shown_planes(headers: list[Any], order: list[int]) -> dict[str, list[int]]:
    """Return each plane's index in Fiji and in QuPath, for each program whose order differs.

    `headers` are by instance number, which is ImageJ's order, and `order` has the index of each
    plane's header. QuPath reads through Bio-Formats, which sorts the files by their SliceLocation.
    """
    locations = [tags.number_or_zero(header.get("SliceLocation")) for header in headers]
    ranks = np.argsort(locations, kind="stable").argsort()
    shown = {"fiji": order, "qupath": ranks[order].tolist()}
    return {program: planes for program, planes in shown.items() if planes != sorted(planes)}


def _placed(raw: RawImage, headers: Headers, frames: list[DicomFrame], step: float) -> RawImage:
    """Return the image with the origin and orientation in the patient of its sorted DICOM frames.

    `step` is the distance between the frames, or 0 if that is uneven.
    """
    first = headers[frames[0].path]
    corner = tags.corner(first, frames[0].number)
    last_corner = tags.corner(headers[frames[-1].path], frames[-1].number)
    directions = tags.orientation(first, frames[0].number)
    if corner is None or last_corner is None:
        return raw
    if directions is None:
        return replace(raw, origin=lengths("XYZ", corner.tolist(), "mm"))
    row_step, column_step = tags.pixel_spacing(first, frames[0].number)
    steps = directions * [column_step or 1, row_step or 1, step or 1]
    if len(frames) > 1:
        steps[:, 2] = (last_corner - corner) / (len(frames) - 1)
    raw = placed(raw, steps, corner, "mm")
    if len(frames) == 1 or step:
        return raw
    depths = [(frame.position or 0) - (frames[0].position or 0) for frame in frames]
    return replace(raw, placement=replace(raw.placement, plane_depths=depths))


def _stack_axis(path: Path, header: Any, frames: list[DicomFrame]) -> tuple[str, float]:
    """Return "Z" or "T" for the axis along the frames, and its step in mm or ms (0 if unknown)."""
    positions = [frame.position for frame in frames if frame.position is not None]
    interval = tags.number_or_zero(header.get("FrameTime"))
    if len(positions) < max(2, len(frames)):
        if "FrameTime" in header or "FrameTimeVector" in header:
            return "T", interval
        stated = tags.frame_value(header, 0, "PixelMeasuresSequence", "SpacingBetweenSlices")
        return "Z", abs(tags.number_or_zero(stated))
    gaps = np.diff(np.sort(positions))
    pixel_size = min(tags.pixel_spacing(header)) or _UNKNOWN_PIXEL
    same = gaps < min(SAME_PLACE, SAME_PLACE_PIXELS * pixel_size)
    if same.all():
        return "T", interval
    if same.any():
        raise InputError(
            f"Several DICOM slices in {path} lie at the same position: they are echoes, time "
            "points or copies. Put one volume in a folder, or export the series as OME-TIFF."
        )
    return "Z", float(f"{gaps.mean():.7g}") if np.ptp(gaps) < EVEN_GAPS * gaps.mean() else 0


def _stack(path: Path, headers: Headers, frames: list[DicomFrame], axis: str) -> RawImage:
    """Return the frames as one lazy array along `axis`, with their pixel size and no-data values.

    If one range of values cannot mark the no-data of all frames, no-data pixels become NaN.
    """
    first = headers[frames[0].path]
    is_colour = first.SamplesPerPixel > 1 or first.PhotometricInterpretation == "PALETTE COLOR"
    plane = (first.Rows, first.Columns, 3) if is_colour else (first.Rows, first.Columns)
    pads = {None if is_colour else tags.padding(header) for header in headers.values()}
    rescalings = {(frame.slope, frame.intercept) for frame in frames}
    has_table = "ModalityLUTSequence" in first
    with_nan = any(pads) and (len(pads) > 1 or len(rescalings) > 1 or has_table)
    if first.PhotometricInterpretation == "PALETTE COLOR":
        dtype = np.dtype(f"u{first.RedPaletteColorLookupTableDescriptor[2] // 8}")
    elif rescalings != {(1, 0)} or has_table or with_nan or "PixelRepresentation" not in first:
        dtype = np.dtype(np.float32)
    else:
        dtype = np.result_type(*set(map(_stored_type, headers.values())))
    padding = None
    pad = None if with_nan else pads.pop()
    if pad:
        ends = displayed(np.array(pad).astype(_stored_type(first)), first, frames[0]).astype(dtype)
        padding = ends.min().item(), ends.max().item()
    shape = (len(frames), *plane)
    return RawImage(
        DicomSource(str(path), shape, dtype, (1, *plane), tuple(frames), with_nan),
        axis + "YXS"[: len(plane)],
        lengths("YX", tags.pixel_spacing(first), "mm"),
        padding=padding,
        value_unit=None if is_colour else tags.value_unit(first),
        lossy=first.get("LossyImageCompression") == "01",
    )


def _stored_type(header: Any) -> str:
    """Return the numpy code of a file's stored values, such as ``"u2"``."""
    kind = "ui"[header.PixelRepresentation] if "PixelRepresentation" in header else "f"
    return f"{kind}{max(1, header.BitsAllocated // 8)}"


def _slide(tiles: RawImage, header: Any) -> RawImage:
    """Stitch the tiles of a DICOM whole-slide image into one plane.

    The tiles go row by row, unless each states its position.
    """
    size = header.TotalPixelMatrixRows, header.TotalPixelMatrixColumns
    count = tiles.data.shape[0]
    keywords = [f"{side}PositionInTotalImagePixelMatrix" for side in ("Row", "Column")]
    place = partial(tags.frame_value, header, group="PlanePositionSlideSequence")
    if place(0, keyword=keywords[0]) is None:
        grid = np.mgrid[0 : size[0] : header.Rows, 0 : size[1] : header.Columns]
        corners = grid.reshape(2, -1).T
    else:
        corners = np.array([[place(n, keyword=k) - 1 for k in keywords] for n in range(count)])
    if len(np.unique(corners, axis=0)) != count:
        raise UnsupportedError(
            "a slide with several focal planes, channels or parts", "Export it as OME-TIFF."
        )
    return stitched(tiles, corners, size)
