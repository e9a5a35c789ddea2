"""The matrix from voxel indices to patient space that DICOM, NIfTI, NRRD and MetaImage store."""

from dataclasses import replace

import numpy as np

from pixelsieve.image.placement import corner_along_axes, voxel_sizes
from pixelsieve.io.raw.raw_image import RawImage
from pixelsieve.io.raw.units import lengths, standard_unit

RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
"""Converts positions from NIfTI's RAS (right, anterior, superior) to DICOM's LPS, and back."""


def placed(raw: RawImage, steps: np.ndarray, corner: np.ndarray, unit: str | None) -> RawImage:
    """Return a `RawImage` with the voxel size, origin and orientation of a volume in space.

    The columns of `steps` are the steps from one voxel to the next along X, Y and Z. `corner` is
    the centre of the first voxel. Both are in LPS coordinates, and may have two dimensions only.
    If they are not valid, `raw` comes back unchanged.
    """
    affine = np.eye(4)
    affine[: steps.shape[0], : steps.shape[1]] = steps
    affine[: len(corner), 3] = corner
    if steps.shape[1] == 2:
        normal = np.cross(affine[:3, 0], affine[:3, 1])
        if normal.any():
            affine[:3, 2] = normal / np.linalg.norm(normal)
    if not (np.isfinite(affine).all() and np.linalg.det(affine)):
        return raw
    return replace(
        raw,
        sizes=raw.sizes | lengths("XYZ", [f"{size:.7g}" for size in voxel_sizes(affine)], unit),
        calibrated=bool(corner.any()),  # With a real origin, steps of 1 are real too.
        origin=lengths("XYZ", corner_along_axes(affine).tolist(), unit),
        placement=replace(raw.placement, affine=affine.tolist(), units=standard_unit(unit)),
    )
