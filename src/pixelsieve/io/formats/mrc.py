"""MRC and CCP4 maps, tomograms and image stacks."""

import re
import warnings
from pathlib import Path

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


def read(path: Path, inner: str, lazy: bool) -> RawImage:
    """Open a file. The rows stay in the file's order, which IMOD shows from the bottom up."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about the stamps that files from before 2014 lack
        with mrcfile.open(path, header_only=True, permissive=True) as file:
            header = file.header
    if header.mode in (3, 4, 16, 101):
        raise UnsupportedError(f"the MRC mode {header.mode}", "Convert it with IMOD's newstack.")
    shape, dtype = data_shape_from_header(header), data_dtype_from_header(header)
    stamp, flags = np.frombuffer(header.tobytes()[IMOD_WORDS], header.mode.dtype)
    if header.mode == 0 and (not flags & 1 if stamp == IMOD_STAMP else header.dmax > 127):
        dtype = np.dtype(np.uint8)  # Bytes were unsigned before 2014, and IMOD says when they are.
    order = [int(header.maps), int(header.mapr), int(header.mapc)]
    axes = "".join("XYZ"[n - 1] for n in order) if sorted(order) == [1, 2, 3] else "ZYX"
    if len(shape) == 2:
        axes = "XY" if axes == "ZXY" else "YX"
    counts = [header.mx, header.my, header.mz]
    sizes = [
        float(f"{c / n:.7g}") if n else 0 for c, n in zip(header.cella.item(), counts, strict=True)
    ]
    first = dict(zip(axes[::-1], [header.nxstart, header.nystart, header.nzstart], strict=False))
    origin = header.origin.item()
    repeated = {
        "version": int(header.nversion),
        "is_fei": bytes(header.exttyp).startswith(b"FEI"),
        "imod_flags": int(flags) if stamp == IMOD_STAMP else None,
        "order": order,
        "has_origin": any(origin),
    }
    if not any(origin):
        origin = [first.get(axis, 0) * size for axis, size in zip("XYZ", sizes, strict=True)]
    if path.suffix.lower() in _STACKS and len(shape) == 3:
        axes = axes.replace("Z", "T")
    stated = re.search(rf"{CREATOR} no-data id (\d+)".encode(), header.label.tobytes())
    return RawImage(
        mapped(path, shape, dtype, header.nbytes + int(header.nsymbt)),
        ("T" + axes)[-len(shape) :],
        lengths("XYZ", sizes, "Å"),
        origin=lengths("XYZ", origin, "Å"),
        # Bio-Formats, which opens MRC in Fiji and QuPath, always reverses the rows.
        placement=Placement(header={"mrc": repeated}, flipped_height=int(header.ny), itk_units="Å"),
        padding=(int(stated[1]), int(stated[1])) if stated else None,
    )
