"""Tiles with known places, as one plane that is put together when it is read."""

from dataclasses import dataclass, replace

import numpy as np

from pixelsieve.io.lazy.source import Slices, Source, region_shape
from pixelsieve.io.raw.missing import uncovered
from pixelsieve.io.raw.raw_image import RawImage


@dataclass(frozen=True, eq=False)
class _Mosaic(Source):
    tiles: Source
    corners: np.ndarray
    y_axis: int

    def read(self, region: Slices) -> np.ndarray:
        y, block = self.y_axis, np.zeros(region_shape(region), self.dtype)
        low, high = np.array([(part.start, part.stop) for part in region[y : y + 2]]).T
        starts = np.maximum(self.corners, low)
        stops = np.minimum(self.corners + self.tiles.shape[y + 1 : y + 3], high)
        for n in np.flatnonzero((starts < stops).all(axis=1)).tolist():
            source, target = (
                tuple(map(slice, (starts[n] - zero).tolist(), (stops[n] - zero).tolist()))
                for zero in (self.corners[n], low)
            )
            pixels = self.tiles.read((slice(n, n + 1), *region[:y], *source, *region[y + 2 :]))
            block[(*[slice(None)] * y, *target)] = pixels[0]
        return block


def stitched(raw: RawImage, corners: np.ndarray, size: tuple[int, int] | None = None) -> RawImage:
    """Lay out the tiles along the first axis. A later one covers an earlier; gaps are no-data.

    `corners` has each tile's first row and column. `size` crops the plane.
    """
    tiles, axes = raw.data, raw.axes[1:]
    if len(corners) != tiles.shape[0]:
        raise ValueError(f"it places {len(corners)} of its {tiles.shape[0]} tiles")
    y = axes.index("Y")
    ends = corners + tiles.shape[y + 1 : y + 3]
    plane = size or tuple(ends.max(axis=0).tolist())
    shape = (*tiles.shape[1 : y + 1], *plane, *tiles.shape[y + 3 :])
    data = _Mosaic(tiles.name, shape, tiles.dtype, tiles.chunks[1:], tiles, corners, y)
    gaps = uncovered(np.stack([corners, ends], axis=2).clip(0, np.c_[list(plane)]), plane)
    raw = replace(raw, data=data, axes=axes)
    return raw if gaps is None else raw.without({"Y": gaps[:, 0], "X": gaps[:, 1]})
