"""What NeXus says in an HDF5 file: which dataset is the signal, and what its axes are."""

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
    """Return an attribute as a list of strings, which is empty if the node lacks it."""
    values = np.ravel(node.attrs.get(attribute, [])).tolist()
    return [value.decode() if isinstance(value, bytes) else str(value) for value in values]


def is_image(node: Any) -> bool:
    """Whether a node is a dataset of numbers with two or more axes."""
    return isinstance(node, h5py.Dataset) and node.ndim > 1 and node.dtype.kind in "buif"


def signals(file: Any, found: list[str]) -> list[str]:
    """Return the dataset that is named as the default, or else the signals among those found."""
    group, path = file, ""
    for _ in range(_DEEPEST_DEFAULT):
        for name in texts(group, "default")[:1]:
            group, path = group.get(name, group), f"{path}{name}/"
    if default := [path + name for name in texts(group, "signal") if is_image(group.get(name))]:
        return default
    parts = (name.rpartition("/") for name in found)
    return [a + b + c for a, b, c in parts if c in texts(file[a or "/"], "signal")]


def axes_and_sizes(group: Any, dataset: Any) -> tuple[str, dict[str, Length]]:
    """Return a letter for each axis of a group's signal, and the steps of the evenly spaced ones.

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
    return axes if is_named or any(kinds) or "Z" in sizes else "?" * dataset.ndim, sizes


def _step(ticks: Any, count: int) -> Length:
    """Return the step of an axis, or 0. It has a tick for each entry, or for each edge of a bin."""
    if not isinstance(ticks, h5py.Dataset):
        return Length(0)
    has_ticks = ticks.shape in {(count,), (count + 1,)} and ticks.dtype.kind in "uif"
    return Length(even_step(ticks[()]) if has_ticks else 0, "".join(texts(ticks, "units")))


def _kind(name: str, unit: str | None) -> str:
    """Return C or T, or nothing for an axis in space."""
    if _SPECTRAL_NAME.search(name) or _SPECTRAL_UNIT.fullmatch(unit or ""):
        return "C"
    is_angle = _ANGLE_UNIT.fullmatch(unit or "")
    return "T" if is_angle or _SEQUENCE_NAME.search(name) or seconds(Length(1, unit)) else ""


def _is_size(axis: str, step: Length) -> bool:
    """A unit that is no length, such as 1/nm, gives no pixel size."""
    is_length = not step.unit or standard_unit(step.unit) is not None
    return step.size > 0 and (axis == "T" or (axis in "ZYX" and is_length))
