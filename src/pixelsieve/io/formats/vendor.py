"""Microscope makers' formats, through the plugins of bioio."""

import math
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from pixelsieve.errors import InputError, needing_extra
from pixelsieve.image.placement import Placement
from pixelsieve.io.formats import lif
from pixelsieve.io.lazy.source import Slices, Source
from pixelsieve.io.paths import VENDOR_PLUGINS
from pixelsieve.io.raw.mosaic import stitched
from pixelsieve.io.raw.raw_image import RawImage, chosen_index
from pixelsieve.io.raw.units import Length, even_step, lengths

_DISPLAY_COLOUR = re.compile("red|green|blue|cyan|magenta|yellow|gr[ae]y", re.I)
_FRAME_JITTER = 0.5  # as a share of the step: a camera's frames come unevenly, but a pause is more
_SAME_STEP = 0.01  # A measured time step within this share of the planned one confirms that.
_CZI_CHUNKS = {"Y": 1024, "X": 1024, "S": 3}


@dataclass(frozen=True, eq=False)
class _PluginSource(Source):
    window: Callable[[Slices], Any]
    is_bgr: bool

    def read(self, region: Slices) -> np.ndarray:
        with _decoding(Path(self.name)):
            if not self.is_bgr:
                return np.asarray(self.window(region))
            pixels = np.asarray(self.window((*region[:-1], slice(0, self.shape[-1]))))
            return pixels[..., [2, 1, 0, 3][: self.shape[-1]][region[-1]]]


def _computed(array: Any, region: Slices) -> Any:
    return array[region].compute(scheduler="synchronous")


def _czi_window(reader: Any, order: str, region: Slices) -> Any:
    """Read a region of a CZI file, whose axes are `order`.

    This avoids bioio-czi's dask array, which decodes whole planes and gives blue for all colours.
    """
    return reader.get_image_data(order, **dict(zip(order, region, strict=True)))


def _source(path: Path, image: Any) -> tuple[Source, str]:
    """Return the current scene of a bioio image as a lazy array, and its axis letters."""
    if path.suffix.lower() == ".czi":
        dims = image.reader.dims
        order = "".join(sorted(dims.order, key=lambda axis: axis != "M"))  # the tiles first
        window = partial(_czi_window, image.reader, order)
        chunks = tuple(_CZI_CHUNKS.get(axis, 1) for axis in order)
    else:
        dims = image.dims
        order = dims.order
        window = partial(_computed, image.dask_data)
        chunks = image.dask_data.chunksize
    shape = tuple(dims.shape[dims.order.index(axis)] for axis in order)
    is_bgr = order.endswith("S") and _is_bgr(path)
    return _PluginSource(str(path), shape, np.dtype(image.dtype), chunks, window, is_bgr), order


def read(path: Path, inner: str, lazy: bool) -> RawImage:
    """Open a file's only scene, or the scene numbered `inner`. Mosaics are stitched."""
    with _decoding(path):
        image = _open(path)
        scene = chosen_index(path.name, inner, len(image.scenes), len(image.scenes))
        other_scan = lif.other_scan(path, scene) if _is_lif(path) else None
        raw = other_scan or _scene(path, image, scene)
    return raw if lazy else replace(raw, data=np.asarray(raw.data))


def _scene(path: Path, image: Any, scene: int) -> RawImage:
    """Open one scene of a bioio image, with its pixel size and its channels' names."""
    image.set_scene(scene)
    array, order = _source(path, image)
    steps = [abs(size) if size else None for size in image.physical_pixel_sizes]
    sizes = lengths("ZYX", steps, "µm")
    if image.dims.T > 1:
        sizes["T"] = Length(_time_step(path, image, scene), "s")
    raw = RawImage(
        array,
        "".join(axis if axis in "TCZYXS" else "?" for axis in order),
        sizes,
        alpha=order.endswith("S") and array.shape[-1] == 4,
        channel_names=list(image.channel_names or ()),
    )
    if path.suffix.lower() == ".dv":  # Bio-Formats reverses its rows, as those of MRC.
        raw = replace(raw, placement=Placement(flipped_height=image.dims.Y))
    if _is_lif(path) and all(map(_DISPLAY_COLOUR.fullmatch, raw.channel_names)):
        raw = replace(raw, channel_names=())  # The plugin names them by their look-up tables.
    if order.startswith("M") and array.shape[0] > 1:
        corners = lif.tile_corners(path, scene, sizes) if _is_lif(path) else _czi_corners(image)
        raw = stitched(raw, corners)
    return raw


