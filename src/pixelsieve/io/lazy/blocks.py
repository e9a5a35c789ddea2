"""Walk over an array that may be larger than memory, in large blocks that follow its chunks."""

import math
from typing import Any

from pixelsieve.image.boxes import split, whole, within
from pixelsieve.io.lazy.source import Slices, chunk_shape

BLOCK_PIXELS = 2**24  # the usual number of pixels in a block


def block_shape(data: Any, axes: str, multiple: tuple[int, ...], pixels: int) -> tuple[int, ...]:
    """Choose the shape of the blocks in which to read an array. It is as near a cube as can be.

    A block has up to `pixels` pixels, or is one chunk if that is larger. Its sides are multiples of
    `multiple`. If the array's chunks are multiples or divisors of `multiple`, no block cuts through
    a chunk, so dask computes each chunk once.
    """
    chunks = chunk_shape(data) or multiple
    sizes = [-(-chunk // step) * step for chunk, step in zip(chunks, multiple, strict=True)]
    while 2 * math.prod(map(min, sizes, data.shape)) <= pixels:
        short = [i for i, axis in enumerate(axes) if axis != "T" and sizes[i] < data.shape[i]]
        if not short:
            break
        sizes[min(reversed(short), key=sizes.__getitem__)] *= 2
    return tuple(sizes)


def regions(shape: tuple[int, ...], block: tuple[int, ...]) -> list[Slices]:
    """Return the slices of each block of the shape `block` in an array, in C order.

    >>> regions((5,), (3,))
    [(slice(0, 3, None),), (slice(3, 5, None),)]
    """
    return [within(box, whole(shape)) for box in split(whole(shape), block)]
