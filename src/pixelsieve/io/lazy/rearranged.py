"""Crop, transpose, stack and merge the axes of a `Source`, without reading its pixels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pixelsieve.io.lazy.source import Slices, Source, chunk_shape, region_shape


@dataclass(frozen=True, eq=False)
class _Cropped(Source):
    whole: Source
    counts: tuple[int | None, ...]

    def read(self, region: Slices) -> np.ndarray:
        parts = iter(region)
        outer = tuple(slice(0, 1) if count is None else next(parts) for count in self.counts)
        return self.whole.read(outer).reshape(region_shape(region))


def cropped(data: Any, counts: tuple[int | None, ...]) -> Any:
    """Keep the first `counts` entries of each axis of an array, without reading its pixels.

    A count of None keeps the first entry and drops the axis.
    """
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
    """Return ``table[data]``, such as a palette's colours. A lazy array stays lazy."""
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
        wanted = self.indices[region[self.axis]]
        cover = list(region)
        cover[self.axis] = slice(int(wanted[0]), int(wanted[-1]) + 1)
        return self.whole.read(tuple(cover)).take(wanted - wanted[0], self.axis)


def taken(data: Any, indices: np.ndarray, axis: int) -> Any:
    """Keep the entries of one axis that have these rising indices, without reading pixels."""
    if not isinstance(data, Source):
        return data.take(indices, axis)
    shape = (*data.shape[:axis], len(indices), *data.shape[axis + 1 :])
    return _Taken(data.name, shape, data.dtype, data.chunks, data, indices, axis)


@dataclass(frozen=True, eq=False)
class _Transposed(Source):
    data: Any
    order: list[int]

    def read(self, region: Slices) -> np.ndarray:
        stored = tuple(region[self.order.index(axis)] for axis in range(self.ndim))
        return np.asarray(self.data[stored]).transpose(self.order)


def transposed(data: Any, order: list[int], name: str) -> Source:
    """Put the axes of a chunked array in another order, without reading."""
    shape = tuple(data.shape[axis] for axis in order)
    chunks = tuple(data.chunks[axis] for axis in order)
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
    chunks = chunk_shape(parts[0]) or shape
    return _Stacked(name, (len(parts), *shape), dtype, (1, *chunks), parts)


@dataclass(frozen=True, eq=False)
class _Folded(Source):
    whole: Source
    outer: int
    inner: int

    def read(self, region: Slices) -> np.ndarray:
        wanted = region[self.outer]
        count = self.whole.shape[self.inner]
        first, skipped = divmod(wanted.start, count)
        cover = list(region)
        cover[self.outer] = slice(first, math.ceil(wanted.stop / count))
        cover.insert(self.inner, slice(0, count))
        block = folded(self.whole.read(tuple(cover)), self.outer, self.inner)
        return np.asarray(block.take(range(skipped, wanted.stop - first * count), self.outer))


def folded(data: Any, outer: int, inner: int) -> Any:
    """Merge the axis `inner` of an array into its earlier axis `outer`, without reading pixels.

    For example, 2 channels of 3 colours each become 6 channels.
    """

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