def inner_paths(path: Path) -> list[str]:
    """List the numbers of the scenes in a microscope's file, as text."""
    with _decoding(path):
        return list(map(str, range(len(_open(path).scenes))))


def _open(path: Path) -> Any:
    """Open a file with the bioio plugin for its ending, or say how to install that plugin."""
    plugin = VENDOR_PLUGINS[path.suffix.lower()]
    if plugin == "bioio-czi" and sys.version_info >= (3, 14) and not find_spec("bioio_czi"):
        raise InputError(
            f"Reading {path} needs {plugin}, which the extra 'vendor' has only up to Python 3.13. "
            "Use that Python, or export the image as OME-TIFF."
        )
    with needing_extra("vendor", f"Reading {path} with {plugin}"):
        reader = import_module(plugin.replace("-", "_")).Reader
        from bioio import BioImage
    if plugin == "bioio-dv":  # BioImage fails on channels that have the same wavelengths.
        return reader(path)
    # bioio-lif would lay tiles side by side, whatever their overlap, and bioio-czi fills gaps in.
    return BioImage(
        path, reader=reader, reconstruct_mosaic=plugin not in {"bioio-lif", "bioio-czi"}
    )


@contextmanager
def _decoding(path: Path) -> Iterator[None]:
    """Turn a bioio plugin's error into an `InputError` that says to upgrade it or to export.

    The plugins know only a part of each format, so their failure does not prove damage.
    """
    try:
        yield
    except (InputError, MemoryError, FileNotFoundError, PermissionError):
        raise
    except Exception as error:
        plugin = VENDOR_PLUGINS[path.suffix.lower()]
        raise InputError(
            f"Cannot read {path}: {plugin} cannot decode it ({' '.join(str(error).split())[:300]})."
            f" If the microscope's software opens it, try pip install --upgrade {plugin}, or "
            "export it as OME-TIFF."
        ) from error


def _is_lif(path: Path) -> bool:
    return path.suffix.lower() == ".lif"


def _is_bgr(path: Path) -> bool:
    """Return whether a file stores colour as blue, green, red, as CZI and newer ND2 files do."""
    with path.open("rb") as file:  # An old ND2 is a JPEG 2000 container, and has "jP" here.
        return path.suffix.lower() in {".czi", ".nd2"} and file.read(6)[4:] != b"jP"


def _czi_corners(image: Any) -> np.ndarray:
    """Return the first row and column of each tile of a CZI mosaic, as an (n, 2) array."""
    first = {axis: 0 for axis in image.reader.dims.order if axis not in "MYXS"}
    corners = np.array(image.reader.get_mosaic_tile_positions(**first))
    return np.asarray(corners - corners.min(axis=0))


def _time_step(path: Path, image: Any, scene: int) -> float:
    """Return the seconds between time points, or 0 if they are unknown or uneven.

    An ND2 file's measured times count, because a microscope may not keep to the planned step.
    """
    planned = image.time_interval.total_seconds() if image.time_interval else 0
    times = _nd2_times(path, scene) if path.suffix.lower() == ".nd2" else []
    if not any(times):
        return planned
    measured = even_step(times, _FRAME_JITTER)
    return planned if math.isclose(planned, measured, rel_tol=_SAME_STEP) else measured


def _nd2_times(path: Path, scene: int) -> list[float]:
    """Return the time of each time point of an ND2 scene, in seconds."""
    from nd2 import ND2File

    with ND2File(path) as file:
        frames = [event for event in file.events() if "T Index" in event]
    in_scene = (event for event in frames if event.get("P Index", 0) == scene)
    return [event["Time [s]"] for event in in_scene if not event.get("Z Index")]
