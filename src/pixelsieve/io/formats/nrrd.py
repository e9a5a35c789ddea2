"""NRRD, with its header attached or in a ``.nhdr`` file."""

import json
import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import nrrd
import numpy as np
from nrrd.reader import _determine_datatype  # pynrrd has no public table of the types' names

from pixelsieve.errors import as_input_error
from pixelsieve.image.image import length_factor
from pixelsieve.io.formats.binary import decoded, existing, mapped
from pixelsieve.io.raw.geometry import placed
from pixelsieve.io.raw.note import CREATOR, with_volume_note
from pixelsieve.io.raw.raw_image import RawImage
from pixelsieve.io.raw.units import Length, lengths, standard_unit

_TO_LPS = {"ras": [-1, -1, 1], "las": [1, -1, 1], "lps": [1, 1, 1]}


def read(path: Path, inner: str, lazy: bool) -> RawImage:
    """Open an NRRD volume. One in a patient's space without a unit is in mm, as in 3D Slicer."""
    with path.open("rb") as file:
        header: Any = nrrd.read_header(file)
        end = file.tell()
    shape = header["sizes"][::-1]
    dtype = _determine_datatype(header)
    detached = header.get("data file") or header.get("datafile")
    data_file = existing(path, path.parent / detached) if detached else path
    if header["encoding"] == "raw" and not (header.get("line skip") or header.get("lineskip")):
        skip = header.get("byte skip", header.get("byteskip", 0))
        data = mapped(data_file, shape, dtype, skip if detached or skip == -1 else end + skip)
    else:
        data = decoded(data_file, shape, dtype, partial(_whole, path))
    axes = _axes(header)
    spacings = header.get("spacings", [np.nan] * len(axes))
    units = _units(header, "units", len(axes))
    sizes = dict(zip(axes, map(Length, map(float, spacings), units), strict=True))
    value_unit = header.get("sample units", "").strip('"')
    raw = RawImage(data, axes[::-1], sizes, linked=(data_file,), value_unit=value_unit)
    if "space directions" in header:
        raw = _in_space(raw, header, axes)
    itk_units = standard_unit(raw.sizes["X"].unit) if "X" in raw.sizes else None
    raw = replace(raw, placement=replace(raw.placement, itk_units=itk_units))
    raw = _with_segments(raw, header)
    return with_volume_note(raw, json.loads(header[CREATOR])) if CREATOR in header else raw


def _units(header: Any, key: str, count: int) -> list[str | None]:
    """Return `count` units from the header's field `key`, with None for each that is missing."""
    stated = [unit.strip('"') or None for unit in header.get(key, [])]
    return [*stated, *[None] * count][:count]


def _in_space(raw: RawImage, header: Any, axes: str) -> RawImage:
    """Add the voxel size, origin and orientation from an NRRD header's ``space`` fields.

    Each coordinate of the space may have its own unit.
    """
    words = header.get("space", "").lower().split("-")
    initials = words[0][:3] if len(words) == 1 else "".join(word[0] for word in words[:3])
    flips = _TO_LPS.get(initials)
    directions = dict(zip(axes, header["space directions"], strict=True))
    steps = np.array([directions[axis][:3] for axis in "XYZ" if axis in axes])
    count = steps.shape[1]
    *stated, time_unit = _units(header, "space units", 4)
    stated = stated if any(stated) else [raw.sizes["X"].unit] * 3
    units = list(map(standard_unit, stated[:count]))
    factors = np.array(flips or [1, 1, 1])[:count] * [length_factor(u, units[0]) for u in units]
    corner = header.get("space origin", np.zeros(3))[:count]
    if "T" in axes and time_unit:
        raw = replace(raw, sizes=raw.sizes | lengths("T", directions["T"][3:], time_unit))
    return placed(raw, (steps * factors).T, corner * factors, units[0] or ("mm" if flips else None))


def _with_segments(raw: RawImage, header: Any) -> RawImage:
    """Return the image with the class names and colours from a 3D Slicer segmentation's header.

    The offset of a cropped segmentation within its source image is kept too.
    """
    names = {}
    colours = {}
    for key, name in header.items():
        if not re.fullmatch(r"Segment\d+_Name", key):
            continue
        segment = key.removesuffix("_Name")
        if int(header.get(f"{segment}_Layer", 0)) or f"{segment}_LabelValue" not in header:
            return raw  # Segments that overlap lie in several channels, with the same values.
        label = int(header[f"{segment}_LabelValue"])
        names[label] = name
        shares = header.get(f"{segment}_Color", "").split()
        colours[label] = [round(255 * float(share)) for share in shares]
    if offset := header.get("Segmentation_ReferenceImageExtentOffset"):
        x, y, z = map(int, offset.split())
        raw = replace(raw, placement=replace(raw.placement, header={"slicer_offset": [x, y, z]}))
    return replace(raw, class_names=names, colours=colours) if names else raw


def _whole(path: Path) -> np.ndarray:
    with as_input_error(path):  # The fault may be the header's, and not its data file's.
        return np.asarray(nrrd.read(str(path), index_order="C")[0])


def _axes(header: Any) -> str:
    """Return an NRRD file's axis letters, such as ``"CXYZ"``, the fastest-changing axis first."""
    kinds = header.get("kinds") or ["???"] * header["dimension"]
    directions = header.get("space directions")
    spatial = iter("XYZT")
    axes = ""
    for number, kind in enumerate(map(str.lower, kinds)):
        has_direction = (
            directions is None or not np.isnan(np.array(directions[number], float)).all()
        )
        if kind == "time":
            axes += "T"
        elif kind in {"domain", "space", "???", "none"} and has_direction:
            axes += next(spatial, "?")
        else:
            axes += "C"
    return axes
