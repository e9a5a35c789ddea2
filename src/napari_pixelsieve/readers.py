"""What napari calls when DICOM, OME-Zarr, a result, a model or a project is opened."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import napari

from napari_pixelsieve import PLUGIN
from napari_pixelsieve.file_layers import LayerData, image_layer, labels_layer
from pixelsieve.io.label_colours import label_colours
from pixelsieve.io.paths import is_zarr
from pixelsieve.project.file import SUFFIX

Paths = str | list[str]


def image_reader(path: Paths) -> Callable[[Paths], list[LayerData]]:
    """napari's hook for DICOM files, and for folders."""
    return read_layers


def result_reader(path: Paths) -> Callable[[Paths], list[Any]]:
    """napari's hook for the labels that a batch has written."""
    return lambda paths: [labels_layer(Path(one)) for one in _listed(paths)]


def work_reader(path: Paths) -> Callable[[Paths], list[LayerData]]:
    """napari's hook for models and projects."""
    return _open_in_widget


def read_layers(paths: Paths) -> list[Any]:
    """One file, or a folder. Files that are opened as a stack stand for their folder."""
    files = list(map(Path, _listed(paths)))
    path = files[0] if len(files) == 1 else files[0].parent
    if is_zarr(path) and label_colours(path) is not None:
        return [labels_layer(path)]
    return [image_layer(path)]


def _listed(paths: Paths) -> list[str]:
    return [paths] if isinstance(paths, str) else paths


def _open_in_widget(paths: Paths) -> list[LayerData]:
    path = Path(_listed(paths)[0])
    _, widget = napari.current_viewer().window.add_plugin_dock_widget(PLUGIN, "Segment")
    projects = widget.controller.projects
    (projects.open if path.suffix.lower() == SUFFIX else projects.load_model)(path)
    return [(None,)]
