"""PNG: one plane of 8 or 16 bits, or of 8-bit colour."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import PIL.Image
from PIL.PngImagePlugin import PngInfo

from pixelsieve.errors import InputError
from pixelsieve.image.image import Image, no_data_id
from pixelsieve.io.raw.note import CREATOR, NOTE_KEY, note_of
from pixelsieve.io.writers.palettes import palette
from pixelsieve.progress import Progress


def write(path: Path, image: Image, colours: Mapping[int, str] | None, progress: Progress) -> None:
    """Write one plane as a PNG.

    The pixel size goes into a text chunk, because PNG's own resolution is meant for printing.
    """
    plane = image.squeezed()
    kind = ("".join(sorted(plane.axes)), plane.size("C"), plane.data.dtype.name)
    if kind not in {("XY", 1, "uint8"), ("XY", 1, "uint16"), ("CXY", 3, "uint8")}:
        raise InputError(
            f"Cannot write {path.name}: PNG holds one plane of values from 0 to 65535, or 8-bit "
            f"RGB, not {plane.axes} {plane.data.shape} of {kind[2]}. Use TIFF or OME-Zarr."
        )
    order = [plane.axes.index(axis) for axis in "YXC" if axis in plane.axes]
    picture = PIL.Image.fromarray(np.asarray(plane.data).transpose(order))
    if colours is not None and picture.mode == "L":
        picture.putpalette(palette(colours, 256, no_data_id(image)).tobytes())
    sizes = {axis: (plane.pixel_size(axis), plane.units) for axis in "YX"} if plane.spacing else {}
    text = PngInfo()
    text.add_text(CREATOR, json.dumps(sizes))
    starts = dict(zip(plane.spatial_axes, plane.origin or (0, 0), strict=True))
    place = {"origin": [starts["Y"], starts["X"]], "units": plane.units}
    note = note_of(plane, colours) | place | {"channel_names": plane.channel_names or ()}
    text.add_text(NOTE_KEY, json.dumps(note), zip=True)
    picture.save(path, "PNG", pnginfo=text, compress_level=1)
    progress(1.0, "Writing")
