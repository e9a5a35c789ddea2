"""Find and open an image's input files: the image itself, its mask, extra images and labels.

A *companion* is a file that goes with an image, such as its mask. The *full* image has the file's
finest resolution, and the *working* image has the resolution and channels that the user chose.
"""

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
"""What may follow an image's stem in the name of its labels. The first that exists is taken."""

_TINY_FILE = 1 << 18  # bytes; to ask for the shape first would double the time to read it


class Companions:
    """Finds the file that holds each image's mask, labels or extra feature image, by its name.

    `place` is one file for all images, or a folder in which ``x`` or ``x_SUFFIX`` goes with the
    image x. With `stack`, a folder is one volume, and counts as a file. The file names in
    `left_out` are ignored.
    """

    def __init__(
        self, place: PathLike, suffixes: tuple[str, ...], stack: bool, left_out: Container[str] = ()
    ) -> None:
        self.place = absolute(place)
        self._suffixes = suffixes
        self.is_folder = self.place.is_dir() and not (stack or paths.is_zarr(self.place))
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        if self.is_folder:
            endings = {*paths.FORMATS, *paths.IMPORTERS, ".zarr"}
            for path in paths.visible_entries(self.place):
                if paths.ending(path) in endings and path.name not in left_out:
                    self._by_stem[folded(stem_of(path.name))].append(path)

    def candidates(self, item: Item) -> Iterator[Path]:
        """Yield the mask or label files in the folder that are named after an image, best first.

        A longer form of the image's name comes first, and ``x_SUFFIX`` before ``x``.
        """
        image_stems = {item.stem, item.own_stem or item.stem}
        for image_stem in sorted(image_stems, key=lambda stem: (-len(stem), stem)):
            suffixed = [f"{image_stem}{joint}{end}" for end in self._suffixes for joint in "_-"]
            for stem in (*suffixed, image_stem):
                found = [path for path in self._by_stem.get(folded(stem), ()) if path != item.path]
                if len(found) > 1:
                    raise InputError(
                        f"Both {found[0].name} and {found[1].name} in {self.place} are named after "
                        f"{item.name}. Move one of them away."
                    )
                yield from found

    def require(self, item: Item) -> Path:
        """Return the path of an image's mask, labels or extra image, or raise `InputError`."""
        path = next(self.candidates(item), None) if self.is_folder else self.place
        if path is None:
            raise InputError(
                f"No file in {self.place} is named after {item.name}. Add one named {item.stem} "
                f"or {item.stem}_{self._suffixes[0]}, with an ending such as .tif."
            )
        return path


