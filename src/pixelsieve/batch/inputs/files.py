"""An image's input files: how its mask, extra images and labels are found and opened."""

import math
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from pixelsieve.batch.inputs.naming import Item, absolute, folded
from pixelsieve.batch.options import Reading
from pixelsieve.errors import InputError
from pixelsieve.image.image import MICROMETRES, Image
from pixelsieve.image.inputs import ImageInputs
from pixelsieve.image.view import View
from pixelsieve.io import paths
from pixelsieve.io.formats import picture_size
from pixelsieve.io.importers.regions import REGION_ENDINGS
from pixelsieve.io.lazy.coarser import Merging, reduction
from pixelsieve.io.paths import PathLike, stem_of
from pixelsieve.io.raw.conversion import EqualColours
from pixelsieve.io.raw.units import standard_unit
from pixelsieve.io.reading import open_image, read_beside, read_image, read_labels
from pixelsieve.io.views import open_view, with_default_spacing
from pixelsieve.io.working_grid import (
    at_either_level,
    loaded_if_small,
    on_working_grid,
    regions_on_working_grid,
)

LABEL_SUFFIXES = ("labels", "label", "strokes", "scribbles", "gt", "mask", "masks")


class Companions:
    """One file for all images, or a folder in which ``x`` or ``x_SUFFIX`` goes with the image x.

    With `stack`, a folder is one volume like any file. The files named in `left_out` never count.
    """

    def __init__(
        self, place: PathLike, suffixes: tuple[str, ...], stack: bool, left_out: Container[str] = ()
    ) -> None:
        self.place, self._suffixes = absolute(place), suffixes
        self.is_folder = self.place.is_dir() and not (stack or paths.is_zarr(self.place))
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        endings = {*paths.FORMATS, *paths.IMPORTERS, ".zarr"}
        for path in paths.visible_entries(self.place) if self.is_folder else ():
            if paths.ending(path) in endings and path.name not in left_out:
                self._by_stem[folded(stem_of(path.name))].append(path)

    def find(self, item: Item) -> Path | None:
        """The file for an image, if there is one."""
        return next(self.candidates(item), None) if self.is_folder else self.place

    def candidates(self, item: Item) -> Iterator[Path]:
        """The folder's files that are named after an image: by its longer stem and by suffix."""
        for own in sorted({item.stem, item.own_stem or item.stem}, key=lambda s: (-len(s), s)):
            suffixed = [f"{own}{joint}{suffix}" for suffix in self._suffixes for joint in "_-"]
            for stem in (*suffixed, own):
                found = [path for path in self._by_stem.get(folded(stem), ()) if path != item.path]
                if len(found) > 1:
                    raise InputError(
                        f"Both {found[0].name} and {found[1].name} in {self.place} are named after "
                        f"{item.name}. Move one of them away."
                    )
                yield from found

    def require(self, item: Item) -> Path:
        """The file for an image."""
        if (path := self.find(item)) is None:
            raise InputError(
                f"No file in {self.place} is named after {item.name}. Add one named {item.stem} "
                f"or {item.stem}_{self._suffixes[0]}, with an image's ending."
            )
        return path


_TINY_FILE = 1 << 18  # bytes; to ask for the shape first would double the time to read it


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

    def open(self) -> ImageInputs:
        """Open the files as the user's options say. Large ones are read when they are sliced."""
        return self._completed(*self._unread())

    def open_if_small(self, most_pixels: int) -> ImageInputs | None:
        """Like `open`, but None for a larger image, whose pixels are then not decoded."""
        if self.reading.view == View() and picture_size(self.item.path) > most_pixels:
            return None
        image, full = self._unread()
        return None if math.prod(image.label_shape) > most_pixels else self._completed(image, full)

    def open_full(self) -> Image:
        """The image alone, at full resolution and with all its channels. It may be unread."""
        path, axes = self.item.path, self.reading.axes
        image = _open(path, axes) if self.reading.view == View() else open_image(path, axes)
        return self._restated(image, image)

    def open_labels(self) -> ImageInputs:
        """Like `open`, for a file that holds ids."""
        labels = read_labels(self.item.path, lazy=True, axes=self.reading.axes)
        labels = self._restated(labels, labels)
        return self._completed(labels, labels)

    def _unread(self) -> tuple[Image, Image]:
        """The image that is worked on, and that at full resolution."""
        image = full = self.open_full()
        if (view := self.reading.view) != View():
            image = open_view(self.item.path, view, self.reading.axes, full)
            if view.level or view.pixel_size:
                image = self._restated(image, full)
        return image, full

    def _completed(self, image: Image, full: Image) -> ImageInputs:
        extras = {n: self._beside(image, full, path, "mean") for n, path in self.extras.items()}
        inputs = ImageInputs(image, extras)
        if self.mask and self.mask.suffix.lower() in REGION_ENDINGS:
            mask, names = regions_on_working_grid(self.mask, full, image)
            inputs = replace(inputs, mask=mask, region_names=names)
        elif self.mask:
            inputs = replace(inputs, mask=self._beside(image, full, self.mask, "middle"))
        return inputs.each_replaced(loaded_if_small)

    def _restated(self, image: Image, full: Image) -> Image:
        """Give a level its name, and the user's pixel size, which is that of `full`."""
        spacing, units = self.reading.spacing, self.reading.units
        if self.reading.default_spacing and not spacing:
            unit = standard_unit(units) or units
            sized = with_default_spacing(image, self.reading.default_spacing, unit, full)
            return replace(sized, name=self.item.name)
        if spacing and len(spacing) == 1:
            spacing *= len(image.spatial_axes)
        if spacing and image is not full:
            sizes = dict(zip(full.spatial_axes, spacing, strict=False))
            spacing = tuple(sizes[a] * reduction(full, image, a) for a in image.spatial_axes)
        units = standard_unit(units) or units or image.units
        if spacing and image.origin and image.units and units in MICROMETRES:
            factor = MICROMETRES[image.units] / MICROMETRES[units]
            image = replace(image, origin=tuple(factor * start for start in image.origin))
        return replace(image, name=self.item.name, spacing=spacing or image.spacing, units=units)

    def _beside(self, image: Image, full: Image, path: Path, merging: Merging) -> Image:
        axes_first, is_mask = bool(self.reading.axes), merging == "middle"

        def read(on: Image) -> Image:
            read = partial(_open, path)
            return read_beside(on, read, path.name, axes_first, repeat=is_mask, pad=is_mask)

        return on_working_grid(at_either_level(read, full, image), image, merging)


def files_finder(reading: Reading, extras: Iterable[str]) -> Callable[[Item], ImageFiles]:
    """A function that finds an image's mask, and those of its extra images that are named."""
    masks = reading.mask and Companions(reading.mask, ("mask", "masks"), reading.stack)
    given = [name for name in extras if name in reading.extras]
    others = {name: Companions(reading.extras[name], (name,), reading.stack) for name in given}

    def find(item: Item) -> ImageFiles:
        found = {name: companions.require(item) for name, companions in others.items()}
        return ImageFiles(item, reading, masks.require(item) if masks else None, found)

    return find


def _open(path: Path, axes: str | None) -> Image:
    if path.is_file() and path.stat().st_size <= _TINY_FILE:
        return read_image(path, axes=axes)
    return open_image(path, axes)


def for_channels(inputs: ImageInputs, count: int) -> ImageInputs:
    """Give a model of `count` channels the colours of an RGB file that happens to be grey."""
    image = inputs.image
    if count == 3 and isinstance(image, EqualColours):
        return replace(inputs, image=image.in_colour())
    return inputs
