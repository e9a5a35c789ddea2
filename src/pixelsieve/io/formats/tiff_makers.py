"""What the makers of electron microscopes and slide scanners put in a TIFF's private tags."""

import re
from typing import Any

from pixelsieve.io.raw_image import RawImage

_TESCAN_TAG = 50431


def described(raw: RawImage, tiff: Any) -> RawImage:
    """Mark an information bar as no-data."""
    page = tiff.pages.first
    rows = page.imagelength
    if tiff.is_fei:
        fei = tiff.fei_metadata
        bar = fei.get("PrivateFei", {}).get("DatabarHeight") or 0
        rows = fei.get("Image", {}).get("ResolutionY") or rows - bar
    elif _TESCAN_TAG in page.tags:
        rows -= int(_number(page.tags.valueof(_TESCAN_TAG), "ImageStripSize") or 0)
    return raw.without({"Y": (rows, page.imagelength)}) if 0 < rows < page.imagelength else raw


def _number(text: str | bytes, key: str) -> float | None:
    """The number in ``key = 1.5`` or ``key="1.5"``."""
    text = text.decode("latin-1") if isinstance(text, bytes) else text
    found = re.search(rf"\b{key}\s*=\s*\"?([0-9.]+(?:[eE][-+]?[0-9]+)?)", text)
    return float(found[1]) if found else None
