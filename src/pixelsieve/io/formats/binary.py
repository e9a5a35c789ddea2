"""Pixels that are stored as one run of bytes, plain or compressed, as in the volume formats."""

import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.io.lazy.source import Slices, Source, plane_chunks, region_shape

_MAPPED_AT_ONCE = 2**22  # pixels that are copied from one memory map
_MOST_SAMPLES = 4  # A last axis up to this length holds colours, and is not cut into chunks.
_MOST_PACKED = 2**20  # pixels in a byte; deflate reaches about 2**10, and bzip2 more on zeros
_decoding = threading.Lock()


@dataclass(frozen=True, eq=False)
class _Mapped(Source):
    stored: np.dtype
    offset: int

    def read(self, region: Slices) -> np.ndarray:
        block = np.empty(region_shape(region), self.dtype)
        step = max(1, _MAPPED_AT_ONCE // math.prod(self.shape[1:]))
        for start in range(0, len(block), step):
            # Mapped anew each time, so that the pages that were read do not stay in the process.
            whole = np.memmap(self.name, self.stored, "r", self.offset, self.shape)
            block[start : start + step] = whole[region][start : start + step]
        return block


@dataclass(frozen=True, eq=False)
class _Decoded(Source):
    decode: Callable[[], np.ndarray]
    cache: list[np.ndarray] = field(default_factory=list)

    def read(self, region: Slices) -> np.ndarray:
        with _decoding:
            if not self.cache:
                self.cache.append(self.decode().reshape(self.shape))
        return self.cache[0][region]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"cache": []}


def mapped(path: Path, shape: Sequence[int], dtype: Any, offset: int) -> Source:
    """Return a lazy array of the uncompressed pixels that a file holds in C order.

    They start at the byte `offset`. If that is -1, they are the last bytes of the file.
    """
    stored = np.dtype(dtype)
    shape = tuple(map(int, shape))
    spare = check_size(path, shape, stored, max(offset, 0))
    start = spare if offset == -1 else offset
    return _Mapped(str(path), shape, stored.newbyteorder("="), _chunks(shape), stored, start)


def decoded(
    path: Path, shape: Sequence[int], dtype: Any, decode: Callable[[], np.ndarray]
) -> Source:
    """Return a lazy array of a compressed file. `decode` gives all pixels, at the first read."""
    shape = tuple(map(int, shape))
    if not 0 < math.prod(shape) <= _MOST_PACKED * path.stat().st_size or min(shape) < 1:
        raise ValueError(f"{path.name} cannot hold {shape} pixels")
    return _Decoded(str(path), shape, np.dtype(dtype).newbyteorder("="), _chunks(shape), decode)


def check_size(path: Path, shape: Sequence[int], dtype: np.dtype, offset: int) -> int:
    """Refuse a file too short for its pixels. Return how many of its bytes are not pixels."""
    spare = path.stat().st_size - math.prod(shape) * dtype.itemsize
    if spare < offset or min(shape) < 1:
        raise ValueError(f"{path.name} cannot hold {tuple(shape)} pixels of {dtype.name}")
    return spare


def existing(header: Path, data_file: Path) -> Path:
    """Return the path of the data file that a header names. Refuse if that file is missing."""
    if not data_file.is_file():
        raise InputError(f"The data file of {header}, {data_file}, is missing. Copy it there.")
    return data_file


def _chunks(shape: tuple[int, ...]) -> tuple[int, ...]:
    has_samples = len(shape) > 2 and shape[-1] <= _MOST_SAMPLES
    return (*plane_chunks(shape[:-1]), shape[-1]) if has_samples else plane_chunks(shape)
