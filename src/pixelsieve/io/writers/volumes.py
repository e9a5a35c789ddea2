"""What the writers of MRC, NIfTI and NRRD share: one volume, written slab by slab."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.image.boxes import Span
from pixelsieve.image.image import Image
from pixelsieve.io.blocks import BLOCK_PIXELS
from pixelsieve.io.lazy_arrays import chunk_shape
from pixelsieve.progress import Progress


def check_volume(path: Path, image: Image) -> None:
    """Refuse what has several channels or time points."""
    if image.size("C") * image.size("T") > 1:
        raise InputError(
            f"Cannot write {path.name}: it holds one plane or volume, not {image.axes} "
            f"{tuple(image.data.shape)}. Use TIFF or OME-Zarr."
        )


def slabs(image: Image, progress: Progress, time: int = 0) -> Iterator[np.ndarray]:
    """One time point as CZYX slabs of whole planes, which cut through no chunk."""
    depth, height, width = image.volume
    chunks = chunk_shape(image.data)
    chunk = chunks[image.axes.index("Z")] if chunks and depth > 1 else 1
    step = chunk * max(1, BLOCK_PIXELS // (chunk * height * width))
    for z in range(0, depth, step):
        progress(z / depth, "Writing")
        yield image.read(time, (Span(z, min(z + step, depth)), Span(0, height), Span(0, width)))
    progress(1.0, "Writing")
