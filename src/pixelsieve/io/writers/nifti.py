"""NIfTI, plain or with gzip."""

import gzip
import json
from collections.abc import Mapping
from pathlib import Path

import nibabel

from pixelsieve.image.image import Image, length_factor
from pixelsieve.image.space import qform_of, scaled
from pixelsieve.io.raw.geometry import RAS_TO_LPS
from pixelsieve.io.raw.note import CREATOR
from pixelsieve.io.writers.volumes import channel_after_channel, volume_affine, volume_note
from pixelsieve.progress import Progress

_UNITS = {"m": "meter", "mm": "mm", "µm": "micron", None: "unknown"}
_NIFTI_1_LIMIT = 2**15  # An axis of this length or more needs NIfTI-2.


def write(path: Path, image: Image, colours: Mapping[int, str] | None, progress: Progress) -> None:
    """Write a volume, or one for each time point, as NIfTI with its origin and orientation."""
    shape = [image.size(axis) for axis in "XYZTC"]
    while len(shape) > 3 and shape[-1] == 1:
        shape.pop()
    header = nibabel.Nifti1Header() if max(shape) < _NIFTI_1_LIMIT else nibabel.Nifti2Header()
    header.set_data_shape(shape)
    if image.size("C") > 1:
        header.set_intent("vector")
    header.set_data_dtype(image.data.dtype)
    units, is_stated = _units(image)
    header.set_xyzt_units(
        _UNITS[units] if is_stated else "unknown", "sec" if image.time_step else None
    )
    header["pixdim"][4] = image.time_step or 1
    _set_geometry(header, path, image, length_factor(image.units, units))
    note = CREATOR + json.dumps(volume_note(image, colours) | {"units": units})
    header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", note.encode()))
    with gzip.open(path, "wb", 1) if path.suffix.lower() == ".gz" else path.open("wb") as file:
        header.write_to(file)
        file.write(bytes(header.get_data_offset() - file.tell()))
        file.writelines(channel_after_channel(image, progress))


def _units(image: Image) -> tuple[str | None, bool]:
    """Return the unit for lengths in a NIfTI header, and whether to write that unit into it.

    If ITK ignores the input file's unit, the result states none, so that ITK scales both alike.
    """
    if image.units and image.placement.itk_units not in (None, "mm"):
        return image.placement.itk_units, False
    return (image.units if image.units in _UNITS else "µm"), True


def _set_geometry(header: nibabel.Nifti1Header, path: Path, image: Image, factor: float) -> None:
    """Set a header's two matrices, qform and sform, with all lengths multiplied by `factor`.

    They get the codes of a NIfTI source, because programs choose between them by these codes.
    """
    affine = volume_affine(path, image)
    if affine is None:
        header["pixdim"][1:4] = [factor * (image.pixel_size(axis) or 0) for axis in "XYZ"]
        return
    qform_code, sform_code = image.placement.header.get("nifti_codes", ("scanner", "scanner"))
    header.set_qform(RAS_TO_LPS @ scaled(qform_of(image, affine), factor), qform_code)
    header.set_sform(RAS_TO_LPS @ scaled(affine, factor), sform_code)
