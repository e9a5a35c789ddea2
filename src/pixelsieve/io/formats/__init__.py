"""One reader for each file format. `pixelsieve.io.paths.FORMATS` names the module for each ending.

Each has ``read(path, inner, lazy) -> RawImage``. `inner` is the path of an image inside the file,
or is empty. With `lazy`, the pixels should stay on disk. A reader of pyramids takes ``level`` too.
One whose files may hold several images also has ``inner_paths(path) -> list[str]``.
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
"""The formats with a position in space that TIFF cannot store, each with a format for results."""

_WITH_ONE_IMAGE = {"picture", "slices", "mrc", "nifti", "nrrd", "metaimage", "txm", "npy"}
_TIFF_STARTS = {b"II", b"MM", b"EP"}


def read_raw(
    path: Path, inner: str = "", lazy: bool = False, labels: bool = False, level: int = 0
) -> RawImage:
    """Read a file or folder as it is stored, with the reader of its format. Return a `RawImage`.

    `inner` names one of several images in it. A `level` beyond its pyramid gives the coarsest.
    """
    if CHANNEL in inner:
        kind = "channels"
    elif inner and path.suffix.lower() in {".ilp", ".ims"}:
        kind = "hdf5"
    else:
        kind = _format(path)
    if inner and kind in _WITH_ONE_IMAGE:
        raise FileNotFoundError("there is no such file or folder")
    read = import_module(f"{__name__}.{kind}").read
    lazy = lazy or level != 0
    raw: RawImage = read(path, lazy, labels) if kind == "slices" else read(path, inner, lazy)
    if kind in {"tiff", "picture"}:
        raw = skyscan.described(raw, path)
    level = min(level, raw.n_levels - 1)
    if level:
        has_spacing = spacing_of("ZYX", raw.sizes, raw.calibrated)[0] is not None
        raw = replace(read(path, inner, lazy, level), calibrated=has_spacing)
        if not has_spacing:  # If the full image has no real pixel size, its levels have none.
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
    """List the names of the images inside a file, such as scene numbers or plate fields.

    The list is empty for a format that holds only one image.
    """
    reader = import_module(f"{__name__}.{_format(path)}")
    return reader.inner_paths(path) if hasattr(reader, "inner_paths") else []


def may_have_place(path: Path) -> bool:
    """Return whether a file's format, such as NIfTI, can place a volume in space as TIFF cannot."""
    with as_input_error(path):
        return _format(paths.split_inner(path)[0]) in _RESULT_FORMATS


def picture_size(path: Path) -> int:
    """Return the number of pixels of a PNG, JPEG or similar file, from its header. 0 for others."""
    if paths.FORMATS.get(paths.ending(path)) != "picture":
        return 0
    from pixelsieve.io.formats.picture import stated_size

    return stated_size(path)


def _format(path: Path) -> str:
    """Return the name of the module that reads a file or a folder. Refuse an unknown ending."""
    if not path.is_file():
        if paths.is_zarr(path):
            return "ome_zarr"
        return "dicom" if "dicom" in paths.image_files(path).values() else "slices"
    if path.suffix.lower() in {".raw", ".vol", ".bin"}:
        return "raw_volume"
    kind = paths.file_format(path)
    if kind is None:
        raise InputError(
            f"Cannot read {path}: its ending is not that of an image. PixelSieve reads TIFF, PNG, "
            "JPEG, OME-Zarr, DICOM, HDF5, Imaris, NumPy, MRC, NIfTI, NRRD, MetaImage, Xradia, DM3, "
            "CZI, ND2, LIF and DeltaVision. Convert other formats to OME-TIFF, with Fiji's "
            "Bio-Formats Exporter or with bfconvert."
        )
    if kind in {"tiff", "picture"}:  # These are often saved under each other's endings.
        with path.open("rb") as file:
            return "tiff" if file.read(2) in _TIFF_STARTS else "picture"
    return kind
