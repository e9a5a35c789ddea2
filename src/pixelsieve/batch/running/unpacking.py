"""Decode an image once, where its file would be decoded again and again for each region.

That is so for whole planes and wide strips: PNG slices, DICOM, or HDF5 with a chunk per plane.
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

_MOST_DECODINGS = 4


@dataclass(frozen=True, eq=False)
class _Unpacked(Source):
    """Uncompressed pixels, in a file for each chunk."""

    folder: Path

    def file(self, box: Box) -> Path:
        numbers = (start // step for (start, _), step in zip(box, self.chunks, strict=True))
        return self.folder / f"{'-'.join(map(str, numbers))}.npy"

    def read(self, region: Slices) -> np.ndarray:
        block = np.empty(region_shape(region), self.dtype)
        wanted = tuple(Span(part.start, part.stop) for part in region)
        for box in split(wanted, self.chunks):
            cell = tuple(Span(a - a % n, b) for (a, b), n in zip(box, self.chunks, strict=True))
            block[within(box, wanted)] = np.load(self.file(box), "r")[within(box, cell)]
        return block


def unpacked(
    image: Image, reads: Sequence[Region], scratch: Path, executor: Executor, progress: Progress
) -> Image:
    """The image with its pixels in a copy below `scratch`, if that pays and there is room."""
    data, dtype = image.data, np.dtype(image.data.dtype)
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
    """How often the average pixel is decoded, if the chunks are wide."""
    chunks = chunk_shape(image.data)
    if not chunks or max(chunks[image.axes.index(axis)] for axis in "YX") <= RAW_CHUNK:
        return 0
    shape, indices = image.data.shape, (image.index(*region) for region in reads)
    decoded = sum(math.prod(map(_in_whole_chunks, index, chunks, shape)) for index in indices)
    return float(decoded / math.prod(shape))


def _in_whole_chunks(part: slice, chunk: int, size: int) -> int:
    return int(min(size, -(-part.stop // chunk) * chunk) - part.start // chunk * chunk)


def _copy(shared: tuple[Image, _Unpacked], box: Box) -> None:
    image, copy = shared
    check_shared(copy.folder)
    np.save(copy.file(box), np.asarray(image.data[within(box, whole(copy.shape))]))
