"""NRRD with gzip. pynrrd's own writer needs the whole volume in memory."""

import gzip
import json
import sys
from collections.abc import Mapping
from pathlib import Path

from nrrd import format_vector

from pixelsieve.image.image import Image, length_factor
from pixelsieve.image.space import qform_of, scaled
from pixelsieve.io.raw.note import CREATOR
from pixelsieve.io.writers.volumes import (
    channel_after_channel,
    check_volume,
    volume_affine,
    volume_note,
)
from pixelsieve.progress import Progress

_CHANNEL_AXIS = {"kinds": "list", "space directions": "none", "spacings": "nan", "units": '""'}
_SCANNER_CODE = 1  # NIFTI_XFORM_SCANNER_ANAT


def write(path: Path, image: Image, colours: Mapping[int, str] | None, progress: Progress) -> None:
    """Write a volume as NRRD, with its voxel size, origin and orientation."""
    check_volume(path, image, has_channels=True)
    name = image.data.dtype.name
    fields = {
        "type": {"float32": "float", "float64": "double"}.get(name, name),
        "dimension": 3,
        "sizes": " ".join(map(str, image.volume[::-1])),
        **_geometry(path, image),
        "kinds": "domain domain domain",
        "endian": sys.byteorder,
        "encoding": "gzip",
    }
    if image.size("C") > 1:
        fields["dimension"] = 4
        channel_axis = {"sizes": image.size("C"), **_CHANNEL_AXIS}
        for key in fields.keys() & channel_axis.keys():
            fields[key] = f"{fields[key]} {channel_axis[key]}"
    lines = ["NRRD0004", *(f"{key}: {value}" for key, value in fields.items())]
    lines.append(f"{CREATOR}:={json.dumps(volume_note(image, colours))}")
    with path.open("wb") as file:
        file.write(("\n".join(lines) + "\n\n").encode())
        with gzip.GzipFile("", "wb", 1, file, mtime=0) as packed:
            packed.writelines(channel_after_channel(image, progress))


def _geometry(path: Path, image: Image) -> dict[str, str]:
    """Return the fields of an NRRD header for an image's voxel size, origin and orientation."""
    affine = volume_affine(path, image)
    if affine is None:
        steps = " ".join(str(image.pixel_size(axis) or "nan") for axis in "XYZ")
        return {"spacings": steps} | _units_field("units", image.units)
    codes = image.placement.header.get("nifti_codes")
    if codes and _itk_takes_qform(*codes):
        affine = qform_of(image, affine)
    units = image.units
    if units and image.placement.itk_units:
        units = image.placement.itk_units
    affine = scaled(affine, length_factor(image.units, units))
    return {
        "space": "left-posterior-superior",
        "space directions": " ".join(map(format_vector, affine[:3, :3].T)),
        "space origin": format_vector(affine[:3, 3]),
    } | _units_field("space units", units)


def _itk_takes_qform(qform_code: int, sform_code: int) -> bool:
    """Return whether ITK uses the qform, and not the sform, of a NIfTI file with these codes.

    NRRD has only one matrix, so a result gets the one that ITK and 3D Slicer use for its source.
    """
    return qform_code > 0 and sform_code != _SCANNER_CODE


def _units_field(key: str, units: str | None) -> dict[str, str]:
    if units is None:
        return {}
    spelling = {"µm": "um", "Å": "angstrom"}.get(units, units)  # The header is ASCII.
    return {key: " ".join([f'"{spelling}"'] * 3)}
