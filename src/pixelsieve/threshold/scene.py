"""A region of an image as a threshold reads it: with a map of the pixels to leave out."""

from typing import NamedTuple

import numpy as np

from pixelsieve.features.inputs import LoadedRegion
from pixelsieve.image.boxes import Box, Triple, extent, within
from pixelsieve.image.surround import Surround
from pixelsieve.threshold.threshold import VALID


class Scene(NamedTuple):
    """A loaded image region as a threshold reads it, with a mask of the pixels to leave out.

    `gaps` covers `box`. It marks masked and no-data pixels and the corners around a CT scan, or is
    None if there are none.
    """

    loaded: LoadedRegion
    box: Box
    gaps: np.ndarray | None

    @classmethod
    def of(cls, loaded: LoadedRegion, box: Box, surround: Surround | None) -> "Scene":
        """Wrap a region, marking masked and no-data pixels and a CT scan's corners in `box`."""
        gaps = loaded.missing(box)
        if surround is not None:
            starts, stops = np.array(surround.spans[slice(*box[1])], np.int16).T
            columns = np.arange(*box[2], dtype=np.int16)
            is_outside = (columns < starts[:, None]) | (columns >= stops[:, None])
            if is_outside.any():
                is_outside = np.broadcast_to(is_outside, extent(box))
                gaps = is_outside if gaps is None else gaps | is_outside
        return cls(loaded, box, gaps)

    @property
    def has_gaps(self) -> bool:
        """Whether any pixel is masked, holds no data, or lies outside the scanned cylinder."""
        return self.gaps is not None

    @property
    def volume(self) -> Triple:
        """The whole image's lengths along Z, Y and X."""
        return self.loaded.volume

    def valid(self, box: Box) -> np.ndarray:
        """Return a box's ZYX mask of the pixels with data, inside the mask and scanned cylinder."""
        if self.gaps is None:
            return np.ones(extent(box), bool)
        return ~self.gaps[within(box, self.box)]

    def fill(self, key: int | str, raw: bool, box: Box, out: np.ndarray) -> None:
        """Write a box of the channel `key` to `out`; for the key `VALID`, 1 at usable pixels."""
        if key == VALID:
            out[...] = self.valid(box)
        else:
            self.loaded.fill(key, raw, box, out)
