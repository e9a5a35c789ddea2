"""TIFF in its dialects: plain, ImageJ, OME, and whatever else tifffile knows."""

from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from pixelsieve.io.formats.tiff_series import opened
from pixelsieve.io.formats.tiff_tiles import tiff_source
from pixelsieve.io.raw_image import CREATOR, RawImage, has_narrow_end
from pixelsieve.io.units import Length, standard_unit

PRINT_DPI = np.array([72, 96, 100, 120, 144, 150, 180, 200, 240, 300, 350, 400, 600, 1200, 2400])
_LETTERS = {axis: axis for axis in "TCZYXSI"} | {"Q": "I", "E": "C"}


def read(path: Path, inner: str, lazy: bool) -> RawImage:
    """Read the full resolution of a file's main image, or of the image numbered `inner`."""
    with opened(path, inner) as (tiff, series):
        data = tiff_source(path, inner, series) if lazy else series.asarray()
        sizes, ours = _ome_sizes(tiff, series) if series.kind == "ome" else (_sizes(tiff), False)
        table, palette = series.keyframe.colormap, _palette(tiff, series)
        colours = None if table is None else dict(enumerate((table.T >> 8).tolist()))
        return RawImage(data, _axes(series), sizes, ours, palette, _alpha(series), colours)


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


def _ome_sizes(tiff: Any, series: Any) -> tuple[dict[str, Length], bool]:
    root = ElementTree.fromstring(tiff.ome_metadata)
    images = root.findall("{*}Image/{*}Pixels")
    pixels = images[next(i for i, one in enumerate(tiff.series) if one is series)].attrib
    sizes = {
        axis: Length(float(size), pixels.get(f"PhysicalSize{axis}Unit", "µm"))
        for axis in "ZYX"
        if (size := pixels.get(f"PhysicalSize{axis}"))
    }
    return sizes, root.get("Creator") == CREATOR


def _sizes(tiff: Any) -> dict[str, Length]:
    if tiff.is_lsm:
        return {a: Length(tiff.lsm_metadata[f"VoxelSize{a}"] * 1e6, "µm") for a in "ZYX"}
    tags, imagej = tiff.pages.first.tags, tiff.imagej_metadata or {}
    tagged = {2: "inch", 3: "cm", 4: "mm", 5: "µm"}.get(tags.valueof("ResolutionUnit", 2))
    unit = str(imagej["unit"]) if "unit" in imagej else tagged
    sizes = {}
    for axis in "YX":
        pixels, per = tags.valueof(f"{axis}Resolution", (0, 0))[:2]
        if not (pixels and per) or _is_for_print(pixels / per, unit):
            return {}
        sizes[axis] = _metric(per / pixels, imagej.get(f"{axis.lower()}unit", unit), bool(imagej))
    if "spacing" in imagej:
        sizes["Z"] = _metric(abs(float(imagej["spacing"])), imagej.get("zunit", unit), True)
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
