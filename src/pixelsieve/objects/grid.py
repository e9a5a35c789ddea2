"""`Grid`: the shape and pixel size of one time point, and the blocks in which it is read."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pixelsieve.image.boxes import Box, Span, Triple, split, whole
from pixelsieve.image.image import MICROMETRES, Image
from pixelsieve.model.objects import PIXELS

PLANE_BLOCK = (1, 1024, 1024)
VOLUME_BLOCK = (128, 128, 128)
"""The ZYX shapes of the blocks. They bound the memory that each thread needs."""

_UNIT_BALL = {2: math.pi, 3: 4 / 3 * math.pi}


@dataclass(frozen=True)
class Grid:
    """The shape and the pixel size of one time point of an image. A 2D image has one plane.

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
        """Return an image's grid. A volume whose Z step is unknown is measured in pixels."""
        axes = "YYX" if image.size("Z") == 1 else "ZYX"  # a plane's Z step does not matter
        sizes = [image.pixel_size(axis) for axis in axes]
        known = tuple(size for size in sizes if size)
        if len(known) < 3:
            return cls(image.volume)
        return cls(image.volume, known, image.units or "")

    @property
    def ndim(self) -> int:
        """The number of spatial axes: 2 for a plane, and 3 for a volume."""
        return 2 if self.shape[0] == 1 else 3

    @property
    def pixel(self) -> float:
        """The area or volume of one pixel."""
        return math.prod(self.spacing[-self.ndim :])

    @property
    def block(self) -> Triple:
        """The ZYX shape of the blocks in which a large image is read."""
        return PLANE_BLOCK if self.ndim == 2 else VOLUME_BLOCK

    def blocks(self) -> list[Box]:
        """Return the boxes of the blocks that cover the grid, in C order."""
        return split(whole(self.shape), self.block)

    def ball(self, radius: Any) -> Any:
        """Return the area of a disc of this radius on a 2D grid, or a ball's volume in 3D."""
        return _UNIT_BALL[self.ndim] * radius**self.ndim

    def in_pixels(self) -> "Grid":
        """Return a copy whose spacing is divided by the shortest side of a pixel."""
        finest = min(self.spacing)
        return Grid(self.shape, tuple(round(size / finest, 6) for size in self.spacing))

    def touches_edge(self, boxes: np.ndarray) -> np.ndarray:
        """Tell which boxes reach the image's edge. `boxes` is (n, 3, 2): ZYX starts and stops."""
        reaches = (boxes[..., 0] == 0) | (boxes[..., 1] == self.shape)
        return np.asarray(reaches[:, -self.ndim :].any(axis=1))


def unit_factor(given: str, wanted: str) -> float | None:
    """Return the factor that converts lengths from the `given` to the `wanted` unit, or None.

    None means that the units cannot be converted, as from pixels to µm.
    """
    if given in MICROMETRES and wanted in MICROMETRES:
        return MICROMETRES[given] / MICROMETRES[wanted]
    return 1.0 if given == wanted else None


def slices(box: Sequence[Sequence[int]]) -> tuple[slice, ...]:
    """Return the slices that cut a box from a ZYX array."""
    return tuple(slice(start, stop) for start, stop in box)


def padded(box: Box, margins: Sequence[int]) -> Box:
    """Return a box with margins on both sides of each axis, also beyond the image's edge."""
    sides = zip(box, margins, strict=True)
    return tuple(Span(start - margin, stop + margin) for (start, stop), margin in sides)
