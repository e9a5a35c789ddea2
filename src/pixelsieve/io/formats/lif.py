"""Read with liffile what bioio-lif leaves out: tile positions, XZ scans and wavelength scans."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.io.lazy.source import Slices, Source, region_shape
from pixelsieve.io.raw.raw_image import RawImage
from pixelsieve.io.raw.units import Length, even_step

_WAVELENGTHS = {"λ", "Λ"}  # of emission and of excitation
_LETTERS = {axis: axis for axis in "TCZYXS"} | dict.fromkeys(_WAVELENGTHS, "C")


@dataclass(frozen=True, eq=False)
class _ScanSource(Source):
    scene: int

    def read(self, region: Slices) -> np.ndarray:
        from liffile import LifFile

        block = np.empty(region_shape(region), self.dtype)
        with LifFile(self.name) as file:
            image: Any = file.images[self.scene]
            depth = self.ndim - (3 if image.dims[-1] == "S" else 2)
            for place in np.ndindex(block.shape[:depth]):
                outer = zip(image.dims, region, place, strict=False)
                frame = image.frame(**{axis: part.start + index for axis, part, index in outer})
                block[place] = frame[region[depth:]]
        return block


def other_scan(path: Path, scene: int) -> RawImage | None:
    """Open a Leica scan of XZ planes or of wavelengths. Return None for one of plain XY planes."""
    from liffile import LifFile

    with LifFile(path) as file:
        image = file.images[scene]
        dims = image.dims
        shape = image.shape
        dtype = image.dtype
        ticks = image.coords
    plane = [axis for axis in dims if axis != "S"][-2:]
    if plane == ["Y", "X"] and not _WAVELENGTHS & set(dims):
        return None
    # A single XZ section is a picture whose rows lie along Z.
    letters = _LETTERS if "Y" in dims else _LETTERS | {plane[0]: "Y"}
    axes = "".join(letters.get(axis, "?") for axis in dims)
    sizes = {
        letters[axis]: Length(even_step(ticks[axis] * 1e6), "µm") for axis in "ZYX" if axis in ticks
    }
    if "T" in axes and "T" in ticks:
        sizes["T"] = Length(even_step(ticks["T"]), "s")
    names = [f"{1e9 * metres:.4g} nm" for axis in _WAVELENGTHS for metres in ticks.get(axis, ())]
    chunks = tuple(
        size if axis in (*plane, "S") else 1 for axis, size in zip(dims, shape, strict=True)
    )
    return RawImage(
        _ScanSource(str(path), shape, dtype, chunks, scene), axes, sizes, channel_names=names
    )


def tile_corners(path: Path, scene: int, sizes: dict[str, Length]) -> np.ndarray:
    """Return the first row and column of each tile of a LIF tile scan, as an (n, 2) array."""
    from liffile import LifFile

    with LifFile(path) as file:
        scan = file.images[scene].tilescan
    if scan is not None and {"Y", "X"} <= sizes.keys():
        y = scan.tiles["pos_x" if scan.swap_xy else "pos_y"]
        x = scan.tiles["pos_y" if scan.swap_xy else "pos_x"]
        metres = np.stack([-y if scan.flip_y else y, -x if scan.flip_x else x], axis=1)
        pixels = (metres - metres.min(axis=0)) * 1e6 / [sizes["Y"].size, sizes["X"].size]
        corners = np.rint(pixels).astype(np.int64)
        if len(np.unique(corners, axis=0)) == len(corners):
            return corners
    raise InputError(
        f"{path} is a tile scan that does not say where its tiles lie. Merge them in LAS X."
    )
