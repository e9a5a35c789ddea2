"""Bare voxels, whose shape and type are in a VGStudio ``.vgi`` header or given in the path."""

import math
import re
from collections import defaultdict
from pathlib import Path, PureWindowsPath

import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.io.formats.binary import existing, mapped
from pixelsieve.io.formats.text_headers import Entries, decimals, header_lines
from pixelsieve.io.raw.raw_image import RawImage
from pixelsieve.io.raw.units import lengths

_LAYOUT = re.compile(r"(\d+(?:x\d+){1,2})-(u?int(?:8|16|32)|float(?:32|64))(be)?(?:\+(\d+))?")
_KINDS = {"unsigned integer": "u", "signed integer": "i", "integer": "i", "float": "f"}


def read(path: Path, inner: str, lazy: bool) -> RawImage:
    """Open a header, the data file beside one, or ``file.raw/ZxYxX-type[be][+header bytes]``."""
    header = path if path.suffix.lower() == ".vgi" else path.with_suffix(".vgi")
    if not inner and header.is_file():
        return _with_header(header)
    if not (layout := _LAYOUT.fullmatch(inner)):
        raise InputError(
            f"{path} has no .vgi header to say its shape and type. Add them to its path, with the "
            f"planes first, as in {path.name}/500x1024x2048-uint16."
        )
    shape, offset = list(map(int, layout[1].split("x"))), int(layout[4] or 0)
    dtype = np.dtype(layout[2]).newbyteorder(">" if layout[3] else "<")
    if (wanted := offset + math.prod(shape) * dtype.itemsize) != path.stat().st_size:
        raise InputError(
            f"{path} has {path.stat().st_size} bytes, but {inner} takes {wanted}. "
            "Check the shape and the type."
        )
    return RawImage(mapped(path, shape, dtype, offset), "ZYX"[-len(shape) :])


def _with_header(path: Path) -> RawImage:
    sections: dict[str, Entries] = defaultdict(Entries)
    entries = Entries()
    for line in header_lines(path):
        if line.startswith(("[", "{")):
            entries = sections[line.strip("[]").lower()]
        key, _, value = line.partition("=")
        entries.setdefault(key.strip().lower(), value.strip())
    file, geometry = Entries(sections["representation"] | sections["file1"]), sections["geometry"]
    if sections.keys() & {"file2", "{volume2}"} or file.get("fileformat", "raw").lower() != "raw":
        raise InputError(
            f"{path} describes several data files, or one that is not raw. Open those by "
            "themselves, or export the volume as one raw file."
        )
    holder = path.parent / PureWindowsPath(file["name"]).name
    renamed = (path.with_suffix(ending) for ending in (".vol", ".raw"))
    holder = existing(path, next(filter(Path.is_file, [holder, *renamed]), holder))
    order = ">" if "big" in file.get("endian", "").lower() else "<"
    dtype = f"{order}{_KINDS[file['datatype'].lower()]}{-(-int(file['bitsperelement']) // 8)}"
    shape = list(map(int, file["size"].split()))[::-1]
    data = mapped(holder, shape, dtype, int(file.get("skipheader", 0)))
    sizes = lengths("XYZ", decimals(geometry.get("resolution", "")), geometry.get("unit", "mm"))
    return RawImage(data, "ZYX", sizes, linked=(path, holder))
