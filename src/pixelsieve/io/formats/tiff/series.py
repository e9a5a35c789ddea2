"""Choose an image in a TIFF file or a set of them, and check that it is whole."""

import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import tifffile

from pixelsieve.errors import InputError, UnsupportedError
from pixelsieve.io.formats.tiff import ome_xml
from pixelsieve.io.raw.raw_image import chosen_index
from pixelsieve.storage.changes import changed_ns

_SIDE_PICTURES = {"label", "macro", "thumbnail", "overview", "map", "label image", "macro image"}


@contextmanager
def opened(path: Path, inner: str, level: int = 0) -> Iterator[tuple[Any, Any, int]]:
    """Open a TIFF file, one level of one of its series, and give that series' number."""
    with _open(path) as tiff:
        series = _series(tiff)
        main = _main_series(path, tiff, series)
        # A thumbnail without a name is much smaller than the main image.
        alike = sum(4 * series[i].keyframe.size > series[main[0]].keyframe.size for i in main)
        index = (
            chosen_index(path.name, inner, len(series), alike) if inner or alike > 1 else main[0]
        )
        chosen = series[index].levels[level]
        if any(page is None for page in chosen.pages):
            raise ValueError("some of its planes, or the files that hold them, are missing")
        key = chosen.keyframe
        if len(key.dataoffsets) < math.prod(key.chunked):
            raise ValueError("it has too few strips or tiles for its size")
        if key.compression not in tifffile.TIFF.DECOMPRESSORS:
            raise UnsupportedError(
                f"the TIFF compression {getattr(key.compression, 'name', key.compression)}",
                "Try pip install --upgrade imagecodecs tifffile, or save it with LZW or deflate.",
            )
        yield tiff, chosen, index


def inner_paths(path: Path) -> list[str]:
    """The numbers of the images that begin in a file, without a slide's label and thumbnails."""
    if _layout(path) == "one page":
        return ["0"]
    with _open(path) as tiff:
        series = _series(tiff)
        main = _main_series(path, tiff, series)
        least = 0 if tiff.is_ome else series[main[0]].keyframe.size
        return [str(i) for i in main if 4 * series[i].keyframe.size > least]


def linked_files(path: Path) -> list[list[Path]]:
    """For each image that an OME-TIFF describes, the files that hold it. None for other TIFFs."""
    if _layout(path) != "OME":
        return []
    with tifffile.TiffFile(path) as tiff:
        xml = tiff.ome_metadata
    if xml and (master := ome_xml.metadata_file(path, xml)):
        return ome_xml.image_files(master, _xml_in(master, path))
    return ome_xml.image_files(path, xml) if xml else []


def _layout(path: Path) -> str:
    status = path.stat()
    return _layout_in_state(path, (status.st_size, status.st_mtime_ns, changed_ns(path, status)))


@lru_cache(maxsize=2**16)
def _layout_in_state(path: Path, state: tuple[int, ...]) -> str:
    """A batch asks about each file four times, and parsing it costs more than its pixels."""
    with tifffile.TiffFile(path) as tiff:
        return "OME" if tiff.is_ome else "pages" if tiff.pages.is_multipage else "one page"


def other_files(path: Path) -> list[Path]:
    """The files beside an OME-TIFF that hold more of its planes."""
    named = {file for files in linked_files(path) if path in files for file in files}
    return sorted(filter(Path.is_file, named - {path}))


def _xml_in(master: Path, path: Path) -> str:
    if not master.is_file():
        raise InputError(
            f"{path} is part of an image whose metadata is in {master.name}, which is missing. "
            "Copy that file beside it."
        )
    return (
        master.read_text("utf-8-sig")
        if _is_companion(master)
        else str(tifffile.tiffcomment(master))
    )


def _is_companion(path: Path) -> bool:
    return path.suffix.lower() in {".ome", ".xml"}


def _open(path: Path) -> Any:
    tiff = tifffile.TiffFile(path)
    try:
        master = ome_xml.metadata_file(path, tiff.ome_metadata or "")
    except BaseException:
        tiff.close()
        raise
    if master is None:
        return tiff
    tiff.close()
    xml = _xml_in(master, path)
    return (
        tifffile.TiffFile(path, omexml=xml) if _is_companion(master) else tifffile.TiffFile(master)
    )


def _series(tiff: Any) -> list[Any]:
    series = tiff.series
    if not series:
        raise ValueError("it has no pages")
    _check_page_chain(tiff)
    if len(series) > 1 and _is_appended(series):
        pages, first = [one.keyframe for one in series], series[0]
        shape, axes = (len(pages), *first.keyframe.shape), "I" + first.keyframe.axes
        return [tifffile.TiffPageSeries(pages, shape, first.dtype, axes, kind="generic")]
    return list(series)


def _main_series(path: Path, tiff: Any, series: list[Any]) -> list[int]:
    """Without a slide's side pictures, and without images that lie wholly in other files."""
    numbers = list(range(len(series)))
    if len(series) > 1 and series[0].kind == "ome":
        links = linked_files(path)
        if len(links) == len(series):
            numbers = [i for i in numbers if path in links[i]] or numbers
    elif len(series) > 1 and tiff.is_scn:
        numbers = numbers[1:]  # Leica's first image shows the whole glass slide.
    return [i for i in numbers if series[i].name.lower() not in _SIDE_PICTURES] or numbers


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
