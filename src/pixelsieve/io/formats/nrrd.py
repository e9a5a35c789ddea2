"""NRRD, with its header attached or in a ``.nhdr`` file."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import nrrd
import numpy as np
from nrrd.reader import _determine_datatype  # pynrrd has no public table of the types' names

from pixelsieve.io.formats.binary import decoded, existing, mapped
from pixelsieve.io.geometry import placed
from pixelsieve.io.metadata import lengths, with_note
from pixelsieve.io.raw_image import CREATOR, RawImage

_TO_LPS = {"ras": [-1, -1, 1], "las": [1, -1, 1], "lps": [1, 1, 1]}


def read(path: Path, inner: str, lazy: bool) -> RawImage:
    """Open a volume. One in a patient's space without a unit is in mm, as Slicer takes it."""
    with path.open("rb") as file:
        header: Any = nrrd.read_header(file)
        end = file.tell()
    shape, dtype = header["sizes"][::-1], _determine_datatype(header)
    detached = header.get("data file") or header.get("datafile")
    holder = existing(path, path.parent / detached) if detached else path
    if header["encoding"] == "raw" and not (header.get("line skip") or header.get("lineskip")):
        skip = header.get("byte skip", header.get("byteskip", 0))
        data = mapped(holder, shape, dtype, skip if detached or skip == -1 else end + skip)
    else:
        data = decoded(holder, shape, dtype, partial(_whole, path))
    axes = _axes(header)
    units = header.get("space units") or [unit for unit in header.get("units", []) if unit]
    unit = units[0].strip('"') if units else None
    spacings = header.get("spacings", [])
    raw = RawImage(data, axes[::-1], lengths(axes, spacings, unit), linked=(holder,))
    if "space directions" in header:
        words = header.get("space", "").lower().split("-")
        flips = _TO_LPS.get(words[0] if len(words) == 1 else "".join(w[0] for w in words[:3]))
        steps = np.array(
            [header["space directions"][axes.index(a)][:3] for a in "XYZ" if a in axes]
        )
        corner = header.get("space origin", np.zeros(3))[: steps.shape[1]]
        signs = np.array(flips or [1, 1, 1])[: steps.shape[1]]
        raw = placed(raw, (steps * signs).T, corner * signs, unit or ("mm" if flips else None))
    return with_note(raw, json.loads(header.get(CREATOR, "{}")))


def _whole(path: Path) -> np.ndarray:
    return np.asarray(nrrd.read(str(path), index_order="C")[0])


def _axes(header: Any) -> str:
    """From the fastest axis on. One without a direction in space holds channels."""
    count = header["dimension"]
    kinds, directions = header.get("kinds") or ["???"] * count, header.get("space directions")
    spatial, axes = iter("XYZT"), ""
    for number, kind in enumerate(kind.lower() for kind in kinds):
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
