"""Open a zarr array, and find the chunks that its folder lacks."""

import math
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from pixelsieve.errors import UnsupportedError
from pixelsieve.io.lazy_arrays import Slices, Source
from pixelsieve.io.missing import missing_chunks


@dataclass(frozen=True, eq=False)
class _ZarrSource(Source):
    array: Any

    def read(self, region: Slices) -> np.ndarray:
        return np.asarray(self.array[region])


def open_node(path: Path) -> Any:
    """The group or array in a folder."""
    try:
        return zarr.open(path, mode="r")
    except (ValueError, KeyError) as error:
        if not re.search("unknown codec|codec.* not available", str(error), re.I):
            raise
        advice = "Install the package that registers it with zarr, or save it with Blosc."
        raise UnsupportedError(f"a codec that zarr lacks ({error})", advice) from error


def zarr_source(path: Path, array: Any) -> Source:
    """An array that reports damage under the name `path`."""
    return _ZarrSource(str(path), array.shape, array.dtype.newbyteorder("="), array.chunks, array)


def absent(folder: Path, array: Any, axes: str) -> np.ndarray | None:
    """The boxes that were never stored, which zarr would fill in silently.

    Writers also leave out chunks that hold only the fill value. So where a place is stored in
    some channels, it counts as stored in those that are mostly that value anyway.
    """
    stored = _stored(folder, array)
    if "C" in axes and not stored.all():
        place = axes.index("C")
        anywhere = stored.any(axis=place)
        for number, channel in enumerate(np.moveaxis(stored, place, 0)):
            if (channel != anywhere).any() and _is_sparse(array, channel, place, number):
                channel[...] = anywhere
    return missing_chunks(stored, array.chunks, array.shape)


def _is_sparse(array: Any, stored: np.ndarray, place: int, number: int) -> bool:
    found = np.argwhere(stored)
    shares = []
    for cell in found[:: max(1, len(found) // 3)]:
        corner = np.insert(cell, place, number) * array.chunks
        chunk = array[tuple(map(slice, corner.tolist(), (corner + array.chunks).tolist()))]
        shares.append(np.mean(chunk == (array.fill_value or 0)))
    return not shares or bool(np.mean(shares) > 0.5)


def _stored(folder: Path, array: Any) -> np.ndarray:
    per_file = np.array(array.shards or array.chunks) // array.chunks
    counts = -(-np.array(array.shape) // array.chunks)
    stored = np.zeros(-(-counts // per_file) * per_file, bool)
    key = re.compile(r"(?:c[./\\])?" + r"[./\\]".join(["([0-9]+)"] * array.ndim))
    for parent, _, names in os.walk(folder, followlinks=True):
        prefix = os.path.relpath(parent, folder) + "/" if parent != str(folder) else ""
        for name in names:
            if found := key.fullmatch(prefix + name):
                corner = np.array(found.groups(), int) * per_file
                cells = stored[tuple(map(slice, corner, corner + per_file))]
                if cells.size:  # An array that has shrunk may leave files behind.
                    cells[...] = not array.shards or _in_shard(
                        Path(parent, name), array, cells.shape
                    )
    return stored[tuple(map(slice, counts))]


def _in_shard(path: Path, array: Any, shape: tuple[int, ...]) -> np.ndarray:
    """A shard's index has an offset and a length for each chunk, all ones for an absent one."""
    codec, count = array.metadata.codecs[0].to_dict()["configuration"], math.prod(shape)
    checksum = 4 * sum(one["name"] == "crc32c" for one in codec["index_codecs"])
    start = 0 if codec["index_location"] == "start" else path.stat().st_size - 16 * count - checksum
    return np.asarray(np.fromfile(path, "<i8", 2 * count, offset=start)[::2].reshape(shape) != -1)
