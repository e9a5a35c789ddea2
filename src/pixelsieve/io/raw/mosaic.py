"""Stitch tiles with known positions into one plane, which is put together when it is read."""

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
        y = self.y_axis
        block = np.zeros(region_shape(region), self.dtype)
        low, high = np.array([(part.start, part.stop) for part in region[y : y + 2]]).T
        starts = np.maximum(self.corners, low)
        stops = np.minimum(self.corners + self.tiles.shape[y + 1 : y + 3], high)
        for number in np.flatnonzero((starts < stops).all(axis=1)).tolist():
            in_tile = _slices(starts[number], stops[number], self.corners[number])
            in_block = _slices(starts[number], stops[number], low)
            tile = slice(number, number + 1)
            pixels = self.tiles.read((tile, *region[:y], *in_tile, *region[y + 2 :]))
            block[(*[slice(None)] * y, *in_block)] = pixels[0]
        return block


def _slices(starts: np.ndarray, stops: np.ndarray, corner: np.ndarray) -> Slices:
    """Return the slices from `starts` to `stops` in an array whose first pixel is at `corner`."""
    return tuple(map(slice, (starts - corner).tolist(), (stops - corner).tolist()))


def stitched(raw: RawImage, corners: np.ndarray, size: tuple[int, int] | None = None) -> RawImage:
    """Stitch the tiles, which are the entries of the first axis, into one plane.

    `corners` has each tile's first row and column, and `size` crops the plane. A later tile covers
    an earlier one. Gaps between tiles are no-data.
    """
    tiles = raw.data
    axes = raw.axes[1:]
    if len(corners) != tiles.shape[0]:
        raise ValueError(f"it places {len(corners)} of its {tiles.shape[0]} tiles")
    y = axes.index("Y")
    ends = corners + tiles.shape[y + 1 : y + 3]
    plane = size or tuple(ends.max(axis=0).tolist())
    shape = (*tiles.shape[1 : y + 1], *plane, *tiles.shape[y + 3 :])
    data = _Mosaic(tiles.name, shape, tiles.dtype, tiles.chunks[1:], tiles, corners, y)
    gaps = uncovered(np.stack([corners, ends], axis=2).clip(0, np.c_[list(plane)]), plane)
    raw = replace(raw, data=data, axes=axes)
    return raw if gaps is None else raw.with_no_data({"Y": gaps[:, 0], "X": gaps[:, 1]})
