"""Arrays that stay on disk until they are sliced."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from pixelsieve.errors import as_input_error
from pixelsieve.image.file_backed import note_wrapping

Slices = tuple[slice, ...]
"""One slice per axis, each with a start and a stop inside the array, and no step."""

LARGEST_COVER = 2**24  # pixels that are read at once to pick some of them
RAW_CHUNK = 512  # the side of the chunks of uncompressed pixels, which can be cut anywhere
SMALLEST_CHUNK = 2**16  # pixels: on fewer, dask's bookkeeping costs more than the reading


def region_shape(region: Slices) -> tuple[int, ...]:
    """The shape of the array that a region covers."""
    return tuple(part.stop - part.start for part in region)


@dataclass(frozen=True, eq=False)
class Source(ABC):
    """Pixels in a file. A source holds no open file, so threads and processes can share it.

    `chunks` is the shape of the pieces that the file stores separately.
    """

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype
    chunks: tuple[int, ...]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @abstractmethod
    def read(self, region: Slices) -> np.ndarray:
        """Read a region that is not empty."""

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[()], dtype)

    def __getitem__(self, key: int | slice | tuple[int | slice, ...]) -> np.ndarray:
        key = key if isinstance(key, tuple) else (key,)
        key = (*key, *[slice(None)] * (self.ndim - len(key)))
        picks = [range(size)[index] for size, index in zip(self.shape, key, strict=True)]
        if not all(pick for pick in picks if isinstance(pick, range)):
            return np.empty([len(pick) for pick in picks if isinstance(pick, range)], self.dtype)
        ranges = [range(pick, pick + 1) if isinstance(pick, int) else pick for pick in picks]
        return self._picked(ranges)[tuple(0 if isinstance(p, int) else slice(None) for p in picks)]

    def _picked(self, picks: list[range]) -> np.ndarray:
        """A sparse sample of a large array is read in pieces, so that it needs little memory."""
        cover = tuple(map(_cover, picks))
        sparse = [axis for axis, pick in enumerate(picks) if abs(pick.step) > 1 and len(pick) > 1]
        if sparse and math.prod(region_shape(cover)) > LARGEST_COVER:
            axis, pick = sparse[0], picks[sparse[0]]
            halves = pick[: len(pick) // 2], pick[len(pick) // 2 :]
            parts = (self._picked([*picks[:axis], half, *picks[axis + 1 :]]) for half in halves)
            return np.concatenate(list(map(np.copy, parts)), axis)
        with as_input_error(self.name):
            block = self.read(cover).astype(self.dtype, copy=False)
        return block[tuple(slice(None, None, pick.step) for pick in picks)]


def _cover(pick: range) -> slice:
    ends = pick[0], pick[-1]
    return slice(min(ends), max(ends) + 1)


def as_dask(data: Any) -> Any:
    """Wrap an array or a source as a dask array whose chunks are whole chunks of the file."""
    import dask.array as da

    if isinstance(data, da.Array):
        return data
    chunks = _merged(chunk_shape(data) or data.shape, data.shape)
    meta = np.empty((0,) * data.ndim, data.dtype)
    array = da.from_array(data, chunks, name=False, fancy=False, meta=meta)
    if isinstance(data, Source):
        note_wrapping(array, data)
    return array


def chunk_shape(data: Any) -> tuple[int, ...] | None:
    """The shape of the pieces in which any kind of array is stored, if it has such."""
    return getattr(data, "chunksize", None) or getattr(data, "chunks", None)


def _merged(chunks: tuple[int, ...], shape: tuple[int, ...]) -> tuple[int, ...]:
    sizes = list(map(min, chunks, shape))
    while math.prod(sizes) < min(SMALLEST_CHUNK, math.prod(shape)):
        # Grow within planes first: an axis that is stored one entry at a time comes last.
        short = [axis for axis, size in enumerate(shape) if sizes[axis] < size]
        axis = min(reversed(short), key=lambda axis: (chunks[axis] == 1, sizes[axis]))
        sizes[axis] = min(2 * sizes[axis], shape[axis])
    return tuple(sizes)


def plane_chunks(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Chunks for an array that is stored in one piece, and so can be cut anywhere."""
    return (*[1] * (len(shape) - 2), RAW_CHUNK, RAW_CHUNK)
