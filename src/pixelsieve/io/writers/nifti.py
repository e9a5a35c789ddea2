"""NIfTI-1, plain or with gzip."""

import gzip
import json
from collections.abc import Mapping
from pathlib import Path

import nibabel

from pixelsieve.image.image import MICROMETRES, Image
from pixelsieve.io.geometry import RAS_TO_LPS, affine_of
from pixelsieve.io.metadata import note_of
from pixelsieve.io.raw_image import CREATOR
from pixelsieve.io.writers.volumes import check_volume, slabs
from pixelsieve.progress import Progress

_UNITS = {"m": "meter", "mm": "mm", "µm": "micron", None: "unknown"}


def write(path: Path, image: Image, colours: Mapping[int, str] | None, progress: Progress) -> None:
    """Write a volume with its place and orientation. A unit that NIfTI lacks becomes µm."""
    check_volume(path, image)
    affine, units = RAS_TO_LPS @ affine_of(image), image.units
    if units and units not in _UNITS:
        affine[:3] *= MICROMETRES[units]
    header = (nibabel.Nifti1Header if max(image.volume) < 2**15 else nibabel.Nifti2Header)()
    header.set_data_shape(image.volume[::-1])
    header.set_data_dtype(image.data.dtype)
    header.set_xyzt_units(_UNITS.get(units, "micron"))
    header.set_qform(affine, "scanner")
    header.set_sform(affine, "scanner")
    note = CREATOR + json.dumps(note_of(image, colours))
    header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", note.encode()))
    with gzip.open(path, "wb", 1) if path.suffix.lower() == ".gz" else path.open("wb") as file:
        header.write_to(file)
        file.write(bytes(header.get_data_offset() - file.tell()))
        for slab in slabs(image, progress):
            file.write(slab.tobytes())
