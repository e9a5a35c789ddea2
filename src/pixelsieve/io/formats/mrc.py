"""MRC and CCP4 maps, tomograms and image stacks."""

import re
import warnings
from pathlib import Path
from typing import Any

import mrcfile
import numpy as np
from mrcfile.utils import data_dtype_from_header, data_shape_from_header

from pixelsieve.errors import UnsupportedError
from pixelsieve.image.placement import Placement
from pixelsieve.io.formats.binary import mapped
from pixelsieve.io.raw.note import CREATOR
from pixelsieve.io.raw.raw_image import RawImage
from pixelsieve.io.raw.units import lengths

IMOD_STAMP = 1146047817
IMOD_WORDS = slice(152, 160)
"""The bytes of the header that hold IMOD's stamp and flags."""

_STACKS = {".mrcs", ".st", ".ali"}  # particles and tilt series, whose images are no planes
_UNREADABLE_MODES = (3, 4, 16, 101)  # complex, RGB and 4-bit values
SIGNED_BYTES = 1  # among IMOD's flags


def read(path: Path, inner: str, lazy: bool) -> RawImage:
    """Open an MRC file. The rows stay in the file's order, which IMOD shows from the bottom up."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about the stamps that files from before 2014 lack
        with mrcfile.open(path, header_only=True, permissive=True) as file:
            header = file.header
    if header.mode in _UNREADABLE_MODES:
        raise UnsupportedError(f"the MRC mode {header.mode}", "Convert it with IMOD's newstack.")
    shape = data_shape_from_header(header)
    stamp, flags = np.frombuffer(header.tobytes()[IMOD_WORDS], header.mode.dtype)
    imod_flags = int(flags) if stamp == IMOD_STAMP else None
    order = [int(header.maps), int(header.mapr), int(header.mapc)]
    axes = "".join("XYZ"[n - 1] for n in order) if sorted(order) == [1, 2, 3] else "ZYX"
    if len(shape) == 2:
        axes = "XY" if axes == "ZXY" else "YX"
    sizes, origin = _geometry(header, axes)
    if path.suffix.lower() in _STACKS and len(shape) == 3:
        axes = axes.replace("Z", "T")
    for_results = {
        "version": int(header.nversion),
        "is_fei": bytes(header.exttyp).startswith(b"FEI"),
        "imod_flags": imod_flags,
        "order": order,
        "has_origin": any(header.origin.item()),
    }
    no_data = re.search(rf"{CREATOR} no-data id (\d+)".encode(), header.label.tobytes())
    return RawImage(
        mapped(path, shape, _dtype(header, imod_flags), header.nbytes + int(header.nsymbt)),
        ("T" + axes)[-len(shape) :],
        lengths("XYZ", sizes, "Å"),
        origin=lengths("XYZ", origin, "Å"),
        # Bio-Formats, which opens MRC in Fiji and QuPath, always reverses the rows.
        placement=Placement(
            header={"mrc": for_results}, flipped_height=int(header.ny), itk_units="Å"
        ),
        padding=(int(no_data[1]), int(no_data[1])) if no_data else None,
    )


def _dtype(header: Any, imod_flags: int | None) -> Any:
    """Return the dtype of an MRC file's voxels. Whether bytes are signed differs between files.

    IMOD's flags decide that, or else the largest value that the header states.
    """
    is_unsigned = header.dmax > 127 if imod_flags is None else not imod_flags & SIGNED_BYTES
    if header.mode == 0 and is_unsigned:
        return np.dtype(np.uint8)
    return data_dtype_from_header(header)


def _geometry(header: Any, axes: str) -> tuple[list[float], list[float]]:
    """Return the voxel size and the origin along X, Y and Z, in Å."""
    counts = [header.mx, header.my, header.mz]
    cell = zip(header.cella.item(), counts, strict=True)
    sizes = [float(f"{length / count:.7g}") if count else 0 for length, count in cell]
    origin = list(header.origin.item())
    if not any(origin):
        starts = [header.nxstart, header.nystart, header.nzstart]
        first = dict(zip(axes[::-1], starts, strict=False))
        origin = [first.get(axis, 0) * size for axis, size in zip("XYZ", sizes, strict=True)]
    return sizes, origin
