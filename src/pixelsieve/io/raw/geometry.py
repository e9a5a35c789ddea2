"""The affine map from voxels to patient space that DICOM, NIfTI, NRRD and MetaImage store."""

from dataclasses import replace

import numpy as np

from pixelsieve.image.placement import corner_along_axes, voxel_sizes
from pixelsieve.io.raw.raw_image import RawImage
from pixelsieve.io.raw.units import lengths, standard_unit

RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
"""Between NIfTI's space (right, anterior, superior) and DICOM's, either way."""


def placed(raw: RawImage, steps: np.ndarray, corner: np.ndarray, unit: str | None) -> RawImage:
    """Add the geometry of voxels whose X, Y and Z steps are the columns of `steps`, in LPS.

    `corner` is the centre of the first voxel. Both may have two dimensions only.
    """
    affine = np.eye(4)
    affine[: steps.shape[0], : steps.shape[1]] = steps
    affine[: len(corner), 3] = corner
    if steps.shape[1] == 2 and (normal := np.cross(affine[:3, 0], affine[:3, 1])).any():
        affine[:3, 2] = normal / np.linalg.norm(normal)
    if not (np.isfinite(affine).all() and np.linalg.det(affine)):
        return raw
    return replace(
        raw,
        sizes=raw.sizes | lengths("XYZ", [f"{size:.7g}" for size in voxel_sizes(affine)], unit),
        calibrated=bool(corner.any()),  # Steps of 1 are meant if the volume has a place.
        origin=lengths("XYZ", corner_along_axes(affine).tolist(), unit),
        placement=replace(raw.placement, affine=affine.tolist(), units=standard_unit(unit)),
    )
