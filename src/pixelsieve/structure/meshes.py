"""A class's surface as a closed, smooth mesh of triangles."""

from typing import NamedTuple

import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.objects.grid import Grid
from pixelsieve.progress import Progress
from pixelsieve.structure.phase import check_fits

MAX_TRIANGLES = 50_000_000
"""Such a mesh takes 2.5 GB as STL."""
BYTES_PER_TRIANGLE = 180
"""The most memory that making a mesh needs for each triangle."""
SMOOTHING_ROUNDS = 6
"""For cubic pixels. Pixels that are n times as long have wider steps, and get n times as many."""
MOST_SHIFT = 0.4
"""How far smoothing may move a vertex, in pixels. At a half, a single pixel would vanish."""

_LEVEL = 0.499  # just below a half: with no ties, pixels that share an edge are always joined
_TAUBIN_STEPS = (0.6, -0.6)  # towards the neighbours and back, which smooths without shrinking
_NEAR_CUT = 0.25  # a vertex that lies this far beyond the outermost pixels is on a cut face


class Mesh(NamedTuple):
    """A triangle mesh: (n, 3) ZYX `vertices` in pixels, and (m, 3) vertex indices as `faces`."""

    vertices: np.ndarray
    faces: np.ndarray


def check_volume(grid: Grid) -> None:
    """Raise `InputError` if the image's pixel grid is 2D, as a mesh needs a volume."""
    if grid.ndim == 2:
        raise InputError("A mesh needs a volume. For a plane, save the outlines.")


def triangles_of(pixels: np.ndarray) -> int:
    """Estimate the number of triangles in a ZYX mask's mesh: two for each exposed voxel face."""
    padded = np.pad(pixels, 1)
    return 2 * sum(int(np.count_nonzero(np.diff(padded, axis=axis))) for axis in range(3))


def mesh_of(pixels: np.ndarray, grid: Grid, progress: Progress) -> Mesh:
    """Return a closed, smooth mesh of a ZYX mask. It is flat where the array's edge cuts it."""
    from skimage.measure import marching_cubes

    progress(0, "Making the mesh")
    check_volume(grid)
    if not pixels.any():
        raise InputError(
            "There is nothing to make a mesh of: no measured pixel has this id. "
            "Choose another class or object."
        )
    check_fits(triangles_of(pixels), MAX_TRIANGLES, BYTES_PER_TRIANGLE, "triangles in the mesh")
    vertices, faces, *_ = marching_cubes(np.pad(pixels, 1), _LEVEL)
    rounds = round(SMOOTHING_ROUNDS * max(grid.in_pixels().spacing))
    return Mesh(_smoothed(vertices - 1, faces, pixels.shape, rounds, progress), faces)


def light_mesh_of(
    pixels: np.ndarray, grid: Grid, most_triangles: int, progress: Progress
) -> tuple[Mesh, int]:
    """Return a mesh of a ZYX mask with about `most_triangles` or fewer, and its binning factor.

    The mask is binned as much as needed. The vertices are still in the unbinned mask's pixels.
    """
    from skimage.measure import block_reduce

    merged = pixels
    side = 1
    while triangles_of(merged) > most_triangles:
        progress(0, "Making the mesh")
        side += 1
        merged = block_reduce(pixels, side, np.mean, func_kwargs={"dtype": np.float32}) >= 0.5
    vertices, faces = mesh_of(merged, grid, progress)
    return Mesh(side * (vertices + 0.5) - 0.5, faces), side


def _smoothed(
    vertices: np.ndarray, faces: np.ndarray, shape: tuple[int, ...], rounds: int, progress: Progress
) -> np.ndarray:
    """Smooth a mesh's vertices in place without shrinking it (Taubin 1995), and return them.

    A vertex on the boundary of the volume, which has this `shape`, stays on that boundary.
    """
    from scipy import sparse

    edges = faces.ravel(), np.roll(faces, 1, axis=1).ravel()
    links = sparse.csr_array((np.ones(faces.size, np.float32), edges))
    counts = links.sum(axis=1)[:, None]
    is_free = (vertices > -_NEAR_CUT) & (vertices < np.array(shape) - 1 + _NEAR_CUT)
    shifts = np.float32(MOST_SHIFT) * is_free
    lows, highs = vertices - shifts, vertices + shifts
    for done in range(rounds):
        progress(0.5 + 0.5 * done / rounds, "Smoothing the mesh")
        for step in _TAUBIN_STEPS:
            vertices += step * (links @ vertices / counts - vertices)
        vertices.clip(lows, highs, out=vertices)
    return vertices
