"""What napari calls when an image, a result, a model or a project is opened."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import napari
from napari.layers import Image as ImageLayer
from napari.utils.notifications import show_warning

from napari_pixelsieve import PLUGIN
from napari_pixelsieve.controller import Controller
from napari_pixelsieve.layers import derived, files, geometry
from napari_pixelsieve.layers.adapter import LayerImage
from napari_pixelsieve.layers.basics import KEY, note, path_of, role_of
from napari_pixelsieve.layers.files import LayerData
from napari_pixelsieve.layers.results import OPACITY, classes_in, read_result
from napari_pixelsieve.layers.strokes import DENSE_PIXELS
from pixelsieve.errors import InputError
from pixelsieve.image import Image, matched
from pixelsieve.io import (
    FORMATS,
    ending,
    file_format,
    find_images,
    image_files,
    images_in,
    is_zarr,
    label_colours,
    read_labels,
    stem_of,
    without_channel,
)
from pixelsieve.project import SUFFIX

Paths = str | list[str]

_MOST_SCENES = 24  # napari takes a tenth of a second or more to add a layer
_RESULT_ENDINGS = (
    *(f"_labels{suffix}" for suffix in (".ome.tif", ".png", ".mrc", ".nii.gz", ".nrrd")),
    ".seg.nrrd",
)


def image_reader(path: Paths) -> Callable[[Paths], list[Any]] | None:
    """napari's hook for images and results. It leaves other folders and stacks to others."""
    first, *others = map(Path, _listed(path))
    if first.is_dir():
        return read_layers if is_zarr(first) or image_files(first) else None
    is_ours = not others or first.name.endswith(_RESULT_ENDINGS) or file_format(first) == "dicom"
    return read_layers if is_ours else None


def work_reader(path: Paths) -> Callable[[Paths], list[LayerData]]:
    """napari's hook for models and projects."""
    return _open_in_widget


def read_layers(paths: Paths) -> list[Any]:
    """One file, or a folder. DICOM files that are opened as a stack stand for their folder."""
    given = list(map(Path, _listed(paths)))
    if all(path.name.endswith(_RESULT_ENDINGS) for path in given):
        return list(map(labels_layer, given))
    path = given[0] if len(given) == 1 else given[0].parent
    if is_zarr(path) and label_colours(path) is not None:
        return [labels_layer(path)]
    if len(scenes := _scenes(path)) > 1:
        return _scene_layers(path, scenes)
    return files.image_layers(files.open_file(path), files.name_of(path), path)


def _scenes(path: Path) -> list[Path]:
    """List a file's scenes or datasets, a plate's fields, or a folder's DICOM series."""
    if FORMATS.get(ending(path)) == "hdf5":
        from pixelsieve.io import image_paths

        return [path / inner for inner in image_paths(path)]
    if path.is_dir() and "dicom" in image_files(path).values():
        return [series for series in find_images(path) if not series.exists()]
    return images_in(path)


def _scene_layers(path: Path, scenes: list[Path]) -> list[LayerData]:
    """Make layers of each scene. They lie on each other, so only the first is shown."""
    layers: list[LayerData] = []
    refusals = []
    for scene in scenes[:_MOST_SCENES]:
        try:
            image = files.open_file(scene)
        except InputError as error:
            refusals.append(error)
            continue
        hiding = {"visible": False} if layers else {}
        shown = files.image_layers(image, image.name, scene)
        layers[:0] = [(data, options | hiding, kind) for data, options, kind in shown]
    if not layers:
        raise refusals[0]
    for refusal in refusals:
        show_warning(str(refusal))
    if len(scenes) > _MOST_SCENES:
        show_warning(
            f"{path.name} holds {len(scenes)} images, and the first {_MOST_SCENES} were opened. "
            "Add files, in PixelSieve's Segment widget, lists them all."
        )
    return layers


def labels_layer(path: Path) -> Any:
    """Lay a file of labels on the image that it is named after or shares a grid with, if open."""
    options: dict[str, Any] = {"name": path.name, "opacity": OPACITY}
    stored = label_colours(path)
    is_classes = stored != {}  # or else objects, all of which napari's own colours show
    namesakes = (parent for parent in _open_images() if _is_named_after(path, parent))
    for parent in namesakes if is_classes else ():
        with suppress(InputError):
            data, colours = read_result(path, parent)
            options["colormap"] = derived.colormap(colours)
            layer = derived.new_labels(parent, "result", derived.Patch(data), **options)
            note(layer, file_colours=colours)
            return layer
    labels = read_labels(path, lazy=True)
    if is_small := labels.data.size <= DENSE_PIXELS:
        labels = read_labels(path)
    with suppress(InputError):
        if is_classes and (shown := classes_in(labels, path) if is_small else stored):
            options["colormap"] = derived.colormap(shown)
    if is_small and (placed := _on_open_volume(labels, options)):
        return placed
    levels = [labels.data] if is_small else files.pyramid(labels, path, is_labels=True)
    options |= {"axis_labels": tuple(labels.axes), **geometry.placing(labels, labels.axes)}
    return levels if levels[1:] else levels[0], options, "labels"


def _listed(paths: Paths) -> list[str]:
    return [paths] if isinstance(paths, str) else paths


def _open_in_widget(paths: Paths) -> list[LayerData]:
    path = Path(_listed(paths)[0])
    _, widget = napari.current_viewer().window.add_plugin_dock_widget(PLUGIN, "Segment")
    projects = widget.controller.projects
    (projects.open if path.suffix.lower() == SUFFIX else projects.load_model)(path)
    return [(None,)]


def _open_images() -> Iterator[LayerImage]:
    """Yield the user's images in the viewer, from the top down."""
    if (viewer := napari.current_viewer()) is None:
        return
    controller = Controller.existing(viewer)
    for layer in reversed(viewer.layers):
        if isinstance(layer, ImageLayer) and role_of(layer) is None:
            entry = controller and controller.session.entry_of(layer)
            with suppress(InputError):  # layers that make up no image
                yield entry.layer_image if entry else Controller.layer_image_in(viewer, layer)


def _is_named_after(labels: Path, parent: LayerImage) -> bool:
    """Whether an image's name is part of a file's, or the image holds that file."""
    source = Path(path_of(parent.layer) or parent.layer.name)
    is_named = f"_{without_channel(stem_of(source.name))}_" in f"_{stem_of(labels.name)}_"
    return is_named or source in labels.absolute().parents


def _on_open_volume(labels: Image, options: dict[str, Any]) -> LayerData | None:
    """Lay labels on the topmost volume whose grid they share in a patient's space, if any."""
    for parent in _open_images():
        if labels.placement.affine is not None and parent.image.placement.affine is not None:
            with suppress(InputError):
                data = parent.laid_out(matched(labels, parent.image, "The labels have"))
                # The layer is no longer in its file's voxel order, so it does not link to the file.
                unlinked = {"axis_labels": tuple(parent.axes), "metadata": {KEY: {"path": None}}}
                return (
                    data,
                    options | unlinked | geometry.placing(parent.image, parent.axes),
                    "labels",
                )
    return None
