"""MetaImage: a text header, with the pixels behind it (``.mha``) or in another file (``.mhd``)."""

import math
import zlib
from functools import partial
from pathlib import Path

import numpy as np

from pixelsieve.errors import UnsupportedError
from pixelsieve.io.formats.binary import decoded, existing, mapped
from pixelsieve.io.formats.text_headers import MOST_HEADER_BYTES, Entries, decimals
from pixelsieve.io.lazy.source import Source
from pixelsieve.io.raw.geometry import placed
from pixelsieve.io.raw.raw_image import RawImage

_TYPES = {"CHAR": "i1", "SHORT": "i2", "INT": "i4", "LONG": "i4", "LONG_LONG": "i8"}
_TYPES |= {f"U{name}": code.replace("i", "u") for name, code in _TYPES.items()}
_TYPES |= {"FLOAT": "f4", "DOUBLE": "f8"}
_LONGEST_LINE = 4096  # bytes


def read(path: Path, inner: str, lazy: bool) -> RawImage:
    """Open a MetaImage volume. The format has no unit, and ITK's convention is mm."""
    header, header_end = _header(path)
    sizes = list(map(int, header["dimsize"].split()))
    data_file, offset = _data_file(path, header, header_end)
    data = _pixels(data_file, offset, header, sizes)
    ndim = len(sizes)
    spacing = _numbers(header, np.ones(ndim), "elementspacing", "elementsize")
    directions = _numbers(header, np.eye(ndim), "transformmatrix", "rotation", "orientation")
    steps = directions.reshape(ndim, ndim).T * spacing
    corner = _numbers(header, np.zeros(ndim), "offset", "position", "origin")
    raw = RawImage(data, "TZYX"[-ndim:] + "C", linked=(data_file,))
    return placed(raw, steps[:3, :3], corner[:3], "mm")


def _header(path: Path) -> tuple[Entries, int]:
    """Read the entries of a MetaImage header. Return them, and the header's length in bytes."""
    header = Entries()
    with path.open("rb") as file:
        while "elementdatafile" not in header:
            line = file.readline(_LONGEST_LINE)
            if not line or file.tell() > MOST_HEADER_BYTES:
                raise ValueError("its header names no data file")
            key, _, value = line.decode("utf-8-sig", "replace").partition("=")
            header[key.strip().lower()] = value.strip()
        return header, file.tell()


def _data_file(path: Path, header: Entries, header_end: int) -> tuple[Path, int]:
    """Return the file that holds the pixels, and the byte at which they start."""
    name = header["elementdatafile"]
    is_list = (name.startswith("LIST") or "%" in name) and not (path.parent / name).is_file()
    if is_list or header.get("binarydata", "").lower() == "false":
        raise UnsupportedError("a list of data files, or text", "Save it as one .mha file.")
    offset = int(header.get("headersize", 0))
    if name.upper() == "LOCAL":
        return path, offset or header_end
    return existing(path, path.parent / name), offset


def _pixels(data_file: Path, offset: int, header: Entries, sizes: list[int]) -> Source:
    """Return the pixels as a lazy array, with the channels last. `sizes` start with X."""
    order = ">" if _is_set(header, "binarydatabyteordermsb", "elementbyteordermsb") else "<"
    type_name = header["elementtype"].removeprefix("MET_").removesuffix("_ARRAY")
    dtype = np.dtype(order + _TYPES[type_name])
    shape = (*sizes[::-1], int(header.get("elementnumberofchannels", 1)))
    if _is_set(header, "compresseddata"):
        return decoded(data_file, shape, dtype, partial(_inflated, data_file, offset, dtype, shape))
    return mapped(data_file, shape, dtype, offset)


def _numbers(header: Entries, default: np.ndarray, *keys: str) -> np.ndarray:
    """Return the numbers under the first of these keys that the header has, or else `default`."""
    return next((np.array(decimals(header[key])) for key in keys if key in header), default)


def _is_set(header: Entries, *keys: str) -> bool:
    return any(header.get(key, "").lower() in {"true", "t", "1"} for key in keys)


def _inflated(path: Path, offset: int, dtype: np.dtype, shape: tuple[int, ...]) -> np.ndarray:
    """Decompress the pixels that start at `offset` in a file, into a flat array."""
    stream = zlib.decompressobj(zlib.MAX_WBITS + 32)  # with either zlib's or gzip's header
    most = math.prod(shape) * dtype.itemsize + 1
    content = stream.decompress(memoryview(path.read_bytes())[offset:], most)
    if not stream.eof:
        raise ValueError("its pixels are cut short, or more than its header says")
    return np.frombuffer(content, dtype)
