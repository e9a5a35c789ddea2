"""DICOM: one picture, a multi-frame file, or a folder that holds a series."""

import itertools
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pydicom
from pydicom.pixels import apply_color_lut, apply_modality_lut, iter_pixels
from pydicom.uid import JPEG2000, UID, JPEG2000Lossless

from pixelsieve.errors import InputError, as_input_error
from pixelsieve.io.lazy_arrays import Slices, Source, region_shape
from pixelsieve.io.paths import image_files
from pixelsieve.io.raw_image import RawImage
from pixelsieve.io.units import Length

SAME_PLACE = 1e-3  # mm
EVEN_GAPS = 0.05  # Positions are rounded, so even gaps differ a little.


class _Frame(NamedTuple):
    """One plane: where it is stored, where it lies along the stack, and how it is rescaled."""

    path: Path
    number: int
    position: float | None
    slope: float
    intercept: float


@dataclass(frozen=True, eq=False)
class _DicomSource(Source):
    frames: tuple[_Frame, ...]

    def read(self, region: Slices) -> np.ndarray:
        block = np.empty(region_shape(region), self.dtype)
        planes = iter(block)
        for path, group in itertools.groupby(self.frames[region[0]], lambda frame: frame.path):
            frames = list(group)
            with as_input_error(path):
                for frame, pixels in zip(frames, _shown(path, frames), strict=True):
                    part = pixels[region[1:]]
                    rescaled = (frame.slope, frame.intercept) != (1, 0)
                    next(planes)[...] = part * frame.slope + frame.intercept if rescaled else part
        return block


def read(path: Path, inner: str, lazy: bool) -> RawImage:
    """Open a file, or a folder's series. `inner` is its UID, if the folder holds several."""
    headers = _one_series(path, inner) if path.is_dir() else {path: _header(path)}
    first = next(iter(headers.values()))
    if "Rows" not in first:
        raise InputError(f"The DICOM file {path} holds no image. Give one that does.")
    frames = [frame for file, header in headers.items() for frame in _frames(file, header)]
    axis, gap = _stack_axis(path, first, frames)
    if all(frame.position is not None for frame in frames):
        frames.sort(key=lambda frame: round((frame.position or 0) / SAME_PLACE))
    colour = first.SamplesPerPixel > 1 or first.PhotometricInterpretation == "PALETTE COLOR"
    plane = (first.Rows, first.Columns, 3)[: 2 + colour]
    dtype = _dtype(list(headers.values()), frames)
    source = _DicomSource(str(path), (len(frames), *plane), dtype, (1, *plane), tuple(frames))
    sizes = {a: Length(size, "mm") for a, size in zip("ZYX", [gap, *_spacing(first)], strict=True)}
    # A scanner that states positions means its 1 mm. A converted picture does not.
    calibrated = frames[0].position is not None
    return RawImage(
        source if lazy else np.asarray(source), axis + "YXS"[: len(plane)], sizes, calibrated
    )


def images_among(folder: Path, paths: list[Path]) -> list[Path]:
    """The images that a folder's DICOM files make up: its series of slices, and single files."""
    headers = {}
    for path in paths:
        with suppress(InputError):
            headers[path] = _header(path)
    series = _by_series(headers)
    found = [path for path in paths if path not in headers]  # damaged, and reported when read
    for uid, members in series.items():
        if len(members) > 1 and all("ImagePositionPatient" in h for h in members.values()):
            found.append(folder if len(series) == 1 else folder / uid)
        else:
            found += members
    return found


def _header(path: Path) -> Any:
    with as_input_error(path):
        header = pydicom.dcmread(path, stop_before_pixels=True)
        kind = UID(header.file_meta.get("MediaStorageSOPClassUID") or "").name
        if "Image Storage" in kind and "Rows" not in header:
            raise ValueError("it ends before its pixels")
        return header


def _by_series(headers: dict[Path, Any]) -> dict[str, dict[Path, Any]]:
    series: dict[str, dict[Path, Any]] = defaultdict(dict)
    for path, header in headers.items():
        if "Rows" in header:  # Reports and DICOMDIR have no pixels.
            series[str(header.get("SeriesInstanceUID", ""))][path] = header
    return series


def _one_series(folder: Path, uid: str) -> dict[Path, Any]:
    paths = [path for path, kind in image_files(folder).items() if kind == "dicom"]
    series = _by_series({path: _header(path) for path in paths})
    if not uid and len(series) == 1:
        (uid,) = series
    if not series:
        raise InputError(f"No DICOM file in {folder} holds an image. Give the series' own folder.")
    if uid not in series:
        raise InputError(
            f"There are {len(series)} DICOM series in {folder}. Give one file, or choose a "
            f"series by its UID, such as {folder / next(iter(series))}."
        )
    if np.ptp([_geometry(header) for header in series[uid].values()], axis=0).max() > 0.01:
        raise InputError(
            f"The DICOM slices in {folder} differ in size or direction. "
            "Move the odd ones, such as a localiser, out of the folder."
        )
    return dict(sorted(series[uid].items(), key=lambda item: item[1].get("InstanceNumber") or 0))


def _geometry(header: Any) -> list[float]:
    direction = _numbers(header.get("ImageOrientationPatient"), 6) or [0.0] * 6
    return [header.Rows, header.Columns, header.SamplesPerPixel, *direction]


