"""Zeiss Xradia's reconstructions (TXM) and projections (TXRM, XRM), in OLE files."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import olefile

from pixelsieve.errors import UnsupportedError
from pixelsieve.io.formats.binary import check_size
from pixelsieve.io.lazy.source import Slices, Source, region_shape
from pixelsieve.io.raw.raw_image import RawImage
from pixelsieve.io.raw.units import lengths

_TYPES = {3: "u1", 5: "<u2", 10: "<f4"}
_IMAGES_PER_FOLDER = 100


@dataclass(frozen=True, eq=False)
class _TxmSource(Source):
    def read(self, region: Slices) -> np.ndarray:
        block = np.empty(region_shape(region), self.dtype)
        with olefile.OleFileIO(self.name) as file:
            for plane, z in zip(block, range(self.shape[0])[region[0]], strict=True):
                name = f"ImageData{z // _IMAGES_PER_FOLDER + 1}/Image{z + 1}"
                stream = file.openstream(name).read()
                plane[...] = np.frombuffer(stream, self.dtype).reshape(self.shape[1:])[region[1:]]
        return block


def read(path: Path, inner: str, lazy: bool) -> RawImage:
    """Open a Zeiss Xradia CT volume, or its X-ray projections, uncorrected and along the axis T."""
    with olefile.OleFileIO(str(path)) as file:

        def info(name: str, kind: str = "<u4") -> Any:
            return np.frombuffer(file.openstream(f"ImageInfo/{name}").read(4), kind)[0].item()

        shape = tuple(map(info, ["NoOfImages", "ImageHeight", "ImageWidth"]))
        code = info("DataType")
        size = f"{info('PixelSize', '<f4'):.7g}" if file.exists("ImageInfo/PixelSize") else 0
    if code not in _TYPES:
        raise UnsupportedError(f"the Xradia data type {code}", "Export it as TIFF.")
    check_size(path, shape, np.dtype(_TYPES[code]), 0)
    source = _TxmSource(str(path), shape, np.dtype(_TYPES[code]), (1, *shape[1:]))
    axes = "ZYX" if path.suffix.lower() == ".txm" else "TYX"
    return RawImage(source, axes, lengths("ZYX", [size] * 3, "µm"))
