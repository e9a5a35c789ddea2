"""TIFF in its dialects: plain, ImageJ, OME, and whatever else tifffile knows.

As in tifffile, a *series* is one image of a file, and a *page* is one plane of a series.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from pixelsieve.io.formats.tiff import imagej, makers, ome_xml, ventana
from pixelsieve.io.formats.tiff.series import inner_paths as inner_paths
from pixelsieve.io.formats.tiff.series import opened
from pixelsieve.io.formats.tiff.tiles import missing_tiles, tiff_source
from pixelsieve.io.raw.axes import has_narrow_end
from pixelsieve.io.raw.raw_image import RawImage
from pixelsieve.io.raw.units import Length, standard_unit

PRINT_DPI = np.array([72, 96, 100, 120, 144, 150, 180, 200, 240, 300, 350, 400, 600, 1200, 2400])
"""Resolutions that programs write for printing. They are no pixel size."""
_DPI_TOLERANCE = 0.005  # as a share
_LEAST_REAL_DPI = 500  # Any lower resolution in inches is taken as one for printing.
_SMOOTH_TABLE = 8  # Neighbouring colours of a look-up table differ by less, on average.
_START_BYTES = 512  # of a tile, which hold its codec's header
_RESOLUTION_UNITS = {2: "inch", 3: "cm", 4: "mm", 5: "µm"}
_LETTERS = {axis: axis for axis in "TCZYXSI"} | {"Q": "I", "E": "C"}
_NO_UNITS = {"", "null", "none", "undefined", "unknown"}  # what programs write for a missing unit
_JPEG = {6, 7, 33007, 34892}
_JPEG_2000 = {33003, 33004, 33005, 34712}
_WEBP = {34927, 50001}


def read(path: Path, inner: str, lazy: bool, level: int = 0) -> RawImage:
    """Read one level of a file's main image, or of the image numbered `inner`."""
    with opened(path, inner, level) as (tiff, series, index):
        page = series.keyframe
        full = tiff.series[index]
        raw = RawImage(
            tiff_source(path, inner, level, series) if lazy else series.asarray(),
            _axes(series),
            palette=_palette(tiff, series),
            alpha=_alpha(series),
            colours=_colours(page),
            lossy=_is_lossy(page),
            padding=_padding(page),
            missing=missing_tiles(series),
            n_levels=len(full.levels),
        )
        if full.kind == "ome":
            raw = ome_xml.described(raw, tiff.ome_metadata, index)
        else:
            raw = replace(raw, sizes=_sizes(tiff, full.keyframe))
            if tiff.is_imagej:
                raw = imagej.described(raw, tiff.imagej_metadata)
            raw = makers.described(raw, tiff)
        if full.kind == "bif":
            raw = ventana.without_overlaps(raw, full.keyframe)
        return raw.reduced(np.divide(full.shape, series.shape)) if level else raw


def _colours(page: Any) -> dict[int, list[int]] | None:
    """Return the 8-bit RGB colour of each value in a page's colour map, or None without one."""
    return None if page.colormap is None else dict(enumerate((page.colormap.T >> 8).tolist()))


def _padding(page: Any) -> tuple[float, float] | None:
    """Return the no-data value in a TIFF page's GDAL tag as (value, value), or None without one."""
    value = float(page.tags.valueof("GDAL_NODATA", "").replace(",", ".").strip() or "nan")
    if page.dtype.kind == "f":
        value = float(page.dtype.type(value))
    return None if np.isnan(value) else (value, value)


def _is_lossy(page: Any) -> bool:
    """Return whether a page's compression has changed its values.

    JPEG, JPEG 2000 and WebP have a lossless mode too, which shows at the start of a tile.
    """
    if page.compression not in _JPEG | _JPEG_2000 | _WEBP:
        return False
    with Path(page.parent.filehandle.path).open("rb") as file:
        file.seek(max(page.dataoffsets))
        start = file.read(_START_BYTES)
    if page.compression in _JPEG:
        return b"\xff\xc3" not in start.partition(b"\xff\xda")[0]  # the lossless frame marker
    if page.compression in _WEBP:
        return b"VP8L" not in start
    return start.partition(b"\xff\x52")[2][11:12] == b"\0"  # the irreversible wavelet


