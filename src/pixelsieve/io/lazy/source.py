"""The base class of arrays that stay on disk until they are sliced, and their chunks."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from pixelsieve.errors import as_input_error
from pixelsieve.image.file_backed import note_wrapping

Slices = tuple[slice, ...]
"""One slice per axis, each with a start and a stop inside the array, and no step."""

LARGEST_COVER = 2**24  # the most pixels that are read at once only to pick or merge some of them
RAW_CHUNK = 512  # the side of the chunks of uncompressed pixels, which can be cut anywhere
SMALLEST_CHUNK = 2**16  # pixels: on fewer, dask's bookkeeping costs more than the reading


def region_shape(region: Slices) -> tuple[int, ...]:
    """Return the shape of the array that a tuple of slices cuts out."""
    return tuple(part.stop - part.start for part in region)


@dataclass(frozen=True, eq=False)
class Source(ABC):
    """An array whose pixels are read from a file only when it is sliced.

    A source holds no open file, so threads and processes can share it. `name` is what messages
    call it, and `chunks` is the shape of the pieces that the file stores separately.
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
        """Return the pixels of a region, which is never empty, as a numpy array."""

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[()], dtype)

    def __getitem__(self, key: int | slice | tuple[int | slice, ...]) -> np.ndarray:
        key = key if isinstance(key, tuple) else (key,)
        key = (*key, *[slice(None)] * (self.ndim - len(key)))
        picks = [range(size)[index] for size, index in zip(self.shape, key, strict=True)]
        shape = [len(pick) for pick in picks if isinstance(pick, range)]
        if 0 in shape:
            return np.empty(shape, self.dtype)
        ranges = [range(pick, pick + 1) if isinstance(pick, int) else pick for pick in picks]
        dropping = tuple(0 if isinstance(pick, int) else slice(None) for pick in picks)
        return self._picked(ranges)[dropping]

    def _picked(self, picks: list[range]) -> np.ndarray:
        """Read the pixels at a range of indices along each axis.

        A sparse sample of a large array is read in halves, so that it needs little memory.
        """
        cover = tuple(map(_cover, picks))
        sparse = [axis for axis, pick in enumerate(picks) if abs(pick.step) > 1 and len(pick) > 1]
        if sparse and math.prod(region_shape(cover)) > LARGEST_COVER:
            axis = sparse[0]
            middle = len(picks[axis]) // 2
            halves = picks[axis][:middle], picks[axis][middle:]
            parts = (self._picked([*picks[:axis], half, *picks[axis + 1 :]]) for half in halves)
            return np.concatenate(list(map(np.copy, parts)), axis)
        with as_input_error(self.name):
            block = self.read(cover).astype(self.dtype, copy=False)
        return block[tuple(slice(None, None, pick.step) for pick in picks)]


def _cover(pick: range) -> slice:
    """Return the shortest slice without a step that contains all indices of a range."""
    ends = pick[0], pick[-1]
    return slice(min(ends), max(ends) + 1)


def as_dask(data: Any) -> Any:
    """Wrap any array as a dask array, whose chunks are made of whole chunks of the file."""
    import dask.array as da

    if isinstance(data, da.Array):
        return data
    chunks = _enlarged(chunk_shape(data) or data.shape, data.shape)
    meta = np.empty((0,) * data.ndim, data.dtype)
    array = da.from_array(data, chunks, name=False, fancy=False, meta=meta)
    if isinstance(data, Source):
        note_wrapping(array, data)
    return array


def chunk_shape(data: Any) -> tuple[int, ...] | None:
    """Return the shape of the chunks of a dask, zarr or other array, or None if it has none."""
    return getattr(data, "chunksize", None) or getattr(data, "chunks", None)


def _enlarged(chunks: tuple[int, ...], shape: tuple[int, ...]) -> tuple[int, ...]:
    """Double the sides of small chunks until a chunk has `SMALLEST_CHUNK` pixels."""
    sizes = list(map(min, chunks, shape))
    while math.prod(sizes) < min(SMALLEST_CHUNK, math.prod(shape)):
        # Grow within planes first: an axis that is stored one entry at a time comes last.
        short = [axis for axis, size in enumerate(shape) if sizes[axis] < size]
        axis = min(reversed(short), key=lambda axis: (chunks[axis] == 1, sizes[axis]))
        sizes[axis] = min(2 * sizes[axis], shape[axis])
    return tuple(sizes)


def plane_chunks(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Return a chunk shape for an uncompressed array: a square within one plane."""
    return (*[1] * (len(shape) - 2), RAW_CHUNK, RAW_CHUNK)
