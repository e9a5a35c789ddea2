"""A list of painted pixels, as ilastik and Labkit store it, and its conversion to an image."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.image.image import Image

MAX_CLASSES = 255
MAX_PAINTED = 2**24  # the most painted pixels that are read from one image of a project
MAX_PIXELS = 2**32  # If no image is given, a larger size in the file counts as damage.


@dataclass(frozen=True, eq=False)
class ListedStrokes:
    """Strokes as a list of painted pixels, with the names and colours of their classes.

    `points` has a row per painted pixel and a column per axis, and `ids` has each row's class.
    `shape` is that of the image that was painted on, if the file states it, and `source` is its
    path, if the file links to it.
    """

    axes: str
    shape: tuple[int, ...] | None
    points: np.ndarray
    ids: np.ndarray
    names: dict[int, str]
    colours: dict[int, str]
    source: Path | None

    def alone(self, name: str) -> Image:
        """Return the strokes as an image of labels, of the size that their file states."""
        if self.shape is None or not 0 < math.prod(self.shape) <= MAX_PIXELS:
            raise InputError(
                f"{name} does not state a credible size for its image. Give the image as well."
            )
        sizes = dict(zip(self.axes, self.shape, strict=True))
        axes = "".join(a for a in self.axes if a in "YX" or (a != "C" and sizes[a] > 1))
        blank = np.broadcast_to(np.uint8(0), [sizes[axis] for axis in axes])
        return self.on(Image(blank, axes, name=name), name)

    def on(self, image: Image, name: str) -> Image:
        """Return the strokes as a label image shaped like `image`. Refuse if they do not fit."""
        axes = self._axes_for(image)
        fitting = tuple(1 if axis == "C" else image.size(axis) for axis in axes)
        stated = dict(zip(axes, self.shape or fitting, strict=True))
        same_size = all(stated.get(axis, 1) == image.size(axis) for axis in "TZYX")
        if not same_size or (self.points < 0).any() or (self.points >= fitting).any():
            painted = f"{self.axes} {self.shape}" if self.shape else f"a larger {self.axes} image"
            raise InputError(
                f"The strokes in {name} do not fit {image.name}: they are for {painted}, not for "
                f"{image.label_axes} {image.label_shape}. Give the image that they were painted on."
            )
        columns = dict(zip(axes, self.points.T, strict=True))
        strokes = np.zeros(image.label_shape, np.uint8)
        strokes[tuple(columns.get(axis, 0) for axis in image.label_axes)] = self.ids
        return replace(image.like(strokes), name=name)

    def _axes_for(self, image: Image) -> str:
        """Return the strokes' axes, with Z and T swapped if that makes them fit `image`.

        Programs differ on whether a plain stack is Z or T.
        """
        reach = self.shape or self.points.max(axis=0, initial=0) + 1
        used = {axis for axis, size in zip(self.axes, reach, strict=True) if size > 1} & {"Z", "T"}
        offered = {axis for axis in "ZT" if image.size(axis) > 1}
        if len(used) == len(offered) == 1 and used != offered:
            return self.axes.translate(str.maketrans("ZT", "TZ"))
        return self.axes
