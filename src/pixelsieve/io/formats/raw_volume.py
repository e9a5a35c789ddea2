"""Raw voxels, whose shape and type are in a VGStudio ``.vgi`` header or are given in the path."""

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
    """Open a raw volume, by its ``.vgi`` header or by the data file beside that header.

    Without a header, `inner` gives the layout, as in ``file.raw/ZxYxX-type[be][+header bytes]``.
    """
    header = path if path.suffix.lower() == ".vgi" else path.with_suffix(".vgi")
    if not inner and header.is_file():
        return _with_header(header)
    layout = _LAYOUT.fullmatch(inner)
    if not layout:
        raise InputError(
            f"{path} has no .vgi header to say its shape and type. Add them to its path, with the "
            f"planes first, as in {path.name}/500x1024x2048-uint16."
        )
    sides, type_name, big_endian, header_bytes = layout.groups()
    shape = list(map(int, sides.split("x")))
    offset = int(header_bytes or 0)
    dtype = np.dtype(type_name).newbyteorder(">" if big_endian else "<")
    wanted = offset + math.prod(shape) * dtype.itemsize
    if wanted != path.stat().st_size:
        raise InputError(
            f"{path} has {path.stat().st_size} bytes, but {inner} takes {wanted}. "
            "Check the shape and the type."
        )
    return RawImage(mapped(path, shape, dtype, offset), "ZYX"[-len(shape) :])


def _with_header(path: Path) -> RawImage:
    """Open the raw volume that a VGStudio ``.vgi`` header describes."""
    sections: dict[str, Entries] = defaultdict(Entries)
    entries = Entries()
    for line in header_lines(path):
        if line.startswith(("[", "{")):
            entries = sections[line.strip("[]").lower()]
        key, _, value = line.partition("=")
        entries.setdefault(key.strip().lower(), value.strip())
    file = Entries(sections["representation"] | sections["file1"])
    geometry = sections["geometry"]
    if sections.keys() & {"file2", "{volume2}"} or file.get("fileformat", "raw").lower() != "raw":
        raise InputError(
            f"{path} describes several data files, or one that is not raw. Open those by "
            "themselves, or export the volume as one raw file."
        )
    data_file = path.parent / PureWindowsPath(file["name"]).name
    renamed = (path.with_suffix(ending) for ending in (".vol", ".raw"))
    data_file = existing(path, next(filter(Path.is_file, [data_file, *renamed]), data_file))
    order = ">" if "big" in file.get("endian", "").lower() else "<"
    kind = _KINDS[file["datatype"].lower()]
    dtype = f"{order}{kind}{math.ceil(int(file['bitsperelement']) / 8)}"
    shape = list(map(int, file["size"].split()))[::-1]
    data = mapped(data_file, shape, dtype, int(file.get("skipheader", 0)))
    sizes = lengths("XYZ", decimals(geometry.get("resolution", "")), geometry.get("unit", "mm"))
    return RawImage(data, "ZYX", sizes, linked=(path, data_file))
