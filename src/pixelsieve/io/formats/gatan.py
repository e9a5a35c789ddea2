"""Gatan DigitalMicrograph's DM3 and DM4, through RosettaSciIO."""

from pathlib import Path
from typing import Any

from pixelsieve.errors import needing_extra
from pixelsieve.io.raw.raw_image import RawImage, chosen_index
from pixelsieve.io.raw.units import Length, seconds, standard_unit


def read(path: Path, inner: str, lazy: bool) -> RawImage:
    """Read a DigitalMicrograph file's only image, or the one numbered `inner`, into memory."""
    images = _images(path, lazy=False)
    image = images[chosen_index(path.name, inner, len(images), len(images))]
    data = image["data"]
    steps = [Length(axis["scale"], axis.get("units")) for axis in image["axes"]]
    axes = ("?" * data.ndim + "IYX")[-data.ndim :]
    spectral = [_is_spectral(axis) for axis in image["axes"]]
    if data.ndim == 3 and spectral[0]:
        axes = "CYX"
    elif data.ndim == 3 and seconds(steps[0]):
        axes = "TYX"
    sizes = {}
    for axis, step, is_spectral in zip(axes.replace("I", "Z"), steps, spectral, strict=True):
        if not is_spectral and (axis == "T" or standard_unit(step.unit)):
            sizes[axis] = step
    if data.dtype.names:  # RGBA
        data = data.view("u1").reshape(*data.shape, -1)[..., :3]
        axes += "S"
    return RawImage(data, axes, sizes, calibrated=True)


def _is_spectral(axis: dict[str, Any]) -> bool:
    """Return whether an axis runs along wavelengths or energies, and so has no pixel size."""
    return axis["name"] == "Wavelength" or str(axis.get("units")).endswith("eV")


def inner_paths(path: Path) -> list[str]:
    """List the numbers of the images in a DigitalMicrograph file, as text."""
    return list(map(str, range(len(_images(path, lazy=True)))))


def _images(path: Path, lazy: bool) -> list[Any]:
    with needing_extra("vendor", f"Reading {path} with RosettaSciIO"):
        from rsciio.digitalmicrograph import file_reader
    signals = file_reader(str(path), lazy=lazy, optimize=False)
    return [signal for signal in signals if signal["data"].ndim > 1]
