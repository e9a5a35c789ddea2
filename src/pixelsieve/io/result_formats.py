"""The formats in which a user can have results written, and which one suits an image."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:  # the commands' help imports this module, and must not wait for numpy
    from pixelsieve.image.image import Image

RESULT_FORMATS = {
    "tiff": ".ome.tif",
    "png": ".png",
    "ome-zarr": ".ome.zarr",
    "mrc": ".mrc",
    "nifti": ".nii.gz",
    "nrrd": ".nrrd",
    "tiff-sequence": "",
}
"""The file ending of each format. A sequence of TIFF files is a folder, and has none."""

_FOR_ALL_OUTPUTS = {"ome-zarr", "nifti", "nrrd"}


def float_ending(format: str) -> str:
    """Return the file ending for float results, such as probabilities, given the labels' format."""
    return RESULT_FORMATS[format if format in _FOR_ALL_OUTPUTS else "tiff"]


def default_format(image: "Image") -> str:
    """Return the file format, such as ``"nifti"``, in which results align with this image."""
    if image.size("T") == 1:
        return image.placement.result_format
    return "tiff" if image.placement.affine is None else "nifti"  # NRRD and MRC hold one volume.
