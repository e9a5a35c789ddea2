"""Choose an image in a TIFF file, and check that it is whole."""

import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import tifffile

from pixelsieve.io.raw_image import chosen_index


@contextmanager
def opened(path: Path, inner: str) -> Iterator[tuple[Any, Any]]:
    """Open a TIFF file and one of its series, which is checked to be whole."""
    with tifffile.TiffFile(path) as tiff:
        series = tiff.series
        if not series:
            raise ValueError("it has no pages")
        _check_page_chain(tiff)
        if len(series) > 1 and _is_appended(series):
            pages, first = [one.keyframe for one in series], series[0]
            shape, axes = (len(pages), *first.keyframe.shape), "I" + first.keyframe.axes
            series = [tifffile.TiffPageSeries(pages, shape, first.dtype, axes, kind="generic")]
        # Thumbnails and slide labels are much smaller than the main image.
        alike = sum(4 * one.keyframe.size > series[0].keyframe.size for one in series)
        chosen = series[chosen_index(path.name, inner, len(series), alike)]
        if any(page is None for page in chosen.pages):
            raise ValueError("some of its planes, or the files that hold them, are missing")
        if len(chosen.keyframe.dataoffsets) < math.prod(chosen.keyframe.chunked):
            raise ValueError("it has too few strips or tiles for its size")
        yield tiff, chosen


def other_files(path: Path) -> list[Path]:
    """The files beside an OME-TIFF that hold more of its planes."""
    with tifffile.TiffFile(path) as tiff:
        links = ElementTree.fromstring(tiff.ome_metadata or "<none/>").findall(".//{*}UUID")
    named = {path.parent / link.get("FileName", path.name) for link in links}
    return sorted(filter(Path.is_file, named - {path}))


def _is_appended(series: list[Any]) -> bool:
    """Whether the file was written a page at a time, for which tifffile gives a series each."""
    first = series[0]
    alike = all(one.keyframe.hash == first.keyframe.hash for one in series)
    return alike and all(s.kind == "shaped" and s.size == s.keyframe.size for s in series)


def _check_page_chain(tiff: Any) -> None:
    """Of a stack that was cut short, tifffile gives the pages that are left."""
    series, file = tiff.series[0], tiff.filehandle
    if series.kind not in {"generic", "uniform", "shaped"}:
        return
    file.seek(tiff.pages.next_page_offset)
    (following,) = struct.unpack(tiff.tiff.offsetformat, file.read(tiff.tiff.offsetsize))
    # ImageJ gives a stack above 4 GB one page entry, followed by all the planes.
    if following or (tiff.is_imagej and file.size > 2 * series.nbytes + 2**16):
        raise ValueError("it ends before its last page")
