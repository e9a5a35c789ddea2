"""MetaImage: a text header, with the pixels behind it (``.mha``) or in another file (``.mhd``)."""

import math
import zlib
from functools import partial
from pathlib import Path

import numpy as np

from pixelsieve.errors import UnsupportedError
from pixelsieve.io.formats.binary import decoded, existing, mapped
from pixelsieve.io.formats.text_headers import Entries, decimals
from pixelsieve.io.raw.geometry import placed
from pixelsieve.io.raw.raw_image import RawImage

_TYPES = {"CHAR": "i1", "SHORT": "i2", "INT": "i4", "LONG": "i4", "LONG_LONG": "i8"}
_TYPES |= {f"U{name}": code.replace("i", "u") for name, code in _TYPES.items()}
_TYPES |= {"FLOAT": "f4", "DOUBLE": "f8"}


def read(path: Path, inner: str, lazy: bool) -> RawImage:
    """Open a volume. The format has no unit, and ITK's convention is mm."""
    header, end = _header(path)

    def numbers(default: np.ndarray, *keys: str) -> np.ndarray:
        return next((np.array(decimals(header[k])) for k in keys if k in header), default)

    def is_set(*keys: str) -> bool:
        return any(header.get(key, "").lower() in {"true", "t", "1"} for key in keys)

    name, sizes = header["elementdatafile"], list(map(int, header["dimsize"].split()))
    is_list = (name.startswith("LIST") or "%" in name) and not (path.parent / name).is_file()
    if is_list or header.get("binarydata", "").lower() == "false":
        raise UnsupportedError("a list of data files, or text", "Save it as one .mha file.")
    holder, offset = (
        (path, end) if name.upper() == "LOCAL" else (existing(path, path.parent / name), 0)
    )
    offset = int(header.get("headersize", 0)) or offset
    order = ">" if is_set("binarydatabyteordermsb", "elementbyteordermsb") else "<"
    dtype = np.dtype(
        order + _TYPES[header["elementtype"].removeprefix("MET_").removesuffix("_ARRAY")]
    )
    shape, n = (*sizes[::-1], int(header.get("elementnumberofchannels", 1))), len(sizes)
    if is_set("compresseddata"):
        data = decoded(holder, shape, dtype, partial(_inflated, holder, offset, dtype, shape))
    else:
        data = mapped(holder, shape, dtype, offset)
    spacing = numbers(np.ones(n), "elementspacing", "elementsize")
    directions = numbers(np.eye(n), "transformmatrix", "rotation", "orientation").reshape(n, n)
    corner = numbers(np.zeros(n), "offset", "position", "origin")
    raw = RawImage(data, "TZYX"[-n:] + "C", linked=(holder,))
    return placed(raw, (directions.T * spacing)[:3, :3], corner[:3], "mm")


def _header(path: Path) -> tuple[Entries, int]:
    header = Entries()
    with path.open("rb") as file:
        while "elementdatafile" not in header:
            if not (line := file.readline(4096)) or file.tell() > 2**20:
                raise ValueError("its header names no data file")
            key, _, value = line.decode("utf-8-sig", "replace").partition("=")
            header[key.strip().lower()] = value.strip()
        return header, file.tell()


def _inflated(path: Path, offset: int, dtype: np.dtype, shape: tuple[int, ...]) -> np.ndarray:
    stream = zlib.decompressobj(zlib.MAX_WBITS + 32)  # with either zlib's or gzip's header
    most = math.prod(shape) * dtype.itemsize + 1
    content = stream.decompress(memoryview(path.read_bytes())[offset:], most)
    if not stream.eof:
        raise ValueError("its pixels are cut short, or more than its header says")
    return np.frombuffer(content, dtype)
