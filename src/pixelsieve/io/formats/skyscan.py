"""The pixel size in the log that Bruker SkyScan's software leaves beside its slices."""

import re
from dataclasses import replace
from pathlib import Path

from pixelsieve.io.metadata import lengths
from pixelsieve.io.raw_image import RawImage


def described(raw: RawImage, path: Path) -> RawImage:
    """Take the sizes of the slice ``x_rec0042.bmp`` from ``x_rec.log``, if that is there."""
    log = path.with_name(path.stem.rstrip("0123456789") + ".log")
    if not log.is_file():
        return raw
    entries = dict(re.findall(r"^(.+?)=\s*([0-9]+\.?[0-9]*)\s*$", log.read_text("latin-1"), re.M))
    if size := entries.get("Pixel Size (um)"):
        sizes = [size, size, float(size) * float(entries.get("Section to Section Step", 1))]
    elif size := entries.get("Image Pixel Size (um)"):  # of the projections
        sizes = [size, size]
    else:
        return raw
    return replace(raw, sizes=lengths("XYZ", sizes, "µm"), calibrated=True, linked=(log,))
