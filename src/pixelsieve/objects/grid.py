"""Labels together with their image, and the pixel grid on which both are read."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pixelsieve.image.boxes import Box, Triple, split, whole
from pixelsieve.image.image import MICROMETRES, Image
from pixelsieve.model.objects import PIXELS

PLANE_BLOCK = (1, 1024, 1024)
VOLUME_BLOCK = (128, 128, 128)

_BALL = {2: math.pi, 3: 4 / 3 * math.pi}


@dataclass(frozen=True)
class Grid:
    """The pixels of one time point. A 2D image has one plane.

    Attributes
    ----------
    shape
        The lengths along Z, Y and X.
    spacing
        The pixel size along Z, Y and X. Where the image states none, it is 1.
    unit
        The unit of `spacing`: such as "µm", or "px", or "" for a spacing without a unit.
    """

    shape: Triple
    spacing: tuple[float, ...] = (1.0, 1.0, 1.0)
    unit: str = PIXELS

    @classmethod
    def of(cls, image: Image) -> "Grid":
        """An image's grid. A volume whose Z step is unknown is measured in pixels."""
        is_flat = image.size("Z") == 1
        sizes = [size for axis in ("YYX" if is_flat else "ZYX") if (size := image.pixel_size(axis))]
        if len(sizes) < 3:
            return cls(image.volume)
        return cls(image.volume, tuple(sizes), image.units or "")

    @property
    def ndim(self) -> int:
        """2 for a plane, and 3 for a volume."""
        return 2 if self.shape[0] == 1 else 3

    @property
    def pixel(self) -> float:
        """The area or volume of one pixel."""
        return math.prod(self.spacing[-self.ndim :])

    @property
    def block(self) -> Triple:
        """The shape of the blocks in which the grid is read."""
        return PLANE_BLOCK if self.ndim == 2 else VOLUME_BLOCK

    def blocks(self) -> list[Box]:
        """All blocks, in C order."""
        return split(whole(self.shape), self.block)

    def ball(self, radius: Any) -> Any:
        """The area of a disc, or the volume of a ball."""
        return _BALL[self.ndim] * radius**self.ndim

    def in_pixels(self) -> "Grid":
        """The same grid, with the shortest side of a pixel as the unit."""
        finest = min(self.spacing)
        return Grid(self.shape, tuple(round(size / finest, 6) for size in self.spacing))

    def touches_edge(self, boxes: np.ndarray) -> np.ndarray:
        """Which of an (n, 3, 2) array of boxes reach the image's edge."""
        reaches = (boxes[..., 0] == 0) | (boxes[..., 1] == self.shape)
        return np.asarray(reaches[:, -self.ndim :].any(axis=1))


def unit_factor(given: str, wanted: str) -> float | None:
    """How many of the `wanted` unit of length make the `given` one, or None if that is unknown."""
    if given in MICROMETRES and wanted in MICROMETRES:
        return MICROMETRES[given] / MICROMETRES[wanted]
    return 1.0 if given == wanted else None


def slices(box: Sequence[Sequence[int]]) -> tuple[slice, ...]:
    """The slices that cut a box from a ZYX array."""
    return tuple(slice(start, stop) for start, stop in box)
