"""Images and results from files, as layers."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import napari
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer

from napari_pixelsieve.controller import Controller
from napari_pixelsieve.frames import Frame, frame_of
from napari_pixelsieve.layers import KEY, colormap, find, notes
from napari_pixelsieve.result_layers import OPACITY, classes_in, result_from
from napari_pixelsieve.stroke_layers import DENSE_PIXELS
from napari_pixelsieve.subjects import path_of
from pixelsieve.batch.naming import stem_of
from pixelsieve.errors import InputError
from pixelsieve.image.image import Image
from pixelsieve.io.paths import is_zarr
from pixelsieve.io.reading import read_image, read_labels

LayerData = tuple[Any, ...]

_WIDEST_SINGLE_SCALE = 4096


def image_layer(path: Path, axes: str | None = None) -> LayerData:
    """An image file or a folder, as `read_image` reads it."""
    data, options, kind = layer_data(image := _read(read_image, path, axes))
    options["name"] = path.name.removesuffix(".dcm")
    options["metadata"] = {KEY: {"path": str(path)}}
    if is_zarr(path) and max(image.volume[1:]) > _WIDEST_SINGLE_SCALE:
        data = [data, *_coarser_levels(path)]
    return data, options, kind


def labels_layer(path: Path) -> Any:
    """A file of labels: on the open image that it is named after, or else with its own geometry."""
    for frame in _namesakes(path):
        with suppress(InputError):
            return result_from(path, frame)
    data, options, _ = layer_data(labels := _read(read_labels, path))
    del options["rgb"]
    return (
        data,
        options | {"colormap": colormap(classes_in(labels, path)), "opacity": OPACITY},
        "labels",
    )


def open_result(viewer: ViewerModel, image: Path, labels: Path, axes: str | None) -> None:
    """Show a batch's result on its image, and nothing else."""
    images = (x for x in viewer.layers if isinstance(x, ImageLayer) and path_of(x) == str(image))
    if (layer := next(images, None)) is None:
        data, options, _ = image_layer(image, axes)
        layer = viewer.add_image(data, **options)
    stamp = str(labels), labels.stat().st_mtime_ns
    shown = [x for x in find(viewer, "result", layer) if notes(x).get("file") == stamp]
    if not shown:
        shown = [viewer.add_layer(result_from(labels, frame_of(layer, axes)))]
        notes(shown[0])["file"] = stamp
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


def _read(read: Callable[..., Image], path: Path, axes: str | None = None) -> Image:
    """In memory, unless it is OME-Zarr or large."""
    image = read(path, True, axes)
    is_small = not is_zarr(path) and image.data.size <= DENSE_PIXELS
    return read(path, False, axes) if is_small else image


def _namesakes(labels: Path) -> Iterator[Frame]:
    """The open images whose name is part of a file's, or that hold it, from the top down."""
    if (viewer := napari.current_viewer()) is None:
        return
    for layer in reversed(viewer.layers):
        source = Path(path_of(layer) or layer.name)
        is_named = f"_{stem_of(source.name)}_" in f"_{stem_of(labels.name)}_"
        if isinstance(layer, ImageLayer) and (is_named or source in labels.absolute().parents):
            yield Controller.frame_in(viewer, layer)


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
