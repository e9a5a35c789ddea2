"""Microscope makers' formats, through the plugins of bioio."""

from importlib import import_module
from pathlib import Path

from pixelsieve.errors import needing_extra
from pixelsieve.io.paths import VENDOR_PLUGINS
from pixelsieve.io.raw_image import RawImage, chosen_index
from pixelsieve.io.units import Length


def read(path: Path, inner: str, lazy: bool) -> RawImage:
    """Open a file's only scene, or the scene numbered `inner`. Mosaics are stitched."""
    plugin = VENDOR_PLUGINS[path.suffix.lower()]
    with needing_extra("vendor", f"Reading {path} with {plugin}"):
        reader = import_module(plugin.replace("-", "_")).Reader
        from bioio import BioImage

    image = BioImage(path, reader=reader)
    image.set_scene(chosen_index(path.name, inner, len(image.scenes), len(image.scenes)))
    stated = zip("ZYX", image.physical_pixel_sizes, strict=True)
    sizes = {axis: Length(abs(size), "µm") for axis, size in stated if size}
    axes = "".join(axis if axis in "TCZYXS" else "?" for axis in image.dims.order)
    data = image.dask_data if lazy else image.data
    return RawImage(data, axes, sizes, alpha=axes.endswith("S") and data.shape[-1] == 4)
