"""What the makers of electron microscopes and slide scanners put in a TIFF's private tags."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from pixelsieve.io.raw.raw_image import RawImage
from pixelsieve.io.raw.units import Length, lengths, standard_unit

_TESCAN_TAG = 50431
_BAR_LINE = 0.8  # the share of a row that the frame of a Zeiss bar covers at least
_GATAN_TAGS = {"X": (65009, 65003), "Y": (65010, 65004), "Z": (65011, 65005)}  # size and unit
_ZEISS_WIDTH = 1024  # Zeiss's older entry for the pixel size is for a scan of this width.


def described(raw: RawImage, tiff: Any) -> RawImage:
    """Return the image with the pixel size and channel names from a microscope maker's TIFF tags.

    The info bar at the bottom of an SEM image is marked as no-data.
    """
    page = tiff.pages.first
    if isinstance(page.tags.valueof(_GATAN_TAGS["X"][0]), float):
        return replace(raw, sizes=_gatan(page.tags), calibrated=True)
    if page.tags.valueof("Make") == "JEOL Ltd." and "<TemReporter" in page.description:
        return replace(raw, sizes=_jeol(page))
    rows = page.imagelength  # above the info bar
    sizes: list[float | None] = []
    unit = "nm"
    if tiff.is_fei:
        fei = tiff.fei_metadata
        bar = fei.get("PrivateFei", {}).get("DatabarHeight") or 0
        rows = fei.get("Image", {}).get("ResolutionY") or rows - bar
        sizes = _nanometres(fei.get("Scan", {}).get(key) for key in ("PixelWidth", "PixelHeight"))
    elif _TESCAN_TAG in page.tags:
        text = page.tags.valueof(_TESCAN_TAG)
        rows -= int(_number(text, "ImageStripSize") or 0)
        sizes = _nanometres(_number(text, f"PixelSize{axis}") for axis in "XY")
    elif tiff.is_sem:
        sizes, unit = _zeiss(tiff.sem_metadata, page.imagewidth)
        raw = _in_grey(raw)
        rows = _above_zeiss_bar(raw) or rows
    elif tiff.is_sis:
        sizes = _nanometres((tiff.sis_metadata or {}).get(f"pixelsize{axis}") for axis in "xy")
    elif tiff.is_svs:
        sizes = [_number(page.description, "MPP")] * 2
        unit = "µm"
    elif tiff.is_bif:
        sizes = [_number(page.tags.valueof("XMP", ""), "ScanRes")] * 2
        unit = "µm"
    elif tiff.is_qpi and raw.axes.startswith("C"):
        texts = (tiff.pages[n].aspage().description for n in range(raw.data.shape[0]))
        names = [ElementTree.fromstring(text).findtext("Name") for text in texts]
        raw = replace(raw, channel_names=names)
    if sizes and all(sizes):
        raw = replace(raw, sizes=raw.sizes | lengths("XY", sizes, unit), calibrated=True)
    if 0 < rows < page.imagelength:
        raw = raw.with_no_data({"Y": (rows, page.imagelength)})
    return raw


def _nanometres(metres: Iterable[float | None]) -> list[float | None]:
    return [float(f"{size * 1e9:.9g}") if size else None for size in metres]


def _gatan(tags: Any) -> dict[str, Length]:
    """Return the pixel sizes in DigitalMicrograph's tags. A diffraction pattern has none."""
    stated = {axis: Length(*map(tags.valueof, codes)) for axis, codes in _GATAN_TAGS.items()}
    return {axis: step for axis, step in stated.items() if step.size and standard_unit(step.unit)}


def _jeol(page: Any) -> dict[str, Length]:
    """Return the pixel sizes of a TEM image from JEOL's SightX. Other modes have none.

    The TIFF's resolution is that of the camera, so it is combined with the magnification.
    """
    report = ElementTree.fromstring(re.sub(r"[\0\1]", "", page.description).strip())
    mode = report.findtext(".//EosMode"), report.findtext(".//ImageFormingSystem/ModeString")
    magnification = float(report.findtext(".//ImageFormingSystem/SelectorValue") or 0)
    if mode != ("eosTEM", "MAG") or not magnification:
        return {}
    metres = 0.0254 if page.resolutionunit == tifffile.RESUNIT.INCH else 0.01
    on_specimen = (metres / (count * magnification) for count in page.resolution)
    return lengths("XY", _nanometres(on_specimen), "nm")


def _zeiss(entries: dict[str, Any], width: int) -> tuple[list[float | None], str]:
    """Return the X and Y pixel size of a Zeiss SEM image of this width, and its unit."""
    for key, factor in (("ap_image_pixel_size", 1), ("ap_pixel_size", _ZEISS_WIDTH / width)):
        if len(entries.get(key, ())) == 3:
            _, size, unit = entries[key]
            return [size * factor] * 2, unit
    return [], "nm"


def _in_grey(raw: RawImage) -> RawImage:
    """Return the image with an all-grey palette, if most of its palette is grey already.

    The few colours in such a palette are only for marks, such as the scale bar.
    """
    if raw.palette is None or np.median(np.ptp(raw.palette, axis=1)) > 0:
        return raw
    return replace(raw, palette=raw.palette.max(axis=1, keepdims=True).repeat(3, axis=1))


def _above_zeiss_bar(raw: RawImage) -> int | None:
    """Count the rows above the info bar of a Zeiss SEM image, or return None if there is no bar.

    No tag states the bar. It is a white box in a black frame, in the lowest third of the image.
    """
    if raw.axes not in ("YX", "YXS"):
        return None
    start = raw.data.shape[0] * 2 // 3
    lower = replace(raw, data=np.asarray(raw.data[start:])).with_tables_applied().data
    lower = lower.reshape(len(lower), -1)
    is_black = (lower == 0).mean(axis=1) > _BAR_LINE
    is_white = (lower == lower.max()).mean(axis=1) > _BAR_LINE
    (tops,) = np.nonzero(is_black[:-1] & is_white[1:] & ~is_black[1:])
    return start + int(tops[0]) if len(tops) else None


def _number(text: str | bytes, key: str) -> float | None:
    """Return the number in ``key = 1.5`` or ``key="1.5"`` within a text, or None."""
    text = text.decode("latin-1") if isinstance(text, bytes) else text
    found = re.search(rf"\b{key}\s*=\s*\"?([0-9.]+(?:[eE][-+]?[0-9]+)?)", text)
    return float(found[1]) if found else None
