"""Read a window of a TIFF file from only the tiles, strips or bytes that hold it.

tifffile's zarr store gives the same pixels. But it is slower, and it holds an open file, so it
cannot be pickled for a cluster.

A *segment* is a tile or a strip. The *key* page is the page whose tags describe all pages of an
image. Its ``shaped`` is always (planar samples, depth, Y, X, interleaved samples).
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pixelsieve.io.formats.tiff.series import opened
from pixelsieve.io.lazy.source import RAW_CHUNK, Slices, Source, region_shape
from pixelsieve.io.raw.missing import missing_chunks

_PAGE_AXES = 5


class _Page(NamedTuple):
    """The byte offsets and lengths of a TIFF page's tiles or strips. `raw` means uncompressed."""

    path: str
    offsets: tuple[int, ...]
    counts: tuple[int, ...]
    raw: bool
    jpeg_tables: bytes | None = None


@dataclass(frozen=True, eq=False)
class _TiffSource(Source):
    """A TIFF image as a lazy array. Its pages have `page_shape`, and are arranged as `grid`."""

    path: Path
    inner: str
    level: int
    grid: tuple[int, ...]
    page_shape: tuple[int, ...]

    def read(self, region: Slices) -> np.ndarray:
        status = self.path.stat()
        key, pages = _index(self.path, self.inner, self.level, status.st_mtime_ns, status.st_size)
        if (key.shaped, len(pages)) != (self.page_shape, math.prod(self.grid)):
            raise ValueError("it has changed since it was opened")
        parts = iter(part for part, size in zip(region, self.shape, strict=True) if size > 1)
        full = tuple(next(parts) if n > 1 else slice(0, 1) for n in self.grid + self.page_shape)
        numbers = np.arange(len(pages)).reshape(self.grid)[full[:-_PAGE_AXES]].ravel()
        in_page = full[-_PAGE_AXES:]
        block = np.full((len(numbers), *region_shape(in_page)), key.nodata, self.dtype)
        for out, number in zip(block, numbers, strict=True):
            read_page = _copy if pages[number].raw else _decode
            read_page(key, pages[number], in_page, out)
        return block.reshape(region_shape(region))


def tiff_source(path: Path, inner: str, level: int, series: Any) -> Source:
    """Wrap an image of an open TIFF file as a lazy array, which works after the file is closed."""
    key = series.keyframe
    lengths = [size for size in series.shape if size > 1]
    inside = [size for size in key.shaped if size > 1]
    grid = tuple(lengths[: len(lengths) - len(inside)])
    if [*grid, *inside] != lengths:
        raise ValueError(f"its pages of {key.shape} do not make up its shape {series.shape}")
    segment = (1, RAW_CHUNK, RAW_CHUNK) if key.is_final else _segment_shape(key)
    chunks = _chunks(series, (key.shaped[0], *segment, key.shaped[4]))
    return _TiffSource(
        str(path), series.shape, series.dtype, chunks, path, inner, level, grid, key.shaped
    )


def missing_tiles(series: Any) -> np.ndarray | None:
    """Return the tiles or strips that a sparse TIFF omits as (n, ndim, 2) starts and stops.

    Return None if the file stores all of them.
    """
    if series.dataoffset is not None or all(all(page.databytecounts) for page in series.pages):
        return None
    key = series.keyframe
    chunks = _chunks(series, (1, *_segment_shape(key), key.shaped[4]))
    counts = -(-np.array(series.shape) // chunks)
    stored = np.array([page.databytecounts for page in series.pages]) > 0
    return missing_chunks(stored.reshape(counts), chunks, series.shape)


def _chunks(series: Any, piece: tuple[int, ...]) -> tuple[int, ...]:
    """Convert a TIFF tile's shape, in tifffile's five page axes, to the image's chunk shape."""
    sides = zip(piece, series.keyframe.shaped, strict=True)
    in_page = [length for length, size in sides if size > 1]
    n_outer = sum(size > 1 for size in series.shape) - len(in_page)
    lengths = iter([1] * n_outer + in_page)
    return tuple(next(lengths) if size > 1 else 1 for size in series.shape)


@lru_cache(maxsize=16)
def _index(path: Path, inner: str, level: int, modified: int, size: int) -> tuple[Any, list[_Page]]:
    """Return a TIFF image's key frame, which decodes its pixels, and each page's byte offsets.

    The result is cached in each process, until the file's `modified` time or `size` changes.
    """
    with opened(path, inner, level) as (_, series, _):
        key = series.keyframe
        _ = key.decode  # The decoder is set up from the file, which is about to be closed.
        if series.dataoffset is None:
            return key, [_page(page) for page in series.pages]
        starts = range(series.dataoffset, series.dataoffset + series.nbytes, key.nbytes)
        return key, [_Page(key.parent.filehandle.path, (start,), (), True) for start in starts]


def _page(page: Any) -> _Page:
    offsets = page.dataoffsets
    counts = page.databytecounts
    raw = page.keyframe.is_final and np.array_equal(np.diff(offsets), counts[:-1])
    return _Page(page.parent.filehandle.path, offsets, counts, raw, page.jpegtables)


def _segment_shape(key: Any) -> tuple[int, int, int]:
    """Return the depth, height and width of a page's tiles or strips."""
    if key.is_tiled:
        return key.tiledepth, key.tilelength, key.tilewidth
    return 1, key.rowsperstrip, key.imagewidth


def _copy(key: Any, page: _Page, region: Slices, out: np.ndarray) -> None:
    """Copy a region of an uncompressed page into `out`."""
    # Mapped anew each time, so that the pages that were read do not stay in the process.
    dtype = key.dtype.newbyteorder(key.parent.byteorder)
    out[...] = np.memmap(page.path, dtype, "r", page.offsets[0], key.shaped)[region]


def _decode(key: Any, page: _Page, region: Slices, out: np.ndarray) -> None:
    """Decode the tiles or strips of a page that touch a region, and copy that region into `out`."""
    with Path(page.path).open("rb") as file:
        for number in _segments(key, region):
            file.seek(page.offsets[number])
            encoded = file.read(page.counts[number]) if page.offsets[number] else b""
            if page.offsets[number] and len(encoded) < page.counts[number]:
                raise ValueError("it ends before its last pixels")
            pixels, corner, _ = key.decode(
                encoded or None, number, jpegtables=page.jpeg_tables, jpegheader=key.jpegheader
            )
            if pixels is not None:  # A sparse file leaves out its empty tiles.
                _paste(pixels, corner, region, out)


def _segments(key: Any, region: Slices) -> Iterator[int]:
    """Yield the numbers of a page's tiles or strips that touch a region."""
    steps = (1, *_segment_shape(key))
    grid = [-(-size // step) for size, step in zip(key.shaped, steps, strict=False)]
    spans = [range(p.start // n, -(-p.stop // n)) for p, n in zip(region, steps, strict=False)]
    for sample, depth, row, column in itertools.product(*spans):
        yield ((sample * grid[1] + depth) * grid[2] + row) * grid[3] + column


def _paste(pixels: np.ndarray, corner: tuple[int, ...], region: Slices, out: np.ndarray) -> None:
    """Copy a tile at `corner` into `out`, which covers `region`, as far as the two overlap."""
    source = []
    target = []
    for first, size, part in zip(corner, (1, *pixels.shape), region, strict=True):
        start = max(first, part.start)
        stop = min(first + size, part.stop)
        source.append(slice(start - first, stop - first))
        target.append(slice(start - part.start, stop - part.start))
    out[tuple(target)] = pixels[None][tuple(source)]
