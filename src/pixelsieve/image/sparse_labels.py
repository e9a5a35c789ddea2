"""Labels that store only their painted blocks, so that strokes on a huge image cost little."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from pixelsieve.image.boxes import Box, Span, extent, overlap, split, whole, within

SIDE = 128
_SLAB = (16, 8 * SIDE, 8 * SIDE)

Place = tuple[int, ...]


class SparseLabels:
    """An array of zeros that can be sliced and written like numpy's.

    `blocks` maps each painted block's position in the grid to its pixels. A block is one plane of
    128 x 128 pixels along the last two axes. It is replaced and never changed, so copies are cheap.

    Examples
    --------
    >>> strokes = SparseLabels((100_000, 100_000))
    >>> strokes[5, 126:130] = 7
    >>> strokes[5, 125:128].tolist(), len(strokes.blocks)
    ([0, 7, 7], 2)
    """

    def __init__(self, shape: tuple[int, ...], dtype: Any = np.uint8) -> None:
        self.shape = self.full_shape = tuple(map(int, shape))
        self.dtype = np.dtype(dtype)
        self.ndim = len(shape)
        self.origin: Place = (0,) * self.ndim
        self.block_shape = (1,) * (self.ndim - 2) + (SIDE, SIDE)
        self.blocks: dict[Place, np.ndarray] = {}

    @classmethod
    def of(cls, array: Any) -> "SparseLabels":
        """A copy of any array of labels. A lazy one is read in bounded memory."""
        copy = cls(array.shape, array.dtype)
        if isinstance(array, cls) and array.shape == array.full_shape:
            copy.blocks = array.blocks.copy()
            return copy
        for box in split(whole(copy.shape), ((1,) * copy.ndim + _SLAB)[-copy.ndim :]):
            index = within(box, whole(copy.shape))
            if (slab := np.asarray(array[index])).any():
                copy[index] = slab
        return copy

    def window(self, origin: Place, shape: tuple[int, ...]) -> "SparseLabels":
        """A view of a part of the full array. What is written to either shows in both."""
        view = SparseLabels(shape, self.dtype)
        view.origin, view.full_shape, view.blocks = origin, self.full_shape, self.blocks
        return view

    def full(self) -> "SparseLabels":
        """A view of the array that this one is a window of."""
        return self.window((0,) * self.ndim, self.full_shape)

    @property
    def size(self) -> int:
        """The number of pixels, painted or not."""
        return math.prod(self.shape)

    def painted_slices(self) -> Iterator[tuple[slice, ...]]:
        """Where the full array holds anything."""
        for place in sorted(self.blocks):
            sides = zip(self._cell(place), self.full_shape, strict=True)
            yield tuple(slice(start, min(stop, size)) for (start, stop), size in sides)

    def equals(self, other: "SparseLabels") -> bool:
        """Whether both hold the same labels."""
        return (
            self.shape == other.shape
            and self.blocks.keys() == other.blocks.keys()
            and all(np.array_equal(self.blocks[at], other.blocks[at]) for at in self.blocks)
        )

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[...], dtype)

    def __getitem__(self, key: Any) -> np.ndarray:
        box, index = self.bounds(key)
        return self._read(box)[index]

    def __setitem__(self, key: Any, value: Any) -> None:
        box, index = self.bounds(key)
        values = self._read(box)
        values[index] = value
        for place in itertools.product(*self._ranges(box)):
            inside, outside = self._overlap(place, box)
            if place in self.blocks or values[outside].any():
                block = self._read(self._cell(place))
                block[inside] = values[outside]
                self.blocks[place] = block
                if not block.any():
                    del self.blocks[place]

    def bounds(self, key: Any) -> tuple[Box, tuple[Any, ...]]:
        """The box of the full array that an index touches, and the same index into that box."""
        parts = list(key) if isinstance(key, tuple) else [key]
        gap = next((n for n, part in enumerate(parts) if part is ...), len(parts))
        before, after = parts[:gap], parts[gap + 1 :]
        parts = before + [slice(None)] * (self.ndim - len(before) - len(after)) + after
        sides = [_side(part, size) for part, size in zip(parts, self.shape, strict=True)]
        shifted = zip(sides, self.origin, strict=True)
        box = tuple(Span(span.start + shift, span.stop + shift) for (span, _), shift in shifted)
        return box, tuple(index for _, index in sides)

    def _read(self, box: Box) -> np.ndarray:
        values, ranges = np.zeros(extent(box), self.dtype), self._ranges(box)
        few = math.prod(map(len, ranges)) <= len(self.blocks)
        for place in itertools.product(*ranges) if few else list(self.blocks):
            block = self.blocks.get(place)
            if block is not None and all(map(range.__contains__, ranges, place)):
                inside, outside = self._overlap(place, box)
                values[outside] = block[inside]
        return values

    def _ranges(self, box: Box) -> list[range]:
        sides = zip(box, self.block_shape, strict=True)
        return [range(start // side, -(-stop // side)) for (start, stop), side in sides]

    def _cell(self, place: Place) -> Box:
        sides = zip(place, self.block_shape, strict=True)
        return tuple(Span(n * side, (n + 1) * side) for n, side in sides)

    def _overlap(self, place: Place, box: Box) -> tuple[tuple[slice, ...], tuple[slice, ...]]:
        cell = self._cell(place)
        common = overlap(cell, box)
        return within(common, cell), within(common, box)


def _side(part: Any, size: int) -> tuple[Span, Any]:
    if isinstance(part, slice):
        picked = range(size)[part]
        span = Span(min(picked[0], picked[-1]), max(picked[0], picked[-1]) + 1) if picked else None
        return span or Span(0, 0), slice(None, None, picked.step)
    points = np.asarray(part)
    if not points.size:
        return Span(0, 0), points
    if points.min() < -size or points.max() >= size:
        raise IndexError(f"the index {part} is out of bounds for an axis of size {size}")
    points = points % size
    return Span(int(points.min()), int(points.max()) + 1), points - points.min()
