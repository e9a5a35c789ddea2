"""`write_mesh`: a class's surface as binary STL or PLY, where its image lies.

trimesh is not used to write them. Its STL has no header, in which the unit and the space are stated
here, and it takes three times the time and memory (`benchmarks/structure.py writers`).
"""

from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.image.axes import Spacing
from pixelsieve.image.space import affine_of
from pixelsieve.io.paths import PathLike
from pixelsieve.model.objects import PIXELS
from pixelsieve.objects.arrays import as_labels
from pixelsieve.progress import Progress, portion, silent
from pixelsieve.storage.atomic import replacing
from pixelsieve.structure.meshes import mesh_of
from pixelsieve.structure.phase import read_phase

_TRIANGLES_AT_ONCE = 1 << 20  # bounds the memory for an STL file's records


def write_mesh(
    path: PathLike,
    labels: Any,
    class_id: Any,
    *,
    mask: Any = None,
    time: int | None = None,
    axes: str | None = None,
    spacing: Spacing = None,
    progress: Progress = silent,
) -> None:
    """Write the surface of a class, or of some objects, as a closed and smooth mesh.

    The vertices are X, Y and Z in the labels' unit, from their origin. A volume whose file has an
    orientation lies in that file's space (LPS). The limit is 50 million triangles.

    Parameters
    ----------
    path
        A ``.stl`` or ``.ply`` file.
    labels : Image or array
        A volume of class ids, or of object ids.
    class_id : int or list of int
        The ids inside the surface. Those that touch become one body.
    mask, time, axes, spacing, progress
        As for `measure_structure`.
    """
    write = {".stl": _write_stl, ".ply": _write_ply}.get(Path(path).suffix.lower())
    if write is None:
        raise InputError(f"Cannot write a mesh as {Path(path).name}. Use the ending .stl or .ply.")
    labels = as_labels(labels, axes, spacing)
    phase = read_phase(labels, class_id, mask, time, portion(progress, 0, 0.1))
    mesh = mesh_of(phase.pixels, phase.grid, portion(progress, 0.1, 0.9))
    unit = phase.grid.unit
    affine = np.eye(4) if unit == PIXELS else affine_of(labels)
    points = mesh.vertices[:, ::-1] @ affine[:3, :3].T + affine[:3, 3]
    # A mirrored space would turn the triangles inside out.
    faces = mesh.faces if np.linalg.det(affine) > 0 else mesh.faces[:, ::-1]
    unit = unit.replace("µ", "u").replace("Å", "angstrom") or "unknown"
    with replacing(path) as temporary, temporary.open("wb") as file:
        write(file, points, faces, f"PixelSieve SPACE=LPS UNIT={unit}")  # as 3D Slicer reads it


def _write_stl(file: BinaryIO, points: np.ndarray, faces: np.ndarray, note: str) -> None:
    """Write a binary STL file, with `note` as its header. `points` are rows (x, y, z)."""
    file.write(note.encode().ljust(80) + len(faces).to_bytes(4, "little"))
    record = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("unused", "<u2")])
    for start in range(0, len(faces), _TRIANGLES_AT_ONCE):
        corners = points[faces[start : start + _TRIANGLES_AT_ONCE]]
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        lengths = np.linalg.norm(normals, axis=1, keepdims=True)
        records = np.zeros(len(corners), record)
        records["normal"] = normals / np.where(lengths, lengths, 1)
        records["corners"] = corners
        records.tofile(file)


def _write_ply(file: BinaryIO, points: np.ndarray, faces: np.ndarray, note: str) -> None:
    """Write a binary PLY file, with `note` as a comment. `points` are rows (x, y, z)."""
    header = [
        "ply",
        "format binary_little_endian 1.0",
        f"comment {note}",
        f"element vertex {len(points)}",
        *(f"property double {axis}" for axis in "xyz"),
        f"element face {len(faces)}",
        "property list uchar int vertex_indices",
        "end_header\n",
    ]
    file.write("\n".join(header).encode())
    points.astype("<f8").tofile(file)
    records = np.empty(len(faces), [("count", "u1"), ("corners", "<i4", 3)])
    records["count"] = 3
    records["corners"] = faces
    records.tofile(file)
