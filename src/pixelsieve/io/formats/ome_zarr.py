"""OME-Zarr 0.1 to 0.6, and bare zarr arrays."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from pixelsieve.errors import InputError, UnsupportedError
from pixelsieve.io.lazy.source import Slices, Source
from pixelsieve.io.paths import is_zarr
from pixelsieve.io.raw.axes import axis_letters
from pixelsieve.io.raw.note import CREATOR, with_note
from pixelsieve.io.raw.raw_image import RawImage
from pixelsieve.io.raw.units import Length


def read(path: Path, inner: str, lazy: bool, level: int = 0) -> RawImage:
    """Open one level of an image's pyramid."""
    node = open_node(path / inner)
    if isinstance(node, zarr.Array):
        names: Any = getattr(node.metadata, "dimension_names", None)
        names = names or node.attrs.get("_ARRAY_DIMENSIONS") or [None] * node.ndim
        axes = axis_letters(list(names))
        return RawImage(zarr_source(path, node), axes)
    ome = _ome(path)
    if "multiscales" in ome:
        return _multiscale(path, ome, level)
    if len(parts := inner_paths(path)) == 1:
        return read(path / parts[0], "", lazy, level)
    if parts:
        raise InputError(
            f"There are {len(parts)} images in {path}. Choose one, such as {path / parts[0]}."
        )
    parts = sorted(child.name for child in path.iterdir() if child.is_dir())
    raise InputError(
        f"{path} is a zarr group without OME-Zarr image metadata: a collection, or an unfinished "
        f"result. Give the path of an image in it (it holds {', '.join(parts[:8]) or 'nothing'}), "
        "or finish writing it."
    )


def inner_paths(path: Path) -> list[str]:
    """The images of a plate, a well or a converted file with several series."""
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
    """Of a well that is missing, its usual first field, so that the batch reports it."""
    images = _ome(well)["well"]["images"] if is_zarr(well) else [{"path": "0"}]
    return [image["path"] for image in images]


def _ome(path: Path) -> dict[str, Any]:
    attributes = open_node(path).attrs.asdict()
    return dict(attributes.get("ome", attributes))


def _multiscale(path: Path, ome: dict[str, Any], level: int) -> RawImage:
    multiscale = ome["multiscales"][0]
    dataset = multiscale["datasets"][level]
    array, transforms = open_node(path / dataset["path"]), _transforms(dataset)
    axes = _axes(multiscale, transforms)
    letters = axis_letters(
        [a["type"] if a.get("type") in {"time", "channel"} else a["name"] for a in axes]
    )
    if len(letters) != array.ndim:
        raise ValueError(f"it names {len(letters)} axes for the shape {array.shape}")
    if "coordinateSystems" not in multiscale:  # From 0.6 on, these lead to other systems.
        transforms = transforms + _transforms(multiscale)
    steps, starts = (
        {a: Length(v, axis.get("unit")) for a, v, axis in zip(letters, values, axes, strict=True)}
        for values in _composed(transforms, np.ones(array.ndim), np.zeros(array.ndim)).tolist()
    )
    own = multiscale.get("metadata") or {}
    ours = isinstance(own, dict) and own.get("creator") == CREATOR
    listed = ome.get("image-label", {}).get("colors") or ()
    colours = {entry["label-value"]: entry.get("rgba", ()) for entry in listed}
    raw = RawImage(
        zarr_source(path, array),
        letters,
        steps,
        calibrated=ours and "unit" in axes[-1],
        colours=colours
        if "image-label" in ome or (path.parent.name == "labels" and is_zarr(path.parent))
        else None,
        channel_names=[one.get("label") for one in (ome.get("omero") or {}).get("channels", ())],
        origin=starts,
        n_levels=len(multiscale["datasets"]),
    )
    if not ours:
        return raw
    return with_note(raw, own | {"no_data_boxes": ()} if level else own)


def _transforms(owner: dict[str, Any]) -> list[dict[str, Any]]:
    return list(owner.get("coordinateTransformations") or [])


def _axes(multiscale: dict[str, Any], transforms: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Versions before 0.3 have five fixed axes, 0.3 names them, and 0.6 has systems of axes."""
    if systems := multiscale.get("coordinateSystems"):
        output = transforms[-1].get("output") if transforms else None
        name = output.get("name") if isinstance(output, dict) else output
        return list(next((s for s in systems if s["name"] == name), systems[0])["axes"])
    return [a if isinstance(a, dict) else {"name": a} for a in multiscale.get("axes", "tczyx")]


def _composed(transforms: list[dict[str, Any]], scale: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """The scale and the translation that a list of them amounts to."""
    for transform in transforms:
        kind = transform.get("type")
        if kind == "sequence":
            scale, shift = _composed(transform["transformations"], scale, shift)
        elif kind == "scale" and kind in transform:
            scale, shift = scale * transform[kind], shift * transform[kind]
        elif kind == "translation" and kind in transform:
            shift = shift + transform[kind]
        elif kind != "identity":
            advice = "Save it with a list of scales and translations."
            raise UnsupportedError(f"a transformation of the type {kind!r}", advice)
    return np.array([scale, shift])


@dataclass(frozen=True, eq=False)
class _ZarrSource(Source):
    array: Any

    def read(self, region: Slices) -> np.ndarray:
        return np.asarray(self.array[region])


def open_node(path: Path) -> Any:
    """The group or array in a folder."""
    try:
        return zarr.open(path, mode="r")
    except (ValueError, KeyError) as error:
        if not re.search("unknown codec|codec.* not available", str(error), re.I):
            raise
        advice = "Install the package that registers it with zarr, or save it with Blosc."
        raise UnsupportedError(f"a codec that zarr lacks ({error})", advice) from error


def zarr_source(path: Path, array: Any) -> Source:
    """An array that reports damage under the name `path`."""
    return _ZarrSource(str(path), array.shape, array.dtype.newbyteorder("="), array.chunks, array)
