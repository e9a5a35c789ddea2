"""TIFF in its dialects: plain, ImageJ, OME, and whatever else tifffile knows."""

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
_LETTERS = {axis: axis for axis in "TCZYXSI"} | {"Q": "I", "E": "C"}
_NO_UNITS = {"", "null", "none", "undefined", "unknown"}  # what programs write for a missing unit
_JPEG = {6, 7, 33007, 34892}
_JPEG_2000 = {33003, 33004, 33005, 34712}
_WEBP = {34927, 50001}


def read(path: Path, inner: str, lazy: bool, level: int = 0) -> RawImage:
    """Read one level of a file's main image, or of the image numbered `inner`."""
    with opened(path, inner, level) as (tiff, series, index):
        page, full = series.keyframe, tiff.series[index]
        raw = RawImage(
            tiff_source(path, inner, level, series) if lazy else series.asarray(),
            _axes(series),
            palette=_palette(tiff, series),
            alpha=_alpha(series),
            colours=None
            if page.colormap is None
            else dict(enumerate((page.colormap.T >> 8).tolist())),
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


def _padding(page: Any) -> tuple[float, float] | None:
    value = float(page.tags.valueof("GDAL_NODATA", "").replace(",", ".").strip() or "nan")
    if page.dtype.kind == "f":
        value = float(page.dtype.type(value))
    return None if np.isnan(value) else (value, value)


def _is_lossy(page: Any) -> bool:
    """These codecs have a lossless mode too, which shows at the start of a tile."""
    if page.compression not in _JPEG | _JPEG_2000 | _WEBP:
        return False
    with Path(page.parent.filehandle.path).open("rb") as file:
        file.seek(max(page.dataoffsets))
        start = file.read(512)
    if page.compression in _JPEG:
        return b"\xff\xc3" not in start.partition(b"\xff\xda")[0]  # the lossless frame marker
    if page.compression in _WEBP:
        return b"VP8L" not in start
    return start.partition(b"\xff\x52")[2][11:12] == b"\0"  # the irreversible wavelet


def _axes(series: Any) -> str:
    lengths = tuple(size for size in series.shape if size > 1)
    if series.kind == "shaped" and series.axes.endswith("QYX") and has_narrow_end(lengths):
        return "?" * series.ndim  # A YXC array that was saved as if it were a stack.
    return "".join(_LETTERS.get(axis, "?") for axis in series.axes)


def _alpha(series: Any) -> bool:
    page = series.keyframe
    # Unless told otherwise, tifffile marks the last of any four planes or channels as alpha.
    guessed = series.kind == "shaped" and (page.planarconfig == 2 or page.dtype != np.uint8)
    return bool(page.extrasamples) and page.extrasamples[-1] in {1, 2} and not guessed


def _palette(tiff: Any, series: Any) -> np.ndarray | None:
    page = series.keyframe
    if page.photometric != tifffile.PHOTOMETRIC.PALETTE or series.kind == "ome":
        return None
    colours = (page.colormap >> 8 if page.colormap.max() > 255 else page.colormap).T
    # ImageJ saves a look-up table such as Green or Fire as a palette, over real intensities.
    if tiff.is_imagej and np.abs(np.diff(colours.astype(int), axis=0)).mean() < 8:
        return None
    return np.ascontiguousarray(colours, np.uint8)


def _sizes(tiff: Any, page: Any) -> dict[str, Length]:
    if tiff.is_lsm:
        return {a: Length(tiff.lsm_metadata[f"VoxelSize{a}"] * 1e6, "µm") for a in "ZYX"}
    tags, entries = page.tags, tiff.imagej_metadata or {}
    tagged = {2: "inch", 3: "cm", 4: "mm", 5: "µm"}.get(tags.valueof("ResolutionUnit", 2))
    unit = str(entries["unit"]) if "unit" in entries else tagged
    if "unit" in entries and (unit or "").strip().lower() in _NO_UNITS:
        if tagged is None:
            return {}
        entries, unit = {}, tagged
    sizes = {}
    for axis in "YX":
        pixels, per = tags.valueof(f"{axis}Resolution", (0, 0))[:2]
        if not (pixels and per) or _is_for_print(pixels / per, unit):
            return {}
        sizes[axis] = _metric(per / pixels, entries.get(f"{axis.lower()}unit", unit), bool(entries))
    if "spacing" in entries or ("unit" in entries and standard_unit(sizes["X"].unit)):
        # ImageJ leaves out a step of 1.
        sizes["Z"] = _metric(
            abs(float(entries.get("spacing", 1))), entries.get("zunit", unit), True
        )
    return sizes


def _is_for_print(resolution: float, unit: str | None) -> bool:
    if unit != "inch" and standard_unit(unit) != "cm":
        return False
    dpi = resolution if unit == "inch" else resolution * 2.54
    usual = (np.abs(dpi / PRINT_DPI - 1) < 0.005).any()
    return bool(usual) or resolution == 1 or (unit == "inch" and dpi < 500)


def _metric(size: float, unit: str | None, chosen: bool) -> Length:
    """Inches, and centimetres that are only the tag's convention, are given in micrometres."""
    if unit == "inch" or (unit == "cm" and not chosen):
        return Length(size * (25400 if unit == "inch" else 10000), "µm")
    return Length(size, unit)
