"""The matrices that take an image's indices to positions in space."""

import numpy as np

from pixelsieve.image.image import Image, length_factor
from pixelsieve.image.placement import voxel_sizes


def affine_of(image: Image) -> np.ndarray:
    """Return the 4 x 4 matrix from X, Y and Z indices to LPS, in the image's unit.

    The directions are the file's. The pixel size and the origin are the image's, which a user or a
    coarser level may have changed. A size that the image does not know is the file's, or 1.
    """
    stated = stated_affine(image)
    sizes = voxel_sizes(stated)
    directions = stated[:3, :3] / sizes
    steps = [image.pixel_size(axis) or size for axis, size in zip("XYZ", sizes, strict=True)]
    affine = np.eye(4)
    affine[:3, :3] = directions * steps
    affine[:3, 3] = directions @ [image.start(axis) for axis in "XYZ"]
    return affine


def stated_affine(image: Image) -> np.ndarray:
    """Return the matrix that the image's file states, in the image's unit, or else the identity."""
    if image.placement.affine is None:
        return np.eye(4)
    return scaled(image.placement.affine, length_factor(image.placement.units, image.units))


def qform_of(image: Image, affine: np.ndarray) -> np.ndarray:
    """Return what `affine` is as NIfTI's second transform, which cannot hold a tilt.

    It follows the source's own, if that has one. A tilted stack stands upright on its first plane,
    which is how ITK reads a tilted DICOM series.
    """
    if image.placement.to_qform is not None:
        to_qform = np.array(image.placement.to_qform)
        to_qform[:3, 3] *= length_factor(image.placement.units, image.units)
        affine = to_qform @ affine
    x, y, z = affine[:3, :3].T
    normal = np.cross(x, y)
    upright = affine.copy()
    upright[:3, 2] = normal * np.sign(z @ normal) * np.linalg.norm(z) / np.linalg.norm(normal)
    return upright


def scaled(affine: np.typing.ArrayLike, factor: float) -> np.ndarray:
    """Return an affine whose positions are `factor` times as large, as in another unit."""
    return np.diag([factor, factor, factor, 1.0]) @ np.asarray(affine)
