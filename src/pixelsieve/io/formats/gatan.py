"""Gatan DigitalMicrograph's DM3 and DM4, through RosettaSciIO."""

from pathlib import Path
from typing import Any

from pixelsieve.errors import needing_extra
from pixelsieve.io.raw.raw_image import RawImage, chosen_index
from pixelsieve.io.raw.units import Length, seconds, standard_unit


def read(path: Path, inner: str, lazy: bool) -> RawImage:
    """Open a file's only image, or the one numbered `inner`. It is decoded whole."""
    images = _images(path, lazy=False)
    image = images[chosen_index(path.name, inner, len(images), len(images))]
    data, steps = image["data"], [Length(a["scale"], a.get("units")) for a in image["axes"]]
    axes = ("?" * data.ndim + "IYX")[-data.ndim :]
    spectral = [_is_spectral(axis) for axis in image["axes"]]
    if data.ndim == 3 and spectral[0]:
        axes = "CYX"
    elif data.ndim == 3 and seconds(steps[0]):
        axes = "TYX"
    pairs = zip(axes.replace("I", "Z"), steps, spectral, strict=True)
    sizes = {a: step for a, step, no in pairs if not no and (a == "T" or standard_unit(step.unit))}
    if data.dtype.names:
        data, axes = data.view("u1").reshape(*data.shape, -1)[..., :3], axes + "S"
    return RawImage(data, axes, sizes, calibrated=True)


def _is_spectral(axis: dict[str, Any]) -> bool:
    """A wavelength is in nm too, but is no pixel size."""
    return axis["name"] == "Wavelength" or str(axis.get("units")).endswith("eV")


def inner_paths(path: Path) -> list[str]:
    """The numbers of a file's images."""
    return list(map(str, range(len(_images(path, lazy=True)))))


def _images(path: Path, lazy: bool) -> list[Any]:
    with needing_extra("vendor", f"Reading {path} with RosettaSciIO"):
        from rsciio.digitalmicrograph import file_reader
    return [
        one for one in file_reader(str(path), lazy=lazy, optimize=False) if one["data"].ndim > 1
    ]
