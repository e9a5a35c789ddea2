"""A dataset in an HDF5 file, with the axes that ilastik, Fiji or h5py noted on it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from pixelsieve.errors import InputError, UnsupportedError, listing
from pixelsieve.io.formats.child_process import read_in_child
from pixelsieve.io.formats.nexus import axes_and_sizes, is_image, signals, texts
from pixelsieve.io.lazy.source import Slices, Source, plane_chunks
from pixelsieve.io.raw.axes import axis_letters, tagged_axes
from pixelsieve.io.raw.missing import missing_chunks, uncovered
from pixelsieve.io.raw.raw_image import RawImage
from pixelsieve.io.raw.units import lengths

_HDF4_START = b"\x0e\x03\x13\x01"


@dataclass(frozen=True, eq=False)
class _Hdf5Source(Source):
    path: Path
    inner: str

    def read(self, region: Slices) -> np.ndarray:
        import hdf5plugin  # noqa: F401  (registers Blosc, LZ4, Zstandard and other filters)

        with h5py.File(self.path, "r") as file:
            return np.asarray(file[self.inner][region])


def read(path: Path, inner: str, lazy: bool) -> RawImage:
    """Open the dataset `inner`, which may be left out if the file holds only one image."""
    with path.open("rb") as file:
        if file.read(4) == _HDF4_START:
            raise UnsupportedError("HDF4", "Convert it to HDF5, with h4toh5.")
    return read_in_child(_describe, path, inner)


def image_paths(path: Path) -> list[str]:
    """List the dataset paths of an HDF5 file's images. Of a NeXus file, list only the main ones."""
    return read_in_child(_listed, path)


def _listed(path: Path) -> list[str]:
    with h5py.File(path, "r") as file:
        found = [name for name, _ in _walk(file, "", {file["/"]})]
        return signals(file, found) or found


def dataset_source(path: Path, file: Any, inner: str) -> Source:
    """Wrap a dataset of an open file as a lazy array, which opens the file anew for each read."""
    dataset = file[inner]  # If it is a link, the dataset's own name is that in another file.
    chunks = dataset.chunks or plane_chunks(dataset.shape)
    dtype = dataset.dtype.newbyteorder("=")
    return _Hdf5Source(str(path), dataset.shape, dtype, chunks, path, inner)


def _describe(path: Path, inner: str) -> RawImage:
    """Read the metadata of a dataset, and return it with a lazy array of the pixels."""
    with h5py.File(path, "r") as file:
        inner = _chosen(path, file, inner)
        dataset = file[inner]
        axes, sizes = axes_and_sizes(file[inner.rpartition("/")[0] or "/"], dataset)
        sizes |= lengths("XYZ", np.ravel(dataset.attrs.get("element_size_um", []))[::-1], "µm")
        fill = [float(value) for value in np.ravel(dataset.attrs.get("_FillValue", []))]
        missing = _missing(dataset)
        linked = [Path(dataset.file.filename)]
        if dataset.is_virtual:
            linked += [source_file for source_file, _ in _sources(dataset)]
        return RawImage(
            dataset_source(path, file, inner),
            _axes(dataset) or axes,
            sizes,
            padding=(fill[0], fill[0]) if fill else None,
            missing=missing,
            linked=tuple(linked),
            value_unit="".join(texts(dataset, "units")),
        )


def _walk(group: Any, prefix: str, seen: set[Any]) -> Iterator[tuple[str, Any]]:
    """Yield the path and the dataset of each image below an HDF5 group, once, following all links.

    A link to a file that is missing is yielded too, in place of its dataset.
    """
    for name in group:
        node = group.get(name)
        link = group.get(name, getlink=True)
        if node is None and isinstance(link, h5py.ExternalLink):
            yield prefix + name, link
        elif node is not None and node not in seen:
            seen.add(node)
            if isinstance(node, h5py.Group):
                yield from _walk(node, f"{prefix}{name}/", seen)
            elif is_image(node):
                yield prefix + name, node


