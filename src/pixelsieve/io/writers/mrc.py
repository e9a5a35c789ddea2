"""MRC 2014."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import mrcfile
import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.image.image import Image, length_factor, no_data_id
from pixelsieve.io.formats.mrc import IMOD_STAMP, IMOD_WORDS, SIGNED_BYTES
from pixelsieve.io.raw.note import CREATOR
from pixelsieve.io.writers.volumes import check_volume, slabs
from pixelsieve.progress import Progress

_MODES = {"int8": 0, "int16": 1, "float32": 2, "uint8": 6, "uint16": 6}
_INVERTED_ORIGIN = 4  # among IMOD's flags


def write(path: Path, image: Image, colours: Mapping[int, str] | None, progress: Progress) -> None:
    """Write a volume as MRC, with its voxel size and origin in Å. The format has no orientation."""
    check_volume(path, image)
    mode = _MODES.get(image.data.dtype.name)
    if mode is None:
        raise InputError(f"Cannot write {path.name}: MRC has no {image.data.dtype}. Use NRRD.")
    source = image.placement.header.get("mrc")
    order = source["order"] if source and sorted(source["order"]) == [1, 2, 3] else [3, 2, 1]
    stored_axes = "".join("XYZ"[number - 1] for number in order)
    stored = Image(image.data, image.axes.translate(str.maketrans(stored_axes, "ZYX")))
    with mrcfile.new_mmap(path, stored.volume, mode) as file:
        _set_geometry(file, image)
        if source:
            _repeat_conventions(file, source, image, stored_axes)
        no_data = no_data_id(image)
        if no_data is not None:
            file.add_label(f"{CREATOR} no-data id {no_data}")
        low = np.inf
        high = -np.inf
        total = 0.0
        with path.open("r+b") as stream:  # Pages that are written through the map stay in memory.
            stream.seek(file.header.nbytes)
            for slab in slabs(stored, progress):
                stream.write(np.ascontiguousarray(slab, file.data.dtype).data)
                low = min(low, slab.min())
                high = max(high, slab.max())
                total += slab.sum(dtype=float)
        file.header.dmin = low
        file.header.dmax = high
        file.header.dmean = total / file.data.size


def _set_geometry(file: Any, image: Image) -> None:
    factor = length_factor(image.units, "Å")
    file.header.mz, file.header.my, file.header.mx = image.volume
    file.voxel_size = tuple(factor * (image.pixel_size(axis) or 0) for axis in "XYZ")
    file.header.origin = tuple(factor * image.start(axis) for axis in "XYZ")


def _repeat_conventions(file: Any, source: Mapping[str, Any], image: Image, axes: str) -> None:
    """Copy the header fields that govern geometry from the input MRC file to the result's file.

    IMOD's ``mrc_head_read`` reverses the rows of FEI's files, and takes the origin's sign from the
    version and its own flags. Only some programs follow the order of axes and the first indices.
    """
    header = file.header
    header.nversion = source["version"]
    header.maps, header.mapr, header.mapc = source["order"]
    if source["is_fei"]:
        header.exttyp = b"FEI2"
    if source["imod_flags"] is not None:
        flags = source["imod_flags"] & _INVERTED_ORIGIN | SIGNED_BYTES
        header.reshape(1).view("u1")[IMOD_WORDS] = np.array([IMOD_STAMP, flags], "i4").view("u1")
    firsts = np.array([image.start(axis) / (image.pixel_size(axis) or 1) for axis in axes])
    if not source["has_origin"] and np.allclose(firsts, np.rint(firsts)):
        header.origin = (0, 0, 0)
        header.nzstart, header.nystart, header.nxstart = np.rint(firsts)
