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

SAME_PLACE = 1e-3  # mm, or this share of a pixel if that is less
SAME_PLACE_PIXELS = 0.05
EVEN_GAPS = 0.05  # Positions are rounded, so even gaps differ a little.

Headers = dict[Path, Any]


def read(path: Path, inner: str, lazy: bool) -> RawImage:
    """Open a file, or a folder's series. `inner` is its UID, if the folder holds several."""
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
    """The images that a folder's DICOM files make up: its series of slices, and single files."""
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
    """The images of each series. Of the levels and labels of a slide, only the largest."""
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
    count = int(header.get("NumberOfFrames") or 1)
    if count > path.stat().st_size:
        raise ValueError(f"it is too small for {count} frames")
    has_positions = count == 1 or "PerFrameFunctionalGroupsSequence" in header
    frames = []
    for number in range(count):
        rescale = partial(tags.frame_value, header, number, "PixelValueTransformationSequence")
        line = float(rescale("RescaleSlope") or 1), float(rescale("RescaleIntercept") or 0)
        position = tags.depth(header, number) if has_positions else None
        frames.append(DicomFrame(path, number, position, *line))
    return frames


def _check_alike(path: Path, headers: Headers, frames: list[DicomFrame]) -> None:
    each = [(headers[frame.path], frame.number) for frame in frames]
    shapes = {(h.Rows, h.Columns, h.SamplesPerPixel) for h in headers.values()}
    axes = [np.zeros((3, 3)) if (o := tags.orientation(*one)) is None else o for one in each]
    sizes = [tags.pixel_spacing(*one) for one in each]
    if len(shapes) > 1 or np.ptp(axes, axis=0).max() > 0.01:
        difference = "size or direction"
    elif not np.allclose(sizes, sizes[0], rtol=1e-3, atol=0):
        difference = "pixel size"
    else:
        return
    raise InputError(
        f"The DICOM slices in {path} differ in {difference}. "
        "Move the odd ones, such as a localiser, out of the folder."
    )


def _volume(path: Path, headers: Headers, frames: list[DicomFrame]) -> RawImage:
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
        # A scanner that states positions means its 1 mm. A converted picture does not.
        calibrated=frames[0].position is not None,
        placement=replace(raw.placement, shown_planes=shown_planes),
    )


def _shown_planes(headers: list[Any], order: list[int]) -> dict[str, list[int]]:
    """Return where Fiji and QuPath show the frames that `order` picks, if that is elsewhere.

    `headers` are by instance number, which is ImageJ's order. QuPath reads through Bio-Formats,
    which sorts those by their SliceLocation.
    """
    locations = [(tags.numbers(header.get("SliceLocation"), 1) or [0])[0] for header in headers]
    ranks = np.argsort(locations, kind="stable").argsort()
    shown = {"fiji": order, "qupath": ranks[order].tolist()}
    return {program: planes for program, planes in shown.items() if planes != sorted(planes)}


def _placed(raw: RawImage, headers: Headers, frames: list[DicomFrame], step: float) -> RawImage:
    """Place a stack by its first and last frames. With gantry tilt, it leans off their normal."""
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
    """Whether the frames are planes or time points, and their step in mm or ms (0 if unknown)."""
    positions = [frame.position for frame in frames if frame.position is not None]
    (interval,) = tags.numbers(header.get("FrameTime"), 1) or [0]
    if len(positions) < max(2, len(frames)):
        if "FrameTime" in header or "FrameTimeVector" in header:
            return "T", interval
        stated = tags.frame_value(header, 0, "PixelMeasuresSequence", "SpacingBetweenSlices")
        return "Z", abs((tags.numbers(stated, 1) or [0])[0])
    gaps = np.diff(np.sort(positions))
    same = gaps < min(SAME_PLACE, SAME_PLACE_PIXELS * (min(tags.pixel_spacing(header)) or 1e-4))
    if same.all():
        return "T", interval
    if same.any():
        raise InputError(
            f"Several DICOM slices in {path} lie at the same position: they are echoes, time "
            "points or copies. Put one volume in a folder, or export the series as OME-TIFF."
        )
    return "Z", float(f"{gaps.mean():.7g}") if np.ptp(gaps) < EVEN_GAPS * gaps.mean() else 0


def _stack(path: Path, headers: Headers, frames: list[DicomFrame], axis: str) -> RawImage:
    """The frames along `axis`. Padding is a range of values if one range serves them all."""
    first = headers[frames[0].path]
    colour = first.SamplesPerPixel > 1 or first.PhotometricInterpretation == "PALETTE COLOR"
    plane = (first.Rows, first.Columns, 3) if colour else (first.Rows, first.Columns)
    pads = {None if colour else tags.padding(header) for header in headers.values()}
    lines = {(frame.slope, frame.intercept) for frame in frames}
    has_table = "ModalityLUTSequence" in first
    with_nan = any(pads) and (len(pads) > 1 or len(lines) > 1 or has_table)
    if first.PhotometricInterpretation == "PALETTE COLOR":
        dtype = np.dtype(f"u{first.RedPaletteColorLookupTableDescriptor[2] // 8}")
    elif lines != {(1, 0)} or has_table or with_nan or "PixelRepresentation" not in first:
        dtype = np.dtype(np.float32)
    else:
        dtype = np.result_type(*set(map(_stored_type, headers.values())))
    padding = None
    if not with_nan and (pad := pads.pop()):
        ends = displayed(np.array(pad).astype(_stored_type(first)), first, frames[0]).astype(dtype)
        padding = ends.min().item(), ends.max().item()
    shape = (len(frames), *plane)
    return RawImage(
        DicomSource(str(path), shape, dtype, (1, *plane), tuple(frames), with_nan),
        axis + "YXS"[: len(plane)],
        lengths("YX", tags.pixel_spacing(first), "mm"),
        padding=padding,
        value_unit=None if colour else tags.value_unit(first),
        lossy=first.get("LossyImageCompression") == "01",
    )


def _stored_type(header: Any) -> str:
    kind = "ui"[header.PixelRepresentation] if "PixelRepresentation" in header else "f"
    return f"{kind}{max(1, header.BitsAllocated // 8)}"


def _slide(tiles: RawImage, header: Any) -> RawImage:
    """One plane from its tiles, which go row by row unless each says where it lies."""
    size, count = (header.TotalPixelMatrixRows, header.TotalPixelMatrixColumns), tiles.data.shape[0]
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
