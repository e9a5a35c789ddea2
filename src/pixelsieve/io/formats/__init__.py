"""One reader per file format, which `pixelsieve.io.paths.FORMATS` names.

Each has ``read(path, inner, lazy) -> RawImage``, and takes ``level`` too if it gives pyramids. One
whose files may hold several images also has ``inner_paths(path) -> list[str]``.
"""

from dataclasses import replace
from importlib import import_module
from pathlib import Path

from pixelsieve.errors import InputError, as_input_error
from pixelsieve.io import paths
from pixelsieve.io.formats import skyscan
from pixelsieve.io.paths import CHANNEL
from pixelsieve.io.raw.raw_image import RawImage
from pixelsieve.io.raw.units import spacing_of

_RESULT_FORMATS = {
    "dicom": "nifti",
    "metaimage": "nrrd",
    "mrc": "mrc",
    "nifti": "nifti",
    "nrrd": "nrrd",
}
"""The formats that state a place which TIFF cannot hold, each with a format that can."""


def read_raw(
    path: Path, inner: str = "", lazy: bool = False, labels: bool = False, level: int = 0
) -> RawImage:
    """Open a file or a folder, or the image `inner` in it, with the reader of its format.

    A `level` beyond the file's pyramid gives its coarsest.
    """
    if CHANNEL in inner:
        kind = "channels"
    else:
        kind = "hdf5" if inner and path.suffix.lower() in {".ilp", ".ims"} else _format(path)
    if inner and kind in {"picture", "slices", "mrc", "nifti", "nrrd", "metaimage", "txm", "npy"}:
        raise FileNotFoundError("there is no such file or folder")
    read = import_module(f"{__name__}.{kind}").read
    lazy = lazy or level != 0
    raw: RawImage = read(path, lazy, labels) if kind == "slices" else read(path, inner, lazy)
    if kind in {"tiff", "picture"}:
        raw = skyscan.described(raw, path)
    if level := min(level, raw.n_levels - 1):
        has_spacing = spacing_of("ZYX", raw.sizes, raw.calibrated)[0] is not None
        raw = replace(read(path, inner, lazy, level), calibrated=has_spacing)
        if not has_spacing:  # Then the smaller levels have no real pixel size either.
            raw = replace(raw, sizes={a: size for a, size in raw.sizes.items() if a == "T"})
    has_place = kind != "dicom" or raw.placement.affine is not None  # A radiograph has none.
    if kind in _RESULT_FORMATS and has_place:
        raw = replace(raw, placement=replace(raw.placement, result_format=_RESULT_FORMATS[kind]))
    if labels and raw.lossy:
        raise InputError(
            f"The labels {path} have a lossy compression, such as JPEG, which changes the ids. "
            "Save the original labels as PNG or TIFF, with deflate or LZW."
        )
    # Writers of labels leave out the chunks in which nothing is labelled.
    return replace(raw, missing=None) if labels else raw


def inner_paths(path: Path) -> list[str]:
    """The paths inside a file or folder of the images that it holds, if its format has such."""
    reader = import_module(f"{__name__}.{_format(path)}")
    return reader.inner_paths(path) if hasattr(reader, "inner_paths") else []


def may_have_place(path: Path) -> bool:
    """Return whether an image's format can state a place that TIFF cannot hold."""
    with as_input_error(path):
        return _format(paths.split_inner(path)[0]) in _RESULT_FORMATS


def picture_size(path: Path) -> int:
    """The pixels of a PNG, JPEG or other file that is decoded as it is opened. Otherwise 0."""
    if paths.FORMATS.get(paths.ending(path)) != "picture":
        return 0
    from pixelsieve.io.formats.picture import stated_size

    return stated_size(path)


def _format(path: Path) -> str:
    if not path.is_file():
        if paths.is_zarr(path):
            return "ome_zarr"
        return "dicom" if "dicom" in paths.image_files(path).values() else "slices"
    if path.suffix.lower() in {".raw", ".vol", ".bin"}:
        return "raw_volume"
    if (kind := paths.file_format(path)) is None:
        raise InputError(
            f"Cannot read {path}: its ending is not that of an image. PixelSieve reads TIFF, PNG, "
            "JPEG, OME-Zarr, DICOM, HDF5, Imaris, NumPy, MRC, NIfTI, NRRD, MetaImage, Xradia, DM3, "
            "CZI, ND2, LIF and DeltaVision. Convert other formats to OME-TIFF, with Fiji's "
            "Bio-Formats Exporter or with bfconvert."
        )
    if kind in {"tiff", "picture"}:  # These are often saved under each other's endings.
        with path.open("rb") as file:
            return "tiff" if file.read(2) in {b"II", b"MM", b"EP"} else "picture"
    return kind
