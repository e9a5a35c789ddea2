"""NumPy's own format, which has no names of axes and no pixel size."""

from pathlib import Path

import numpy as np

from pixelsieve.io.formats.binary import mapped
from pixelsieve.io.lazy.rearranged import transposed
from pixelsieve.io.raw.raw_image import RawImage


def read(path: Path, inner: str, lazy: bool) -> RawImage:
    """Open a ``.npy`` array. One that holds Python objects is refused, and never unpickled."""
    array = np.lib.format.open_memmap(path, "r")
    if array.flags.c_contiguous:
        data = mapped(path, array.shape, array.dtype, array.offset)
    else:
        stored = mapped(path, array.shape[::-1], array.dtype, array.offset)
        data = transposed(stored, list(reversed(range(array.ndim))), str(path))
    return RawImage(data, "?" * array.ndim)
