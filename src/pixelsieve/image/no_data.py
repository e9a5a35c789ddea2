"""The pixels of an image that hold no measurement."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pixelsieve.image.boxes import Region, extent


@dataclass(frozen=True, eq=False)
class NoData:
    """The pixels that a file marks as holding no data. Training and measurements skip them.

    Parameters
    ----------
    values
        The least and the greatest padding value. A pixel is padding if all its channels are. In
        a result, both are the no-data id.
    boxes
        An (n, 4, 2) array of starts and stops along T, Z, Y and X: chunks that were never
        stored, or an instrument's info bar.
    """

    values: tuple[float, float] | None = None
    boxes: np.ndarray = field(default_factory=lambda: np.empty((0, 4, 2), np.int64))

    def where(self, region: Region, pixels: np.ndarray) -> np.ndarray:
        """Find a region's pixels that hold no data.

        Parameters
        ----------
        region
            A box of one time point.
        pixels
            Its CZYX values.

        Returns
        -------
        ndarray of bool
            True where there is no data, with the axes ZYX.
        """
        if self.values is None:
            result: Any = np.zeros(extent(region.box), bool)
        else:
            result = ((pixels >= self.values[0]) & (pixels <= self.values[1])).all(axis=0)
        bounds = np.array([(region.time, region.time + 1), *region.box])
        clipped = np.clip(self.boxes, bounds[:, :1], bounds[:, 1:]) - bounds[:, :1]
        is_in_region = (clipped[..., 0] < clipped[..., 1]).all(axis=1)
        for _time, *spans in clipped[is_in_region].tolist():
            result[tuple(slice(*span) for span in spans)] = True
        return result