@dataclass(frozen=True)
class ImageFiles:
    """The paths of one image, its mask and its extra images, and the options for reading them.

    It holds no pixels, so it can be sent to another process.
    """

    item: Item
    reading: Reading
    mask: Path | None
    extras: dict[str, Path]

    @property
    def paths(self) -> list[Path]:
        """The files on which a result depends: the image, its extra images, and any mask."""
        masks = [self.mask] if self.mask else []
        return [self.item.path, *self.extras.values(), *masks]

    def open(self) -> ImageInputs:
        """Open the image with its mask and extra images. Large ones are read only when sliced."""
        working, full = self._open_working_and_full()
        return self._with_companions(working, full)

    def open_if_small(self, most_pixels: int) -> ImageInputs | None:
        """Open the files as `open` does, or return None if the image exceeds `most_pixels`."""
        # PNG and JPEG are decoded when they are opened, so ask their header for the size first.
        if self.reading.view == View() and picture_size(self.item.path) > most_pixels:
            return None
        working, full = self._open_working_and_full()
        if math.prod(working.label_shape) > most_pixels:
            return None
        return self._with_companions(working, full)

    def open_full(self) -> Image:
        """Open the image alone, at full resolution and with all channels. It may stay on disk."""
        path, axes = self.item.path, self.reading.axes
        image = _open(path, axes) if self.reading.view == View() else open_image(path, axes)
        return self._with_user_spacing(image, image)

    def open_labels(self) -> ImageInputs:
        """Open the main file as labels and not as an image, together with its mask."""
        labels = read_labels(self.item.path, lazy=True, axes=self.reading.axes)
        labels = self._with_user_spacing(labels, labels)
        return self._with_companions(labels, labels)

    def _open_working_and_full(self) -> tuple[Image, Image]:
        """Return the image at the chosen resolution and channels, and the image as it is stored."""
        full = self.open_full()
        view = self.reading.view
        if view == View():
            return full, full
        working = open_view(self.item.path, view, self.reading.axes, full)
        if view.level or view.pixel_size:
            working = self._with_user_spacing(working, full)
        return working, full

    def _with_companions(self, image: Image, full: Image) -> ImageInputs:
        """Open the extra images and the mask, resample them to `image`, and return all together."""
        extras = {
            name: self._companion(image, full, path, is_mask=False)
            for name, path in self.extras.items()
        }
        inputs = ImageInputs(image, extras)
        if self.mask and self.mask.suffix.lower() in REGION_ENDINGS:
            mask, names = regions_on_working_grid(self.mask, full, image)
            inputs = replace(inputs, mask=mask, region_names=names)
        elif self.mask:
            inputs = replace(inputs, mask=self._companion(image, full, self.mask, is_mask=True))
        return inputs.each_replaced(loaded_if_small)

    def _with_user_spacing(self, image: Image, full: Image) -> Image:
        """Return an image with its name in the batch, and the pixel size that the user gave.

        That size is for the `full` resolution, and is scaled if `image` is coarser.
        """
        spacing = self.reading.spacing
        units = standard_unit(self.reading.units) or self.reading.units
        if self.reading.default_spacing and not spacing:
            sized = with_default_spacing(image, self.reading.default_spacing, units, full)
            return replace(sized, name=self.item.name)
        if spacing and len(spacing) == 1:
            spacing *= len(image.spatial_axes)
        if spacing and image is not full:
            sizes = dict(zip(full.spatial_axes, spacing, strict=False))
            spacing = tuple(sizes[a] * reduction(full, image, a) for a in image.spatial_axes)
        units = units or image.units
        if spacing and image.origin and image.units and units in MICROMETRES:
            factor = MICROMETRES[image.units] / MICROMETRES[units]
            image = replace(image, origin=tuple(factor * start for start in image.origin))
        return replace(image, name=self.item.name, spacing=spacing or image.spacing, units=units)

    def _companion(self, image: Image, full: Image, path: Path, is_mask: bool) -> Image:
        """Read a mask or an extra image, and resample it to the resolution of `image`."""
        axes_first = bool(self.reading.axes)

        def read(on: Image) -> Image:
            opener = partial(_open, path)
            return read_beside(on, opener, path.name, axes_first, repeat=is_mask, pad=is_mask)

        merging: Merging = "middle" if is_mask else "mean"
        return on_working_grid(at_either_level(read, full, image), image, merging)


def files_finder(reading: Reading, extras: Iterable[str]) -> Callable[[Item], ImageFiles]:
    """Return a function that finds the paths of an image's mask and of the named extra images."""
    masks = Companions(reading.mask, ("mask", "masks"), reading.stack) if reading.mask else None
    given = [name for name in extras if name in reading.extras]
    finders = {name: Companions(reading.extras[name], (name,), reading.stack) for name in given}

    def find(item: Item) -> ImageFiles:
        extra_paths = {name: finder.require(item) for name, finder in finders.items()}
        return ImageFiles(item, reading, masks.require(item) if masks else None, extra_paths)

    return find


def _open(path: Path, axes: str | None) -> Image:
    if path.is_file() and path.stat().st_size <= _TINY_FILE:
        return read_image(path, axes=axes)
    return open_image(path, axes)


def for_channels(inputs: ImageInputs, count: int) -> ImageInputs:
    """Restore the three channels of an RGB file that was read as grey, if `count` is 3.

    `count` is the number of channels that the model expects.
    """
    image = inputs.image
    if count == 3 and isinstance(image, EqualColours):
        return replace(inputs, image=image.in_colour())
    return inputs
