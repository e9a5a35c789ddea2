"""An image with its mask and extra images: first as paths, and then opened."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pixelsieve.batch.companions import Companions
from pixelsieve.batch.naming import Item
from pixelsieve.batch.options import Reading
from pixelsieve.image.image import Image
from pixelsieve.io.reading import open_image, read_beside, read_image
from pixelsieve.io.units import standard_unit
from pixelsieve.model.predictor import Predictor
from pixelsieve.segmenter import Segmenter

_TINY_FILE = 1 << 18  # bytes; to ask for the shape first would double the time to read it
_READ_AT_ONCE = 1 << 24  # values; a larger image stays on disk


class Opened(NamedTuple):
    """An image, its mask and its extras. Large ones are read only when they are sliced."""

    image: Image
    mask: Image | None
    extras: dict[str, Image]

    def predictor(self, model: Segmenter) -> Predictor:
        """The model, checked against these images."""
        return model.predictor(self.image, extras=self.extras, mask=self.mask)


@dataclass(frozen=True)
class ImageFiles:
    """All that is needed, in any process, to open one image."""

    item: Item
    reading: Reading
    mask: Path | None
    extras: dict[str, Path]

    @property
    def paths(self) -> list[Path]:
        """The files on which a result depends."""
        return [self.item.path, *self.extras.values(), *filter(None, [self.mask])]

    def open(self) -> Opened:
        """Open the files, with the user's axes and pixel size."""
        image = _open(self.item.path, self.reading.axes)
        spacing, units = self.reading.spacing, self.reading.units
        if spacing and len(spacing) == 1:
            spacing *= len(image.spatial_axes)
        units = standard_unit(units) or units or image.units
        image = replace(image, name=self.item.name, spacing=spacing or image.spacing, units=units)
        extras = {name: self._beside(image, path) for name, path in self.extras.items()}
        return Opened(image, self._beside(image, self.mask) if self.mask else None, extras)

    def _beside(self, image: Image, path: Path) -> Image:
        return read_beside(image, partial(_open, path), path.name, bool(self.reading.axes))


def files_finder(reading: Reading, extras: Iterable[str]) -> Callable[[Item], ImageFiles]:
    """A function that finds an image's mask, and those of its extra images that are named."""
    masks = reading.mask and Companions(reading.mask, ("mask",), reading.stack)
    given = [name for name in extras if name in reading.extras]
    others = {name: Companions(reading.extras[name], (name,), reading.stack) for name in given}

    def find(item: Item) -> ImageFiles:
        found = {name: companions.require(item) for name, companions in others.items()}
        return ImageFiles(item, reading, masks.require(item) if masks else None, found)

    return find


def _open(path: Path, axes: str | None) -> Image:
    if path.is_file() and path.stat().st_size <= _TINY_FILE:
        return read_image(path, axes=axes)
    image = open_image(path, axes)
    is_small = math.prod(image.data.shape) <= _READ_AT_ONCE
    return replace(image, data=np.asarray(image.data)) if is_small else image
