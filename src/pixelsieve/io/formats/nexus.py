"""What NeXus says in an HDF5 file: which dataset is the *signal* (the main data), and its axes."""

import re
from typing import Any

import h5py
import numpy as np

from pixelsieve.io.raw.units import Length, even_step, seconds, standard_unit

_SPECTRAL_NAME = re.compile("wave|energy|lambda|spectr|freq|raman|channel", re.I)
_SPECTRAL_UNIT = re.compile(r"[mkM]?eV|[kMGT]?Hz|1/cm|cm\^?-1")
_SEQUENCE_NAME = re.compile("time|frame|angle|theta|omega", re.I)
_ANGLE_UNIT = re.compile("deg(ree)?s?|rad(ian)?s?")
_DEEPEST_DEFAULT = 8  # Groups can name each other in a circle.


def texts(node: Any, attribute: str) -> list[str]:
    """Return an attribute of an HDF5 group or dataset as a list of strings. It may be empty."""
    values = np.ravel(node.attrs.get(attribute, [])).tolist()
    return [value.decode() if isinstance(value, bytes) else str(value) for value in values]


def is_image(node: Any) -> bool:
    """Return whether an HDF5 node is a dataset of numbers with two or more axes."""
    return isinstance(node, h5py.Dataset) and node.ndim > 1 and node.dtype.kind in "buif"


def signals(file: Any, images: list[str]) -> list[str]:
    """List the paths of the main datasets of a NeXus file.

    That is the file's default dataset, or else each of `images` that its group names as its signal.
    """
    group = file
    path = ""
    for _ in range(_DEEPEST_DEFAULT):
        for name in texts(group, "default")[:1]:
            group = group.get(name, group)
            path += f"{name}/"
    default = [path + name for name in texts(group, "signal") if is_image(group.get(name))]
    return default or [image for image in images if _is_signal(file, image)]


def _is_signal(file: Any, path: str) -> bool:
    group, _, name = path.rpartition("/")
    return name in texts(file[group or "/"], "signal")


def axes_and_sizes(group: Any, dataset: Any) -> tuple[str, dict[str, Length]]:
    """Return the axis letters of a NeXus dataset, and the step of each evenly spaced axis.

    Wavelengths and energies are channels. Time and the angles of projections are T.
    """
    stated = texts(group, "axes") or texts(dataset, "axes")
    names = [name.strip() for text in stated for name in re.split("[:,]", text)]
    if len(names) != dataset.ndim:
        return "?" * dataset.ndim, {}
    steps = [_step(group.get(name), size) for name, size in zip(names, dataset.shape, strict=True)]
    kinds = [_kind(name, step.unit) for name, step in zip(names, steps, strict=True)]
    spatial = [name.upper() for name, kind in zip(names, kinds, strict=True) if not kind]
    by_position = "ZYX"[-len(spatial) :].rjust(len(spatial), "?")
    is_named = sorted(spatial) == sorted(by_position)
    letters = iter(spatial if is_named else by_position)
    axes = "".join(kind or next(letters) for kind in kinds)
    if len(spatial) < 2 or len(set(axes)) < len(axes):
        return "?" * dataset.ndim, {}
    sizes = {axis: step for axis, step in zip(axes, steps, strict=True) if _is_size(axis, step)}
    is_certain = is_named or any(kinds) or "Z" in sizes
    return (axes if is_certain else "?" * dataset.ndim), sizes


def _step(ticks: Any, count: int) -> Length:
    """Return the step between the positions `ticks` of an axis, or 0 if it is uneven or unknown.

    An axis of `count` entries has one position for each entry, or one for each edge of a bin.
    """
    if not isinstance(ticks, h5py.Dataset):
        return Length(0)
    has_ticks = ticks.shape in {(count,), (count + 1,)} and ticks.dtype.kind in "uif"
    return Length(even_step(ticks[()]) if has_ticks else 0, "".join(texts(ticks, "units")))


def _kind(name: str, unit: str | None) -> str:
    """Return "C" for a spectral axis, "T" for time or angles, and "" for an axis in space."""
    if _SPECTRAL_NAME.search(name) or _SPECTRAL_UNIT.fullmatch(unit or ""):
        return "C"
    is_angle = _ANGLE_UNIT.fullmatch(unit or "")
    return "T" if is_angle or _SEQUENCE_NAME.search(name) or seconds(Length(1, unit)) else ""


def _is_size(axis: str, step: Length) -> bool:
    """Return whether an axis's step is a pixel size or a time step. A step in 1/nm is neither."""
    is_length = not step.unit or standard_unit(step.unit) is not None
    return step.size > 0 and (axis == "T" or (axis in "ZYX" and is_length))
