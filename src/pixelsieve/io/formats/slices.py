"""A folder of TIFF or PNG slices, as one volume."""

import math
import os
import warnings
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from pixelsieve.errors import InputError, as_input_error, listing
from pixelsieve.io.formats import read_raw
from pixelsieve.io.formats.slice_names import arranged
from pixelsieve.io.lazy.decoded_planes import DecodedPlanes
from pixelsieve.io.lazy.source import RAW_CHUNK, Slices, Source, region_shape
from pixelsieve.io.paths import FORMATS, ending, image_files
from pixelsieve.io.raw.colour_masks import as_ids
from pixelsieve.io.raw.raw_image import RawImage

_LARGEST_KEPT = 1 << 26  # pixels; of a larger TIFF slice, only the strips that are read are decoded


@dataclass(frozen=True, eq=False)
class _Stack(Source):
    files: np.ndarray
    labels: bool
    decoded: dict[int, DecodedPlanes] = field(default_factory=dict)  # each process has its own
    seen: set[Path] = field(default_factory=set)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"decoded": {}, "seen": set()}

    def _pixels(self, path: Path, is_window: bool) -> Any:
        """Return the pixels of one slice.

        A slice that is slow to decode is kept if it is likely to be read again: if only a window of
        it is wanted, or if it was read before. One pass over whole slices keeps nothing.
        """
        process = os.getpid()
        kept = self.decoded[process].get(path) if process in self.decoded else None
        if kept is not None:
            return kept
        data = _slice(path, self.labels).data
        shape = self.shape[self.files.ndim :]
        if (data.shape, data.dtype) != (shape, self.dtype):
            raise InputError(
                f"The files in {self.name} are not slices of one volume: {path.name} is "
                f"{data.dtype} {data.shape}, but {self.files.flat[0].name} is {self.dtype} "
                f"{shape}. Move the odd files away, or open the files one by one."
            )
        if (is_window or path in self.seen) and _is_worth_keeping(data):
            if process not in self.decoded:
                self.decoded.setdefault(process, DecodedPlanes(shape, self.dtype))
            data = self.decoded[process].keep(path, data)
        self.seen.add(path)
        return data

    def read(self, region: Slices) -> np.ndarray:
        block = np.empty(region_shape(region), self.dtype)
        depth = self.files.ndim
        is_window = block.shape[depth:] != self.shape[depth:]
        for place, path in np.ndenumerate(self.files[region[:depth]]):
            block[place] = self._pixels(path, is_window)[region[depth:]]
        return block


def _is_worth_keeping(data: Any) -> bool:
    """Tell whether a slice is decoded whole, or is a TIFF of moderate size in wide strips."""
    if isinstance(data, np.ndarray):
        return True
    return max(data.chunks) > RAW_CHUNK and math.prod(data.shape) <= _LARGEST_KEPT


def read(folder: Path, lazy: bool, labels: bool) -> RawImage:
    """Stack a folder's slices along new first axes. With `labels`, they are read as class ids."""
    files, axes, others = slice_files(folder)
    if others:
        listed = listing([path.name for path in others])
        message = f"Left out of the volume {folder}, as not named like its slices: {listed}."
        warnings.warn(message, stacklevel=2)
    first = _slice(files.flat[0], labels)
    plane = first.data
    chunks = (1,) * files.ndim + getattr(plane, "chunks", plane.shape)
    stack = _Stack(str(folder), files.shape + plane.shape, plane.dtype, chunks, files, labels)
    raw = first.with_data(stack if lazy else np.asarray(stack), axes + first.axes, files.shape)
    return raw if labels else replace(raw, missing=_missing(files, plane.shape))


def _missing(files: np.ndarray, shape: tuple[int, ...]) -> np.ndarray | None:
    """Return the no-data parts of a stack of TIFF files as (n, ndim, 2) starts and stops, or None.

    `shape` is that of one slice.
    """
    boxes = []
    for place, path in np.ndenumerate(files):
        if FORMATS.get(ending(path)) != "tiff":
            continue
        plane = _slice(path, False)
        if plane.missing is not None and plane.data.shape == shape:
            outer = np.tile([(index, index + 1) for index in place], (len(plane.missing), 1, 1))
            boxes.append(np.concatenate([outer, plane.missing], axis=1))
    return np.concatenate(boxes) if boxes else None


def slice_files(folder: Path) -> tuple[np.ndarray, str, list[Path]]:
    """Return a folder's slices as an array of paths, its axis letters, and the unused images."""
    paths = [path for path, kind in image_files(folder).items() if kind in {"tiff", "picture"}]
    if not paths:
        raise InputError(
            f"There are no slices in the folder {folder}. "
            "Give an image file, or a folder of TIFF, PNG, JPEG or DICOM files."
        )
    files, axes = arranged(paths)
    used = set(files.flat)
    return files, axes, [path for path in paths if path not in used]


def _slice(path: Path, labels: bool) -> RawImage:
    with as_input_error(path):
        raw = read_raw(path, lazy=True, labels=labels).squeezed()
        if labels:
            return replace(as_ids(raw, path.name), palette=None, transparent=())
        return raw.with_tables_applied()
