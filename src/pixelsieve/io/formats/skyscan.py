"""The pixel size in the log that Bruker SkyScan's software leaves beside its slices."""

import re
from dataclasses import replace
from pathlib import Path

from pixelsieve.io.formats.text_headers import decimals, header_lines
from pixelsieve.io.raw.raw_image import RawImage
from pixelsieve.io.raw.units import lengths

_NUMBER = re.compile(r"([^=]+)=\s*([0-9]+(?:[.,][0-9]*)?(?:[eE][-+]?[0-9]+)?)")


def described(raw: RawImage, path: Path) -> RawImage:
    """Add the voxel size from SkyScan's log file to a slice, if there is such a file.

    The log of the slice ``x_rec0042.bmp`` is ``x_rec.log``.
    """
    log = path.with_name(path.stem.rstrip("0123456789") + ".log")
    if not log.is_file():
        return raw
    lines = filter(None, map(_NUMBER.fullmatch, header_lines(log)))
    entries = {line[1].strip().lower(): decimals(line[2])[0] for line in lines}
    if size := entries.get("pixel size (um)"):
        sizes = [size, size, size * entries.get("section to section step", 1)]
    elif size := entries.get("image pixel size (um)"):  # of the projections
        sizes = [size, size]
    else:
        return raw
    return replace(raw, sizes=lengths("XYZ", sizes, "µm"), calibrated=True, linked=(log,))
