"""Labels that store only their painted blocks, so that strokes on a huge image cost little."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from pixelsieve.image.boxes import Box, Span, extent, overlap, split, whole, within

SIDE = 128  # the height and the width of a block, in pixels
_SLAB = (16, 8 * SIDE, 8 * SIDE)  # the part of another array that is copied at a time

Indices = tuple[int, ...]


class SparseLabels:
    """An array of labels that stores only its painted blocks. It is indexed as in numpy.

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
        self.origin: Indices = (0,) * self.ndim
        self.block_shape = (1,) * (self.ndim - 2) + (SIDE, SIDE)
        self.blocks: dict[Indices, np.ndarray] = {}

    @classmethod
    def of(cls, array: Any) -> "SparseLabels":
        """Copy any array of labels into sparse labels. A lazy array is read a part at a time."""
        copy = cls(array.shape, array.dtype)
        if isinstance(array, cls) and array.shape == array.full_shape:
            copy.blocks = array.blocks.copy()
            return copy
        for box in split(whole(copy.shape), ((1,) * copy.ndim + _SLAB)[-copy.ndim :]):
            index = within(box, whole(copy.shape))
            slab = np.asarray(array[index])
            if slab.any():
                copy[index] = slab
        return copy

    def window(self, origin: Indices, shape: tuple[int, ...]) -> "SparseLabels":
        """Return a view of the part that starts at `origin`. Writes change the full array too."""
        view = SparseLabels(shape, self.dtype)
        view.origin = origin
        view.full_shape = self.full_shape
        view.blocks = self.blocks
        return view

    def full(self) -> "SparseLabels":
        """Return a view of the whole label array, even if this one is a `window` into it."""
        return self.window((0,) * self.ndim, self.full_shape)

    @property
    def size(self) -> int:
        """The number of pixels, painted or not."""
        return math.prod(self.shape)

    def painted_slices(self) -> Iterator[tuple[slice, ...]]:
        """Yield, for each block that holds any label, its slices in the full array."""
        for place in sorted(self.blocks):
            sides = zip(self._cell(place), self.full_shape, strict=True)
            yield tuple(slice(start, min(stop, size)) for (start, stop), size in sides)

    def equals(self, other: "SparseLabels") -> bool:
        """Return whether this array and `other` have the same shape and the same labels."""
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
        """Return the bounding box that a numpy index selects, and the index relative to that box.

        The box has a (start, stop) for each axis of the full array.
        """
        parts = list(key) if isinstance(key, tuple) else [key]
        gap = next((n for n, part in enumerate(parts) if part is ...), len(parts))
        before = parts[:gap]
        after = parts[gap + 1 :]
        parts = before + [slice(None)] * (self.ndim - len(before) - len(after)) + after
        sides = [_side(part, size) for part, size in zip(parts, self.shape, strict=True)]
        shifted = zip(sides, self.origin, strict=True)
        box = tuple(Span(span.start + shift, span.stop + shift) for (span, _), shift in shifted)
        return box, tuple(index for _, index in sides)

    def _read(self, box: Box) -> np.ndarray:
        """Return a box of the full array as a numpy array."""
        values = np.zeros(extent(box), self.dtype)
        ranges = self._ranges(box)
        is_small_box = math.prod(map(len, ranges)) <= len(self.blocks)
        places = itertools.product(*ranges) if is_small_box else list(self.blocks)
        for place in places:
            block = self.blocks.get(place)
            if block is not None and all(map(range.__contains__, ranges, place)):
                inside, outside = self._overlap(place, box)
                values[outside] = block[inside]
        return values

    def _ranges(self, box: Box) -> list[range]:
        """Return, for each axis, the grid positions of the blocks that a box touches."""
        sides = zip(box, self.block_shape, strict=True)
        return [range(start // side, -(-stop // side)) for (start, stop), side in sides]

    def _cell(self, place: Indices) -> Box:
        """Return the box of pixels that the block at a grid position covers."""
        sides = zip(place, self.block_shape, strict=True)
        return tuple(Span(n * side, (n + 1) * side) for n, side in sides)

    def _overlap(self, place: Indices, box: Box) -> tuple[tuple[slice, ...], tuple[slice, ...]]:
        """Return the pixels that a block and a box share, as slices of the block and of the box."""
        cell = self._cell(place)
        common = overlap(cell, box)
        return within(common, cell), within(common, box)


def _side(part: Any, size: int) -> tuple[Span, Any]:
    """Return the (start, stop) that one axis's numpy index covers, and the index relative to it."""
    if isinstance(part, slice):
        picked = range(size)[part]
        step = slice(None, None, picked.step)
        if not picked:
            return Span(0, 0), step
        ends = picked[0], picked[-1]
        return Span(min(ends), max(ends) + 1), step
    points = np.asarray(part)
    if not points.size:
        return Span(0, 0), points
    if points.min() < -size or points.max() >= size:
        raise IndexError(f"the index {part} is out of bounds for an axis of size {size}")
    points = points % size
    return Span(int(points.min()), int(points.max()) + 1), points - points.min()
