"""NRRD with gzip. pynrrd's own writer needs the whole volume in memory."""

import gzip
import json
import sys
from collections.abc import Mapping
from pathlib import Path

from nrrd import format_vector

from pixelsieve.image.image import Image
from pixelsieve.io.geometry import affine_of
from pixelsieve.io.metadata import note_of
from pixelsieve.io.raw_image import CREATOR
from pixelsieve.io.writers.volumes import check_volume, slabs
from pixelsieve.progress import Progress


def write(path: Path, image: Image, colours: Mapping[int, str] | None, progress: Progress) -> None:
    """Write a volume with its place and orientation."""
    check_volume(path, image)
    affine, name = affine_of(image), image.data.dtype.name
    fields = {
        "type": {"float32": "float", "float64": "double"}.get(name, name),
        "dimension": 3,
        "space": "left-posterior-superior",
        "sizes": " ".join(map(str, image.volume[::-1])),
        "space directions": " ".join(map(format_vector, affine[:3, :3].T)),
        "space origin": format_vector(affine[:3, 3]),
        "kinds": "domain domain domain",
        "endian": sys.byteorder,
        "encoding": "gzip",
    }
    if image.units:
        unit = {"µm": "um", "Å": "angstrom"}.get(image.units, image.units)  # The header is ASCII.
        fields["space units"] = " ".join([f'"{unit}"'] * 3)
    lines = ["NRRD0004", *(f"{key}: {value}" for key, value in fields.items())]
    lines.append(f"{CREATOR}:={json.dumps(note_of(image, colours))}")
    with path.open("wb") as file:
        file.write(("\n".join(lines) + "\n\n").encode())
        with gzip.GzipFile("", "wb", 1, file, mtime=0) as packed:
            for slab in slabs(image, progress):
                packed.write(slab.tobytes())
