"""Images and results from files, as layers."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from napari.components import ViewerModel
from napari.layers import Image as ImageLayer

from napari_pixelsieve.layers.adapter import layer_image_of
from napari_pixelsieve.layers.derived import KEY, find, path_of, plugin_metadata
from napari_pixelsieve.layers.results import result_from
from napari_pixelsieve.layers.strokes import DENSE_PIXELS
from pixelsieve.image.image import Image
from pixelsieve.io.paths import is_zarr
from pixelsieve.io.reading import read_image

LayerData = tuple[Any, ...]

_WIDEST_SINGLE_SCALE = 4096


def image_layer(path: Path, axes: str | None = None) -> LayerData:
    """An image file or a folder, as `read_image` reads it."""
    data, options, kind = layer_data(image := read_for_viewing(read_image, path, axes))
    options["name"] = path.name.removesuffix(".dcm")
    options["metadata"] = {KEY: {"path": str(path)}}
    if is_zarr(path) and max(image.volume[1:]) > _WIDEST_SINGLE_SCALE:
        data = [data, *_coarser_levels(path)]
    return data, options, kind


def open_result(viewer: ViewerModel, image: Path, labels: Path, axes: str | None) -> None:
    """Show a batch's result on its image, and nothing else."""
    images = (x for x in viewer.layers if isinstance(x, ImageLayer) and path_of(x) == str(image))
    if (layer := next(images, None)) is None:
        data, options, _ = image_layer(image, axes)
        layer = viewer.add_image(data, **options)
    stamp = str(labels), labels.stat().st_mtime_ns
    shown = [x for x in find(viewer, "result", layer) if plugin_metadata(x).get("file") == stamp]
    if not shown:
        shown = [viewer.add_layer(result_from(labels, layer_image_of(layer, axes)))]
        plugin_metadata(shown[0])["file"] = stamp
    for other in viewer.layers:
        other.visible = other in (layer, *shown)
    viewer.reset_view()


def layer_data(image: Image) -> LayerData:
    """An image as napari's readers give it, with its axes and its pixel size."""
    is_rgb = image.axes.endswith("C") and image.size("C") == 3
    axes = image.axes[:-1] if is_rgb else image.axes
    options = {"name": image.name, "rgb": is_rgb, "axis_labels": tuple(axes)}
    if image.spacing is not None:
        sizes = [image.pixel_size(axis) for axis in axes]
        options["scale"] = [size or 1 for size in sizes]
        options["units"] = [(size and image.units) or "pixel" for size in sizes]
    return image.data, options, "image"


def read_for_viewing(read: Callable[..., Image], path: Path, axes: str | None = None) -> Image:
    """In memory, unless it is OME-Zarr or large."""
    image = read(path, True, axes)
    is_small = not is_zarr(path) and image.data.size <= DENSE_PIXELS
    return read(path, False, axes) if is_small else image


def _coarser_levels(path: Path) -> list[Any]:
    """The rest of an OME-Zarr's pyramid, without the axes that `read_image` drops."""
    import dask.array as da
    import zarr

    root: Any = zarr.open(path, mode="r")
    pyramids = root.attrs.get("ome", root.attrs).get("multiscales", [])
    levels = [root[level["path"]] for pyramid in pyramids[:1] for level in pyramid["datasets"]]
    single = tuple(
        n for first in levels[:1] for n, size in enumerate(first.shape[:-2]) if size == 1
    )
    return [da.from_zarr(level).squeeze(single) for level in levels[1:]]
