"""NIfTI 1 and 2."""

import json
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from pixelsieve.errors import UnsupportedError
from pixelsieve.io.formats.binary import check_size, decoded
from pixelsieve.io.lazy.source import Slices, Source, plane_chunks
from pixelsieve.io.raw.geometry import RAS_TO_LPS, placed
from pixelsieve.io.raw.note import CREATOR, with_volume_note
from pixelsieve.io.raw.raw_image import RawImage
from pixelsieve.io.raw.units import lengths, standard_unit


@dataclass(frozen=True, eq=False)
class _NiftiSource(Source):
    proxy: Any

    def read(self, region: Slices) -> np.ndarray:
        return np.array(self.proxy[region[::-1]].T, self.dtype)


def read(path: Path, inner: str, lazy: bool) -> RawImage:
    """Open a NIfTI volume, with its values rescaled. Without a unit it is in mm, as in ITK."""
    file: Any = nibabel.load(path, mmap=False)
    if isinstance(file, nibabel.Cifti2Image):
        raise UnsupportedError("CIFTI, which holds surfaces", "Export a volume as NIfTI.")
    data = _pixels(path, file)
    space, time = file.header.get_xyzt_units()
    note = _own_note(file.header)
    noted_unit = standard_unit(note.get("units")) if note and space == "unknown" else None
    itk_units = noted_unit or "mm"
    unit = itk_units if space == "unknown" else space
    zooms = file.header.get_zooms()
    sizes = lengths("XYZ", [f"{z:.7g}" for z in zooms], unit) | lengths("T", zooms[3:], time)
    raw = _in_space(RawImage(data, "??CTZYX"[-data.ndim :], sizes), file, unit, itk_units)
    if note is None:
        return raw
    return replace(with_volume_note(raw, note), calibrated=space != "unknown" or bool(noted_unit))


def _pixels(path: Path, file: Any) -> Source:
    """Return the voxels of a file that nibabel has opened, as a lazy array with X last."""
    proxy = file.dataobj
    shape = file.shape[::-1]
    if proxy.dtype.kind not in "iuf":
        raise UnsupportedError("colour or complex voxels", "Save each component by itself.")
    dtype = np.dtype(proxy.dtype.name if (proxy.slope, proxy.inter) == (1, 0) else "f4")
    data = _NiftiSource(str(path), shape, dtype, plane_chunks(shape), proxy)
    if path.suffix.lower() == ".gz":
        return decoded(path, shape, dtype, partial(np.asarray, data))
    check_size(path, shape, proxy.dtype, proxy.offset)
    return data


def _in_space(raw: RawImage, file: Any, unit: str, itk_units: str) -> RawImage:
    """Add the origin and the orientation from a NIfTI file's two matrices, qform and sform."""
    codes = [int(file.header["qform_code"]), int(file.header["sform_code"])]
    if any(codes):
        affine = RAS_TO_LPS @ file.affine
        raw = placed(raw, affine[:3, :3], affine[:3, 3], unit)
    placement = replace(raw.placement, header={"nifti_codes": codes}, itk_units=itk_units)
    if all(codes) and placement.affine is not None:
        to_qform = RAS_TO_LPS @ file.header.get_qform() @ np.linalg.inv(placement.affine)
        if np.isfinite(to_qform).all():
            placement = replace(placement, to_qform=to_qform.tolist())
    return replace(raw, placement=placement)


def _own_note(header: Any) -> dict[str, Any] | None:
    """Return the JSON metadata that this package stored in a NIfTI header, or None."""
    for extension in header.extensions:
        if extension.content.startswith(CREATOR.encode()):
            return json.loads(extension.content[len(CREATOR) :].rstrip(b"\0"))
    return None
