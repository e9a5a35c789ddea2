"""What napari calls when DICOM, OME-Zarr, a result, a model or a project is opened."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import napari
from napari.layers import Image as ImageLayer

from napari_pixelsieve import PLUGIN
from napari_pixelsieve.controller import Controller
from napari_pixelsieve.layers.adapter import LayerImage
from napari_pixelsieve.layers.derived import colormap, path_of
from napari_pixelsieve.layers.files import LayerData, image_layer, layer_data, read_for_viewing
from napari_pixelsieve.layers.results import OPACITY, classes_in, result_from
from pixelsieve.batch.naming import stem_of
from pixelsieve.errors import InputError
from pixelsieve.io.label_colours import label_colours
from pixelsieve.io.paths import is_zarr
from pixelsieve.io.reading import read_labels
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


def labels_layer(path: Path) -> Any:
    """A file of labels: on the open image that it is named after, or else with its own geometry."""
    for parent in _namesakes(path):
        with suppress(InputError):
            return result_from(path, parent)
    data, options, _ = layer_data(labels := read_for_viewing(read_labels, path))
    del options["rgb"]
    return (
        data,
        options | {"colormap": colormap(classes_in(labels, path)), "opacity": OPACITY},
        "labels",
    )


def _namesakes(labels: Path) -> Iterator[LayerImage]:
    """The open images whose name is part of a file's, or that hold it, from the top down."""
    if (viewer := napari.current_viewer()) is None:
        return
    for layer in reversed(viewer.layers):
        source = Path(path_of(layer) or layer.name)
        is_named = f"_{stem_of(source.name)}_" in f"_{stem_of(labels.name)}_"
        if isinstance(layer, ImageLayer) and (is_named or source in labels.absolute().parents):
            yield Controller.layer_image_in(viewer, layer)
