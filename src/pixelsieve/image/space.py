"""Affines: 4 x 4 matrices that turn an image's X, Y and Z indices into positions in space.

Positions are in LPS, as in DICOM and ITK: X runs to the patient's left, Y to the posterior side,
and Z to the superior side.
"""

import numpy as np

from pixelsieve.image.image import Image, length_factor
from pixelsieve.image.placement import voxel_sizes


def affine_of(image: Image) -> np.ndarray:
    """Return the 4 x 4 matrix from X, Y and Z indices to positions, in the image's unit.

    The directions come from the file. The pixel size and the origin come from the image, because a
    user or a coarser level may have changed them. An unknown pixel size is that of the file, or 1.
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
    """Return the index-to-position matrix in the file's header, in the image's unit.

    It is the identity if the file has no orientation.
    """
    if image.placement.affine is None:
        return np.eye(4)
    return scaled(image.placement.affine, length_factor(image.placement.units, image.units))


def qform_of(image: Image, affine: np.ndarray) -> np.ndarray:
    """Convert an image's `affine` to a qform: NIfTI's second matrix, which cannot hold a shear.

    If the image came from a NIfTI file with a qform, the result follows that qform. A tilted stack
    is set upright on its first plane, which is how ITK reads a tilted DICOM series.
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
    """Return an affine with all lengths multiplied by `factor`, to change its unit."""
    return np.diag([factor, factor, factor, 1.0]) @ np.asarray(affine)
