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
_THUMBNAIL_RATIO = 4  # An image so many times smaller than the main one is a thumbnail.
_METADATA_BYTES = 2**16  # what a file of one plane may hold besides its pixels


@contextmanager
def opened(path: Path, inner: str, level: int = 0) -> Iterator[tuple[Any, Any, int]]:
    """Open a TIFF file, and choose the image `inner` in it, or else its main image.

    Yield the open file, the chosen level of that image, and the image's number. An image that is
    incomplete or has an unknown compression is refused.
    """
    with _open(path) as tiff:
        series = _series(tiff)
        main = _main_series(path, tiff, series)
        n_large = len(_without_thumbnails(series, main))
        index = main[0]
        if inner or n_large > 1:
            index = chosen_index(path.name, inner, len(series), n_large)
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
    """List the numbers of the images in a TIFF file, without a slide's label and thumbnails."""
    if _layout(path) == "one page":
        return ["0"]
    with _open(path) as tiff:
        series = _series(tiff)
        main = _main_series(path, tiff, series)
        return list(map(str, main if tiff.is_ome else _without_thumbnails(series, main)))


def _without_thumbnails(series: list[Any], numbers: list[int]) -> list[int]:
    """Drop the thumbnails from `numbers`: the TIFF series that are much smaller than the first."""
    first_size = series[numbers[0]].keyframe.size
    return [i for i in numbers if _THUMBNAIL_RATIO * series[i].keyframe.size > first_size]


def linked_files(path: Path) -> list[list[Path]]:
    """List, for each image that an OME-TIFF describes, the files that hold it. Empty if not OME."""
    if _layout(path) != "OME":
        return []
    with tifffile.TiffFile(path) as tiff:
        xml = tiff.ome_metadata
    if not xml:
        return []
    master = ome_xml.metadata_file(path, xml)
    if master:
        return ome_xml.image_files(master, _xml_in(master, path))
    return ome_xml.image_files(path, xml)


def _layout(path: Path) -> str:
    """Return whether a TIFF file is ``"OME"``, has several ``"pages"``, or has ``"one page"``."""
    status = path.stat()
    return _layout_in_state(path, (status.st_size, status.st_mtime_ns, changed_ns(path, status)))


@lru_cache(maxsize=2**16)
def _layout_in_state(path: Path, state: tuple[int, ...]) -> str:
    """Return a TIFF file's kind, ``"OME"``, ``"pages"`` or ``"one page"``, cached by `state`.

    `state` is the file's size and times. A batch asks about each file four times, and parsing the
    file costs more than its pixels.
    """
    with tifffile.TiffFile(path) as tiff:
        if tiff.is_ome:
            return "OME"
        return "pages" if tiff.pages.is_multipage else "one page"


def other_files(path: Path) -> list[Path]:
    """List the files beside an OME-TIFF that hold more planes of its images."""
    named = {file for files in linked_files(path) if path in files for file in files}
    return sorted(filter(Path.is_file, named - {path}))


def _xml_in(master: Path, path: Path) -> str:
    """Read the OME-XML in the file `master`, which holds the metadata of the TIFF `path`."""
    if not master.is_file():
        raise InputError(
            f"{path} is part of an image whose metadata is in {master.name}, which is missing. "
            "Copy that file beside it."
        )
    if _is_companion(master):
        return master.read_text("utf-8-sig")
    return str(tifffile.tiffcomment(master))


def _is_companion(path: Path) -> bool:
    return path.suffix.lower() in {".ome", ".xml"}


def _open(path: Path) -> Any:
    """Open a TIFF file with its OME metadata, even if that lies in another file."""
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
    if _is_companion(master):
        return tifffile.TiffFile(path, omexml=xml)
    return tifffile.TiffFile(master)


def _series(tiff: Any) -> list[Any]:
    """List the images of an open TIFF. Equal pages that were written one by one are one stack."""
    series = tiff.series
    if not series:
        raise ValueError("it has no pages")
    _check_page_chain(tiff)
    if len(series) > 1 and _is_appended(series):
        first = series[0]
        pages = [each.keyframe for each in series]
        shape = (len(pages), *first.keyframe.shape)
        axes = "I" + first.keyframe.axes
        return [tifffile.TiffPageSeries(pages, shape, first.dtype, axes, kind="generic")]
    return list(series)


def _main_series(path: Path, tiff: Any, series: list[Any]) -> list[int]:
    """List the indices of a TIFF's main images, without extras such as a slide's label photo.

    Images whose planes lie only in other files of an OME-TIFF are left out too.
    """
    numbers = list(range(len(series)))
    if len(series) > 1 and series[0].kind == "ome":
        links = linked_files(path)
        if len(links) == len(series):
            numbers = [i for i in numbers if path in links[i]] or numbers
    elif len(series) > 1 and tiff.is_scn:
        numbers = numbers[1:]  # Leica's first image shows the whole glass slide.
    return [i for i in numbers if series[i].name.lower() not in _SIDE_PICTURES] or numbers


def _is_appended(series: list[Any]) -> bool:
    """Return whether a stack was written page by page, so that tifffile sees an image in each."""
    first = series[0]
    alike = all(one.keyframe.hash == first.keyframe.hash for one in series)
    return alike and all(s.kind == "shaped" and s.size == s.keyframe.size for s in series)


def _check_page_chain(tiff: Any) -> None:
    """Refuse a TIFF stack that ends before its last page.

    tifffile would give the pages that are left, without a word.
    """
    series = tiff.series[0]
    file = tiff.filehandle
    if series.kind not in {"generic", "uniform", "shaped"}:
        return
    file.seek(tiff.pages.next_page_offset)
    (following,) = struct.unpack(tiff.tiff.offsetformat, file.read(tiff.tiff.offsetsize))
    # ImageJ gives a stack above 4 GB one page entry, followed by all the planes.
    if following or (tiff.is_imagej and file.size > 2 * series.nbytes + _METADATA_BYTES):
        raise ValueError("it ends before its last page")
