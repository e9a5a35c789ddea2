"""The colours that a file of labels gives to its ids."""

from pathlib import Path
from typing import Any

import numpy as np

from pixelsieve.errors import as_input_error
from pixelsieve.io import paths


def label_colours(path: Path) -> dict[int, str] | None:
    """``"#rrggbb"`` for each id that is not black, or None if the file has no table of colours."""
    with as_input_error(path):
        if paths.is_zarr(path):
            table = _of_zarr(path)
        elif paths.FORMATS.get(path.suffix.lower()) == "tiff":
            table = _of_tiff(path)
        else:
            table = _of_png(path) if path.suffix.lower() == ".png" else None
        if table is None:
            return None
        return {int(i): "#" + bytes(rgb[:3]).hex() for i, rgb in table.items() if any(rgb[:3])}


def _of_zarr(path: Path) -> dict[int, Any] | None:
    import zarr

    attributes: Any = zarr.open(path, mode="r").attrs
    if (marked := attributes.get("ome", attributes).get("image-label")) is None:
        return None
    return {entry["label-value"]: entry.get("rgba", ()) for entry in marked.get("colors") or ()}


def _of_tiff(path: Path) -> dict[int, Any] | None:
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        table = tiff.pages.first.colormap
    return None if table is None else dict(enumerate((table.T >> 8).tolist()))


def _of_png(path: Path) -> dict[int, Any] | None:
    import PIL.Image

    with PIL.Image.open(path, formats=["PNG"]) as picture:
        table = picture.getpalette("RGB")
    return dict(enumerate(np.reshape(table, (-1, 3)).tolist())) if table else None
