"""What napari calls when DICOM files, a model or a project are opened."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from napari_pixelsieve import PLUGIN
from pixelsieve.image import Image

Paths = str | list[str]
LayerData = tuple[Any, ...]


def dicom_reader(path: Paths) -> Callable[[Paths], list[LayerData]]:
    """napari's hook for DICOM."""
    return read_dicom


def work_reader(path: Paths) -> Callable[[Paths], list[LayerData]]:
    """napari's hook for models and projects."""
    return _open_in_widget


def read_dicom(paths: Paths) -> list[LayerData]:
    """One file, or a folder. Files that are opened as a stack stand for their folder."""
    from pixelsieve.io.reading import read_image

    files = [Path(path) for path in ([paths] if isinstance(paths, str) else paths)]
    path = files[0] if len(files) == 1 else files[0].parent
    data, options, kind = layer_data(read_image(path))
    options["name"] = path.name.removesuffix(".dcm")
    options["metadata"] = {"pixelsieve": {"path": str(path), "reader": PLUGIN}}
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


def _open_in_widget(paths: Paths) -> list[LayerData]:
    import napari

    from pixelsieve.io.project_file import SUFFIX

    path = Path(paths if isinstance(paths, str) else paths[0])
    _, widget = napari.current_viewer().window.add_plugin_dock_widget(PLUGIN, "Segment")
    projects = widget.controller.projects
    (projects.open if path.suffix.lower() == SUFFIX else projects.load_model)(path)
    return [(None,)]
