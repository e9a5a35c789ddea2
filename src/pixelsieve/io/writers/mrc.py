"""MRC 2014."""

from collections.abc import Mapping
from pathlib import Path

import mrcfile
import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.image.image import MICROMETRES, Image
from pixelsieve.io.metadata import no_data_id
from pixelsieve.io.raw_image import CREATOR
from pixelsieve.io.writers.volumes import check_volume, slabs
from pixelsieve.progress import Progress

_MODES = {"int8": 0, "int16": 1, "float32": 2, "uint8": 6, "uint16": 6}


def write(path: Path, image: Image, colours: Mapping[int, str] | None, progress: Progress) -> None:
    """Write a volume with its voxel size and origin in Å. The format has no orientation."""
    check_volume(path, image)
    if (mode := _MODES.get(image.data.dtype.name)) is None:
        raise InputError(f"Cannot write {path.name}: MRC has no {image.data.dtype}. Use NRRD.")
    scale = MICROMETRES[image.units] / MICROMETRES["Å"] if image.units else 1
    starts = dict(zip(image.spatial_axes, image.origin or (), strict=False))
    with mrcfile.new_mmap(path, image.volume, mode) as file:
        file.voxel_size = tuple((image.pixel_size(axis) or 0) * scale for axis in "XYZ")
        file.header.origin = tuple(starts.get(axis, 0) * scale for axis in "XYZ")
        if (no_data := no_data_id(image)) is not None:
            file.add_label(f"{CREATOR} no-data id {no_data}")
        low, high, total = np.inf, -np.inf, 0.0
        with path.open("r+b") as stream:  # Pages that are written through the map stay in memory.
            stream.seek(file.header.nbytes)
            for slab in slabs(image, progress):
                stream.write(np.ascontiguousarray(slab, file.data.dtype).data)
                low, high = min(low, slab.min()), max(high, slab.max())
                total += slab.sum(dtype=float)
        file.header.dmin, file.header.dmax, file.header.dmean = low, high, total / file.data.size
