"""One reader per file format. Each has ``read(path, inner, lazy) -> RawImage``."""

from importlib import import_module
from pathlib import Path

from pixelsieve.errors import InputError
from pixelsieve.io import paths
from pixelsieve.io.raw_image import RawImage


def read_raw(path: Path, inner: str = "", lazy: bool = False, indices: bool = False) -> RawImage:
    """Open a file or a folder with the reader of its format.

    `inner` names an image inside it. `indices` leaves the palettes of slices unapplied.
    """
    if path.is_file():
        kind = "hdf5" if inner and path.suffix.lower() == ".ilp" else paths.file_format(path)
    elif paths.is_zarr(path):
        kind = "ome_zarr"
    else:
        kind = "dicom" if "dicom" in paths.image_files(path).values() else "slices"
    if kind is None:
        raise InputError(
            f"Cannot read {path}: its ending is not that of an image. Give TIFF, PNG, JPEG, "
            "OME-Zarr, DICOM, HDF5, CZI, ND2 or LIF."
        )
    if inner and kind in {"picture", "slices"}:
        raise FileNotFoundError("there is no such file or folder")
    reader = import_module(f"{__name__}.{kind}")
    return reader.read(path, lazy, indices) if kind == "slices" else reader.read(path, inner, lazy)
