"""Read the attributes of a DICOM file and of its frames. A *frame* is one plane in a file."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom import uid

from pixelsieve.errors import as_input_error


def read_dataset(path: Path, **options: Any) -> Any:
    """Read a DICOM file with pydicom, even one without a preamble. `options` go to ``dcmread``."""
    dataset = pydicom.dcmread(path, force=True, **options)
    if "TransferSyntaxUID" not in dataset.file_meta:
        if "SOPClassUID" not in dataset and "Rows" not in dataset:
            raise ValueError("it has no DICOM header")
        implicit, little = dataset.original_encoding
        explicit = uid.ExplicitVRLittleEndian if little else uid.ExplicitVRBigEndian
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else explicit
    return dataset


def read_header(path: Path) -> Any:
    """Read all attributes of a DICOM file except its pixels."""
    with as_input_error(path):
        header = read_dataset(path, stop_before_pixels=True)
        kind = uid.UID(header.file_meta.get("MediaStorageSOPClassUID") or "").name
        if "Image Storage" in kind and "Rows" not in header:
            raise ValueError("it ends before its pixels")
        return header


def frame_value(header: Any, frame: int, group: str, keyword: str) -> Any:
    """Return the attribute `keyword` of one frame, or None if the file lacks it.

    It is sought in the frame's DICOM functional `group`, in the shared group, then in the header.
    """
    per_frame = (header.get("PerFrameFunctionalGroupsSequence") or [])[frame : frame + 1]
    for groups in [*per_frame, *(header.get("SharedFunctionalGroupsSequence") or [])]:
        if groups.get(group) and keyword in groups.get(group)[0]:
            return groups.get(group)[0].get(keyword)
    return header.get(keyword)


def numbers(value: Any, count: int) -> list[float] | None:
    """Return the `count` numbers in an attribute's value, or None if it is missing or malformed."""
    try:
        found = [float(number) for number in np.ravel(value)]
    except (TypeError, ValueError):
        return None
    return found if len(found) == count else None


def number_or_zero(value: Any) -> float:
    """Return the one number in an attribute's value, or 0 if it is missing or malformed."""
    found = numbers(value, 1)
    return found[0] if found else 0


def pixel_spacing(header: Any, frame: int = 0) -> list[float]:
    """Return the Y and X pixel size in mm: in the patient, or else on the detector, or zeros."""
    for keyword in ("PixelSpacing", "ImagerPixelSpacing"):
        sizes = numbers(frame_value(header, frame, "PixelMeasuresSequence", keyword), 2)
        if sizes and min(sizes) > 0:
            return sizes
    return [0, 0]


def orientation(header: Any, frame: int = 0) -> np.ndarray | None:
    """Return a 3 x 3 matrix whose columns are a frame's X, Y and Z in the patient, or None."""
    stated = frame_value(header, frame, "PlaneOrientationSequence", "ImageOrientationPatient")
    axes = numbers(stated, 6)
    if axes is None or not np.cross(axes[:3], axes[3:]).any():
        return None
    return np.column_stack([axes[:3], axes[3:], np.cross(axes[:3], axes[3:])])


def corner(header: Any, frame: int) -> np.ndarray | None:
    """Return the position of a frame's first pixel in the patient, in mm, or None if unknown."""
    place = numbers(frame_value(header, frame, "PlanePositionSequence", "ImagePositionPatient"), 3)
    return None if place is None else np.array(place)


def depth(header: Any, frame: int) -> float | None:
    """Return a DICOM frame's position along its plane's normal, in mm, or None if unknown."""
    place = corner(header, frame)
    if place is None:
        return None
    axes = orientation(header, frame)
    return float(place[2] if axes is None else axes[:, 2] @ place)


def padding(header: Any) -> tuple[float, float] | None:
    """Return the lowest and highest stored no-data value, or None (DICOM PS3.3 C.7.5.1.1.2)."""
    for prefix in ("", "Float", "DoubleFloat"):
        ends = [header.get(f"{prefix}PixelPadding{end}") for end in ("Value", "RangeLimit")]
        if ends[0] is not None and header.SamplesPerPixel == 1:
            values = np.array([end for end in ends if end is not None])
            if not prefix:  # Writers mix up the signed and the unsigned form of the attribute.
                values = values.astype(np.int16 if header.PixelRepresentation else np.uint16)
            return values.min().item(), values.max().item()
    return None


def value_unit(header: Any) -> str | None:
    """Return the unit of the rescaled values, or None. CT may leave out HU (PS3.3 C.8.2.1)."""
    rescale = partial(frame_value, header, 0, "PixelValueTransformationSequence")
    is_ct = header.get("Modality") == "CT" or header.get("SOPClassUID") == uid.CTImageStorage
    is_hounsfield = is_ct and rescale("RescaleIntercept") is not None
    stated = header.get("Units") or rescale("RescaleType")
    if stated:
        return str(stated)
    return "HU" if is_hounsfield else None


def is_slide(header: Any) -> bool:
    """Return whether a DICOM file's frames are the tiles of a whole-slide image."""
    return "TotalPixelMatrixRows" in header