def _axes(series: Any) -> str:
    """Return a TIFF series' axis letters: TCZYX, S for colour, I for pages, and ? if unknown."""
    lengths = tuple(size for size in series.shape if size > 1)
    if series.kind == "shaped" and series.axes.endswith("QYX") and has_narrow_end(lengths):
        return "?" * series.ndim  # A YXC array that was saved as if it were a stack.
    return "".join(_LETTERS.get(axis, "?") for axis in series.axes)


def _alpha(series: Any) -> bool:
    """Return whether the last sample of a series is opacity."""
    page = series.keyframe
    # Unless told otherwise, tifffile marks the last of any four planes or channels as alpha.
    guessed = series.kind == "shaped" and (page.planarconfig == 2 or page.dtype != np.uint8)
    return bool(page.extrasamples) and page.extrasamples[-1] in {1, 2} and not guessed


def _palette(tiff: Any, series: Any) -> np.ndarray | None:
    """Return the palette as (n, 3) 8-bit RGB, or None if a series' values are no colour indices."""
    page = series.keyframe
    if page.photometric != tifffile.PHOTOMETRIC.PALETTE or series.kind == "ome":
        return None
    colours = (page.colormap >> 8 if page.colormap.max() > 255 else page.colormap).T
    # ImageJ saves a look-up table such as Green or Fire as a palette, over real intensities.
    if tiff.is_imagej and np.abs(np.diff(colours.astype(int), axis=0)).mean() < _SMOOTH_TABLE:
        return None
    return np.ascontiguousarray(colours, np.uint8)


def _sizes(tiff: Any, page: Any) -> dict[str, Length]:
    """Return the pixel size along each axis from a page's resolution tags and ImageJ's entries."""
    if tiff.is_lsm:
        return {a: Length(tiff.lsm_metadata[f"VoxelSize{a}"] * 1e6, "µm") for a in "ZYX"}
    imagej_entries = tiff.imagej_metadata or {}
    unit = _RESOLUTION_UNITS.get(page.tags.valueof("ResolutionUnit", 2))
    if "unit" in imagej_entries:
        imagej_unit = str(imagej_entries["unit"])
        if imagej_unit.strip().lower() not in _NO_UNITS:
            unit = imagej_unit
        elif unit is None:
            return {}
        else:
            imagej_entries = {}
    sizes = {}
    for axis in "YX":
        pixels, length = page.tags.valueof(f"{axis}Resolution", (0, 0))[:2]
        if not (pixels and length) or _is_for_print(pixels / length, unit):
            return {}
        axis_unit = imagej_entries.get(f"{axis.lower()}unit", unit)
        sizes[axis] = _metric(length / pixels, axis_unit, keep_centimetres=bool(imagej_entries))
    if "spacing" in imagej_entries or ("unit" in imagej_entries and standard_unit(sizes["X"].unit)):
        step = abs(float(imagej_entries.get("spacing", 1)))  # ImageJ leaves out a step of 1.
        sizes["Z"] = _metric(step, imagej_entries.get("zunit", unit), keep_centimetres=True)
    return sizes


def _is_for_print(resolution: float, unit: str | None) -> bool:
    """Return whether a number of pixels per `unit` is a setting for printing, not a pixel size."""
    if unit != "inch" and standard_unit(unit) != "cm":
        return False
    dpi = resolution if unit == "inch" else resolution * 2.54
    is_usual = (np.abs(dpi / PRINT_DPI - 1) < _DPI_TOLERANCE).any()
    return bool(is_usual) or resolution == 1 or (unit == "inch" and dpi < _LEAST_REAL_DPI)


def _metric(size: float, unit: str | None, keep_centimetres: bool) -> Length:
    """Convert a length in inches to µm, and one in centimetres too, unless those are to be kept."""
    if unit == "inch":
        return Length(size * 25400, "µm")
    if unit == "cm" and not keep_centimetres:
        return Length(size * 10000, "µm")
    return Length(size, unit)
