"""Imaris: HDF5 with a dataset for each level, time point and channel."""

from datetime import datetime
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from pixelsieve.io.formats.child_process import read_in_child
from pixelsieve.io.formats.hdf5 import dataset_source
from pixelsieve.io.lazy.rearranged import cropped, stacked
from pixelsieve.io.raw.raw_image import RawImage
from pixelsieve.io.raw.units import Length, even_step


def read(path: Path, inner: str, lazy: bool, level: int = 0) -> RawImage:
    """Open one level of an Imaris file's pyramid, with the axes TCZYX."""
    return read_in_child(_describe, path, level)


def _describe(path: Path, level: int) -> RawImage:
    with h5py.File(path, "r") as file:
        times = file[f"DataSet/ResolutionLevel {level}"]
        first = times["TimePoint 0/Channel 0"]
        # The datasets are padded to whole chunks.
        shape = tuple(
            min(int(_text(first, f"ImageSize{axis}") or size), size)
            for axis, size in zip("ZYX", first["Data"].shape, strict=True)
        )
        channels = range(len(times["TimePoint 0"]))
        volumes = []
        for time in range(len(times)):
            names = [f"{times.name}/TimePoint {time}/Channel {c}/Data" for c in channels]
            sources = [cropped(dataset_source(path, file, name), shape) for name in names]
            volumes.append(stacked(str(path), sources))
        sizes, origin = _geometry(file.get("DataSetInfo/Image"), shape)
        sizes["T"] = _time_step(file.get("DataSetInfo/TimeInfo"), len(times))
        return RawImage(
            stacked(str(path), volumes),
            "TCZYX",
            sizes,
            origin=origin,
            channel_names=[_text(file.get(f"DataSetInfo/Channel {c}"), "Name") for c in channels],
            n_levels=len(file["DataSet"]),
        )


def _geometry(info: Any, shape: tuple[int, ...]) -> tuple[dict[str, Length], dict[str, Length]]:
    """Return the pixel size and the origin of each axis, from the outer edges of the volume."""
    unit = _text(info, "Unit") or "µm"
    sizes = {}
    origin = {}
    for number, (axis, count) in enumerate(zip("XYZ", shape[::-1], strict=True)):
        low = float(_text(info, f"ExtMin{number}") or 0)
        high = float(_text(info, f"ExtMax{number}") or 0)
        step = (high - low) / count
        sizes[axis] = Length(step, unit)
        origin[axis] = Length(low + step / 2, unit)
    return sizes, origin


def _time_step(info: Any, count: int) -> Length:
    """Return the seconds between time points, or 0 if they are uneven or not stated."""
    stamps = [_text(info, f"TimePoint{number + 1}") for number in range(count)]
    moments = [datetime.fromisoformat(stamp) for stamp in stamps] if all(stamps) else []
    return Length(even_step([(moment - moments[0]).total_seconds() for moment in moments]), "s")


def _text(node: Any, attribute: str) -> str:
    """Return an attribute, which Imaris stores as an array of characters, as a string."""
    if node is None or attribute not in node.attrs:
        return ""
    parts = np.ravel(node.attrs[attribute]).tolist()
    stored = b"".join(part if isinstance(part, bytes) else str(part).encode() for part in parts)
    return stored.decode(errors="replace").strip()
