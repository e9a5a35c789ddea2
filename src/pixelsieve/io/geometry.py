"""The affine map from voxels to patient space that NIfTI, NRRD and MetaImage store."""

from dataclasses import replace

import numpy as np

from pixelsieve.image.image import Image
from pixelsieve.io.metadata import lengths
from pixelsieve.io.raw_image import RawImage

RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
"""Between NIfTI's space (right, anterior, superior) and DICOM's, either way."""


def placed(raw: RawImage, steps: np.ndarray, corner: np.ndarray, unit: str | None) -> RawImage:
    """Add the geometry of voxels whose X, Y and Z steps are the columns of `steps`, in LPS.

    `corner` is the centre of the first voxel. Both may have two dimensions only.
    """
    matrix, offset = np.eye(3), np.zeros(3)
    matrix[: steps.shape[0], : steps.shape[1]], offset[: len(corner)] = steps, corner
    if steps.shape[1] == 2 and (normal := np.cross(*matrix.T[:2])).any():
        matrix[:, 2] = normal / np.linalg.norm(normal)
    if not (np.isfinite(matrix).all() and np.linalg.det(matrix)):
        return raw
    sizes = np.linalg.norm(matrix, axis=0)
    return replace(
        raw,
        sizes=raw.sizes | lengths("XYZ", [f"{size:.7g}" for size in sizes], unit),
        calibrated=bool(offset.any()),  # Steps of 1 are meant if the volume has a place.
        origin=lengths("XYZ", np.linalg.solve(matrix / sizes, offset).tolist(), unit),
        orientation=matrix / sizes,
    )


def affine_of(image: Image) -> np.ndarray:
    """The 4 x 4 matrix from X, Y and Z indices to LPS, in the image's unit."""
    starts = dict(zip(image.spatial_axes, image.origin or (), strict=False))
    starts.setdefault("Z", getattr(image, "depth", 0.0))
    orientation = getattr(image, "orientation", None)
    directions, affine = np.eye(3) if orientation is None else orientation, np.eye(4)
    affine[:3, :3] = directions * [image.pixel_size(axis) or 1.0 for axis in "XYZ"]
    affine[:3, 3] = directions @ [starts.get(axis, 0.0) for axis in "XYZ"]
    return affine
