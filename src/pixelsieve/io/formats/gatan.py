"""Gatan DigitalMicrograph's DM3 and DM4, through RosettaSciIO."""

from pathlib import Path
from typing import Any

from pixelsieve.errors import needing_extra
from pixelsieve.io.raw_image import RawImage, chosen_index
from pixelsieve.io.units import Length, standard_unit


def read(path: Path, inner: str, lazy: bool) -> RawImage:
    """Open a file's only image, or the one numbered `inner`. It is decoded whole."""
    images = _images(path, lazy=False)
    image = images[chosen_index(path.name, inner, len(images), len(images))]
    data, steps = image["data"], [Length(a["scale"], a.get("units")) for a in image["axes"]]
    axes = ("?" * data.ndim + "IYX")[-data.ndim :]
    if data.ndim == 3 and "ev" in str(steps[0].unit).lower():
        axes = "CYX"  # a spectrum image
    pairs = zip("XYZ", steps[::-1], strict=False)
    sizes = {axis: step for axis, step in pairs if standard_unit(step.unit)}
    if data.dtype.names:
        data, axes = data.view("u1").reshape(*data.shape, -1)[..., :3], axes + "S"
    return RawImage(data, axes, sizes, calibrated=True)


def inner_paths(path: Path) -> list[str]:
    """The numbers of a file's images."""
    return list(map(str, range(len(_images(path, lazy=True)))))


def _images(path: Path, lazy: bool) -> list[Any]:
    with needing_extra("vendor", f"Reading {path} with RosettaSciIO"):
        from rsciio.digitalmicrograph import file_reader
    return [
        one for one in file_reader(str(path), lazy=lazy, optimize=False) if one["data"].ndim > 1
    ]
