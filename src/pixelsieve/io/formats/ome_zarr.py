"""OME-Zarr 0.1 to 0.6, and plain zarr arrays. A chunk that is not stored holds the fill value."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from pixelsieve.errors import InputError, UnsupportedError, listing
from pixelsieve.io.lazy.source import Slices, Source
from pixelsieve.io.paths import is_zarr
from pixelsieve.io.raw.axes import axis_letters
from pixelsieve.io.raw.note import CREATOR, with_note
from pixelsieve.io.raw.raw_image import RawImage
from pixelsieve.io.raw.units import Length


@dataclass(frozen=True, eq=False)
class _ZarrSource(Source):
    array: Any

    def read(self, region: Slices) -> np.ndarray:
        return np.asarray(self.array[region])


def read(path: Path, inner: str, lazy: bool, level: int = 0) -> RawImage:
    """Open one level of an OME-Zarr image's pyramid, or a plain zarr array."""
    node = _open_node(path / inner)
    if isinstance(node, zarr.Array):
        names: Any = getattr(node.metadata, "dimension_names", None)
        names = names or node.attrs.get("_ARRAY_DIMENSIONS") or [None] * node.ndim
        axes = axis_letters(list(names))
        return RawImage(_zarr_source(path, node), axes)
    ome = _ome(path)
    if "multiscales" in ome:
        return _multiscale(path, ome, level)
    parts = inner_paths(path)
    if len(parts) == 1:
        return read(path / parts[0], "", lazy, level)
    if parts:
        raise InputError(
            f"There are {len(parts)} images in {path}. Choose one, such as {path / parts[0]}."
        )
    parts = sorted(child.name for child in path.iterdir() if child.is_dir())
    raise InputError(
        f"{path} is a zarr group without OME-Zarr image metadata: a collection, or an unfinished "
        f"result. Give the path of an image in it (it holds {listing(parts) or 'nothing'}), "
        "or finish writing it."
    )


def inner_paths(path: Path) -> list[str]:
    """List the paths of the images inside an OME-Zarr plate, well, or file with several series."""
    ome = _ome(path)
    if "plate" in ome:
        wells = [well["path"] for well in ome["plate"]["wells"]]
        return [f"{w}/{field}" for w in wells for field in _fields(path / w)]
    if "well" in ome:
        return _fields(path)
    if "bioformats2raw.layout" in ome:
        return sorted((child.name for child in path.iterdir() if child.name.isdecimal()), key=int)
    return []


def _fields(well: Path) -> list[str]:
    """List the names of the images (fields of view) in one well of an OME-Zarr plate.

    A missing well gives ``["0"]``, so that a batch reports that image as missing.
    """
    images = _ome(well)["well"]["images"] if is_zarr(well) else [{"path": "0"}]
    return [image["path"] for image in images]


def _ome(path: Path) -> dict[str, Any]:
    """Read the OME metadata of a zarr group, wherever its version keeps it."""
    attributes = _open_node(path).attrs.asdict()
    return dict(attributes.get("ome", attributes))


def _multiscale(path: Path, ome: dict[str, Any], level: int) -> RawImage:
    """Open one level of the image that a group's ``multiscales`` metadata describes."""
    multiscale = ome["multiscales"][0]
    dataset = multiscale["datasets"][level]
    array = _open_node(path / dataset["path"])
    transforms = _transforms(dataset)
    axes = _axes(multiscale, transforms)
    letters = axis_letters(
        [a["type"] if a.get("type") in {"time", "channel"} else a["name"] for a in axes]
    )
    if len(letters) != array.ndim:
        raise ValueError(f"it names {len(letters)} axes for the shape {array.shape}")
    if "coordinateSystems" not in multiscale:  # From 0.6 on, these lead to other systems.
        transforms = transforms + _transforms(multiscale)
    scale, shift = _composed(transforms, np.ones(array.ndim), np.zeros(array.ndim)).tolist()
    units = [axis.get("unit") for axis in axes]
    note = multiscale.get("metadata") or {}
    is_ours = isinstance(note, dict) and note.get("creator") == CREATOR
    channels = (ome.get("omero") or {}).get("channels", ())
    raw = RawImage(
        _zarr_source(path, array),
        letters,
        dict(zip(letters, map(Length, scale, units), strict=True)),
        calibrated=is_ours and "unit" in axes[-1],
        colours=_label_colours(path, ome),
        channel_names=[channel.get("label") for channel in channels],
        origin=dict(zip(letters, map(Length, shift, units), strict=True)),
        n_levels=len(multiscale["datasets"]),
    )
    if not is_ours:
        return raw
    return with_note(raw, note | {"no_data_boxes": ()} if level else note)


def _label_colours(path: Path, ome: dict[str, Any]) -> dict[int, Any] | None:
    """Return the RGBA colour of each id that has one, or None if the image is not labels."""
    if "image-label" not in ome and not (path.parent.name == "labels" and is_zarr(path.parent)):
        return None
    listed = ome.get("image-label", {}).get("colors") or ()
    return {entry["label-value"]: entry.get("rgba", ()) for entry in listed}


def _transforms(owner: dict[str, Any]) -> list[dict[str, Any]]:
    return list(owner.get("coordinateTransformations") or [])


def _axes(multiscale: dict[str, Any], transforms: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return an image's axes, each as a dict with at least its name.

    Versions before 0.3 have five fixed axes, 0.3 lists their names, and 0.6 has systems of axes.
    """
    if systems := multiscale.get("coordinateSystems"):
        output = transforms[-1].get("output") if transforms else None
        name = output.get("name") if isinstance(output, dict) else output
        return list(next((s for s in systems if s["name"] == name), systems[0])["axes"])
    return [a if isinstance(a, dict) else {"name": a} for a in multiscale.get("axes", "tczyx")]


def _composed(transforms: list[dict[str, Any]], scale: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """Apply OME-Zarr's scales and translations to a pixel size `scale` and an origin `shift`.

    Return the new pixel size and origin, as a (2, ndim) array.
    """
    for transform in transforms:
        kind = transform.get("type")
        if kind == "sequence":
            scale, shift = _composed(transform["transformations"], scale, shift)
        elif kind == "scale" and kind in transform:
            scale = scale * transform[kind]
            shift = shift * transform[kind]
        elif kind == "translation" and kind in transform:
            shift = shift + transform[kind]
        elif kind != "identity":
            advice = "Save it with a list of scales and translations."
            raise UnsupportedError(f"a transformation of the type {kind!r}", advice)
    return np.array([scale, shift])


def _open_node(path: Path) -> Any:
    """Open the zarr group or array in a folder, for reading."""
    try:
        return zarr.open(path, mode="r")
    except (ValueError, KeyError) as error:
        if not re.search("unknown codec|codec.* not available", str(error), re.I):
            raise
        advice = "Install the package that registers it with zarr, or save it with Blosc."
        raise UnsupportedError(f"a codec that zarr lacks ({error})", advice) from error


def _zarr_source(path: Path, array: Any) -> Source:
    """Wrap a zarr array as a lazy array whose error messages name `path`."""
    return _ZarrSource(str(path), array.shape, array.dtype.newbyteorder("="), array.chunks, array)