def _chosen(path: Path, file: Any, inner: str) -> str:
    """Return the path of the dataset to read: `inner`, or the only image. Else raise an error."""
    if inner and is_image(file.get(inner)):
        return inner
    found = dict(_walk(file, "", {file["/"]}))
    if not found:
        raise InputError(f"There is no image in {path}. Give a file with a 2D or larger dataset.")
    if not inner:
        main = signals(file, list(found)) or list(found)
        if len(main) == 1:
            (inner,) = main
    link = found.get(inner)
    if isinstance(link, h5py.ExternalLink):
        raise _lacks(path, link.filename, link.path)
    if inner and is_image(file.get(inner)):
        return inner
    problem = f"has no image {inner!r}" if inner else f"holds {len(found)} images"
    choices = listing([f"{path.name}/{name}" for name in found])
    raise InputError(f"{path} {problem}. Choose one, such as {choices}.")


def _lacks(path: Path, source: str, inner: str) -> InputError:
    """Return the error for a file whose pixels lie in another file that is missing."""
    return InputError(
        f"{path} takes its pixels from {inner} in {source}, which is missing or incomplete. "
        "Copy that file beside it."
    )


def _missing(dataset: Any) -> np.ndarray | None:
    """Return the never-written parts of a dataset as (n, ndim, 2) starts and stops, or None.

    HDF5 would silently fill them in. A dataset with an unknown compression is refused.
    """
    if dataset.is_virtual:
        return _unmapped(dataset)
    _check_filters(dataset)
    chunks = dataset.chunks or dataset.shape
    stored = np.zeros([-(-n // step) for n, step in zip(dataset.shape, chunks, strict=True)], bool)
    if dataset.chunks is None:
        stored[...] = bool(dataset.external or dataset.id.get_storage_size())
    elif dataset.id.get_num_chunks() == stored.size:
        return None
    else:
        corners: list[tuple[int, ...]] = []
        dataset.id.chunk_iter(lambda chunk: corners.append(chunk.chunk_offset))
        stored[tuple((np.array(corners, np.int64).reshape(-1, dataset.ndim) // chunks).T)] = True
    return missing_chunks(stored, chunks, dataset.shape)


def _sources(dataset: Any) -> Iterator[tuple[Path, str]]:
    """Yield the file and the dataset's path of each part of a virtual dataset."""
    path = Path(dataset.file.filename)
    for name, inner in {(part.file_name, part.dset_name) for part in dataset.virtual_sources()}:
        places = [path] if name == "." else [path.parent / name, path.parent / Path(name).name]
        place = next(filter(Path.is_file, places), None)
        if place is None:
            raise _lacks(path, name, inner)
        yield place, inner


def _unmapped(dataset: Any) -> np.ndarray | None:
    """Return the gaps between a virtual dataset's sources as (n, ndim, 2) starts and stops.

    Return None if there is no gap. Refuse a source dataset that is missing or incomplete.
    """
    for place, inner in _sources(dataset):
        with h5py.File(place, "r") as file:
            if file.get(inner) is None or _missing(file[inner]) is not None:
                raise _lacks(Path(dataset.file.filename), place.name, inner)
    sources = dataset.virtual_sources()
    bounds = np.array([source.vspace.get_select_bounds() for source in sources], np.int64)
    first_and_last = bounds.reshape(-1, 2, dataset.ndim).swapaxes(1, 2)
    return uncovered(first_and_last + np.array([0, 1]), dataset.shape)


def _check_filters(dataset: Any) -> None:
    """Refuse a dataset whose compression filter is not installed."""
    import hdf5plugin  # noqa: F401

    settings = dataset.id.get_create_plist()
    for code, _, _, name in map(settings.get_filter, range(settings.get_nfilters())):
        if not h5py.h5z.filter_avail(code):
            raise UnsupportedError(
                f"the HDF5 filter {code} {name.decode(errors='replace')}".strip(),
                "hdf5plugin lacks it too: install its plugin in HDF5_PLUGIN_PATH, or save the "
                "file with gzip.",
            )


def _axes(dataset: Any) -> str:
    """Return the axis letters that ilastik or h5py stored with a dataset, or an empty string."""
    if "axistags" in dataset.attrs:
        axes = tagged_axes(dataset.attrs["axistags"])
    else:
        labels = dataset.attrs.get("DIMENSION_LABELS", [])
        axes = axis_letters([n.decode() if isinstance(n, bytes) else n for n in labels])
    return axes if len(axes) == dataset.ndim and set(axes) != {"?"} else ""
