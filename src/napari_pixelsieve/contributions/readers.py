"""The readers that napari calls when the user opens an image, a result, a model or a project."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import napari
from napari.layers import Image as ImageLayer
from napari.layers import Labels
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
    """Return the reader for images and results, as napari's hook, or None to decline the paths.

    It declines a folder without images, and a stack of files that are neither DICOM nor results.
    """
    first, *others = map(Path, _listed(path))
    if first.is_dir():
        return read_layers if is_zarr(first) or image_files(first) else None
    is_ours = not others or first.name.endswith(_RESULT_ENDINGS) or file_format(first) == "dicom"
    return read_layers if is_ours else None


def work_reader(path: Paths) -> Callable[[Paths], list[LayerData]]:
    """Return the reader for models and projects, as napari's hook."""
    return _open_in_widget


def read_layers(paths: Paths) -> list[Any]:
    """Read the layers of an image file, a folder, or some result files.

    If several DICOM files are opened as a stack, their whole folder is read.
    """
    given = list(map(Path, _listed(paths)))
    if all(path.name.endswith(_RESULT_ENDINGS) for path in given):
        return list(map(labels_layer, given))
    path = given[0] if len(given) == 1 else given[0].parent
    if is_zarr(path) and label_colours(path) is not None:
        return [labels_layer(path)]
    scenes = _scenes(path)
    if len(scenes) > 1:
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
    """Return layer data tuples for a file's scenes. They overlap, so only the first is visible."""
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
            "For all of them, use Add files under Images in PixelSieve's Segment widget."
        )
    return layers


def labels_layer(path: Path) -> Any:
    """Read a file of labels as a Labels layer, or as napari's layer data tuple.

    The layer lies over an open image if the file is named after that image, or if the headers
    of both files give the same grid. Otherwise it has its own file's pixel size and origin.
    """
    options: dict[str, Any] = {"name": path.name, "opacity": OPACITY}
    stored_colours = label_colours(path)
    # A file of objects has an empty table of colours, and keeps napari's default colours.
    has_classes = stored_colours != {}
    if has_classes:
        result = _as_result_of_open_image(path, options)
        if result is not None:
            return result
    labels = read_labels(path, lazy=True)
    is_small = labels.data.size <= DENSE_PIXELS
    if is_small:
        labels = read_labels(path)
    if has_classes:
        with suppress(InputError):
            colours = classes_in(labels, path) if is_small else stored_colours
            if colours:
                options["colormap"] = derived.colormap(colours)
    if is_small and (placed := _on_open_volume(labels, options)):
        return placed
    levels = [labels.data] if is_small else files.pyramid(labels, path, is_labels=True)
    options |= {"axis_labels": tuple(labels.axes), **geometry.placing(labels, labels.axes)}
    return levels if len(levels) > 1 else levels[0], options, "labels"


def _as_result_of_open_image(path: Path, options: dict[str, Any]) -> Labels | None:
    """Read labels as a layer over the open image whose name and shape they match, if any."""
    for parent in _open_images():
        if not _is_named_after(path, parent):
            continue
        with suppress(InputError):
            data, colours = read_result(path, parent)
            colormap = derived.colormap(colours)
            patch = derived.Patch(data)
            layer = derived.new_labels(parent, "result", patch, colormap=colormap, **options)
            note(layer, file_colours=colours)
            return layer
    return None


def _listed(paths: Paths) -> list[str]:
    return [paths] if isinstance(paths, str) else paths


def _open_in_widget(paths: Paths) -> list[LayerData]:
    """Open a project or load a model in the Segment widget, which opens too."""
    path = Path(_listed(paths)[0])
    _, widget = napari.current_viewer().window.add_plugin_dock_widget(PLUGIN, "Segment")
    projects = widget.controller.projects
    if path.suffix.lower() == SUFFIX:
        projects.open(path)
    else:
        projects.load_model(path)
    return [(None,)]  # This tells napari that the file was read, and that it has no layers.


def _open_images() -> Iterator[LayerImage]:
    """Yield the user's images in the viewer, from the top down."""
    viewer = napari.current_viewer()
    if viewer is None:
        return
    controller = Controller.existing(viewer)
    for layer in reversed(viewer.layers):
        if isinstance(layer, ImageLayer) and role_of(layer) is None:
            entry = controller and controller.session.entry_of(layer)
            with suppress(InputError):  # A layer that cannot be read as an image is skipped.
                yield entry.layer_image if entry else Controller.layer_image_in(viewer, layer)


def _is_named_after(labels: Path, parent: LayerImage) -> bool:
    """Tell whether a label file's name contains an image's name, or the file lies in the image.

    The second case is that of the labels inside an OME-Zarr folder.
    """
    source = Path(path_of(parent.layer) or parent.layer.name)
    is_named = f"_{without_channel(stem_of(source.name))}_" in f"_{stem_of(labels.name)}_"
    return is_named or source in labels.absolute().parents


def _on_open_volume(labels: Image, options: dict[str, Any]) -> LayerData | None:
    """Return a layer data tuple that puts labels on the top open volume of their grid, or None.

    Both files need an affine, as NIfTI, NRRD and DICOM have.
    """
    for parent in _open_images():
        if labels.placement.affine is not None and parent.image.placement.affine is not None:
            with suppress(InputError):
                data = parent.laid_out(matched(labels, parent.image, "The labels have"))
                # The layer is no longer in its file's voxel order, so it does not link to the file.
                unlinked = {"axis_labels": tuple(parent.axes), "metadata": {KEY: {"path": None}}}
                placing = geometry.placing(parent.image, parent.axes)
                return data, options | unlinked | placing, "labels"
    return None
