"""A folder of TIFF or PNG slices, as one volume."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pixelsieve.errors import InputError, as_input_error
from pixelsieve.io.formats import read_raw
from pixelsieve.io.lazy_arrays import Slices, Source, region_shape
from pixelsieve.io.paths import image_files
from pixelsieve.io.raw_image import RawImage


@dataclass(frozen=True, eq=False)
class _Stack(Source):
    files: tuple[Path, ...]
    indices: bool

    def read(self, region: Slices) -> np.ndarray:
        block = np.empty(region_shape(region), self.dtype)
        for plane, path in zip(block, self.files[region[0]], strict=True):
            data = _slice(path, self.indices).data
            if (data.shape, data.dtype) != (self.shape[1:], self.dtype):
                raise InputError(
                    f"The files in {self.name} are not slices of one volume: {path.name} is "
                    f"{data.dtype} {data.shape}, but {self.files[0].name} is {self.dtype} "
                    f"{self.shape[1:]}. Move the odd files away, or open the files one by one."
                )
            plane[...] = data[region[1:]]
        return block


def read(folder: Path, lazy: bool, indices: bool) -> RawImage:
    """Stack a folder's images along a new first axis. `indices` leaves palettes unapplied."""
    paths = tuple(path for path, kind in image_files(folder).items() if kind in {"tiff", "picture"})
    if not paths:
        raise InputError(
            f"There are no slices in the folder {folder}. "
            "Give an image file, or a folder of TIFF, PNG, JPEG or DICOM files."
        )
    first = _slice(paths[0], indices)
    shape, chunks = first.data.shape, getattr(first.data, "chunks", first.data.shape)
    stack = _Stack(
        str(folder), (len(paths), *shape), first.data.dtype, (1, *chunks), paths, indices
    )
    return replace(first, data=stack if lazy else np.asarray(stack), axes="I" + first.axes)


def _slice(path: Path, indices: bool) -> RawImage:
    with as_input_error(path):
        raw = read_raw(path, lazy=True).squeezed()
        return raw if indices else raw.shown()
