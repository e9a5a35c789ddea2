"""What napari calls when DICOM, OME-Zarr, a model or a project is opened."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from napari_pixelsieve import PLUGIN
from napari_pixelsieve.layers import KEY
from pixelsieve.image import Image
from pixelsieve.io.names import is_zarr

Paths = str | list[str]
LayerData = tuple[Any, ...]

_WIDEST_SINGLE_SCALE = 4096


def image_reader(path: Paths) -> Callable[[Paths], list[LayerData]]:
    """napari's hook for DICOM files, and for folders."""
    return read_layers


def work_reader(path: Paths) -> Callable[[Paths], list[LayerData]]:
    """napari's hook for models and projects."""
    return _open_in_widget


def read_layers(paths: Paths) -> list[LayerData]:
    """One file, or a folder. Files that are opened as a stack stand for their folder."""
    from pixelsieve.io.reading import read_image

    files = [Path(path) for path in ([paths] if isinstance(paths, str) else paths)]
    path = files[0] if len(files) == 1 else files[0].parent
    data, options, kind = layer_data(image := read_image(path, lazy=is_zarr(path)))
    options["name"] = path.name.removesuffix(".dcm")
    options["metadata"] = {KEY: {"path": str(path)}}
    if is_zarr(path) and max(image.volume[1:]) > _WIDEST_SINGLE_SCALE:
        data = [data, *_coarser_levels(path)]
    return [(data, options, kind)]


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


def _open_in_widget(paths: Paths) -> list[LayerData]:
    import napari

    from pixelsieve.io.project_file import SUFFIX

    path = Path(paths if isinstance(paths, str) else paths[0])
    _, widget = napari.current_viewer().window.add_plugin_dock_widget(PLUGIN, "Segment")
    projects = widget.controller.projects
    (projects.open if path.suffix.lower() == SUFFIX else projects.load_model)(path)
    return [(None,)]
