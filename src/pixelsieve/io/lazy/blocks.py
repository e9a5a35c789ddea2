"""Walk over an array that may be larger than memory, in large blocks that follow its chunks."""

import math
from typing import Any

from pixelsieve.image.boxes import split, whole, within
from pixelsieve.io.lazy.source import Slices, chunk_shape

BLOCK_PIXELS = 2**24


def block_shape(data: Any, axes: str, multiple: tuple[int, ...], pixels: int) -> tuple[int, ...]:
    """A compact shape of up to `pixels`, in steps of `multiple`, or one chunk if that is larger.

    Blocks of this shape cut through no chunk of a dask array, as long as its chunks are
    multiples or divisors of `multiple`, so each chunk is computed once.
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
    """Cut an array into blocks, in C order.

    >>> regions((5,), (3,))
    [(slice(0, 3, None),), (slice(3, 5, None),)]
    """
    return [within(box, whole(shape)) for box in split(whole(shape), block)]
