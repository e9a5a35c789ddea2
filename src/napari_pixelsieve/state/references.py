"""How a project refers to layers, and finds them again."""

from collections.abc import Iterable
from pathlib import Path

from napari.layers import Image as ImageLayer
from napari.layers import Labels, Layer

from napari_pixelsieve import PLUGIN
from napari_pixelsieve.layers import geometry
from napari_pixelsieve.layers.basics import path_of, plugin_metadata, shape_of
from pixelsieve.image import Image
from pixelsieve.project import LayerReference


def reference_to(layer: Layer) -> LayerReference:
    """Return what a project stores to open a layer again: its name, shape, file and scale."""
    return LayerReference(
        name=layer.name,
        shape=shape_of(layer),
        is_labels=isinstance(layer, Labels),
        path=path_of(layer),
        reader=plugin_metadata(layer).get("reader", layer.source.reader_plugin),
        sample=layer.source.sample,
        scale=geometry.steps_of(layer),
        units=tuple(unit if unit.isidentifier() else "pixel" for unit in map(str, layer.units)),
    )


def reference_to_file(name: str, path: Path, image: Image) -> LayerReference:
    """Return what a project stores to open an image file again with the plugin's own reader."""
    placing = geometry.placing(image, image.label_axes)
    del placing["translate"]
    return LayerReference(
        name=name, shape=image.label_shape, path=str(path), reader=PLUGIN, **placing
    )


def best_match(reference: LayerReference, layers: Iterable[Layer]) -> Layer | None:
    """Return the open layer that matches a project's record of a layer, or None.

    The layer must have the recorded type and shape. If the recorded file exists, the layer must
    come from that file. Otherwise it must have the recorded name.
    """
    kind = Labels if reference.is_labels else ImageLayer
    alike = [x for x in layers if isinstance(x, kind) and shape_of(x) == reference.shape]
    named = [layer for layer in alike if layer.name == reference.name]
    if reference.path and Path(reference.path).exists():
        return next((layer for layer in named + alike if path_of(layer) == reference.path), None)
    return named[0] if named else None
