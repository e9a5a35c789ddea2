"""OME-Zarr on zarr 2 and 3, and bare zarr arrays."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from pixelsieve.errors import InputError
from pixelsieve.io.lazy_arrays import Slices, Source
from pixelsieve.io.raw_image import CREATOR, RawImage, axis_letters
from pixelsieve.io.units import Length


@dataclass(frozen=True, eq=False)
class _ZarrSource(Source):
    array: Any

    def read(self, region: Slices) -> np.ndarray:
        return np.asarray(self.array[region])


def read(path: Path, inner: str, lazy: bool) -> RawImage:
    """Open the full resolution of an image."""
    node: Any = zarr.open(path / inner, mode="r")
    attributes = node.attrs.asdict()
    if isinstance(node, zarr.Array):
        names = getattr(node.metadata, "dimension_names", None)
        names = names or attributes.get("_ARRAY_DIMENSIONS") or [None] * node.ndim
        return RawImage(_source(path, node), axis_letters(list(names)))
    ome = attributes.get("ome", attributes)
    if "multiscales" in ome:
        listed = ome.get("image-label", {}).get("colors") or ()
        colours = {entry["label-value"]: entry.get("rgba", ()) for entry in listed}
        raw = _multiscale(path, node, ome["multiscales"][0])
        return replace(raw, colours=colours if "image-label" in ome else None)
    if "bioformats2raw.layout" in ome and "0" in node and "1" not in node:
        return read(path / "0", "", lazy)
    parts = sorted(child.name for child in path.iterdir() if child.is_dir())
    raise InputError(
        f"{path} is a zarr group without OME-Zarr image metadata: a collection, or an unfinished "
        f"result. Give the path of an image in it (it holds {', '.join(parts[:8]) or 'nothing'}), "
        "or finish writing it."
    )


def _multiscale(path: Path, group: Any, multiscale: dict[str, Any]) -> RawImage:
    level = multiscale["datasets"][0]
    array = group[level["path"]]
    # Versions before 0.3 have five fixed axes, and 0.3 gives their names only.
    axes = [a if isinstance(a, dict) else {"name": a} for a in multiscale.get("axes", "tczyx")]
    letters = axis_letters(
        [a["type"] if a.get("type") in {"time", "channel"} else a["name"] for a in axes]
    )
    if len(letters) != array.ndim:
        raise ValueError(f"it names {len(letters)} axes for the shape {array.shape}")
    scale = np.ones(array.ndim)
    for owner in (level, multiscale):
        for transform in owner.get("coordinateTransformations") or []:
            scale *= transform.get("scale", 1)
    sizes = {
        letter: Length(float(size), axis.get("unit"))
        for letter, size, axis in zip(letters, scale, axes, strict=True)
        if letter in "ZYX"
    }
    ours = (multiscale.get("metadata") or {}).get("creator") == CREATOR
    return RawImage(_source(path, array), letters, sizes, ours and "unit" in axes[-1])


def _source(path: Path, array: Any) -> Source:
    return _ZarrSource(str(path), array.shape, array.dtype.newbyteorder("="), array.chunks, array)
