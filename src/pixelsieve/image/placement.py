"""Where an image's file lies in space, and how other programs show that file.

An *affine* is a 4 x 4 matrix that turns the X, Y and Z indices of a voxel into its position.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

Matrix = Sequence[Sequence[float]]


@dataclass(frozen=True)
class Placement:
    """A file's orientation in space, and what else makes a result align with it in other programs.

    Results inherit it from their image. It holds only numbers, text and lists, so it can be stored
    as JSON with `dataclasses.asdict`, and restored with ``Placement(**stored)``.

    Parameters
    ----------
    affine
        The 4 x 4 matrix from X, Y and Z indices to DICOM's patient space (left, posterior,
        superior), or None if the file has no orientation.
    units
        The unit of the lengths in this record, or None if unknown.
    volume
        The lengths along Z, Y and X of the grid that `affine` describes.
    plane_depths
        If the planes are unevenly spaced, the distance of each from the first. `affine` then has
        their mean step, as ITK gives it.
    to_qform
        The 4 x 4 matrix from positions in `affine` to those in a NIfTI file's second transform.
    header
        Entries of the file's header, which a result in the same format has to repeat.
    time_axis
        The first time point, the step and their unit, as an OME-Zarr spells them.
    shown_planes
        For ``"fiji"`` and ``"qupath"``, each plane's index in that program, if it sorts them anew.
    flipped_height
        The file's number of rows, if Fiji and QuPath show them from the last to the first.
    itk_units
        The unit of the lengths that ITK reads from a NIfTI, NRRD or MRC file. ITK converts NIfTI's
        to mm, and ignores the others' unit. So a result has to keep its source's numbers.
    result_format
        The format in which other programs align a result with this file, such as ``"nifti"``.
    """

    affine: Matrix | None = None
    units: str | None = None
    volume: Sequence[int] | None = None
    plane_depths: Sequence[float] | None = None
    to_qform: Matrix | None = None
    header: Mapping[str, Any] = field(default_factory=dict, hash=False)
    time_axis: tuple[float, float, str | None] | None = None
    shown_planes: Mapping[str, Sequence[int]] = field(default_factory=dict, hash=False)
    flipped_height: int | None = None
    itk_units: str | None = None
    result_format: str = "tiff"

    def reduced(self, factor: int) -> "Placement":
        """Return this orientation, with its matrix and size for Y and X binned by `factor`."""
        if self.affine is None or self.volume is None:
            return self
        to_fine = np.diag([factor, factor, 1.0, 1.0])
        to_fine[:2, 3] = (factor - 1) / 2
        depth, height, width = self.volume
        volume = (depth, height // factor, width // factor)
        return replace(self, affine=(self.affine @ to_fine).tolist(), volume=volume)


def voxel_sizes(affine: np.ndarray) -> np.ndarray:
    """Return the pixel size along X and Y, and the distance between planes.

    In a tilted stack that distance is less than the step from one plane's corner to the next.

    >>> voxel_sizes(np.array([[2, 0, 0], [0, 3, 9], [0, 0, 4]])).tolist()
    [2.0, 3.0, 4.0]
    """
    x, y, z = affine[:3, :3].T
    normal = np.cross(x, y)
    return np.array(
        [np.linalg.norm(x), np.linalg.norm(y), abs(z @ normal) / np.linalg.norm(normal)]
    )


def corner_along_axes(affine: np.ndarray) -> np.ndarray:
    """Return the position of the first voxel, measured along the volume's own three axes."""
    return np.linalg.solve(affine[:3, :3] / voxel_sizes(affine), affine[:3, 3])
