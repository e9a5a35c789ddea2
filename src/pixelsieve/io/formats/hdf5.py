"""A dataset in an HDF5 file, with the axes that ilastik, Fiji or h5py noted on it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.io._subprocess import read_in_child
from pixelsieve.io.lazy_arrays import Slices, Source
from pixelsieve.io.raw_image import RawImage, axis_letters, tagged_axes
from pixelsieve.io.units import Length


@dataclass(frozen=True, eq=False)
class _Hdf5Source(Source):
    path: Path
    inner: str

    def read(self, region: Slices) -> np.ndarray:
        with h5py.File(self.path, "r") as file:
            return np.asarray(file[self.inner][region])


def read(path: Path, inner: str, lazy: bool) -> RawImage:
    """Open the dataset `inner`, which may be left out if the file holds only one image."""
    return read_in_child(_describe, path, inner)


def _describe(path: Path, inner: str) -> RawImage:
    with h5py.File(path, "r") as file:
        dataset = _dataset(path, file, inner)
        shape, dtype = dataset.shape, dataset.dtype.newbyteorder("=")
        chunks = dataset.chunks or tuple(
            1 if i < len(shape) - 2 else 512 for i in range(len(shape))
        )
        source = _Hdf5Source(str(path), shape, dtype, chunks, path, dataset.name)
        sizes = reversed(np.ravel(dataset.attrs.get("element_size_um", [])))
        lengths = {a: Length(float(size), "µm") for a, size in zip("XYZ", sizes, strict=False)}
        return RawImage(source, _axes(dataset), lengths)


def _is_image(node: Any) -> bool:
    return isinstance(node, h5py.Dataset) and node.ndim > 1 and node.dtype.kind in "buif"


def _dataset(path: Path, file: Any, inner: str) -> Any:
    if inner and _is_image(file.get(inner)):
        return file[inner]
    found: list[str] = []
    file.visititems(lambda name, node: found.append(name) if _is_image(node) else None)
    if not found:
        raise InputError(f"There is no image in {path}. Give a file with a 2D or larger dataset.")
    if len(found) == 1 and not inner:
        return file[found[0]]
    problem = f"has no image {inner!r}" if inner else f"holds {len(found)} images"
    choices = ", ".join(f"{path.name}/{name}" for name in found[:8])
    raise InputError(f"{path} {problem}. Choose one, such as {choices}.")


def _axes(dataset: Any) -> str:
    if "axistags" in dataset.attrs:
        axes = tagged_axes(dataset.attrs["axistags"])
    else:
        labels = dataset.attrs.get("DIMENSION_LABELS", [])
        axes = axis_letters([n.decode() if isinstance(n, bytes) else n for n in labels])
    return axes if len(axes) == dataset.ndim else "?" * dataset.ndim