def _value(header: Any, frame: int, group: str, keyword: str) -> Any:
    """An attribute of a frame: its own, the one that all frames share, or the file's."""
    own = (header.get("PerFrameFunctionalGroupsSequence") or [])[frame : frame + 1]
    for groups in [*own, *(header.get("SharedFunctionalGroupsSequence") or [])]:
        if groups.get(group) and keyword in groups.get(group)[0]:
            return groups.get(group)[0].get(keyword)
    return header.get(keyword)


def _numbers(value: Any, count: int) -> list[float] | None:
    """The numbers in an attribute, unless it is missing or malformed."""
    try:
        numbers = [float(number) for number in np.ravel(value)]
    except (TypeError, ValueError):
        return None
    return numbers if len(numbers) == count else None


def _spacing(header: Any) -> list[float]:
    """The pixel size in the patient, or else on the detector. Zeros if it is unknown."""
    for keyword in ("PixelSpacing", "ImagerPixelSpacing"):
        sizes = _numbers(_value(header, 0, "PixelMeasuresSequence", keyword), 2)
        if sizes and min(sizes) > 0:
            return sizes
    return [0, 0]


def _frames(path: Path, header: Any) -> list[_Frame]:
    count = int(header.get("NumberOfFrames") or 1)
    if count > path.stat().st_size:
        raise ValueError(f"it is too small for {count} frames")
    placed = count == 1 or "PerFrameFunctionalGroupsSequence" in header
    frames = []
    for number in range(count):
        rescale = partial(_value, header, number, "PixelValueTransformationSequence")
        line = float(rescale("RescaleSlope") or 1), float(rescale("RescaleIntercept") or 0)
        frames.append(_Frame(path, number, _position(header, number) if placed else None, *line))
    return frames


def _position(header: Any, frame: int) -> float | None:
    corner = _numbers(_value(header, frame, "PlanePositionSequence", "ImagePositionPatient"), 3)
    axes = _numbers(_value(header, frame, "PlaneOrientationSequence", "ImageOrientationPatient"), 6)
    if corner is None:
        return None
    return float(np.dot(corner, np.cross(axes[:3], axes[3:]))) if axes else corner[2]


def _stack_axis(path: Path, header: Any, frames: list[_Frame]) -> tuple[str, float]:
    """Whether the frames are planes or time points, and the planes' distance (0 if unknown)."""
    positions = [frame.position for frame in frames if frame.position is not None]
    if len(positions) < max(2, len(frames)):
        if "FrameTime" in header or "FrameTimeVector" in header:
            return "T", 0
        stated = _numbers(_value(header, 0, "PixelMeasuresSequence", "SpacingBetweenSlices"), 1)
        return "Z", abs(stated[0]) if stated else 0
    gaps = np.diff(np.sort(positions))
    if (gaps < SAME_PLACE).all():
        return "T", 0
    if (gaps < SAME_PLACE).any():
        raise InputError(
            f"Several DICOM slices in {path} lie at the same position: they are echoes, time "
            "points or copies. Put one volume in a folder, or export the series as OME-TIFF."
        )
    return "Z", round(float(gaps.mean()), 6) if np.ptp(gaps) < EVEN_GAPS * gaps.mean() else 0


def _dtype(headers: list[Any], frames: list[_Frame]) -> np.dtype:
    first = headers[0]
    if first.PhotometricInterpretation == "PALETTE COLOR":
        return np.dtype(f"u{first.RedPaletteColorLookupTableDescriptor[2] // 8}")
    rescaled = any((frame.slope, frame.intercept) != (1, 0) for frame in frames)
    if rescaled or "ModalityLUTSequence" in first or "PixelRepresentation" not in first:
        return np.dtype(np.float32)
    kinds = {f"{'ui'[h.PixelRepresentation]}{max(1, h.BitsAllocated // 8)}" for h in headers}
    return np.result_type(*kinds)


def _shown(path: Path, frames: list[_Frame]) -> list[np.ndarray]:
    """Decode frames of one file, with white as the highest value and palettes applied."""
    header = pydicom.dcmread(path, defer_size="1 MB")
    syntax = header.file_meta.TransferSyntaxUID
    # From a path, pydicom reads only the frames asked for, but it cannot inflate the file.
    source = header if syntax.is_deflated else path
    # Pillow refuses a damaged JPEG 2000 that claims a huge size, where GDCM sets to work on it.
    grey_j2k = syntax in {JPEG2000, JPEG2000Lossless} and header.SamplesPerPixel == 1
    plugin = "pillow" if grey_j2k else ""
    planes = iter_pixels(source, indices=[f.number for f in frames], decoding_plugin=plugin)
    return [_displayed(plane, header) for plane in planes]


def _displayed(pixels: np.ndarray, header: Any) -> np.ndarray:
    if header.PhotometricInterpretation == "PALETTE COLOR":
        return apply_color_lut(pixels, header)[..., :3]
    bits = header.get("BitsStored")
    if header.get("ModalityLUTSequence"):
        pixels = apply_modality_lut(pixels, header)
        bits = header.ModalityLUTSequence[0].LUTDescriptor[2]
    if header.PhotometricInterpretation == "MONOCHROME1":
        return (2**bits - 1 if pixels.dtype.kind == "u" else -1) - pixels
    return pixels
