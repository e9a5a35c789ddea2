"""Arrays that stay on disk until they are sliced."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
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


@dataclass(frozen=True, eq=False)
class _Cropped(Source):
    whole: Source
    counts: tuple[int | None, ...]

    def read(self, region: Slices) -> np.ndarray:
        parts = iter(region)
        outer = tuple(slice(0, 1) if count is None else next(parts) for count in self.counts)
        return self.whole.read(outer).reshape(region_shape(region))


def cropped(data: Any, counts: tuple[int | None, ...]) -> Any:
    """Keep the first `counts` entries of each axis, unread. None keeps one and drops the axis."""
    if not isinstance(data, Source):
        return data[tuple(0 if count is None else slice(count) for count in counts)]
    kept = [(n, min(n, c)) for n, c in zip(counts, data.chunks, strict=True) if n is not None]
    shape, chunks = zip(*kept, strict=True)
    return _Cropped(data.name, shape, data.dtype, chunks, data, counts)


@dataclass(frozen=True, eq=False)
class _LookedUp(Source):
    indices: Source
    table: np.ndarray

    def read(self, region: Slices) -> np.ndarray:
        ndim = self.indices.ndim
        return self.table[:, *region[ndim:]].take(self.indices.read(region[:ndim]), axis=0)


def looked_up(data: Any, table: np.ndarray) -> Any:
    """Replace each value by its row of `table`, without reading."""
    if not isinstance(data, Source):
        return table.take(data, axis=0)
    row = table.shape[1:]
    return _LookedUp(data.name, data.shape + row, table.dtype, data.chunks + row, data, table)


@dataclass(frozen=True, eq=False)
class _Taken(Source):
    whole: Source
    indices: np.ndarray
    axis: int

    def read(self, region: Slices) -> np.ndarray:
        own, parts = self.indices[region[self.axis]], list(region)
        parts[self.axis] = slice(int(own[0]), int(own[-1]) + 1)
        return self.whole.read(tuple(parts)).take(own - own[0], self.axis)


def taken(data: Any, indices: np.ndarray, axis: int) -> Any:
    """Keep some entries of an axis, in rising order, without reading."""
    if not isinstance(data, Source):
        return data.take(indices, axis)
    shape = (*data.shape[:axis], len(indices), *data.shape[axis + 1 :])
    return _Taken(data.name, shape, data.dtype, data.chunks, data, indices, axis)


@dataclass(frozen=True, eq=False)
class _Transposed(Source):
    data: Any
    order: list[int]

    def read(self, region: Slices) -> np.ndarray:
        own = tuple(region[self.order.index(axis)] for axis in range(self.ndim))
        return np.asarray(self.data[own]).transpose(self.order)


def transposed(data: Any, order: list[int], name: str) -> Source:
    """Put the axes of a chunked array in another order, without reading."""
    shape, chunks = (tuple(sizes[axis] for axis in order) for sizes in (data.shape, data.chunks))
    return _Transposed(name, shape, np.dtype(data.dtype), chunks, data, order)


@dataclass(frozen=True, eq=False)
class _Stacked(Source):
    parts: Sequence[Any]

    def read(self, region: Slices) -> np.ndarray:
        return np.stack([part[region[1:]] for part in self.parts[region[0]]])


def stacked(name: str, parts: Sequence[Any]) -> Source:
    """Join arrays of one shape along a new first axis, without reading."""
    shape = parts[0].shape
    dtype = np.result_type(*{part.dtype for part in parts})
    return _Stacked(
        name, (len(parts), *shape), dtype, (1, *(chunk_shape(parts[0]) or shape)), parts
    )


@dataclass(frozen=True, eq=False)
class _Folded(Source):
    whole: Source
    outer: int
    inner: int

    def read(self, region: Slices) -> np.ndarray:
        wanted, count = region[self.outer], self.whole.shape[self.inner]
        first, skipped = divmod(wanted.start, count)
        cover = list(region)
        cover[self.outer] = slice(first, math.ceil(wanted.stop / count))
        cover.insert(self.inner, slice(0, count))
        block = folded(self.whole.read(tuple(cover)), self.outer, self.inner)
        return np.asarray(block.take(range(skipped, wanted.stop - first * count), self.outer))


def folded(data: Any, outer: int, inner: int) -> Any:
    """Merge the axis `inner` into the earlier axis `outer`, without reading."""

    def merged(sizes: Sequence[int], count: int) -> tuple[int, ...]:
        kept = list(sizes)
        kept[outer] *= count
        del kept[inner]
        return tuple(kept)

    shape = merged(data.shape, data.shape[inner])
    if not isinstance(data, Source):
        return np.moveaxis(data, inner, outer + 1).reshape(shape)
    chunks = merged(data.chunks, data.shape[inner])
    return _Folded(data.name, shape, data.dtype, chunks, data, outer, inner)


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
