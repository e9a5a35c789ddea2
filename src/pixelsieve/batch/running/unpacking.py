"""Decode a large image once into a temporary copy, so it is not decoded anew for each region.

That would happen to files that store whole planes or wide strips: PNG slices, DICOM, or HDF5 with a
chunk per plane.
"""

import math
import shutil
import uuid
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pixelsieve.batch.running.executors import Executor, check_shared
from pixelsieve.image.boxes import Box, Region, Span, split, whole, within
from pixelsieve.image.image import Image
from pixelsieve.io.lazy.blocks import BLOCK_PIXELS, block_shape
from pixelsieve.io.lazy.source import RAW_CHUNK, Slices, Source, chunk_shape, region_shape
from pixelsieve.progress import Progress

_MOST_DECODINGS = 4  # a copy is made if the average pixel would be decoded more often than this


@dataclass(frozen=True, eq=False)
class _Unpacked(Source):
    """An array of uncompressed pixels on disk, with one .npy file for each chunk."""

    folder: Path

    def file(self, box: Box) -> Path:
        """Return the path of the .npy chunk that holds the first pixel of a bounding box."""
        numbers = (start // step for (start, _), step in zip(box, self.chunks, strict=True))
        return self.folder / f"{'-'.join(map(str, numbers))}.npy"

    def read(self, region: Slices) -> np.ndarray:
        block = np.empty(region_shape(region), self.dtype)
        wanted = tuple(Span(part.start, part.stop) for part in region)
        for box in split(wanted, self.chunks):
            sides = zip(box, self.chunks, strict=True)
            chunk = tuple(Span(start - start % side, stop) for (start, stop), side in sides)
            block[within(box, wanted)] = np.load(self.file(box), "r")[within(box, chunk)]
        return block


def unpacked(
    image: Image, reads: Sequence[Region], scratch: Path, executor: Executor, progress: Progress
) -> Image:
    """Copy an image's pixels into `scratch`, uncompressed, and return the image that reads them.

    The image is returned as it is if the regions in `reads` would decode it only a few times, or if
    the copy would take more than half of the free disk space.
    """
    data = image.data
    dtype = np.dtype(data.dtype)
    size = math.prod(data.shape) * dtype.itemsize
    if _decodings(image, reads) <= _MOST_DECODINGS or 2 * size > shutil.disk_usage(scratch).free:
        return image
    chunks = block_shape(data, image.axes, (1,) * len(data.shape), BLOCK_PIXELS)
    copy = _Unpacked(image.name, data.shape, dtype, chunks, scratch / uuid.uuid4().hex)
    copy.folder.mkdir()
    boxes = split(whole(data.shape), chunks)
    with closing(executor.regions(_copy, (image, copy), boxes)) as copied:
        for done, _ in enumerate(copied):
            progress(done / len(boxes), f"Decoding ({100 * done // len(boxes)}%)")
    return replace(image, data=copy)


def _decodings(image: Image, reads: Sequence[Region]) -> float:
    """Return how often the average pixel is decompressed when the regions in `reads` are read.

    It is 0 for an image that is stored in small tiles.
    """
    chunks = chunk_shape(image.data)
    if not chunks or max(chunks[image.axes.index(axis)] for axis in "YX") <= RAW_CHUNK:
        return 0
    shape = image.data.shape
    indices = (image.index(*region) for region in reads)
    decoded = sum(math.prod(map(_in_whole_chunks, index, chunks, shape)) for index in indices)
    return float(decoded / math.prod(shape))


def _in_whole_chunks(part: slice, chunk: int, size: int) -> int:
    """Return the length of a slice once it is widened to whole chunks, on an axis of `size`."""
    start = part.start // chunk * chunk
    stop = min(size, math.ceil(part.stop / chunk) * chunk)
    return int(stop - start)


def _copy(shared: tuple[Image, _Unpacked], box: Box) -> None:
    image, copy = shared
    check_shared(copy.folder)
    np.save(copy.file(box), np.asarray(image.data[within(box, whole(copy.shape))]))
